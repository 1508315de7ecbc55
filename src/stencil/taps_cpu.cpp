// Weights on the CPU. A core loads a vector for every tap whether or not the footprint is known at
// compile time, so one loop over the list serves all shapes.
#include <algorithm>
#include <cmath>

#include "gridwright/detail/stencil_cpu.hpp"
#include "stencil/linear.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {
namespace {

// sum += weight * from[0...], fused. Left to itself, GCC vectorises the loop over taps instead.
template <class Vector, class T>
void multiply_add(baseline_set, Vector& sum, T weight, const T* from) {
  for (std::size_t i = 0; i < sizeof(Vector) / sizeof(T); ++i)
    sum[i] = std::fma(weight, from[i], sum[i]);
}

#ifdef GRIDWRIGHT_X86
template <class Vector, class T>
__attribute__((GRIDWRIGHT_AVX2)) void multiply_add(avx2_set, Vector& sum, T weight, const T* from) {
  if constexpr (sizeof(T) == 8) {
    sum = _mm256_fmadd_pd(_mm256_set1_pd(weight), _mm256_loadu_pd(from), sum);
  } else {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(weight), _mm256_loadu_ps(from), sum);
  }
}

template <class Vector, class T>
__attribute__((GRIDWRIGHT_AVX512)) void multiply_add(avx512_set, Vector& sum, T weight,
                                                     const T* from) {
  if constexpr (sizeof(T) == 8) {
    sum = _mm512_fmadd_pd(_mm512_set1_pd(weight), _mm512_loadu_pd(from), sum);
  } else {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(weight), _mm512_loadu_ps(from), sum);
  }
}
#endif

template <class Set, class T>
class tap_row {
 public:
  tap_row(std::span<const tap<T>> taps, const ring_cursor<T>& cursor)
      : taps_(taps), cursor_(cursor), remembered_(std::min(taps.size(), most_remembered)) {
    for (std::size_t k = 0; k < remembered_; ++k) sources_[k] = source(taps[k]);
  }

  /// Always computes a whole chunk: a staged row is at least that long.
  void operator()(int x, int /*count*/, T (&results)[1][chunk_size<T>]) const {
    vector sums[vectors] = {};
    const auto add = [&](T weight, const T* from) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < vectors; ++i) multiply_add(Set{}, sums[i], weight, from + x + i * lanes);
    };
    for (std::size_t k = 0; k < remembered_; ++k) add(taps_[k].weight, sources_[k]);
    for (const tap<T>& each : taps_.subspan(remembered_)) add(each.weight, source(each));
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < vectors; ++i) std::memcpy(results[0] + i * lanes, &sums[i], sizeof(vector));
  }

 private:
  static constexpr std::size_t most_remembered = 256;
  static constexpr int lanes = Set::vector_bytes / sizeof(T);
  static constexpr int vectors = chunk_size<T> / lanes;
  using vector = typename vector_of<T, lanes>::type;

  [[nodiscard]] const T* source(const tap<T>& each) const {
    return cursor_.plane_at(each.offset[0]) + each.offset[1] * cursor_.row_pitch + each.offset[2];
  }

  std::span<const tap<T>> taps_;
  ring_cursor<T> cursor_;
  std::size_t remembered_;
  const T* sources_[most_remembered];
};

template <class T>
void run_taps(const void* context, simd_level level, const row_task<T>& task) {
  with_simd(level, [&]<class Set>(Set) {
    const tap_row<Set, T> row(*static_cast<const tap_list<T>*>(context), task.inputs[0]);
    run_row<Set, 1, 1, chunk_size<T>>(task, row);
  });
}

}  // namespace

template <class T>
stencil_runner<T> taps_on_cpu(const tap_list<T>& taps) {
  return [taps](const stencil_problem<T>& problem) {
    if (problem.input_type == type_of<T>() && problem.output_type == type_of<T>()) {
      return for_each_launch<T>(problem, [&taps](const stencil_problem<T>& part) {
        run_stencil_on_cpu<T>(part, {run_taps<T>, &taps});
      });
    }
    const linear_problem<T> linear = in_memory_order(problem);
    for (index_t i = 0; i < linear.size(); ++i) {
      const linear_cell cell = linear.cell(i);
      T sum = 0;
      for (const auto& [offset, weight] : taps) {
        sum = std::fma(weight,
                       linear.sample(cell, cell.at[0] + offset[0], cell.at[1] + offset[1],
                                     cell.at[2] + offset[2]),
                       sum);
      }
      store_stored(linear.output, linear.output_type, cell.output, sum);
    }
  };
}

template stencil_runner<float> taps_on_cpu(const tap_list<float>&);
template stencil_runner<double> taps_on_cpu(const tap_list<double>&);

}  // namespace gridwright::detail::stencil
