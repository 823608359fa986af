"""fastact adds two include paths, for its header and its .pxd, and nothing to link."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import fastact

extension = Extension("layers", ["layers.pyx"], include_dirs=[fastact.get_include()])
# Cython searches sys.path, which does not lead to an editable install.
packages = str(Path(fastact.__file__).parents[1])
setup(ext_modules=cythonize([extension], include_path=[packages], build_dir="build"))
