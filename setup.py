"""Builds each `_core/NAME.pyx` as the extension `shrinkfast._core.NAME`, and `capi.pyx` as `shrinkfast.capi`."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# "bounds" checks every memoryview index; "sanitize" adds AddressSanitizer and UBSan.
CHECKS = os.environ.get("SHRINKFAST_CHECKS", "")
# One wheel serves every CPython from 3.11, except free-threaded builds, which lack the stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
GENERATED = Path("build", "cython", CHECKS)
SOURCES = sorted(Path("_core").glob("*.pyx"))

COMPILE = [] if sys.platform == "win32" else ["-O3", "-g0", "-fno-math-errno"]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g"] * (CHECKS == "sanitize")


def declarations(file: Path) -> set[Path]:
    """The .pxd files that a source depends on: its own, and those it cimports."""
    names = {file.stem, *re.findall(r"^from (?:\._core)?\.(\w+) cimport", file.read_text(), re.MULTILINE)}
    direct = {path for name in names if (path := Path("shrinkfast", "_core", f"{name}.pxd")).exists()} - {file}
    return direct.union(*map(declarations, direct))


def extension(source: Path) -> Extension:
    # cythonize misses changes to .pxd files, because they lie in another folder.
    generated = GENERATED / source.with_suffix(".c")
    if generated.exists() and any(p.stat().st_mtime > generated.stat().st_mtime for p in declarations(source)):
        generated.unlink()
    return Extension(
        "shrinkfast.capi" if source.stem == "capi" else f"shrinkfast._core.{source.stem}",
        [source.as_posix()],
        include_dirs=["_core"],
        depends=[header.as_posix() for header in sorted(Path("_core").rglob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI,
        py_limited_api=STABLE_ABI,
        extra_compile_args=COMPILE + SANITIZE,
        extra_link_args=SANITIZE,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in SOURCES],
        include_path=["."],
        build_dir=str(GENERATED),
        compiler_directives={
            "language_level": 3,
            "boundscheck": bool(CHECKS),
            "initializedcheck": bool(CHECKS),
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
