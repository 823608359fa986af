"""An elementwise result depends on no backend, position, stride or thread count."""

import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact._catalogue import KERNELS

from . import samples
from .samples import FULL, HALF, call

BACKENDS = fastact.available_backends()
#: One kernel for each shape of loop: inputs, outputs, and whether it has a parameter.
SHAPES = [
    *("sigmoid", "elu", "swiglu", "tanh_backward", "softplus_backward"),
    *("prelu_backward", "geglu_backward", "sigmoid_cross_entropy_backward"),
]


def hard_operands(name, dtype):
    rng = np.random.default_rng(5)
    if dtype in HALF:
        drawn = samples.data_around(name, samples.every_half(dtype), rng)
    else:
        drawn = samples.data(name, dtype, 8000)
    data = map(np.concatenate, zip(samples.special_data(name, dtype), drawn, strict=True))
    operands = list(data)
    for parameter, value in zip(
        KERNELS[name].parameters, samples.ordinary_parameters(name, dtype), strict=True
    ):
        choices = [value, 0.3, 2.5, 1e-30, 1e30, *([] if parameter.positive else [0, -0.0, -1.5])]
        operands.append(rng.choice(np.array(choices, value.dtype), operands[0].size))
    return operands


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", KERNELS)
def test_backends_agree(name, dtype):
    operands = hard_operands(name, dtype)
    expected = call(name, *operands)
    for backend in BACKENDS:
        with fastact.use_backend(backend), np.errstate(all="raise"):
            assert_same_bits(call(name, *operands), expected, backend)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", KERNELS)
def test_position_and_stride_do_not_matter(name, dtype):
    operands = hard_operands(name, dtype)
    picked = np.random.default_rng(6).integers(operands[0].size, size=1500)
    operands = [operand[picked] for operand in operands]
    expected = call(name, *operands)
    # For each shape of loop, every tail up to twice the widest unrolling.
    lengths = range(1, 260) if name in SHAPES else (1, 7, 33, 131)
    parts = [slice(n % 17, n % 17 + n) for n in lengths]
    parts += [slice(None, None, step) for step in (2, 7, -1, -3)]
    for backend in BACKENDS if name in SHAPES else BACKENDS[:1]:
        with fastact.use_backend(backend):
            got = [call(name, *(operand[part] for operand in operands)) for part in parts]
        wanted = [expected[..., part] for part in parts]
        assert_same_bits(np.concatenate(got, axis=-1), np.concatenate(wanted, axis=-1), backend)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", [n for n, k in KERNELS.items() if len(k.data + k.parameters) > 1])
def test_a_broadcast_operand_is_as_a_full_one(name, dtype):
    """Loops treat a scalar operand apart, and may skip work for a parameter of 1."""
    operands = [operand[-300:] for operand in hard_operands(name, dtype)]
    for index, operand in enumerate(operands):
        for value in (1, 0.3):
            scalar = np.array(value, operand.dtype)
            before, after = operands[:index], operands[index + 1 :]
            expected = call(name, *before, np.full_like(operand, scalar), *after)
            assert_same_bits(call(name, *before, scalar, *after), expected, f"{index}: {value}")


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", SHAPES)
def test_thread_count_does_not_matter(name, dtype, with_each_thread_count):
    operands = [np.resize(operand, 1_000_003) for operand in hard_operands(name, dtype)]
    first, *others = with_each_thread_count(lambda: call(name, *operands))
    for got in others:
        assert_same_bits(got, first)
