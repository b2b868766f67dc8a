"""`python -m bench`: time shrinkfast beside its peers."""

import os

# These pin OpenBLAS to a slower kernel than it would choose. They are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from bench.cli import main

main()
