#!/usr/bin/env bash
# Runs every `sh` block of the README, in order, in one shell. `cargo install` installs under target/.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_INSTALL_ROOT="$PWD/target/installed" PATH="$PWD/target/installed/bin:$PATH"
commands=$(awk '/^```/ { inside = ($0 == "```sh"); next } inside' README.md)
test -n "$commands"
bash -euxo pipefail -c "$commands"
