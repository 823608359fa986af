"""Calls a program's routines on one block of NumPy arrays. csrc/rows/run.c does the same in C."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._codegen.pieces import FIELDS, layout_of
from .._codegen.row_kernels import ROUTINES
from .._formulas.graph import FORMATS
from .._formulas.rows.order import GROUP, LANE_BYTES, RETRIES, SHORT_ROW_BYTES
from .._formulas.rows.program import every_program
from . import NAMES, extension
from .compiling import no_fork

Array: TypeAlias = NDArray[Any]

_PLACES = {name: place for place, name in enumerate(FIELDS)}
_Words = ctypes.c_ssize_t * len(FIELDS)
_Table = ctypes.c_size_t * (2 + len(ROUTINES))
_Routine = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_ssize_t)] * 3)
_routine_at = functools.cache(_Routine)
_NO_PIECE = _Words()
_LINES = ("temperature", "row_grad", "picked", "result", "sign")


class _Panel(NamedTuple):
    address: int
    pitch: int


def _routines(program: int, working: int, across: bool) -> tuple[int, dict[str, Any]]:
    """Return the elements in a vector, and the routines by name, with the walks named by phase."""
    lib, way = extension.lib, "across" if across else "along"
    backend = lib.fa_pinned_backend() if lib else NAMES.index("numba")
    if backend != NAMES.index("numba"):
        unit = lib.fa_row_units[backend if backend >= 0 else lib.fa_best_c_backend()][working]
        address = extension.address_of(unit.programs + program)
    else:
        with no_fork():
            from .numba_rows import GROUPS, compile_routines
        compile_routines(program, working, 0)
        address = compile_routines(program, working, GROUPS.index(way))
    vector, _, *addresses = _Table.from_address(address)
    pairs = zip(ROUTINES, addresses, strict=True)
    return vector, {name.removesuffix(f"_{way}"): _routine_at(at) for name, at in pairs if at}


class Engine:
    """A program, for rows of one length that are walked one way, and memory to reuse."""

    def __init__(
        self,
        program: int,
        dtype: np.dtype[Any],
        length: int,
        across: bool,
        numbers: Sequence[float],
    ) -> None:
        fmt = FORMATS[dtype.itemsize == 8]
        self.program, self.dtype, self.working = every_program()[program], dtype, fmt.dtype
        self.size, short = fmt.bits // 8, length * fmt.bits < 8 * SHORT_ROW_BYTES
        self.across, self.lanes = across or short, 1 if short else LANE_BYTES // self.size
        self.turns, self.scales = short and length >= GROUP, numbers[0] != 1
        self.vector, self.routines = _routines(program, FORMATS.index(fmt), self.across)
        #: The vectors of each of a block's parts, for a vector of rows.
        self.slots = {name: b.slots for name, b in layout_of(self.program, fmt).blocks.items()}
        self.slots |= dict.fromkeys(_LINES, 1)
        self.slots["work"] = self.slots["summary"] * self.lanes
        self._memory: dict[Any, tuple[Array, int]] = {}
        self.numbers = self.room("numbers", 3 * self.vector)
        self.numbers[0][: 3 * self.vector].reshape(3, -1).T[...] = (*numbers, 0)
        if numbers[1] != 1:
            words = _Words()
            words[_PLACES["numbers"]] = self.numbers[1]
            self.routines["weigh"](words, _NO_PIECE, _NO_PIECE)

    def room(self, key: Any, count: int) -> tuple[Array, int]:
        """Return at least so many numbers, and their address."""
        if key not in self._memory or len(self._memory[key][0]) < count:
            self._memory[key] = (array := np.empty(count, self.working)), array.ctypes.data
        return self._memory[key]


class Block:
    """Some rows, and at most a piece of each. An array's first axes are those of the rows.

    It has the memory of the last block in the same `role`.
    """

    def __init__(
        self, engine: Engine, role: str, shape: tuple[int, ...], arrays: Mapping[str, Array]
    ) -> None:
        self.engine, self.shape, self.arrays = engine, shape, arrays
        self.rows = math.prod(shape)
        self.width = -(-self.rows // engine.vector) * engine.vector
        self._memory, address = engine.room(role, self.width * sum(engine.slots.values()))
        self._words, self._starts, start = _Words(self.rows), {}, 0
        for name, slots in engine.slots.items():
            self._words[_PLACES[name]], self._starts[name] = address + start * engine.size, start
            start += slots * self.width
        self._ratio = self._words[_PLACES["ratio"]]
        self._copied_out: Array | None = None

        shared = not any(arrays["temperature"].strides)
        for name in arrays.keys() & {"temperature", "row_grad", "picked"}:
            if name == "temperature" and shared:
                self._part(name)[: engine.vector] = arrays[name].flat[0]
            else:
                self._part(name)[self.rows :] = 1
                self._line(name)[...] = arrays[name]
        if "shares" in arrays:
            self._fill("shares", arrays["shares"])
        self._set(numbers=engine.numbers[1], lanes=engine.lanes, ratio=0, heat_step=not shared)
        self._set(rows=1 if shared else self.rows, slots=engine.slots["summary"])
        self.run("heat")
        self._set(rows=self.rows)

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._words[_PLACES[name]] = value

    def _part(self, name: str) -> Array:
        start = self._starts[name]
        return self._memory[start : start + self.engine.slots[name] * self.width]

    def _line(self, name: str) -> Array:
        return self._part(name)[: self.rows].reshape(self.shape)

    def run(self, routine: str, other: "Block | None" = None) -> None:
        own, second = self._words, other._words if other else _NO_PIECE
        pieces = {"sum": (_NO_PIECE, own, _NO_PIECE), "finish": (own, own, own)}
        self.engine.routines[routine](*pieces.get(routine, (own, second, _NO_PIECE)))

    # Entries

    def _room(self, name: str, count: int, size: int) -> _Panel:
        across = self.engine.across
        return _Panel(
            self.engine.room(name, count * self.width)[1], (self.width if across else count) * size
        )

    def _view(self, name: str, like: Array, count: int, dtype: np.dtype[Any]) -> Array:
        """Return a room in the shape of an array. Its lanes with no row get ones."""
        flat = self.engine.room(name, count * self.width)[0].view(dtype)
        if not self.engine.across:
            return flat[: self.rows * count].reshape(like.shape)
        lines = flat[: count * self.width].reshape(count, self.width)
        lines[:, self.rows :] = 1
        return lines[:, : self.rows].T.reshape(like.shape)

    def _in_place(self, name: str, array: Array, count: int, dtype: np.dtype[Any]) -> _Panel | None:
        """Return where the walk can use it as it lies, and set the fields that say how."""
        across, whole = self.engine.across, self.rows == self.width
        try:
            strides = array.reshape((self.rows, count), copy=False).strides
        except ValueError:
            return None
        if array.dtype != dtype or not array.flags.aligned:
            return None
        pitch, step = strides[::-1] if across else strides
        if name in ("b", "bias", "where") and not step:
            self._set(**{f"{name}_step": 0})
        elif name in ("x", "out") and self.engine.turns and whole and pitch == dtype.itemsize:
            self._set(**{f"{name}_turned": 1})
            pitch = step
        elif step != dtype.itemsize or (across and not whole):
            return None
        return _Panel(array.ctypes.data, pitch)

    def _fetch(self, name: str, array: Array, count: int) -> _Panel:
        engine = self.engine
        if name == "x" and array.dtype != engine.dtype != engine.working:
            array = array.astype(engine.dtype)
        dtype = array.dtype if name == "where" else engine.working
        if panel := self._in_place(name, array, count, dtype):
            return panel
        self._view(name, array, count, dtype)[...] = array
        return self._room(name, count, dtype.itemsize)

    def survey(self) -> None:
        engine, arrays = self.engine, dict(self.arrays)
        count, partner = (
            math.prod(arrays["x"].shape[len(self.shape) :]),
            engine.program.summariser.partner,
        )
        if engine.scales and "bias" not in arrays:
            arrays["bias"] = self._no_bias = np.broadcast_to(
                engine.working.type(-0.0), arrays["x"].shape
            )
        spread = arrays.keys() & {"bias", "where", *engine.program.extras}
        self._set(count=count, **{f"{name}_step": 1 for name in spread})
        panels = {k: self._fetch(k, arrays[k], count) for k in ("x", *spread)}
        room = panels["terms"] = self._room("terms", count, engine.size)
        biased = "bias" in arrays and "bias" not in engine.program.extras
        keeps_bias = biased and (engine.program.finish or not engine.across)
        stores = keeps_bias or "where" in arrays or self._words[_PLACES["x_turned"]]
        panels["z"] = room if stores else panels["x"]
        if partner:
            w = panels["partner"] = self._fetch("partner", arrays[partner], count)
            panels["w"] = self._room("w", count, engine.size) if "where" in arrays else w
        if "out" in arrays:
            direct = self._in_place("out", arrays["out"], count, engine.working)
            panels["out"] = direct or room
            if not direct:
                self._copied_out = self._view("terms", arrays["out"], count, engine.working)
        for name, panel in panels.items():
            self._words[_PLACES[name] : _PLACES[name] + 2] = list(panel)
        self.run("survey")
        self.run("locate")

    def sum(self) -> None:
        self.run("sum")
        for _ in range(RETRIES if self.engine.program.summariser.refiner else 0):
            self.run("refine")
            if not self._words[_PLACES["unsettled"]]:
                break
            self.run("sum")

    def finish(self, whole: "Block | None" = None) -> None:
        """Write the output. If this is only a piece, `whole` has concluded for all of its rows."""
        if whole:
            self._set(**{name: whole._words[_PLACES[name]] for name in ("conclusion", "shifted")})
        if whole and self.engine.program.keeps_terms:
            self._set(ratio=self._ratio)
            self.run("relate", whole)
        self.run("finish")
        if self._copied_out is not None:
            self.arrays["out"][...] = self._copied_out

    # Rows

    def _by_row(self, block: str) -> Array:
        return self._part(block).reshape(-1, self.engine.slots[block], self.engine.vector).mT

    def _fill(self, block: str, values: Array) -> None:
        padded = np.zeros(self._by_row(block).shape, self.engine.working)
        padded.reshape(self.width, -1)[: self.rows].reshape(*self.shape, -1)[...] = values
        self._by_row(block)[...] = padded

    @property
    def summary(self) -> Array:
        """A copy, with the slots as the last axis."""
        slots = self._by_row("summary").copy().reshape(self.width, -1)
        return slots[: self.rows].reshape(*self.shape, -1)

    @summary.setter
    def summary(self, values: Array) -> None:
        self._fill("summary", values)

    def conclude(self) -> None:
        self.run("conclude")
        for name in self.arrays.keys() & {"result", "sign"}:
            self.arrays[name][...] = self._line(name)
