"""Builds the optional kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Without fused multiply-add, every processor rounds as the Python code does.
FLAGS = ["-O2", "-ffp-contract=off", "-g0"]

kernels = cythonize(
    [
        Extension(".".join(source.with_suffix("").parts), [str(source)], extra_compile_args=FLAGS)
        for source in sorted(Path("spamd").rglob("*_compiled.pyx"))
    ],
    build_dir="build",
    compiler_directives={"language_level": 3, "boundscheck": True},
    quiet=True,
)
for kernel in kernels:
    kernel.optional = True  # With no compiler the install still succeeds.

setup(ext_modules=kernels, options={"build_ext": {"parallel": os.cpu_count()}})
