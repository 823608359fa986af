# cython: language_level=3, boundscheck=False
"""An activation, its backward pass and a row function, each without the GIL."""

import numpy as np

from libc.string cimport memset

from fastact cimport *

cdef const fastact_api *api = fastact_import()
cdef const fastact_kernel *silu_kernel = api.find("silu")
cdef const fastact_kernel *silu_backward_kernel = api.find("silu_backward")


cdef int check(fastact_status status) except -1 nogil:
    if status == FASTACT_OK:
        return 0
    with gil:
        error = MemoryError if status == FASTACT_NO_MEMORY else ValueError
        raise error(api.message(status).decode())


def silu_in_place(double[::1] x):
    with nogil:
        check(api.map(silu_kernel, FASTACT_FLOAT64, x.shape[0], &x[0], &x[0]))


def silu_backward(const double[:] grad, const double[:] x):
    if grad.shape[0] != x.shape[0]:
        raise ValueError("grad and x differ in length")
    cdef double[::1] out = np.empty(x.shape[0])
    cdef fastact_input inputs[2]
    inputs[0] = fastact_input(&grad[0], grad.strides[0])
    inputs[1] = fastact_input(&x[0], x.strides[0])
    cdef fastact_output output = fastact_output(&out[0], sizeof(double))
    with nogil:
        check(api.apply(silu_backward_kernel, FASTACT_FLOAT64, x.shape[0], inputs, 2, &output, 1))
    return out.base


def softmax(const double[:, :] x, double temperature=1):
    cdef double[:, ::1] out = np.empty((x.shape[0], x.shape[1]))
    cdef fastact_row_call call
    memset(&call, 0, sizeof(call))
    call.dtype = FASTACT_FLOAT64
    call.ndim = 2
    call.shape = <const ptrdiff_t *>x.shape
    call.axes = 1 << 1
    call.temperature = temperature
    call.x = fastact_input_array(&x[0, 0], <const ptrdiff_t *>x.strides)
    call.out.data = &out[0, 0]
    with nogil:
        check(api.rows(FASTACT_SOFTMAX, &call))
    return out.base
