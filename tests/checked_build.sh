#!/usr/bin/env bash
# `tests/checked_build.sh bounds|sanitize [pytest arguments]` runs the suite on a build with bounds checks,
# or with those plus AddressSanitizer and UBSan (gcc on Linux). The build in the checkout is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
export SHRINKFAST_CHECKS=$1
shift
folder=build/$SHRINKFAST_CHECKS
python setup.py -q build --build-base "$folder" --build-lib "$folder/root"
cp -r tests examples docs README.md pyproject.toml "$folder/root"
cd "$folder/root"
if [ "$SHRINKFAST_CHECKS" = sanitize ]; then
    # Python itself frees little at exit, and libstdc++ must be loaded for extensions that throw.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
fi
PYTHONPATH=$PWD python -m pytest -m "slow or not slow" "$@"
