"""Builds the C extension. If that fails, the package installs without it and keeps the reason."""

import os
import runpy
import shutil
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cffi
import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, PlatformError

recipe = runpy.run_path("csrc/recipe.py")
MODULE = "fastact._fastact_core"
GLUE = Path("csrc/python")
#: Free-threaded Python has no stable ABI.
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildCore(build_ext):
    """Generates the formulas and cffi's wrapper, and compiles the sources side by side."""

    def get_ext_filename(self, fullname: str) -> str:
        """setuptools would name a cross-built extension for the system that builds it."""
        name: str = super().get_ext_filename(fullname)  # type: ignore[no-untyped-call]
        return name.replace(".abi3.so", ".pyd") if self.plat_name.startswith("win") else name

    def set_compiler_up(self, ext: Extension) -> None:
        flags = [*recipe["FLAGS"], *recipe["EXACT_FLAGS"]]
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args, ext.extra_link_args = flags, recipe["LINK_FLAGS"]
            ext.libraries = ["m"]
            return
        # Microsoft's headers and linker serve, but its compiler has no vector extension.
        if not (clang := shutil.which("clang-cl")):
            raise PlatformError("clang-cl is not on the PATH, and MSVC cannot compile the core")
        self.compiler.initialize()
        self.compiler.cc = clang
        ext.extra_compile_args = [f"/clang:{flag}" for flag in flags]

    def compile_core(self, ext: Extension) -> None:
        generated = Path("build/generated")  # As in library.mk, so that ccache serves both.
        sources = [*recipe["generate"](generated), *sorted(GLUE.glob("*.c"))]
        ffi = cffi.FFI()
        ffi.cdef((GLUE / "declarations.h").read_text())
        ffi.set_source(MODULE, '#include "glue.h"')
        ffi.emit_c_code(str(generated / "wrapper.c"))
        ext.sources = [str(generated / "wrapper.c")]
        ext.include_dirs = [
            *map(str, recipe["include_folders"](generated)),
            str(GLUE),
            np.get_include(),
        ]

        def compile_one(source: Path) -> str:
            objects: list[str] = self.compiler.compile(
                [str(source)],
                output_dir=self.build_temp,
                macros=list(ext.define_macros),
                include_dirs=ext.include_dirs,
                extra_postargs=ext.extra_compile_args,
            )
            return objects[0]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            ext.extra_objects = list(pool.map(compile_one, sources))

    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        reason = target.with_name("_build_failure.txt")
        target.parent.mkdir(parents=True, exist_ok=True)
        for stale in (target, reason):  # An earlier build's would end up in the wheel.
            stale.unlink(missing_ok=True)
        try:
            self.set_compiler_up(ext)
            self.compile_core(ext)
            super().build_extension(ext)
        except (BaseError, CCompilerError) as error:
            reason.write_text(str(error))
            raise


setup(
    ext_modules=[
        Extension(
            MODULE,
            sources=[],
            define_macros=[("Py_LIMITED_API", "0x030A0000")] if ABI3 else [],
            py_limited_api=ABI3,
            optional=not os.environ.get("FASTACT_REQUIRE_C"),
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if ABI3 else {},
)
