"""The functions as ONNX graphs, which ONNX Runtime optimises and runs."""

import functools

import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from ..._backends.threads import get_num_threads
from .problem import Call, Problem

_TYPES = {"float16": "float16", "float32": "float", "float64": "double"}
_CONSTANTS = {"zero": 0, "one": 1, "minus_one": -1, "six": 6}

#: From the inputs x and w to y.
_GRAPHS = {
    "relu": "y = Relu(x)",
    "leaky_relu": "y = LeakyRelu<alpha=0.01>(x)",
    "prelu": "y = PRelu(x, w)",
    "relu6": "y = Clip(x, zero, six)",
    "hard_tanh": "y = Clip(x, minus_one, one)",
    "hard_sigmoid": "y = HardSigmoid<alpha=0.16666667>(x)",
    "hard_swish": "y = HardSwish(x)",
    "softsign": "y = Softsign(x)",
    "sigmoid": "y = Sigmoid(x)",
    "tanh": "y = Tanh(x)",
    "elu": "y = Elu(x)",
    "celu": "y = Elu(x)",  # The same function at alpha = 1.
    "selu": "y = Selu(x)",
    "softplus": "y = Softplus(x)",
    "log_sigmoid": "a = Sigmoid(x) y = Log(a)",
    "logit": "a = Sub(one, x) b = Div(x, a) y = Log(b)",
    "silu": "a = Sigmoid(x) y = Mul(x, a)",
    "mish": "y = Mish(x)",
    "gelu": "y = Gelu(x)",
    "gelu_tanh": 'y = Gelu<approximate="tanh">(x)',
    "hard_shrink": "y = Shrink<lambd=0.5>(x)",
    "soft_shrink": "y = Shrink<lambd=0.5, bias=0.5>(x)",
    "tanh_shrink": "a = Tanh(x) y = Sub(x, a)",
    "squared_relu": "a = Relu(x) y = Mul(a, a)",
    "reglu": "a = Relu(x) y = Mul(a, w)",
    "glu": "a, b = Split<axis=-1, num_outputs=2>(x) c = Sigmoid(b) y = Mul(a, c)",
    "swiglu": "a = Sigmoid(x) b = Mul(x, a) y = Mul(b, w)",
    "geglu": "a = Gelu(x) y = Mul(a, w)",
    "geglu_tanh": 'a = Gelu<approximate="tanh">(x) y = Mul(a, w)',
    "sigmoid_cross_entropy": "a = Softplus(x) b = Mul(x, w) y = Sub(a, b)",
    "softmax": "y = Softmax<axis={axis}>({logits})",
    "log_softmax": "y = LogSoftmax<axis={axis}>({logits})",
    "logsumexp": "k = Constant<value=int64[1] {{{axis}}}>()"
    " y = ReduceLogSumExp<keepdims=0>({logits}, k)",
}


def forms(problem: Problem) -> list[Call]:
    element = _TYPES.get(problem.x.dtype.name)
    if problem.name not in _GRAPHS or not element:
        return []
    scale, offsets = problem.affine()
    graph = _GRAPHS[problem.name]
    if offsets and scale == 1:
        graph = "z = Add(x, w) " + graph
    elif offsets:
        graph = "t = Mul(x, scale) z = Add(t, w) " + graph
    body = graph.format(axis=problem.axis, logits="z" if offsets else "x")
    feed = dict(zip("xw", map(np.ascontiguousarray, (*problem.operands, *offsets)), strict=False))
    inputs = ", ".join(f"{element}{list(array.shape)} {name}" for name, array in feed.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 20]> f ({inputs}) => ({element}[] y) {{ {body} }}'
    )
    for name, value in {**_CONSTANTS, "scale": scale}.items():
        constant = np.array(value, problem.x.dtype)
        model.graph.initializer.append(onnx.numpy_helper.from_array(constant, name))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_num_threads()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except NoKernel:  # Many operators have none for float64.
        return []
    return [functools.partial(session.run, ["y"], feed)]
