// NVRTC comes without headers. This stands in for those that the stencil kernel includes, so that a
// formula needs no toolkit.
#pragma once

namespace std {

using ::fma;
using ::rint;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using ptrdiff_t = long;

template <class T>
struct type_identity {
  using type = T;
};

template <bool Condition, class Yes, class No>
struct conditional : type_identity<Yes> {};
template <class Yes, class No>
struct conditional<false, Yes, No> : type_identity<No> {};
template <bool Condition, class Yes, class No>
using conditional_t = typename conditional<Condition, Yes, No>::type;

template <class T>
T&& declval();
template <class T>
T decayed(T);
template <class T>
using remove_cvref_t = decltype(decayed(declval<T>()));

template <class T>
inline constexpr bool is_arithmetic_v = requires(T value) {
  value * 1.0;
};

template <class T>
inline constexpr bool is_integral_v = requires(T value) {
  value % 2;
};

template <class First, class Second>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class Function, class... Arguments>
inline constexpr bool is_invocable_v = requires(Function function, Arguments... arguments) {
  function(arguments...);
};

template <class Function, class... Arguments>
struct invoke_result : type_identity<decltype(declval<Function>()(declval<Arguments>()...))> {};

}  // namespace std

// cuda_pipeline.h's copies from global to shared memory. They are asynchronous from Ampere on.

template <class T>
__device__ __forceinline__ void __pipeline_memcpy_async(T* target, const T* source, size_t) {
#if __CUDA_ARCH__ >= 800
  const auto place = static_cast<unsigned>(__cvta_generic_to_shared(target));
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(place), "l"(source), "n"(sizeof(T))
               : "memory");
#else
  *target = *source;
#endif
}

__device__ __forceinline__ void __pipeline_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most so many batches are pending. Waiting for more is always safe.
__device__ __forceinline__ void __pipeline_wait_prior(size_t pending) {
#if __CUDA_ARCH__ >= 800
  if (pending == 0) asm volatile("cp.async.wait_group 0;" ::: "memory");
  if (pending == 1) asm volatile("cp.async.wait_group 1;" ::: "memory");
  if (pending > 1) asm volatile("cp.async.wait_group 2;" ::: "memory");
#endif
}

// nvcc has these built in. As macros they cannot clash with an NVRTC that has them too.
#define cudaGridDependencySynchronize() asm volatile("griddepcontrol.wait;" ::: "memory")
#define cudaTriggerProgrammaticLaunchCompletion() asm volatile("griddepcontrol.launch_dependents;")
#define __builtin_nan(payload) __longlong_as_double(0x7ff8000000000000)
#define __builtin_huge_val() __longlong_as_double(0x7ff0000000000000)
