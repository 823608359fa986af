/* Every row routine, for one instruction set and one working type. */
#include FA_ISA

#ifdef FA_VECTOR_BYTES
#include "formats.h"
#include "gather.h"
#include FA_FORMULAS

static const fa_row_routines programs[FA_PROGRAM_COUNT] = {PROGRAMS};
const fa_row_unit FA_UNIT = {.programs = programs, .gather = gather, .scatter = scatter};
#else
typedef int another_architecture;
#endif
