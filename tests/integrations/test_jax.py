import subprocess
import sys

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


@pytest.mark.parametrize("x", [2.0, np.float32(2), np.float32([2, -1]), jnp.array([2.0, -1.0])])
def test_a_custom_derivative_is_handed_literals(x):
    gelu = jax.custom_vjp(lambda v: fastact.gelu(v))
    gelu.defvjp(lambda v: (fastact.gelu(v), v), lambda v, g: (fastact.gelu_backward(g, v),))
    total = jax.custom_vjp(lambda v: fastact.logsumexp(v))
    total.defvjp(lambda v: (total(v), v), lambda v, g: (fastact.logsumexp_backward(g, v),))
    expected = jax.grad(lambda v: jax.nn.logsumexp(jax.nn.gelu(v, False)) + jax.nn.logsumexp(v))(x)
    assert_allclose(jax.grad(lambda v: total(gelu(v)) + total(v))(x), expected, 1e-5)


@pytest.mark.parametrize("temperature", [2.0, np.float32(2), np.array(2, np.float32)])
def test_a_literal_as_the_temperature(temperature):
    seen = []

    def forward(t):
        seen.append(fastact.softmax(X, temperature=t))
        return t, None

    same = jax.custom_vjp(lambda t: t)
    same.defvjp(forward, lambda _, grad: (grad,))
    jax.grad(same)(temperature)
    assert_allclose(seen[0], jax.nn.softmax(X / 2), 1e-6)


def test_results_are_sharded_like_the_input():
    code = """
import jax, numpy as np, fastact
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("rows", "columns"))
x = jax.device_put(np.ones((4, 6), np.float32), NamedSharding(mesh, P("rows", "columns")))
for result, spec in [
    (fastact.tanh(x), P("rows", "columns")),
    (fastact.softmax(x), P("rows", "columns")),
    (fastact.glu(x), P("rows")),
    (fastact.logsumexp(x, 0), P("columns")),
    (fastact.logsumexp(x, 1, keepdims=True), P("rows")),
    (fastact.logsumexp(x), P()),
    (fastact.prelu_backward(x, x, np.ones(6, np.float32))[1], P("columns")),
]:
    assert result.sharding.is_equivalent_to(NamedSharding(mesh, spec), result.ndim), spec
last = jax.device_put(np.ones(2), jax.devices()[3])
assert fastact.logsumexp(last).devices() == last.devices()
assert not fastact.relu(jax.numpy.ones(2)).committed
"""
    subprocess.run([sys.executable, "-c", code], check=True)
