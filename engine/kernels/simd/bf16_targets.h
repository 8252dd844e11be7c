// A file that includes this first is also compiled for AVX-512 with bfloat16 dot products, which Highway has
// in its targets for Zen 4 and for Sapphire Rapids.
#pragma once

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX10_2)
