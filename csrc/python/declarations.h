/* What Python uses through cffi, which reads this file: so no preprocessor lines, and "..." for
 * the members that it does not need. Calls on arrays cost less as the functions in `exports`. */
typedef struct {
    int data, parameters, outputs, loop, cost[2];
    unsigned positive, or_zero;
    unsigned char choices[2][3];
    ...;
} fa_kernel;
typedef struct { fa_kernel *kernel; int dtype; } fa_ufunc_loop;
typedef struct { size_t vector; ...; } fa_row_routines;
typedef struct { const fa_row_routines *programs; ...; } fa_row_unit;
typedef struct { uint64_t along; unsigned per_row; ...; } fa_call;
typedef struct {
    fa_call operands;
    int working, backend, program;
    double scale, weight, temperature;
    ...;
} fa_row_call;

extern fa_kernel fa_kernels[...];
extern const fa_row_unit *const fa_row_units[...][2];

int fa_export(void *exports);
int fa_begin_call(fa_call *call, int ndim, const ptrdiff_t *shape);
bool fa_bind(fa_call *call, int k, const void *data, int dtype, int ndim, const ptrdiff_t *shape,
             const ptrdiff_t *strides, uint64_t lacks);
int fa_rows(const void *kernel, fa_row_call *call);
void fa_end_call(fa_call *call);
int fa_choose(const fa_kernel *kernel, int dtype, size_t count);
bool fa_backend_runs(int backend);
int fa_best_c_backend(void);
int fa_pinned_backend(void);
int fa_pin_backend(int backend);
void fa_set_default_backend(int backend);
int fastact_get_num_threads(void);
void fastact_set_num_threads(int threads);
