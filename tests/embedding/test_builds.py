"""Installing fastact in each way, and building the C and Cython examples against it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
import scipy.special
from api.test_row_paths import CASES, surrounded

import fastact
from fastact._backends import extension
from fastact._catalogue import KERNELS, LOOP_FUNCTIONS

from .digest import NAMES

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
DIGEST = HERE / "digest.py"
PIP = (sys.executable, "-m", "pip", "--quiet", "--no-cache-dir")
NO_COMPILER = {"CC": "no-such-compiler", "FASTACT_REQUIRE_C": ""}

FAST_MATH = ["-Ofast", "-ffast-math", "-funsafe-math-optimizations", "-ffinite-math-only"]
#: Prints True unless flush-to-zero is on.
HAS_SUBNORMALS = "print(float('1e-310') * 0.5 > 0)"
PROBE = """
#pragma GCC visibility push(default)
int absorbs(double large, double small) { return (small + large) - large == 0; }
int is_nan(double x) { return x != x; }
"""


def run(*command, cwd=os.sep, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(site, *arguments):
    """Run with only `site` to find fastact in: -S leaves an editable install's hook out."""
    others = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return run(sys.executable, "-S", *arguments, PYTHONPATH=os.pathsep.join([str(site), *others]))


def copy_source(folder):
    """A build leaves files in its source folder, so it gets a copy."""
    built = shutil.ignore_patterns("*.so", "__pycache__")
    for name in ("csrc", "fastact"):
        shutil.copytree(ROOT / name, folder / name, ignore=built)
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def make_wheel(source, *options, **variables):
    run(*PIP, "wheel", "--no-deps", "-w", source / "dist", *options, source, **variables)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def install(requirement, site, **variables):
    run(
        *PIP,
        "install",
        "--no-deps",
        "--target",
        site,
        requirement,
        FASTACT_REQUIRE_C=1,
        **variables,
    )
    return site


@pytest.fixture(scope="module")
def without_extension(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without_extension")
    wheel = make_wheel(copy_source(folder / "source"), "--no-build-isolation", **NO_COMPILER)
    return install(wheel, folder / "site")


def assert_same_bits(site, names):
    wanted = run(sys.executable, DIGEST, *names).splitlines()
    assert len(wanted) == 4 * len(names)
    assert python(site, DIGEST, *names).splitlines() == wanted


def check_cython_example(site, folder):
    example = shutil.copytree(ROOT / "examples" / "cython", folder / "example")
    command = (*PIP, "install", "--no-build-isolation", "--target", site, example)
    run(*command, PYTHONPATH=site, CFLAGS="-O0")
    code = """
import layers, numpy as np, scipy.special
x = np.linspace(-30, 30, 6000).reshape(60, 100)
s, flat = scipy.special.expit(x[:, 3]), x.ravel().copy()
layers.silu_in_place(flat)
np.testing.assert_allclose(flat, (x * scipy.special.expit(x)).ravel(), rtol=1e-14)
wanted = x[::-1, 0] * s * (1 + x[:, 3] * (1 - s))
np.testing.assert_allclose(layers.silu_backward(x[::-1, 0], x[:, 3]), wanted, rtol=1e-12)
np.testing.assert_allclose(layers.softmax(x.T, 2), scipy.special.softmax(x.T / 2, 1), rtol=1e-13)
try:
    layers.softmax(x, 0)
except ValueError as error:
    print(error)
"""
    assert "temperature" in python(site, "-c", code)


def test_without_a_compiler_it_installs_and_says_why(without_extension):
    code = """
import fastact
fastact.show_config()
print(fastact.available_backends(), fastact.tune(), fastact.get_num_threads())
try:
    fastact._c_api()
except ImportError as error:
    print(error)
"""
    *report, settings, refusal = python(without_extension, "-c", code).splitlines()
    (chosen,) = [line for line in report if line.startswith("chosen")]
    assert "failed to build" in chosen and "no-such-compiler" in chosen
    assert settings == "['numba'] {} 1"
    assert "C table" in refusal and "no-such-compiler" in refusal


def test_without_the_extension_the_bits_are_the_same(without_extension):
    assert_same_bits(without_extension, ["elu", "swiglu_backward", "logsumexp"])


@pytest.mark.install
def test_without_the_extension_all_bits_are_the_same(without_extension):
    assert_same_bits(without_extension, [name for name in NAMES if name not in LOOP_FUNCTIONS])


def test_a_required_extension_fails_the_build(tmp_path):
    variables = NO_COMPILER | {"FASTACT_REQUIRE_C": 1}
    with pytest.raises(AssertionError, match="no-such-compiler"):
        make_wheel(copy_source(tmp_path), "--no-build-isolation", **variables)


def test_the_cython_example(without_extension, tmp_path):
    """Against the wheel's header and .pxd. Its extension is borrowed, to save compiling it."""
    assert extension.lib, extension.failure
    site = shutil.copytree(without_extension, tmp_path / "site")
    shutil.copy(sys.modules["fastact._fastact_core"].__file__, site / "fastact")
    check_cython_example(site, tmp_path)


@pytest.fixture(scope="module")
def library():
    run("make", "-j2", "-f", "csrc/library.mk", f"PYTHON={sys.executable}", cwd=ROOT, MAKEFLAGS="")
    return ROOT / "build" / "library"


def link(program, *inputs):
    run("cc", *inputs, "-lm", "-pthread", "-o", program, cwd=ROOT)
    return program


def test_the_c_example(library, tmp_path):
    """By the commands in its first comment."""
    x = np.array([[-1, 0, 2], [1000, 1001, -1000]])
    wanted = scipy.special.softmax(x * scipy.special.ndtr(x), axis=1)
    for name in ("libfastact.a", "libfastact.so"):
        program = link(
            tmp_path / name[-2:], "examples/c/classify.c", f"-I{library}", library / name
        )
        printed = np.loadtxt(run(program, cwd=ROOT).splitlines())
        np.testing.assert_allclose(printed, wanted, atol=1e-6)


def test_a_caller_compiled_against_the_first_header(library, tmp_path):
    """tests/stored/0.1.0/fastact.h is that release's, and never changes."""
    inputs = HERE / "first_caller.c", f"-I{ROOT / 'tests/stored/0.1.0'}", library / "libfastact.so"
    lines = run(link(tmp_path / "caller", *inputs)).splitlines()
    x, grad = np.array([[-1.0, 0, 2], [3, 1, -2]]), np.array([[1.0, -2, 4], [0.5, 3, -1]])
    labels, row_grad = np.array([2, 1]), np.array([2.0, -3])
    p, log_p = np.array([[[1, 1, 2], [0, 4, 0]], [[-4, -8, -3], [-12, -1, -6]]]) / 4
    fused = {"bias": grad, "where": x != 0, "temperature": 2}
    wanted = [
        scipy.special.expit(x),
        np.where(x > 0, x, 0.25 * x),
        *(reference.rows(name, x, **fused).value for name in ("softmax", "log_softmax")),
        reference.rows("logsumexp", x, b=grad, **fused).value,
        reference.rows("softmax_cross_entropy", x, labels=labels).value,
        reference.rows("softmax_backward", x, grad=grad, **fused).value,
        reference.rows("log_softmax_backward", x, grad=grad, **fused).value,
        reference.rows("logsumexp_backward", x, grad=row_grad, **fused).value,
        reference.rows("softmax_cross_entropy_backward", x, grad=row_grad, labels=labels).value,
        reference.rows_from_output("softmax_backward_from_output", grad, p).value,
        reference.rows_from_output("log_softmax_backward_from_output", grad, log_p).value,
    ]
    for line, values in zip(lines, wanted, strict=True):
        np.testing.assert_allclose(np.float64(line.split()), np.float64(values.ravel()), 1e-14)


def test_each_layout_takes_the_path_that_it_is_named_after(library, tmp_path):
    folders = ("build/generated", "csrc", "csrc/rows", "fastact/include")
    includes = (f"-I{folder}" for folder in folders)
    program = link(tmp_path / "plans", HERE / "plans.c", *includes, library / "libfastact.a")
    missed = []
    for name, (shape, axes, dtype, pitch) in CASES.items():
        strides = surrounded(np.zeros(shape, dtype), pitch)[0].strides
        code = ["float32", "float64", "float16", "bfloat16"].index(np.dtype(dtype).name)
        numbers = code, sum(1 << axis for axis in axes), *shape, *strides
        plans = run(program, *map(str, numbers)).splitlines()
        assert plans
        words = set(name.partition(",")[0].split())
        missed += [f"{name}: {plan}" for plan in plans if not words <= set(plan.split())]
    assert not missed, "\n".join(missed)


def assert_exact_arithmetic(library):
    """In a library that has the PROBE, and in the process that loads it."""
    code = f"""
from ctypes import CDLL, c_double as real
probe = CDLL({str(library)!r})
print(probe.absorbs(real(1e30), real(1)), probe.is_nan(real(float("nan"))))
{HAS_SUBNORMALS}
"""
    assert run(sys.executable, "-c", code).split() == ["1", "1", "True"]


@pytest.mark.parametrize("flag", FAST_MATH)
@pytest.mark.parametrize("compiler", [name for name in ("gcc", "clang") if shutil.which(name)])
def test_the_library_undoes_fast_math(compiler, flag, tmp_path):
    """With a few lines in place of the core, whose own bits `make cross` compares."""
    (tmp_path / "probe.c").write_text(PROBE)
    variables = {"PYTHON": sys.executable, "CC": compiler, "CFLAGS": flag, "LDFLAGS": flag}
    variables |= {"BUILD": tmp_path, "VPATH": tmp_path, "SOURCES": "probe.c"}
    settings = (f"{name}={value}" for name, value in variables.items())
    run("make", "-f", "csrc/library.mk", *settings, cwd=ROOT, MAKEFLAGS="")
    assert_exact_arithmetic(tmp_path / "libfastact.so")


def from_wheel(source):
    wheel = make_wheel(source, FASTACT_REQUIRE_C=1)
    assert "-cp310-abi3-" in wheel.name
    return wheel


def from_sdist(source):
    code = "from setuptools.build_meta import build_sdist; build_sdist('dist')"
    run(sys.executable, "-c", code, cwd=source)
    (sdist,) = source.glob("dist/*.tar.gz")
    return sdist


def from_git(source):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.install
@pytest.mark.parametrize("route", [from_wheel, from_sdist, from_git])
def test_an_install_runs_on_c(route, tmp_path):
    """One of the builds has flags that must change nothing. Where ccache is in use, they are
    tried on the probe, and most other objects are those of an earlier build.
    """
    source, flags = copy_source(tmp_path / "source"), {}
    (source / "csrc" / f"{route.__name__}_probe.c").write_text(PROBE)
    if route is from_git:
        flags = dict.fromkeys(("LDFLAGS", "CCACHE_IGNOREOPTIONS"), " ".join(FAST_MATH))
        flags |= {"CFLAGS": " ".join([os.environ.get("CFLAGS", ""), *FAST_MATH])}
        flags["CCACHE_READONLY"] = 1
    site = install(route(source), tmp_path / "site", **flags)
    assert_exact_arithmetic(*site.glob("fastact/*.so"))
    assert_same_bits(site, [*KERNELS, "softmax", "logsumexp"])
    best = fastact.available_backends()[0]
    assert best.startswith("c-") and (site / "fastact" / "py.typed").exists()
    assert python(site, "-c", "import fastact; print(fastact.__file__)").startswith(str(site))
    assert f"chosen    {best}" in python(site, "-m", "fastact", "info")
    if route is from_wheel:
        assert "softmax" in python(site, "-m", "fastact")
        check_cython_example(site, tmp_path)
