// Compiles a file's loops for each of the instruction sets that `active_simd_level` can name.
//
// Such a file is compiled alone, and has this form:
//
//   #include "core/highway.hpp"
//   #define HWY_TARGET_INCLUDE "family/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//   HWY_BEFORE_NAMESPACE();
//   namespace gridwright::detail::family::HWY_NAMESPACE { void loop(...) { ... } }
//   HWY_AFTER_NAMESPACE();
//   #if HWY_ONCE
//   namespace gridwright::detail::family { void run(...) { GRIDWRIGHT_DISPATCH(loop)(...); } }
//   #endif
#pragma once

// Each further target would cost as much time to compile as one of these three.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <hwy/base.h>
#include <hwy/targets.h>

#include "gridwright/detail/simd.hpp"

#if HWY_TARGETS & HWY_AVX3
#define GRIDWRIGHT_FOR_AVX512(...) N_AVX3::__VA_ARGS__
#else
#define GRIDWRIGHT_FOR_AVX512(...) GRIDWRIGHT_FOR_AVX2(__VA_ARGS__)
#endif

#if HWY_TARGETS & HWY_AVX2
#define GRIDWRIGHT_FOR_AVX2(...) N_AVX2::__VA_ARGS__
#else
#define GRIDWRIGHT_FOR_AVX2(...) HWY_NAMESPACE::__VA_ARGS__
#endif

/// A function's version for the active instruction set. It may name template arguments. Highway's
/// own dispatch cannot, before its release 1.1.
#define GRIDWRIGHT_DISPATCH(...)                                           \
  (::gridwright::detail::for_simd_level(&HWY_NAMESPACE::__VA_ARGS__,       \
                                        &GRIDWRIGHT_FOR_AVX2(__VA_ARGS__), \
                                        &GRIDWRIGHT_FOR_AVX512(__VA_ARGS__)))

namespace gridwright::detail {

template <class Function>
Function* for_simd_level(Function* baseline, Function* avx2, Function* avx512) {
  const simd_level level = active_simd_level();
  return level == simd_level::avx512 ? avx512 : level == simd_level::avx2 ? avx2 : baseline;
}

}  // namespace gridwright::detail
