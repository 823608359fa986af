/* Every elementwise loop, for one instruction set and one working type. */
#include FA_ISA

#ifdef FA_VECTOR_BYTES
#include "formats.h"
#include FA_FORMULAS

static fa_loop *const loops[] = {LOOPS};
const fa_elementwise_unit FA_UNIT = {.block = FA_UNROLL * W, .loops = loops};
#else
typedef int another_architecture;
#endif
