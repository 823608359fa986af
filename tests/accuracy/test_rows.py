"""Row functions and their backward passes keep their bounds, on every path."""

import numpy as np
import pytest
import reference
from reference import assert_keeps, assert_same_bits

import fastact

from . import samples
from .samples import FULL, HALF

FORWARD = ["softmax", "log_softmax", "logsumexp"]
WITH_OPTIONS = FORWARD + [f"{name}_backward" for name in FORWARD]
LOSS = ["softmax_cross_entropy", "softmax_cross_entropy_backward"]
FROM_OUTPUT = ["softmax_backward_from_output", "log_softmax_backward_from_output"]
ALL = WITH_OPTIONS + LOSS + FROM_OUTPUT
#: Around the vector widths, and around the blocks that a sum may be cut into.
LENGTHS = [*range(1, 11), 15, 16, 17, 21, 31, 32, 33, 63, 64, 65, 100, 127, 129, 255, 257]
LENGTHS += [1000, 1024, 2049, 4099]


def arguments(name, x, axis=-1):
    """The positional arguments of `name` for these logits, by name."""
    rng = np.random.default_rng(7)
    reduced = np.sum(np.zeros(x.shape, bool), axis=axis).shape
    found = {}
    if "backward" in name:
        per_row = name.startswith(("logsumexp", "softmax_cross"))
        found["grad"] = rng.standard_normal(reduced if per_row else x.shape).astype(x.dtype)
    found["x"] = getattr(fastact, name.split("_backward")[0])(x, axis) if name in FROM_OUTPUT else x
    if name in LOSS:
        guesses = rng.integers(x.shape[axis], size=reduced)
        found["labels"] = np.where(rng.random(reduced) < 0.5, x.astype(float).argmax(axis), guesses)
    return found


def run(name, given, axis=-1, **options):
    with np.errstate(all="raise"):
        return getattr(fastact, name)(*given.values(), axis=axis, **options)


def check(name, x, axis=-1, grad_scale=None, **options):
    given = arguments(name, x, axis)
    if grad_scale:
        given["grad"] = given["grad"] * grad_scale
    if name in FROM_OUTPUT:
        promise = reference.rows_from_output(name, *given.values(), axis, **options)
    else:
        promise = reference.rows(name, axis=axis, **given, **options)
    got = run(name, given, axis, **options)
    assert got.dtype == x.dtype
    assert_keeps(got, promise)


@pytest.mark.parametrize(
    "x, b",
    [
        (np.float32([-0.12434308, -2.5610342, -2.5610266, -2.5610323]), None),
        (np.float32([-3.9974048, -3.9591455, -0.028095052, -3.976303]), None),
        (np.float32([-2.1442444, -0.24990465, -2.077702, -2.0529206, -2.0077214]), None),
        ([-2.1736548044499404, -14.428025592924689, -0.9466613900903679, -0.248337548805566], None),
        (np.float32([0.6727677, -0.10283126]), np.float32([0.13940279, 0.9063609])),
    ],
)
def test_a_peak_that_cancels_half_of_the_logarithm(x, b):
    """Thousands of neighbours of rows on which the roundings were found to add up."""
    x = np.asarray(x)
    steps = np.random.default_rng(0).integers(-4, 5, (3000, len(x)))
    rows = np.vstack([x, x + steps * np.spacing(x)]).astype(x.dtype)
    check("logsumexp", rows, **({} if b is None else {"b": b}))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", ALL)
def test_every_length(name, dtype):
    for length in LENGTHS:
        check(name, samples.mixed_logits(max(1, 200 // length), length, dtype))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", WITH_OPTIONS + LOSS)
def test_every_peak(name, dtype):
    """How the maximum is taken off may depend on its size, so try each size with each depth."""
    rng = np.random.default_rng(17)
    count, reach = 40_000, 5 - np.log(float(np.finfo(dtype).smallest_subnormal))
    peaks = rng.choice([-1, 1], (count, 1)) * 2 ** rng.uniform(-6, 15, (count, 1))
    depths = reach * rng.random((count, 3)) ** rng.choice([1, 4], (count, 1)) * [0, 1, 1]
    check(name, (peaks - depths).astype(dtype))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ALL)
def test_vocabulary_rows(name, dtype):
    kinds = ("normal", "plateau", "underflow", "rising")
    check(name, np.stack([samples.logits(kind, (50_257,), dtype) for kind in kinds]))


@pytest.mark.parametrize(
    ("kind", "length", "dtype"),
    [
        *[(kind, 10**7, "float32") for kind in ("flat", "plateau", "peaked")],
        *[(kind, 10**6 + 3, dtype) for kind in ("normal", "underflow") for dtype in FULL],
        ("plateau", 10**7, "float64"),
        ("nearly flat", 10**6, "float16"),
        ("plateau", 10**6, "bfloat16"),
    ],
)
def test_long_rows(kind, length, dtype):
    x = samples.logits(kind, (length,), dtype)
    row = reference.shift_rows(reference.widen(x, dtype))
    # The sum is what a long row puts at risk, and it is in every entry.
    picked = np.append(np.arange(0, length, 997), [length - 1, row.top.argmax()])
    row = row._replace(shifted=row.shifted[picked], terms=row.terms[picked])
    bound = 1 if dtype in HALF else 6
    for got, wanted in [
        (fastact.softmax(x)[picked], reference.relative_to(row.softmax)),
        (fastact.log_softmax(x)[picked], reference.relative_to(row.log_softmax)),
        (fastact.logsumexp(x, keepdims=True), reference.relative_to(row.logsumexp, row.maximum)),
    ]:
        assert_keeps(got, reference.Promise(*wanted, np.full(got.shape, bound)))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("axis", [None, (0, 1), (1, 2), (0, 2), (-1, 1), (0, 1, 3), (2,)], ids=str)
@pytest.mark.parametrize("name", WITH_OPTIONS + FROM_OUTPUT)
def test_several_axes(name, axis, dtype):
    x = samples.logits("normal", (5, 14, 3, 19), dtype) * 4
    for view in (x, np.asfortranarray(x), x[::-1, ::2, :, 1:], x.transpose(2, 0, 3, 1)):
        check(name, view, axis)


def option_sets(shape, dtype):
    rng = np.random.default_rng(8)
    working = reference.working_type(dtype)
    causal = np.tri(*shape, dtype=bool)
    mask = rng.random(shape) < 0.6
    mask[3] = mask[:, 0] = False
    bias = rng.standard_normal(shape) * 5
    return [
        {"where": mask},
        {"where": mask[0] | (np.arange(shape[1]) == 1)},
        {"bias": bias[0].astype(working)},
        {"bias": bias[:, :1]},
        {"bias": np.where(causal, 0, -np.inf)},
        {"temperature": 0.3},
        {"temperature": 11.0},
        {"temperature": 1e-4},
        {"temperature": 1e30},
        {"scale": -1.0},
        {"scale": 0.375, "bias": bias[0], "temperature": 10 ** rng.uniform(-3, 3, (shape[0], 1))},
        {"where": causal, "bias": bias, "scale": -0.625, "temperature": 1.7},
    ]


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_where_bias_and_temperature(name, dtype):
    for length in (3, 29, 300):
        x = samples.mixed_logits(max(2, 100 // length), length, dtype)
        for options in option_sets(x.shape, dtype):
            check(name, x, **options)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_return_logsumexp(name, dtype):
    for length, axis in ((5, -1), (70, 0), (600, -1)):
        x = samples.mixed_logits(2, length, dtype)
        for options in [{}, *option_sets(x.shape, dtype)]:
            if axis == 0 and np.ndim(options.get("temperature")):
                continue
            y, total = run(name, {"x": x}, axis, return_logsumexp=True, **options)
            assert_same_bits(y, run(name, {"x": x}, axis, **options), options.keys())
            assert_keeps(total, reference.rows("logsumexp", x, axis, **options))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("length", [1, 2, 9, 40, 1100])
def test_weights(length, dtype):
    rng = np.random.default_rng(length)
    x = samples.mixed_logits(max(1, 200 // length), length, dtype)
    positive = rng.random(x.shape) * (rng.random(x.shape) < 0.8)
    spread = 10 ** rng.uniform(-30, 30, x.shape)
    for b in (positive, positive[0], spread, 2.5):
        check("logsumexp", x, b=b)
        check("logsumexp_backward", x, b=b)
    check("logsumexp", x, b=positive, **option_sets(x.shape, dtype)[-1])

    signed = rng.standard_normal(x.shape)
    got, sign = run("logsumexp", {"x": x}, b=signed, return_sign=True)
    assert_keeps(got, reference.rows("logsumexp", x, b=signed))
    assert_keeps(sign, reference.rows("sign", x, b=signed))
    assert_same_bits(run("logsumexp", {"x": x}, b=signed)[sign > 0], got[sign > 0])
    assert np.isnan(run("logsumexp", {"x": x}, b=signed)[sign < 0]).all()


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", FROM_OUTPUT)
def test_from_output_with_where_and_temperature(name, dtype):
    x, grad = np.random.default_rng(18).standard_normal((2, 40, 23)).astype(dtype)
    forward = name.split("_backward")[0]
    options = {"where": option_sets(x.shape, dtype)[0]["where"], "temperature": 1.7}
    y = run(forward, {"x": x}, **options)
    promise = reference.rows_from_output(name, grad, y, **options)
    assert_keeps(run(name, {"grad": grad, "y": y}, **options), promise)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("power", [-0.9, -0.4, 0.1, 0.4, 0.9])
@pytest.mark.parametrize("name", [name for name in ALL if "backward" in name])
def test_gradients_of_any_size(name, power, dtype):
    """Huge ones are tried where every probability is 0 or a normal number: see the next test."""
    info = np.finfo(dtype)
    for length in (3, 50):
        x = samples.mixed_logits(20, length, dtype)
        if power > 0:
            x[reference.rows("softmax", x).value < info.tiny] = -np.inf
        check(name, x, grad_scale=float(info.max) ** power)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", [name for name in ALL if "backward" in name])
@pytest.mark.parametrize("grad_scale", [2.0**16, 2.0**37])
def test_a_large_gradient_lifts_a_subnormal_probability(name, dtype, grad_scale):
    edge = np.log(float(np.finfo(dtype).tiny))
    x = edge + np.random.default_rng(20).uniform(-50, 5, (400, 3))
    x[:, 0] = 0
    check(name, x.astype(dtype), grad_scale=grad_scale)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", FORWARD)
def test_temperatures_at_the_ends_of_the_range(name, dtype):
    info, x = np.finfo(dtype), samples.mixed_logits(10, 6, dtype)
    for temperature in map(float, (info.smallest_subnormal, info.tiny, info.max / 4, info.max)):
        with np.errstate(all="ignore"):
            scaled = x * temperature
        check(name, np.concatenate([x, scaled]), temperature=temperature)


@pytest.mark.parametrize("dtype", FULL)
def test_weights_at_the_ends_of_the_range(dtype):
    rng, info = np.random.default_rng(19), np.finfo(dtype)
    b = 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, (3000, 3))
    # Every term counts: the entries make up for their weights.
    x = (rng.standard_normal(b.shape) - np.log(b)).astype(dtype)
    check("logsumexp", x, b=b)
    check("logsumexp_backward", x, b=b)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize(
    ("x", "b", "value", "sign"),
    [
        ([1, 1], [1, -1], -np.inf, 0),
        ([1, 2], [0, 0], -np.inf, 0),
        ([-np.inf, -np.inf], [1, -1], -np.inf, 0),
        ([np.inf, 1], [2, -1], np.inf, 1),
        ([np.inf, 1], [-2, 1], np.inf, -1),
        ([np.inf, np.inf], [1, 3], np.inf, 1),
        ([np.inf, np.inf], [1, -1], np.nan, np.nan),
        ([0, 1], [np.inf, 1], np.inf, 1),
        ([0, 1], [np.nan, 1], np.nan, np.nan),
        ([np.nan, 1], [1, 1], np.nan, np.nan),
    ],
)
def test_special_values_with_weights(x, b, value, sign, dtype):
    got = run("logsumexp", {"x": np.array(x, dtype)}, b=b, return_sign=True)
    np.testing.assert_array_equal(got, (value, sign))


def special_rows(length, dtype):
    """Rows with each pair of special values, in varying places, among finite entries or -inf."""
    rng = np.random.default_rng(length)
    values = samples.specials(dtype)
    pairs = np.stack(np.meshgrid(values, values), axis=-1).reshape(-1, 2)
    x = samples.logits("normal", (2, len(pairs), length), dtype)
    x[1] = -np.inf
    x[..., :2] = pairs
    return rng.permuted(x.reshape(-1, length), axis=-1)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", WITH_OPTIONS + LOSS)
def test_special_values(name, dtype):
    for length in (2, 19, 75):
        x = special_rows(length, dtype)
        check(name, x)
        if name in WITH_OPTIONS:
            check(name, x, where=np.random.default_rng(9).random(x.shape) < 0.7)
            check(name, x, temperature=0.5)


@pytest.mark.parametrize("dtype", FULL)
def test_dropped_entries_may_hold_anything(dtype):
    x = np.array([1, np.nan, 2, np.inf], dtype)
    keep = np.array([True, False, True, False])
    check("logsumexp", x, b=keep * 2.0)
    check("logsumexp_backward", x, b=keep * 2.0)
    for name in ("softmax_backward", "log_softmax_backward"):
        got = run(name, {"grad": x, "x": x}, where=keep)
        assert_keeps(got, reference.rows(name, x, grad=x, where=keep))


def layouts(array):
    """Yield (view, axis, undo) for the same (a, b, n) rows in other memory layouts."""
    same = np.asarray
    yield np.asfortranarray(array), -1, same
    for axis in (0, 1):
        moved = np.ascontiguousarray(np.moveaxis(array, -1, axis))
        yield moved, axis, lambda y, axis=axis: np.moveaxis(y, axis, -1)
    yield np.repeat(array, 2, axis=-1)[..., ::2], -1, same
    yield np.repeat(array, 3, axis=0)[::3], -1, same
    yield np.ascontiguousarray(array[::-1, :, ::-1])[::-1, :, ::-1], -1, same
    yield np.concatenate([array, array], axis=-1)[..., : array.shape[-1]], -1, same


def batch(length, dtype):
    x = samples.mixed_logits(6 if length < 500 else 2, length, dtype)
    x[1, 0], x[4, -1], x[7] = np.nan, np.inf, -np.inf
    return x.reshape(2, -1, length)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", ALL)
def test_layout_does_not_change_the_bits(name, dtype):
    """With test_every_length, this puts every layout within the bounds too."""
    for length in (1, 2, 5, 16, 21, 33, 130, 1025, 9000):
        given = arguments(name, batch(length, dtype))
        expected = run(name, given)
        full = [key for key, value in given.items() if value.ndim == 3]
        for variants in zip(*(layouts(given[key]) for key in full), strict=True):
            _, axis, undo = variants[0]
            views = given | {key: v[0] for key, v in zip(full, variants, strict=True)}
            got = run(name, views, axis)
            context = f"length {length}, strides {views['x'].strides}"
            assert_same_bits(undo(got) if got.ndim == 3 else got, expected, context)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", FORWARD)
def test_layout_does_not_change_the_bits_with_options(name, dtype):
    rng = np.random.default_rng(10)
    for length in (4, 37, 700):
        x = batch(length, dtype)
        extras = {"where": rng.random(x.shape) < 0.7, "bias": rng.standard_normal(x.shape)}
        if name == "logsumexp":
            extras["b"] = rng.random(x.shape).astype(dtype)
        expected = run(name, {"x": x}, temperature=0.6, **extras)
        for (view, axis, undo), *rest in zip(*map(layouts, [x, *extras.values()]), strict=True):
            options = {key: variant[0] for key, variant in zip(extras, rest, strict=True)}
            got = run(name, {"x": view}, axis, temperature=0.6, **options)
            assert_same_bits(undo(got) if got.ndim == 3 else got, expected, view.strides)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_in_place(name, dtype):
    for length in (3, 21, 130, 9000):
        x = batch(length, dtype)
        expected = run(name, {"x": x})
        for view, axis, undo in [*layouts(x), (x, -1, np.asarray)]:
            run(name, {"x": view}, axis, out=view)
            assert_same_bits(undo(view), expected, view.strides)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ALL)
def test_other_rows_do_not_change_the_bits(name, dtype):
    rng = np.random.default_rng(11)
    for length in (2, 10, 32, 77, 1500):
        given = arguments(name, batch(length, dtype).reshape(-1, length))
        expected = run(name, given)
        for count in (1, 1, 1, 2, 3, 8, 9, 17, 70):
            picked = rng.integers(len(expected), size=count)
            got = run(name, {key: value[picked] for key, value in given.items()})
            assert_same_bits(got, expected[picked], f"{count} rows of {length}")


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ALL)
def test_backends_agree(name, dtype):
    batches = [special_rows(5, dtype), *(batch(n, dtype)[0] for n in (1, 7, 32, 131, 2100))]
    batches.append(samples.logits("normal", (1, 70_001), dtype))
    for x in batches:
        given, settings = arguments(name, x), [{}]
        if name in WITH_OPTIONS and len(x) > 3:
            settings.append(option_sets(x.shape, dtype)[-1])
        if name.startswith("logsumexp"):
            settings.append({"b": np.linspace(0, 2, x.shape[-1])})
        for options in settings:
            expected = run(name, given, **options)
            for backend in fastact.available_backends():
                with fastact.use_backend(backend):
                    got = run(name, given, **options)
                assert_same_bits(got, expected, f"{backend}, {x.shape}, {list(options)}")


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ALL)
def test_thread_count_does_not_matter(name, dtype, with_each_thread_count):
    values = samples.logits("normal", (600_600,), dtype)
    for shape, axis in [((-1,), 0), ((3, -1), 1), ((-1, 10), 1), ((-1, 1001), 1), ((-1, 300), 0)]:
        given = arguments(name, values.reshape(shape), axis)
        first, *others = with_each_thread_count(lambda g=given, a=axis: run(name, g, a))
        for got in others:
            assert_same_bits(got, first, shape)


@pytest.mark.parametrize("grad", [np.inf, np.nan])
@pytest.mark.parametrize("options", [{"where": False}, {"b": 0.0}, {"bias": -np.inf}])
def test_an_empty_logsumexp_has_no_gradient_for_any_grad(grad, options):
    assert fastact.logsumexp_backward(grad, np.ones(3), **options).tolist() == [0, 0, 0]
