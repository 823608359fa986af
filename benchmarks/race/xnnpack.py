"""One XNNPACK operator, reached through a LiteRT model that holds nothing else."""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import fastact
from fastact._bench.reference import Array

OPERATORS = {"sigmoid": "LOGISTIC", "tanh": "TANH", "elu": "ELU", "softmax": "SOFTMAX"}


def _make(kind: str, **fields: Any) -> Any:
    table = getattr(schema, kind + "T")()
    vars(table).update(fields)
    return table


def _flatbuffer(name: str, shape: tuple[int, ...]) -> bytes:
    code = getattr(schema.BuiltinOperator, OPERATORS[name])
    operator = _make("Operator", inputs=[0], outputs=[1])
    if name == "softmax":
        operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
        operator.builtinOptions = _make("SoftmaxOptions", beta=1.0)
    tensors = [_make("Tensor", shape=list(shape), name=label) for label in "xy"]
    model = _make(
        "Model",
        version=3,
        operatorCodes=[_make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[
            _make("SubGraph", tensors=tensors, inputs=[0], outputs=[1], operators=[operator])
        ],
        buffers=[_make("Buffer")],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Model:
    """A float32 operator with its input in place. As an array it is the last output."""

    def __init__(self, name: str, x: Array) -> None:
        self._interpreter = Interpreter(
            model_content=_flatbuffer(name, x.shape), num_threads=fastact.get_num_threads()
        )
        self._interpreter.allocate_tensors()
        self._interpreter.set_tensor(0, x)
        if all(op["op_name"] != "DELEGATE" for op in self._interpreter._get_ops_details()):
            raise RuntimeError(f"LiteRT did not hand {name} to XNNPACK")

    def invoke(self) -> "Model":
        self._interpreter.invoke()
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._interpreter.get_tensor(1)
