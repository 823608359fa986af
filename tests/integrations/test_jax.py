import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastact

from .calls import X, every_call, extra_memory, repeat


@every_call
def test_every_function(function, arrays, options):
    with jax.enable_x64(True):
        results = repeat(function, arrays, options, jnp.asarray)
    assert all(isinstance(result, jax.Array) for result in results)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.float32])
def test_the_dtype_is_kept(dtype):
    x = jnp.asarray(X, dtype)
    result = fastact.softmax(x)
    assert result.dtype == dtype
    expected = jax.nn.softmax(x.astype(jnp.float32))
    assert_allclose(np.asarray(result, np.float32), expected, 4 * float(jnp.finfo(dtype).eps))


def test_no_copy():
    x = jnp.ones(200_000)
    assert extra_memory(lambda: fastact.logsumexp(x)) < x.nbytes / 4


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
@pytest.mark.parametrize("function", [fastact.tanh, fastact.logsumexp])
def test_tracers_are_refused(transform, function):
    with pytest.raises(TypeError, match="x is a JAX tracer"):
        transform(lambda x: function(x).sum())(jnp.ones(3))


def test_the_way_out_of_jit():
    inside = jax.jit(lambda x: jax.pure_callback(lambda v: fastact.relu(np.asarray(v)), x, x))
    assert inside(jnp.array([-1.0, 2.0])).tolist() == [0, 2]


def test_an_immutable_out_is_refused():
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        fastact.relu(jnp.ones(3), out=jnp.ones(3))
