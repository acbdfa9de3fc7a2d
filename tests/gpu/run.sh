#!/bin/sh
# Runs the kit that `make gpu-kit` packs. Usage: run.sh [cuda|opencl] [PROGRAM...]
# Further arguments go before each test, as in `run.sh cuda compute-sanitizer --error-exitcode 1`.
set -eu
cd "$(dirname "$0")"
device=${1:-cuda}
[ $# -eq 0 ] || shift
CLEW_TEST_DEVICE=$device "$@" bin/clew_tests --gtest_brief=1 --gtest_filter='Gpu*:-*OnnxRuntime'
"$@" bin/clew test cases --no-fallback --device "$device" > cases.txt || { grep -v '^pass' cases.txt; exit 1; }
tail -n 1 cases.txt
"$@" bin/life --device "$device" --picture ''
"$@" bin/particles --device "$device"
"$@" bin/mppi --device "$device"
[ $# -gt 0 ] || bin/gpu "$device"
