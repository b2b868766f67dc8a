#!/usr/bin/env bash
# `tests/platforms/aarch64.sh [pytest arguments]` cross-compiles for 64-bit Arm, and runs tests under qemu-user:
# by default those of the core, the linear models and the neighbours. Run it as root on x86-64 Debian. It installs
# the compiler and the emulator, and keeps Debian's Arm Python and the build under build/aarch64.
# Emulation shows that the answers are right, and says nothing of speed.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$PWD/build/aarch64
system=$folder/system

if [ ! -e "$folder/python" ]; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross mmdebstrap \
        python3-dev python3-venv qemu-user
    rm -rf "$folder" && mkdir -p "$folder"
    # shellcheck source=/dev/null
    mmdebstrap --variant=extract --architectures=arm64 --include=python3,libpython3-dev,libstdc++6 \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$system"
    /usr/bin/python3 -m venv "$folder/host"
    "$folder/host/bin/pip" install -q "setuptools>=77" "Cython>=3.3"
    "$folder/host/bin/pip" install -q --target "$folder/packages" --only-binary :all: \
        --platform=manylinux{2014,_2_17,_2_24,_2_26,_2_27,_2_28}_aarch64 \
        numpy scipy narwhals tqdm clarabel hypothesis matplotlib pandas polars pyarrow pytest pytest-xdist scikit-learn
    # Its argv[0] makes this script sys.executable, so that subprocesses are emulated too. The Cortex-A72 has only
    # the instructions that every 64-bit Arm processor has.
    cat > "$folder/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME="$system/usr" QEMU_CPU=\${QEMU_CPU:-cortex-a72}
exec qemu-aarch64 -L "$system" -0 "\$0" "$system/usr/bin/python3" "\$@"
SCRIPT
    chmod +x "$folder/python"
fi

headers=("$system"/usr/include/python3.*/)
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared -Wl,--no-warn-search-mismatch" \
    CPPFLAGS="-I${headers[0]} -idirafter $system/usr/include" \
    "$folder/host/bin/python" setup.py -q build --build-base "$folder" --build-lib "$folder/root"
cp -r tests examples docs README.md pyproject.toml "$folder/root"
cd "$folder/root"
export PYTHONPATH=$PWD:$folder/packages OPENBLAS_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE
if [ $# -gt 0 ]; then
    exec ../python -m pytest "$@"
fi
# qemu-user ignores limits on memory, and aborts when a forked child starts a thread.
options=(-q -n auto --dist worksteal --ignore-glob '*/test_dask*' -k 'not failed_allocation and not fork')
../python -m pytest "${options[@]}" tests/{core,linear,neighbors}
SHRINKFAST_SIMD=baseline ../python -m pytest "${options[@]}" tests/core
