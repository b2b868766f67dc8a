#!/usr/bin/env bash
# `tests/platforms/wine.sh [pytest arguments]` builds for Windows with clang-cl, and runs the tests on Windows' CPython
# under Wine. Run it as root on x86-64 Debian, with micromamba to fetch that Python. It keeps its files under build/wine.
#
# setup.py runs under Wine as it would on Windows, but its compiler and linker only record their command lines. These
# are then run by LLVM's clang-cl and lld-link, with Wine's headers and import libraries in place of Visual Studio's.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$PWD/build/wine
export PATH=/usr/lib/llvm-19/bin:$PATH WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
# It holds a link to /, which setuptools would follow if it lay in the checkout.
export WINEPREFIX=${TMPDIR:-/tmp}/shrinkfast-wine
# NumPy's own BLAS threads hang or crash under Wine.
export OPENBLAS_NUM_THREADS=1
export WINEPATH="Z:$folder/python/Library/bin;Z:$folder/tools"
export INCLUDE="/usr/include/wine/wine/msvcrt;/usr/include/wine/wine/windows"
libraries=(/nodefaultlib:{msvcrt,oldnames,libcmt} /usr/lib/x86_64-linux-gnu/wine/x86_64-windows/lib{winecrt0,ucrtbase,kernel32,ntdll,advapi32}.a)
windows_python() { wine "$folder/python/python.exe" "$@" < /dev/null 2>&1 | cat; } # it cannot write to a file

if [ ! -e "$folder/python/Lib/site-packages/Cython" ]; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends clang-19 clang-tools-19 libwine-dev lld-19 wine wine64
    rm -rf "$folder" && mkdir -p "$folder/tools"
    micromamba create -y -q -p "$folder/python" --platform win-64 -c conda-forge python=3.11
    python3 -m pip install -q --no-compile --upgrade --target "$folder/python/Lib/site-packages" --only-binary :all: \
        --platform win_amd64 --python-version 3.11 numpy scipy narwhals tqdm clarabel colorama "dask[array,dataframe]" \
        distributed hypothesis matplotlib pandas polars pyarrow pytest pytest-xdist scikit-learn tzdata \
        "setuptools>=77" "Cython>=3.3"
fi
wine reg add 'HKCU\Software\Wine' /v Version /d win10 /f > /dev/null
clang-cl /c /GS- tests/platforms/wine_tools.c "/Fo$folder/tools.obj"
lld-link /dll /noentry /export:ProcessPrng "$folder/tools.obj" "${libraries[@]}" "/out:$folder/python/bcryptprimitives.dll"
lld-link /entry:record /subsystem:console "$folder/tools.obj" "${libraries[@]}" "/out:$folder/tools/clang-cl.exe"
cp "$folder/tools/clang-cl.exe" "$folder/tools/link.exe"

rm -f "$folder"/cmd*.tmp
DISTUTILS_USE_SDK=1 COMMANDS=$folder windows_python setup.py -q build --build-base build/wine --build-lib build/wine/root
recorded() { find "$folder" -maxdepth 1 -name 'cmd*.tmp' -exec cat {} + | sed -n "s|\\\\|/|g; s|Z:||g; s|^[^ ]*$1.exe ||p"; }
if compiling=$(recorded clang-cl) && [ -n "$compiling" ]; then
    # Microsoft's libraries would supply the cookie that /GS checks.
    xargs -L 1 -P "$(nproc)" clang-cl /GS- -w <<< "$compiling"
    recorded link | xargs -L 1 lld-link /entry:DllMainCRTStartup "${libraries[@]}"
fi

cp -r tests examples docs README.md pyproject.toml "$folder/root"
cd "$folder/root"
# Dask's scheduler never finishes calibrating its clock under Wine.
PYTHONPATH=Z:$PWD windows_python -m pytest -m "slow or not slow" --ignore tests/linear/test_dask_cluster.py "$@"
