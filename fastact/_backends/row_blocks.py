"""Calls a program's routines on one block of NumPy arrays. csrc/rows/run.c does the same in C."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._codegen.pieces import FIELDS, layout_of
from .._codegen.row_kernels import ROUTINES
from .._formulas.graph import FORMATS
from .._formulas.rows.order import LANE_BYTES, SHORT_ROW_BYTES
from .._formulas.rows.program import every_program
from . import NAMES, extension
from .compiling import compiling

Array: TypeAlias = NDArray[Any]

_PLACES = {name: place for place, name in enumerate(FIELDS)}
_Words = ctypes.c_ssize_t * len(FIELDS)
_Table = ctypes.c_size_t * (2 + len(ROUTINES))
_Routine = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_ssize_t)] * 3)
_NO_PIECE = _Words()


def _routines(program: int, working: int, across: bool) -> tuple[int, dict[str, Any]]:
    """Return the elements in a vector, and the routines by name, with the walks named by phase."""
    lib, way = extension.lib, "across" if across else "along"
    backend = lib.fa_pinned_backend() if lib else NAMES.index("numba")
    if backend != NAMES.index("numba"):
        address = lib.fa_c_routines(
            program, working, backend if backend >= 0 else lib.fa_best_c_backend()
        )
    else:
        with compiling():
            from .numba_rows import GROUPS, compile_routines

            compile_routines(program, working, 0)
            address = compile_routines(program, working, GROUPS.index(way))
    vector, _, *addresses = _Table.from_address(address)
    pairs = zip(ROUTINES, addresses, strict=True)
    return vector, {name.removesuffix(f"_{way}"): _Routine(at) for name, at in pairs if at}


class Engine:
    """A program, for rows of one length that are walked one way."""

    def __init__(
        self,
        program: int,
        dtype: np.dtype[Any],
        length: int,
        across: bool,
        numbers: tuple[float, float],
    ) -> None:
        fmt = FORMATS[dtype.itemsize == 8]
        self.program, self.dtype, self.working = every_program()[program], dtype, fmt.dtype
        self.slots = {name: b.slots for name, b in layout_of(self.program, fmt).blocks.items()}
        short = length * self.working.itemsize < SHORT_ROW_BYTES
        self.across, self.lanes = (
            across or short,
            1 if short else LANE_BYTES // self.working.itemsize,
        )
        self.vector, self.routines = _routines(program, FORMATS.index(fmt), self.across)
        self.scales, self.numbers = numbers[0] != 1, np.empty((3, self.vector), self.working)
        self.numbers[0], self.numbers[1] = numbers
        words = _Words()
        words[_PLACES["numbers"]] = self.numbers.ctypes.data
        self.routines["weigh"](words, _NO_PIECE, _NO_PIECE)


class Block:
    """Some rows, and at most a piece of each. An array's first axes are those of the rows."""

    def __init__(self, engine: Engine, shape: tuple[int, ...], arrays: Mapping[str, Array]) -> None:
        self.engine, self.shape, self.arrays = engine, shape, arrays
        self.rows = math.prod(shape)
        self.width = -(-self.rows // engine.vector) * engine.vector
        self._words = _Words(self.rows)
        self._memory: dict[str, Array] = {}
        self._out: Array | None = None
        self._point("numbers", engine.numbers)
        shared = not any(arrays["temperature"].strides)
        self._set(lanes=engine.lanes, heat_step=not shared)
        for name in ("temperature", "row_grad", "picked", "result", "sign"):
            self._point(name, np.ones(self.width, engine.working))
            if name in arrays and name not in ("result", "sign"):
                self._line(name)[...] = arrays[name]
        for name, slots in engine.slots.items():
            self._point(
                name, np.zeros((self.width // engine.vector, slots, engine.vector), engine.working)
            )
        self._set(ratio=0, rows=1 if shared else self.rows)
        self.run("heat")
        self._set(rows=self.rows)

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._words[_PLACES[name]] = value

    def _point(self, name: str, array: Array) -> None:
        self._memory[name] = array
        self._words[_PLACES[name]] = array.ctypes.data

    def _line(self, name: str) -> Array:
        line: Array = self._memory[name][: self.rows].reshape(self.shape)
        return line

    def run(self, routine: str, other: "Block | None" = None) -> None:
        own, second = self._words, other._words if other else _NO_PIECE
        pieces = {"sum": (_NO_PIECE, own, _NO_PIECE), "finish": (own, own, own)}
        self.engine.routines[routine](*pieces.get(routine, (own, second, _NO_PIECE)))

    # Entries

    def _room(self, count: int, dtype: np.dtype[Any]) -> Array:
        """A matrix of rows by entries, as the walk needs it."""
        if not self.engine.across:
            return np.empty((self.rows, count), dtype)
        lines = np.empty((count, self.width), dtype)
        lines[:, self.rows :] = 1
        return lines[:, : self.rows].T

    def _as_it_is(
        self, array: Array, count: int, dtype: np.dtype[Any], spreads: bool
    ) -> Array | None:
        try:
            matrix = np.reshape(array, (self.rows, count), copy=False)
        except ValueError:
            return None
        step = matrix.strides[not self.engine.across]
        whole = not self.engine.across or self.rows == self.width
        suits = (step == dtype.itemsize and whole) or (spreads and not step)
        return matrix if suits and matrix.dtype == dtype and matrix.flags.aligned else None

    def _panel(self, name: str, matrix: Array) -> Array:
        self._point(name, matrix)
        self._words[_PLACES[f"{name}_pitch"]] = matrix.strides[self.engine.across]
        return matrix

    def _fetch(self, name: str, array: Array, count: int) -> Array:
        engine, spreads = self.engine, name in ("bias", "where")
        if name == "x" and array.dtype != engine.dtype != engine.working:
            array = array.astype(engine.dtype)
        dtype = array.dtype if name == "where" else engine.working
        if (matrix := self._as_it_is(array, count, dtype, spreads)) is None:
            matrix = self._room(count, dtype)
            matrix.reshape(array.shape)[...] = array
        if spreads:
            self._set(**{f"{name}_step": matrix.strides[not engine.across] != 0})
        return self._panel(name, matrix)

    def survey(self) -> None:
        engine, arrays = self.engine, dict(self.arrays)
        count, partner = (
            math.prod(arrays["x"].shape[len(self.shape) :]),
            engine.program.summariser.partner,
        )
        if engine.scales and "bias" not in arrays:
            arrays["bias"] = np.broadcast_to(engine.working.type(-0.0), arrays["x"].shape)
        x = self._fetch("x", arrays["x"], count)
        for name in arrays.keys() & {"bias", "where"}:
            self._fetch(name, arrays[name], count)
        if partner:
            w = self._fetch("partner", arrays[partner], count)
            self._panel("w", self._room(count, engine.working) if "where" in arrays else w)
        room = self._panel("terms", self._room(count, engine.working))
        stores = "where" in arrays or (
            "bias" in arrays and (engine.program.finish or not engine.across)
        )
        self._panel("z", room if stores else x)
        if "out" in arrays:
            direct = self._as_it_is(arrays["out"], count, engine.working, False)
            self._out = self._panel("out", room) if direct is None else None
            self._panel("out", room if direct is None else direct)
        lanes = engine.lanes * (self.width if engine.across else engine.vector)
        self._point("work", np.empty(lanes * engine.slots["summary"], engine.working))
        self._set(count=count)
        self._panel("warm_in", x)
        self._panel("warm_out", room)
        self.run("survey")
        self.run("locate")

    def finish(self, whole: "Block | None" = None) -> None:
        """Write the output. If this is only a piece, `whole` has concluded for all of its rows."""
        if whole:
            self._point("conclusion", whole._memory["conclusion"])
            self._set(shifted=whole._words[_PLACES["shifted"]])
        if whole and self.engine.program.keeps_terms:
            self._point("ratio", self._memory["ratio"])
            self.run("relate", whole)
        self.run("finish")
        if self._out is not None:
            self.arrays["out"][...] = self._out.reshape(self.arrays["out"].shape)

    # Rows

    @property
    def summary(self) -> Array:
        """With the slots as the last axis."""
        by_row: Array = self._memory["summary"].swapaxes(1, 2).reshape(self.width, -1)
        return by_row[: self.rows].reshape(*self.shape, -1)

    @summary.setter
    def summary(self, values: Array) -> None:
        slots = values.shape[-1]
        by_row = np.zeros((self.width, slots), self.engine.working)
        by_row[: self.rows].reshape(*self.shape, slots)[...] = values
        self._memory["summary"][...] = by_row.reshape(-1, self.engine.vector, slots).swapaxes(1, 2)

    def conclude(self) -> None:
        self.run("conclude")
        for name in self.arrays.keys() & {"result", "sign"}:
            self.arrays[name][...] = self._line(name)
