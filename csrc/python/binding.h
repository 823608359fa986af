/* Python's numbers and lists, and NumPy's scalars and arrays, as the operands of an fa_call.
 *
 * These functions return false, perhaps with an exception, for all that is unusual or wrong. Such a
 * call goes to Python, which can convert more, and explain. They run in the kernels' float mode. */
#include "glue.h"

#include "float_mode.h"

/* A small call would feel the calls between them. */
#define FA_STEP static inline __attribute__((always_inline))
/* GCC would take all that comes after so many tests to be rare, and compile it for size. */
#define FA_APART __attribute__((noinline, hot))
/* Below this many elements, releasing the GIL costs more than it frees. */
#define FA_BRIEF 4096
/* Up to this many, a converted copy is no more than scratch. */
#define FA_SMALL 32768

/* An argument or a result. It owns its array, or without one its type. */
typedef struct {
    PyArrayObject *array; /* NULL for a number. */
    PyArray_Descr *type;  /* NULL for a Python number, which has no say in the result's type. */
    fa_number number;
} fa_value;

typedef struct {
    fa_call *call;
    unsigned read; /* One bit for each of the values, which are numbered as the operands are. */
    int result_count, dtype;
    int leader;          /* New results have its memory order. */
    PyArray_Descr *type; /* That of the results, once the call has begun. */
    size_t size;
    fa_value *values, *results[2];
} fa_binding;

/* It has no type number until ml_dtypes is imported, which we leave to the caller. */
static bool is_bfloat16(const PyArray_Descr *type) {
    static _Atomic int known = NPY_NOTYPE;
    if (known == NPY_NOTYPE && PyDataType_ISUSERDEF(type)) {
        PyObject *name = PyObject_GetAttrString((PyObject *)type->typeobj, "__name__");
        if (name && !PyUnicode_CompareWithASCIIString(name, "bfloat16")) known = type->type_num;
        Py_XDECREF(name);
    }
    return type->type_num == known;
}

/* A fastact_dtype, or FA_BYTE for bool, or FA_INT64, or -1. */
FA_STEP int fa_dtype_of(const PyArray_Descr *type) {
    const int number = type->type_num;
    return number == NPY_FLOAT    ? FASTACT_FLOAT32
           : number == NPY_DOUBLE ? FASTACT_FLOAT64
           : number == NPY_HALF   ? FASTACT_FLOAT16
           : number == NPY_BOOL   ? FA_BYTE
           : number == NPY_INT64  ? FA_INT64
           : is_bfloat16(type)    ? FASTACT_BFLOAT16
                                  : -1;
}

/* Whether NumPy can read it without dropping a mask or a unit, or running anyone's code. */
static bool is_plain(PyObject *object, int depth) {
    if (!PyList_CheckExact(object) && !PyTuple_CheckExact(object))
        return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
               PyArray_CheckExact(object) || PyArray_CheckAnyScalarExact(object);
    bool plain = depth < FASTACT_MAX_DIMS;
    for (Py_ssize_t k = PySequence_Size(object); plain && k--;) {
        PyObject *item = PySequence_GetItem(object, k);
        plain = item && is_plain(item, depth + 1);
        Py_XDECREF(item);
    }
    return plain;
}

FA_STEP bool is_real(const PyArray_Descr *type) {
    return (type->type_num <= NPY_DOUBLE || fa_dtype_of(type) >= 0) &&
           PyDataType_ISNOTSWAPPED(type);
}

static bool read_scalar(fa_value *value, PyObject *object) {
    const bool single = Py_IS_TYPE(object, &PyFloatArrType_Type);
    if (single || Py_IS_TYPE(object, &PyDoubleArrType_Type)) { /* NumPy is slow to tell these. */
        if (single) PyArray_ScalarAsCtype(object, &value->number.single);
        value->number.twice = single ? value->number.single : PyFloat_AsDouble(object);
        return (value->type = PyArray_DescrFromType(single ? NPY_FLOAT : NPY_DOUBLE));
    }
    if (!PyLong_CheckExact(object) &&
        !((value->type = PyArray_DescrFromScalar(object)) && is_real(value->type)))
        return false;
    const double number = value->number.twice = PyFloat_AsDouble(object);
    /* A larger integer would be rounded twice. */
    return (value->type && !PyDataType_ISINTEGER(value->type)) ||
           (fabs(number) < 0x1p53 && !(number == -1 && PyErr_Occurred()));
}

/* Read real numbers as value k. */
FA_STEP bool fa_read(fa_binding *binding, int k, PyObject *object, bool as_array) {
    fa_value *value = &binding->values[k];
    *value = (fa_value){0};
    binding->read |= FA_BIT(k);
    if (PyArray_CheckExact(object))
        value->array = (PyArrayObject *)Py_NewRef(object);
    else if (!as_array && PyFloat_CheckExact(object))
        return value->number.twice = PyFloat_AsDouble(object), true;
    else if (!as_array &&
             (PyLong_CheckExact(object) || Py_IS_TYPE(object, &PyFloatArrType_Type) ||
              Py_IS_TYPE(object, &PyDoubleArrType_Type) || PyArray_CheckAnyScalarExact(object)))
        return read_scalar(value, object);
    else if (is_plain(object, 0))
        value->array = (PyArrayObject *)PyArray_FROM_O(object);
    return value->array && is_real(value->type = PyArray_DESCR(value->array));
}

/* The results get the type that is `asked`, or else that of the `data` operands together. The
 * call has the shape to which the `shaping` ones broadcast. */
FA_STEP bool fa_begin(fa_binding *binding, unsigned data, unsigned shaping, PyArray_Descr *asked) {
    PyArray_Descr *types[FA_MAX_OPERANDS], *type = asked;
    int count = 0;
    FA_EACH_BIT(k, asked ? 0 : data & binding->read)
        if (binding->values[k].type && binding->values[k].type != type)
            type = types[count++] = binding->values[k].type;
    for (int k = 0; count > 1 && k < count; k++)
        if (PyDataType_ISUSERDEF(types[k])) return false; /* NumPy lacks the rules for it. */
    type = count > 1 ? PyArray_ResultType(0, NULL, count, types) : (void *)Py_XNewRef((void *)type);
    if (!type || !fa_is_float(binding->dtype = fa_dtype_of(type))) {
        Py_XDECREF((PyObject *)type);
        type = PyArray_DescrFromType(NPY_DOUBLE);
        binding->dtype = FASTACT_FLOAT64;
    }
    binding->type = type;
    npy_intp shape[FASTACT_MAX_DIMS], *end = shape + FASTACT_MAX_DIMS;
    int ndim = 0;
    FA_EACH_BIT(k, shaping & binding->read) {
        PyArrayObject *array = binding->values[k].array;
        for (int d = 1; array && d <= PyArray_NDIM(array); d++)
            if (d > ndim || end[-d] == 1) end[-d] = PyArray_DIM(array, PyArray_NDIM(array) - d);
        if (array) ndim = FA_MAX(ndim, PyArray_NDIM(array));
    }
    binding->size = 1;
    for (int d = 1; d <= ndim; d++) binding->size *= (size_t)end[-d];
    return !fa_begin_call(binding->call, ndim, end - ndim);
}

/* Whether rounding to this type keeps its magnitude, so that NumPy has nothing to warn of. */
static inline bool is_tame(double number, int dtype) {
    const double size = fabs(number), most = dtype == FASTACT_FLOAT16 ? 65504 : 0x1p126;
    return size <= most ? !size || size * most >= 4 : isinf(size);
}

/* Make a small array one of this type, in the same memory order. */
static bool convert(fa_value *value, int dtype, PyArray_Descr *narrow) {
    static const int numbers[] = {NPY_FLOAT, NPY_DOUBLE, [FA_INT64] = NPY_INT64};
    PyArrayObject *array = value->array;
    const int own = fa_dtype_of(value->type);
    const bool narrows = own == FASTACT_FLOAT64 || !numbers[dtype];
    const npy_intp size = PyArray_SIZE(array);
    if (size > FA_SMALL || !PyArray_ISALIGNED(array) || (narrows && own != fa_working(own)) ||
        !(PyArray_ISONESEGMENT(array) || (PyArray_NDIM(array) == 1 && !narrows)))
        return false;
    const void *data = PyArray_DATA(array);
    for (npy_intp i = 0; narrows && i < size; i++)
        if (!is_tame(own == FASTACT_FLOAT64 ? ((double *)data)[i] : ((float *)data)[i], dtype))
            return false;
    PyObject *converted = PyArray_FromArray(
        array, PyArray_DescrFromType(numbers[dtype] ?: narrow->type_num), NPY_ARRAY_FORCECAST);
    if (!converted) return false;
    Py_DECREF((PyObject *)array);
    value->type = PyArray_DESCR(value->array = (PyArrayObject *)converted);
    return true;
}

/* fa_bind() for the value's own number, which has nothing to check. */
FA_STEP bool bind_number(fa_binding *binding, int k, int dtype) {
    fa_call *call = binding->call;
    for (int d = 0; d < call->ndim; d++) call->axes[d].strides[k] = 0;
    call->data[k] = (char *)&binding->values[k].number;
    call->dtypes[k] = dtype;
    return call->present |= FA_BIT(k);
}

/* What floats of another width may be left to the driver. Other arrays are converted if small. */
typedef enum { FA_EXACT, FA_WIDENED, FA_ROUNDED } fa_latitude;

/* Make operand k of value k. */
FA_STEP bool fa_take(fa_binding *binding, int k, int dtype, fa_latitude latitude, uint64_t lacks) {
    fa_value *value = &binding->values[k];
    if (!value->array) {
        const double number = value->number.twice;
        if (dtype == FASTACT_FLOAT32) {
            if (latitude != FA_ROUNDED && !is_tame(number, dtype)) return false;
            value->number.single = (float)number;
        } else if (dtype != FASTACT_FLOAT64) {
            PyObject *boxed = is_tame(number, dtype) ? PyFloat_FromDouble(number) : NULL;
            const bool packed = boxed && !PyArray_Pack(binding->type, &value->number, boxed);
            Py_XDECREF(boxed);
            if (!packed) return false;
        }
        return bind_number(binding, k, dtype);
    }
    const int own = fa_dtype_of(value->type);
    const bool moves =
        latitude != FA_EXACT && fa_is_float(own) &&
        (dtype == FASTACT_FLOAT64   ? own == FASTACT_FLOAT32
         : dtype == FASTACT_FLOAT32 ? own != FASTACT_FLOAT64 || latitude == FA_ROUNDED
                                    : false);
    return (own == dtype || moves || convert(value, dtype, binding->type)) &&
           fa_bind(binding->call, k, PyArray_DATA(value->array), moves ? own : dtype,
                   PyArray_NDIM(value->array), PyArray_DIMS(value->array),
                   PyArray_STRIDES(value->array), lacks);
}

/* A new result, with its axes as a ufunc orders them: by the leader's strides, where a broadcast
 * axis has no say. */
static __attribute__((noinline)) PyArrayObject *make_array(const fa_call *call, int leader,
                                                           PyArray_Descr *type, npy_intp *shape,
                                                           int ndim, uint64_t reduced,
                                                           uint64_t lacks) {
    npy_intp like[FASTACT_MAX_DIMS], strides[FASTACT_MAX_DIMS], size = PyDataType_ELSIZE(type);
    unsigned char order[FASTACT_MAX_DIMS]; /* Fastest first. */
    for (int d = 0, own = 0; d < call->ndim; d++)
        if (!(lacks >> d & 1)) like[own++] = reduced >> d & 1 ? 0 : call->axes[d].strides[leader];
    for (int placed = 0; placed < ndim; placed++) {
        const int d = ndim - 1 - placed;
        int at = placed;
        for (int before = placed - 1; like[d] && before >= 0; before--) {
            if (!like[order[before]]) continue;
            if (llabs(like[order[before]]) <= llabs(like[d])) break;
            at = before;
        }
        for (int later = placed; later > at; later--) order[later] = order[later - 1];
        order[at] = (unsigned char)d;
    }
    for (int placed = 0; placed < ndim; placed++) {
        strides[order[placed]] = size;
        size = (npy_intp)((size_t)size * (size_t)FA_MAX(shape[order[placed]], 1));
    }
    return (void *)PyArray_NewFromDescr(&PyArray_Type, type, ndim, shape, strides, NULL, 0, NULL);
}

/* Make operand k the next result: `out`, or for None a new one. The `reduced` axes are 1, but for
 * those that it `lacks`. */
FA_STEP bool fa_give(fa_binding *binding, int k, PyObject *out, uint64_t reduced, uint64_t lacks) {
    fa_call *call = binding->call;
    npy_intp shape[FASTACT_MAX_DIMS];
    int ndim = 0;
    for (int d = 0; d < call->ndim; d++)
        if (!(lacks >> d & 1))
            shape[ndim++] = reduced >> d & 1 ? 1 : (npy_intp)call->axes[d].length;
    PyArrayObject *array = (PyArrayObject *)out;
    if (out == Py_None) {
        call->fresh |= FA_BIT(k);
        PyArray_Descr *type = ndim ? (void *)Py_NewRef((PyObject *)binding->type) : NULL;
        array = ndim > 1 ? make_array(call, binding->leader, type, shape, ndim, reduced, lacks)
                : ndim   ? (void *)PyArray_SimpleNewFromDescr(1, shape, type)
                         : NULL;
        if (ndim && !array) return false;
    } else if (PyArray_CheckExact(out) && PyArray_ISWRITEABLE(array) &&
               PyArray_ISNOTSWAPPED(array) && PyArray_TYPE(array) == binding->type->type_num &&
               PyArray_NDIM(array) == ndim) {
        for (int d = 0; d < ndim; d++)
            if (PyArray_DIM(array, d) != shape[d]) return false;
        Py_INCREF(out);
    } else {
        return false;
    }
    fa_value *value = &binding->values[k];
    *value = (fa_value){.array = array};
    binding->read |= FA_BIT(k);
    binding->results[binding->result_count++] = value;
    return array ? fa_bind(call, k, PyArray_DATA(array), binding->dtype, ndim, shape,
                           PyArray_STRIDES(array), lacks)
                 : bind_number(binding, k, binding->dtype);
}

/* Release everything. Returns the result or the pair if the call `ran`, or else NULL, which has no
 * exception if that is for Python to give. */
FA_STEP PyObject *fa_end(fa_binding *binding, bool ran) {
    PyObject *results[2] = {NULL, NULL};
    for (int k = 0; ran && k < binding->result_count; k++) {
        fa_value *value = binding->results[k];
        ran = (results[k] = value->array ? Py_NewRef((PyObject *)value->array)
                                         : PyArray_Scalar(&value->number, binding->type, NULL));
    }
    FA_EACH_BIT(k, binding->read) {
        const fa_value *value = &binding->values[k];
        Py_XDECREF(value->array ? (PyObject *)value->array : (PyObject *)value->type);
    }
    if (binding->type) fa_end_call(binding->call);
    Py_XDECREF((PyObject *)binding->type);
    if (ran) return results[1] ? Py_BuildValue("NN", results[0], results[1]) : results[0];
    Py_XDECREF(results[0]);
    if (!binding->result_count && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    return NULL;
}
