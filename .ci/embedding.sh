#!/usr/bin/env bash
# Builds the runtime without the compiler, and runs C programs on its static and shared libraries.
# Takes the downhaul command.
set -euo pipefail
downhaul=$(realpath "$1")
cd "$(dirname "$0")/.."
out=$(mktemp -d)
trap 'rm -r "$out"' EXIT

cargo clippy -p downhaul --no-default-features --features ndarray --examples --lib -- -D warnings
cargo test -p downhaul-tensor --features ndarray --doc
cargo build --release -p downhaul-capi
if cargo tree -p downhaul-capi -e normal | grep -E 'downhaul-(ir|codegen|llvm|linalg)|libloading'; then
  exit 1
fi

capi=crates/capi
build() { cc -std=c99 -Wall -Wextra -Werror -pedantic -I $capi/include "$@"; }
"$downhaul" compile $capi/examples/affine.mlir -o "$out/affine.dhl"
build $capi/examples/affine.c target/release/libdownhaul_c.a -lm -Wl,--gc-sections -s -o "$out/static"
build $capi/examples/affine.c -L target/release -ldownhaul_c -o "$out/shared"
build $capi/tests/mistakes.c -L target/release -ldownhaul_c -o "$out/mistakes"
"$downhaul" compile $capi/tests/draws.mlir -o "$out/draws.dhl"
build $capi/tests/draws.c -L target/release -ldownhaul_c -o "$out/draws"
"$downhaul" compile $capi/tests/open.mlir -o "$out/open.dhl"
build $capi/tests/open.c -L target/release -ldownhaul_c -o "$out/open"
build $capi/examples/generate.c -L target/release -ldownhaul_c -o "$out/generate"

export DOWNHAUL_LLVM=absent LD_LIBRARY_PATH=target/release
test "$("$out/static" "$out/affine.dhl")" = "y = [321.5, 653.5]"
test "$("$out/shared" "$out/affine.dhl")" = "y = [321.5, 653.5]"
"$out/mistakes" "$out/affine.dhl"
"$out/draws" "$out/draws.dhl"
"$out/open" "$out/open.dhl"
DOWNHAUL_GUARD=end "$out/open" "$out/open.dhl"
test "$(stat -c %s "$out/static")" -lt 3500000
