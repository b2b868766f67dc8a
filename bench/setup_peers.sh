#!/bin/sh
# Installs the peers that cannot share shrinkfast's environment. Needs micromamba, and Python with venv.
set -eu
peers=${SHRINKFAST_PEERS:-$(cd "$(dirname "$0")" && pwd)/.peers}

micromamba create --yes --prefix "$peers/r" --override-channels --channel conda-forge \
    'r-glmnet>=5' r-lars r-leaps r-domc r-quantreg
python3 -m venv "$peers/adelie"
"$peers/adelie/bin/python" -m pip install adelie threadpoolctl
