# fastact's kernels for Cython. include/fastact.h says what each name means.

from libc.stdint cimport uint64_t


cdef extern from "fastact.h" nogil:
    enum:
        FASTACT_API_VERSION
        FASTACT_MAX_DIMS

    ctypedef enum fastact_dtype:
        FASTACT_FLOAT32
        FASTACT_FLOAT64
        FASTACT_FLOAT16
        FASTACT_BFLOAT16

    ctypedef enum fastact_status:
        FASTACT_OK
        FASTACT_BAD_ARGUMENT
        FASTACT_NO_MEMORY
        FASTACT_BAD_LAYOUT
        FASTACT_BAD_VALUE
        FASTACT_OVERLAP

    ctypedef struct fastact_kernel:
        pass

    ctypedef struct fastact_input:
        const void *data
        ptrdiff_t stride

    ctypedef struct fastact_output:
        void *data
        ptrdiff_t stride

    ctypedef enum fastact_row_function:
        FASTACT_SOFTMAX
        FASTACT_LOG_SOFTMAX
        FASTACT_LOGSUMEXP
        FASTACT_SOFTMAX_CROSS_ENTROPY
        FASTACT_SOFTMAX_BACKWARD
        FASTACT_LOG_SOFTMAX_BACKWARD
        FASTACT_LOGSUMEXP_BACKWARD
        FASTACT_SOFTMAX_CROSS_ENTROPY_BACKWARD
        FASTACT_SOFTMAX_BACKWARD_FROM_OUTPUT
        FASTACT_LOG_SOFTMAX_BACKWARD_FROM_OUTPUT
        FASTACT_LOGMEANEXP
        FASTACT_LOGMEANEXP_BACKWARD
        FASTACT_SOFTMAX_ENTROPY
        FASTACT_SOFTMAX_ENTROPY_BACKWARD
        FASTACT_LAYER_NORM
        FASTACT_LAYER_NORM_BACKWARD
        FASTACT_RMS_NORM
        FASTACT_RMS_NORM_BACKWARD

    ctypedef struct fastact_input_array:
        const void *data
        const ptrdiff_t *strides

    ctypedef struct fastact_output_array:
        void *data
        const ptrdiff_t *strides

    ctypedef struct fastact_row_call:
        fastact_dtype dtype
        int ndim
        const ptrdiff_t *shape
        uint64_t axes
        double temperature
        fastact_input_array x, grad, b, bias, where
        fastact_output_array out
        fastact_input_array row_grad, labels
        fastact_output_array result, sign

    ctypedef struct fastact_row_options:
        size_t size
        double scale
        fastact_input_array temperatures

    ctypedef struct fastact_api:
        int version
        const fastact_kernel *(*find)(const char *name) noexcept nogil
        fastact_status (*apply)(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                                const fastact_input *inputs, int input_count,
                                const fastact_output *outputs, int output_count) noexcept nogil
        fastact_status (*map)(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                              const void *x, void *out) noexcept nogil
        fastact_status (*rows)(fastact_row_function function,
                               const fastact_row_call *call) noexcept nogil
        const char *(*message)(fastact_status status) noexcept nogil
        int (*get_num_threads)() noexcept nogil
        void (*set_num_threads)(int threads) noexcept nogil
        fastact_status (*rows_with)(fastact_row_function function, const fastact_row_call *call,
                                    const fastact_row_options *options) noexcept nogil


cdef extern from "fastact.h":
    const fastact_api *fastact_import() except NULL
