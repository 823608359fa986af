"""Ways to hold the same values in memory."""

import numpy as np


def _filled(view, array):
    view[...] = array
    return view


def permuted(array, order=None):
    """With axis order[0] slowest in memory."""
    order = np.roll(range(array.ndim), 1) if order is None else order
    return array.transpose(order).copy().transpose(np.argsort(order))


def stepped(array, steps=2, margin=0):
    """As a slice of a larger array."""
    steps = np.broadcast_to(steps, array.ndim)
    shape = [n * abs(step) + margin for n, step in zip(array.shape, steps, strict=True)]
    view = np.zeros(shape, array.dtype)[(..., *(slice(None, None, step) for step in steps))]
    return _filled(view[(..., *map(slice, array.shape))], array)


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:]
    return _filled(memory.view(array.dtype).reshape(array.shape), array)


def field(array):
    """With strides that are no multiple of the item size."""
    return _filled(np.zeros(array.shape, [("value", array.dtype), ("tag", "u1")])["value"], array)


def swapped(array):
    """ml_dtypes does not support the other byte order."""
    return array.astype(array.dtype.newbyteorder() if array.dtype.kind != "V" else array.dtype)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


WRITABLE = {
    "fortran": lambda array: array.copy("F"),
    "permuted": permuted,
    "reversed": lambda array: stepped(array, -1),
    "stepped": stepped,
    "sliced": lambda array: stepped(array, 1, margin=3),
    "unaligned": unaligned,
    "field": field,
    "swapped": swapped,
}
LAYOUTS = {**WRITABLE, "read-only": read_only}


def memory_order(array):
    """The axes that have more than one element, slowest first."""
    axes = [axis for axis in range(array.ndim) if array.shape[axis] > 1]
    return sorted(axes, key=lambda axis: -abs(array.strides[axis]))
