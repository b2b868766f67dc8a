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
SHARED = "shrinkfast._core.runtime.cython_support"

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


def translate(extensions: list[Extension]) -> None:
    """Writes the C files. Cython puts its memoryview support in one shared module, and not in each of the core's."""
    directives = {
        "language_level": 3,
        "boundscheck": bool(CHECKS),
        "initializedcheck": bool(CHECKS),
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
        "freethreading_compatible": True,
    }
    options = {"nthreads": os.cpu_count(), "include_path": [str(STAGE)], "compiler_directives": directives}
    by_name = {extension.name: extension for extension in extensions}
    capi = [by_name["shrinkfast.capi"]]
    core = [extension for extension in extensions if extension not in capi]
    for made in cythonize(capi, **options) + cythonize(core, shared_utility_qualified_name=SHARED, **options):
        by_name[made.name].sources = made.sources


class BuildCore(build_ext):
    """Runs Cython only when there is something to compile, and so not for an sdist or for metadata."""

    def build_extensions(self) -> None:
        if ON_WINDOWS:
            self.use_clang_cl()
        translate(self.extensions)
        super().build_extensions()

    def use_clang_cl(self) -> None:
        """Microsoft's compiler has no vector types. Its headers and linker are still used."""
        self.compiler.initialize(self.plat_name)
        self.compiler.cc = shutil.which("clang-cl", path=self.compiler._paths)
        if self.compiler.cc is None:
            sys.exit("clang-cl is missing: add 'C++ Clang tools for Windows' in the Visual Studio Installer.")


def main() -> None:
    staged(Path("shrinkfast", "capi.pxd"))
    sources = [staged(source) for source in [Path("_core", "capi.pyx"), *sorted(Path("_core").glob("*/*.p[xy][dx]"))]]
    sources = [source for source in sources if source.suffix == ".pyx"]
    sources.append(STAGE.joinpath(*SHARED.split(".")).with_suffix(".c"))
    sources.sort(key=lambda source: source.stem not in FUSING)  # these take longest, so they start first
    setup(
        ext_modules=[extension(source) for source in sources],
        cmdclass={"build_ext": BuildCore},
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    main()
