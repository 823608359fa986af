/* Vector types, and the operations that the compiler's vector extension covers everywhere.
 *
 * A header in isa/ sets FA_VECTOR_BYTES and FA_TARGET, includes this, and adds the rest. T is the
 * working type, V a vector of W of them, U their bits, and M the outcome of a comparison. */
#ifndef FA_ROOMY
#define FA_ROOMY 1
#endif
#if defined(__GNUC__) && !defined(__clang__)
/* Or GCC pulls the interleaved chains of a formula apart again. */
#pragma GCC optimize("no-tree-ter", "fp-contract=off")
#if !FA_ROOMY
#pragma GCC optimize("Os")
#endif
#endif

#include "core.h"

#define FA_FUNCTION static FA_TARGET
#define FA_INLINE static inline __attribute__((always_inline)) FA_TARGET
#define FA_PASTE_(a, b) a##b
#define FA_PASTE(a, b) FA_PASTE_(a, b)
#define FA_UNROLLED _Pragma("GCC unroll 16")

#if FA_BITS == 32
typedef float T;
typedef uint32_t UT;
#define FA_DTYPE FASTACT_FLOAT32
#define FA_PICK(single, twice) single
#else
typedef double T;
typedef uint64_t UT;
#define FA_DTYPE FASTACT_FLOAT64
#define FA_PICK(single, twice) twice
#endif

typedef T V __attribute__((vector_size(FA_VECTOR_BYTES)));
typedef UT U __attribute__((vector_size(FA_VECTOR_BYTES)));
typedef T UnalignedV __attribute__((vector_size(FA_VECTOR_BYTES), aligned(1), may_alias));

enum { W = FA_VECTOR_BYTES / sizeof(T), QUAD = 16 / sizeof(T) };

FA_INLINE U u_splat(UT value) { return (U){0} + value; }

FA_INLINE V v_splat(T value) { return value - (V){0}; } /* Subtracting keeps the sign of a zero. */

FA_INLINE V v_load(const void *from) { return *(const UnalignedV *)from; }

FA_INLINE void v_store(void *to, V value) { *(UnalignedV *)to = value; }

/* The compiler cannot see through this, so it keeps no copies of the address with offsets added. */
FA_INLINE ptrdiff_t fa_held(ptrdiff_t address) {
    __asm__ volatile("" : "+r"(address));
    return address;
}

/* A load that stays where it is written. With 16 registers, a compiler left to itself hoists
 * constants, spills the formula's own values, and reads memory again in every instruction. */
#ifdef FA_FEW_REGISTERS
FA_INLINE V v_reload(const void *from) { return *(const volatile UnalignedV *)from; }

#define FA_RELOADED(type, value)                                        \
    ({                                                                  \
        static const _Alignas(V) type all[W] = {[0 ... W - 1] = value}; \
        v_reload(all);                                                  \
    })
#define V_RELOADED(value) FA_RELOADED(T, value)
#define U_RELOADED(value) (U) FA_RELOADED(UT, value)
#else
#define v_reload v_load
#define v_reload_one(from) v_splat(*(const T *)(from))
#define V_RELOADED v_splat
#define U_RELOADED u_splat
#endif

FA_INLINE U u_iota(void) {
    static const UT iota[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (U)v_load(iota);
}

/* Lane i holds first + i. */
FA_INLINE V v_count(ptrdiff_t first) {
    static const T iota[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return v_load(iota) + (T)first;
}

/* Both a and b consist of runs of `apart` lanes, in pairs. v_lower() puts the first run of each
 * pair of a beside that of b, and v_upper() the second. */
FA_INLINE V v_runs(V a, V b, int apart, int skip) {
#ifdef __clang__
    V runs = a;
    FA_UNROLLED for (int i = 0; i < W; i++) runs[i] = i & apart ? b[i - apart + skip] : a[i + skip];
    return runs;
#else
    const U from_b = (U)((u_iota() & (UT)apart) != 0);
    return __builtin_shuffle(a, b, u_iota() + (UT)skip + (from_b & (UT)(W - apart)));
#endif
}

FA_INLINE V v_lower(V a, V b, int apart) { return v_runs(a, b, apart, 0); }
FA_INLINE V v_upper(V a, V b, int apart) { return v_runs(a, b, apart, apart); }

FA_INLINE bool v_any(V value) {
    FA_UNROLLED for (int apart = W / 2; apart; apart /= 2)
        value = (V)((U)value | (U)v_upper(value, value, apart));
    return ((U)value)[0];
}

/* One of eight constants, by the lowest three bits of each lane. */
#define U_LOOKUP(index, ...)                                   \
    ({                                                         \
        static const _Alignas(64) UT table[8] = {__VA_ARGS__}; \
        u_lookup(table, index);                                \
    })
