#!/bin/sh
# build.sh OUT [LENET.onnx]
# Writes the page and LeNet as WebAssembly to the folder OUT, for any web server. `make demo` writes the usual model.
set -eu

here=$(dirname "$0")
build=${CLEW_BUILD:-$here/../../build}
out=${1:?usage: build.sh OUT [LENET.onnx]}

mkdir -p "$out"
"$build/bin/clew" compile "${2:-$build/demo/lenet.onnx}" -o "$out/lenet" --target wasm32 --pin count=1
cp "$here/index.html" "$here/style.css" "$here/page.mjs" "$here/preprocess.mjs" "$out"
