#!/usr/bin/env bash
# Installs the last commit from a git URL and from packages, and runs each command outside the
# checkout. It builds everything twice, so it is for releases and not part of `.ci/run`.
# Its arguments go to `cargo install`: `--debug` is much faster.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}

cargo package --workspace --no-verify
mkdir "$work/packages"
for package in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xf "$package" -C "$work/packages"
done
cp -r examples/digits "$work"
cd "$work"

check() {
  "$1" --version
  "$1" compile digits/model.mlir -o digits.dhl
  for program in digits/model.mlir digits.dhl; do
    "$1" run $program --inputs digits/inputs.safetensors | grep -F '6, 6, 6, 2, 5, 6'
  done
}

# The packages find each other here, as they would in a registry.
for directory in packages/downhaul-[a-z]*; do
  echo "patch.crates-io.$(basename "${directory%-*}").path = '$work/$directory'"
done > patches.toml
cargo install --root packaged --config patches.toml --path packages/downhaul-[0-9]* "$@"
check packaged/bin/downhaul

cargo install --root cloned --locked --git "file://$checkout" downhaul "$@"
check cloned/bin/downhaul
