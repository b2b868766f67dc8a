from Cython.Build import cythonize
from setuptools import setup

import shrinkfast

setup(ext_modules=cythonize("embedded.pyx", include_path=[shrinkfast.get_include()], language_level=3))
