"""Builds each `_core/FOLDER/NAME.pyx` as `shrinkfast._core.FOLDER.NAME`, and `capi.pyx` as `shrinkfast.capi`."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# "bounds" checks every memoryview index; "sanitize" adds AddressSanitizer and UBSan.
CHECKS = os.environ.get("SHRINKFAST_CHECKS", "")
# One wheel serves every CPython from 3.11, except free-threaded builds, which lack the stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
STAGE = Path("build", "cython", CHECKS)

ON_WINDOWS = sys.platform == "win32"
COMPILE = ["-O3", "-g0", "-fno-math-errno", "-fwrapv"]
# Only the modules of vector products fuse multiplications with additions. The rest round alike on every processor.
FUSING = {"kernels", "brute", "rounded"}
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g"] * (CHECKS == "sanitize")


def staged(source: Path) -> Path:
    """Copies a source under its package path, where Cython finds what it cimports. The copy keeps its date."""
    target = STAGE / "shrinkfast" / (source.name if source.stem == "capi" else source)
    target.parent.mkdir(parents=True, exist_ok=True)
    for package in target.relative_to(STAGE).parents[:-1]:
        (STAGE / package / "__init__.py").touch()
    return shutil.copy2(source, target)


class BuildWithGnuVectors(build_ext):
    """Microsoft's compiler has no vector types, so Windows uses clang-cl, with Visual Studio's headers and linker."""

    def build_extensions(self) -> None:
        if ON_WINDOWS:
            self.compiler.initialize(self.plat_name)
            self.compiler.cc = shutil.which("clang-cl", path=self.compiler._paths)
            if self.compiler.cc is None:
                sys.exit("clang-cl is missing: add 'C++ Clang tools for Windows' in the Visual Studio Installer.")
        super().build_extensions()


def extension(source: Path) -> Extension:
    flags = [*COMPILE, "-ffp-contract=fast" if source.stem in FUSING else "-ffp-contract=off", *SANITIZE]
    return Extension(
        ".".join(source.relative_to(STAGE).with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["_core"],
        depends=[header.as_posix() for header in sorted(Path("_core").rglob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI,
        py_limited_api=STABLE_ABI,
        extra_compile_args=[f"/clang:{flag}" for flag in flags] if ON_WINDOWS else flags,
        extra_link_args=SANITIZE,
    )


def compiled(extensions: list[Extension], **options: str) -> list[Extension]:
    directives = {
        "language_level": 3,
        "boundscheck": bool(CHECKS),
        "initializedcheck": bool(CHECKS),
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
        "freethreading_compatible": True,
    }
    return cythonize(
        extensions, nthreads=os.cpu_count(), include_path=[str(STAGE)], compiler_directives=directives, **options
    )


def main() -> None:
    staged(Path("shrinkfast", "capi.pxd"))
    capi = extension(staged(Path("_core", "capi.pyx")))
    sources = [staged(source) for source in sorted(Path("_core").glob("*/*.p[xy][dx]"))]
    core = [extension(source) for source in sources if source.suffix == ".pyx"]
    # Cython writes its memoryview support here once, and not into each module of the core.
    shared = extension(STAGE / "shrinkfast" / "_core" / "runtime" / "cython_support.c")
    setup(
        ext_modules=compiled([capi]) + compiled([shared, *core], shared_utility_qualified_name=shared.name),
        cmdclass={"build_ext": BuildWithGnuVectors},
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    main()
