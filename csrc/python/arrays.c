/* NumPy's arrays and Python's numbers as the operands of an fa_call. */
#include "glue.h"

#include "float_mode.h"

int fa_bfloat16 = NPY_NOTYPE;

int fa_dtype_of(int type_number) {
    return type_number == NPY_FLOAT     ? FASTACT_FLOAT32
           : type_number == NPY_DOUBLE  ? FASTACT_FLOAT64
           : type_number == NPY_HALF    ? FASTACT_FLOAT16
           : type_number == fa_bfloat16 ? FASTACT_BFLOAT16
           : type_number == NPY_BOOL    ? FA_BYTE
           : type_number == NPY_INT64   ? FA_INT64
                                        : -1;
}

bool fa_read_number(PyObject *object, double *value) {
    if (!PyFloat_Check(object) && !PyLong_CheckExact(object)) return false;
    *value = PyFloat_AsDouble(object);
    if (!PyErr_Occurred()) return true;
    PyErr_Clear();
    return false;
}

bool fa_bind_number(fa_call *call, int k, PyObject *object, int working, fa_number *room) {
    if (!fa_read_number(object, &room->twice)) return false;
    if (working == FASTACT_FLOAT32) {
        const fa_float_mode mode = fa_enter_float_mode();
        volatile double value = room->twice;
        volatile float rounded = (float)value;
        fa_leave_float_mode(mode);
        room->single = rounded;
    }
    return fa_bind(call, k, room, working, 0, NULL, NULL, 0);
}

bool fa_bind_array(fa_call *call, int k, PyObject *object, uint64_t lacks) {
    PyArrayObject *array = (PyArrayObject *)object;
    const int dtype = PyArray_CheckExact(object) ? fa_dtype_of(PyArray_TYPE(array)) : -1;
    return dtype >= 0 && PyArray_ISNOTSWAPPED(array) &&
           fa_bind(call, k, PyArray_DATA(array), dtype, PyArray_NDIM(array), PyArray_DIMS(array),
                   PyArray_STRIDES(array), lacks);
}

/* As a ufunc orders them: by the strides in `like`, where a broadcast axis has no say. */
static void lay_out(npy_intp *strides, const npy_intp *like, const npy_intp *shape, int ndim,
                    npy_intp size) {
    unsigned char order[FASTACT_MAX_DIMS]; /* Fastest first. */
    for (int placed = 0; placed < ndim; placed++) {
        const int d = ndim - 1 - placed;
        int at = placed;
        for (int before = placed - 1; like[d] && before >= 0; before--) {
            if (!like[order[before]]) continue;
            if (labs(like[order[before]]) <= labs(like[d])) break;
            at = before;
        }
        memmove(order + at + 1, order + at, (size_t)(placed - at));
        order[at] = (unsigned char)d;
    }
    for (int placed = 0; placed < ndim; placed++) {
        strides[order[placed]] = size;
        size = (npy_intp)((size_t)size * (size_t)FA_MAX(shape[order[placed]], 1));
    }
}

PyObject *fa_bind_output(fa_call *call, int k, PyObject *given, PyArray_Descr *type,
                         uint64_t reduced, bool keepdims) {
    npy_intp shape[FASTACT_MAX_DIMS], like[FASTACT_MAX_DIMS], strides[FASTACT_MAX_DIMS];
    int ndim = 0;
    for (int d = 0; d < call->ndim; d++) {
        const bool flat = reduced >> d & 1;
        shape[ndim] = flat ? 1 : (npy_intp)call->axes[d].length;
        like[ndim] = flat ? 0 : call->axes[d].strides[0];
        ndim += keepdims || !flat;
    }
    PyArrayObject *array = (PyArrayObject *)given;
    if (given == Py_None) {
        call->fresh |= FA_BIT(k);
        if (ndim > 1) lay_out(strides, like, shape, ndim, PyDataType_ELSIZE(type));
        given = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef((PyObject *)type),
                                     ndim, shape, ndim > 1 ? strides : NULL, NULL, 0, NULL);
    } else {
        const bool fits = PyArray_CheckExact(given) && PyArray_ISWRITEABLE(array) &&
                          PyArray_TYPE(array) == type->type_num && PyArray_NDIM(array) == ndim &&
                          PyArray_CompareLists(PyArray_DIMS(array), shape, ndim);
        given = fits ? Py_NewRef(given) : NULL;
    }
    if (given && !fa_bind_array(call, k, given, keepdims ? 0 : reduced)) Py_CLEAR(given);
    return given;
}
