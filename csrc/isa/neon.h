/* 64-bit Arm. */
#include <arm_neon.h>

#define FA_VECTOR_BYTES 16
#define FA_TARGET
#include "../vector.h"
#include "one_quad.h"

#if FA_BITS == 32
FA_INLINE V v_fma(V a, V b, V c) {
    return (V)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

FA_INLINE U u_lookup(const UT *table, U index) {
    const U bytes = (index & 7) * 0x04040404 + 0x03020100;
    return (U)vqtbl2q_u8(vld1q_u8_x2((const uint8_t *)table), (uint8x16_t)bytes);
}

FA_INLINE V v_load_f16(const void *from) {
    return (V)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

FA_INLINE void v_store_f16(void *to, V value) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)value)));
}
#else
FA_INLINE V v_fma(V a, V b, V c) {
    return (V)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

FA_INLINE U u_lookup(const UT *table, U index) {
    const uint32x4_t twice = vtrn1q_u32((uint32x4_t)index, (uint32x4_t)index);
    const U bytes = (U)((twice & 7) * 0x08080808) + 0x0706050403020100;
    return (U)vqtbl4q_u8(vld1q_u8_x4((const uint8_t *)table), (uint8x16_t)bytes);
}
#endif
