/* What Python calls through cffi, which reads this file: so no preprocessor lines. A kernel is
 * passed by its address. Calls on arrays cost less as the Python functions in `exports`. */

int fa_export(void *exports);

uintptr_t fa_builtin_kernel(int index);
uintptr_t fa_new_kernel(const char *name, int data, int parameters, int outputs, int cost);
void fa_set_numba_loop(uintptr_t kernel, int dtype, uintptr_t loop);
int fa_kernel_backend(uintptr_t kernel, int dtype, size_t elements);
void fa_tune_kernel(uintptr_t kernel, int dtype, int size_class, int backend);
void fa_set_numba_routines(int program, int dtype, uintptr_t routines);
uintptr_t fa_c_routines(int program, int dtype, int backend);

bool fa_backend_runs(int backend);
int fa_best_c_backend(void);
int fa_pinned_backend(void);
int fa_pin_backend(int backend);
void fa_set_default_backend(int backend);
int fastact_get_num_threads(void);
void fastact_set_num_threads(int threads);
