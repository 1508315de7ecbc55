// A volume as the image kernels see it, and the loops that they share.
#pragma once

#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/numbers.hpp"
#include "gridwright/detail/reduction.hpp"
#include "gridwright/detail/simd.hpp"
#include "gridwright/image.hpp"

namespace gridwright::detail::image {

/// It always has the axes z, y and x. Those that the array lacks come first, with one voxel.
struct volume {
  volume() = default;
  /// Throws if an axis is too long.
  volume(const char* operation, const number_view& array);

  template <class T>
  [[nodiscard]] GRIDWRIGHT_INLINE T* at(index_t z, index_t y, index_t x) const {
    return static_cast<T*>(data) + z * steps[0] + y * steps[1] + x * steps[2];
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t rows() const { return index_t{extents[0]} * extents[1]; }
  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const { return rows() * extents[2]; }

  void* data = nullptr;
  number_type type;
  int extents[3] = {1, 1, 1};
  index_t steps[3] = {};
};

/// An option for each of z, y and x. Those that an array of that rank lacks get the usual value.
template <class T>
std::array<T, 3> for_each_axis(const char* operation, const char* name, const per_axis<T>& given,
                               int rank, T usual) {
  if (given.count() != 1 && given.count() != rank)
    fail(operation, name, " has ", given.count(), " values, expected 1 or ", rank);
  std::array<T, 3> found{usual, usual, usual};
  for (int axis = 0; axis < rank; ++axis) found[3 - rank + axis] = given[axis];
  return found;
}

/// Maps a type's bits to unsigned keys of the same width and order, and back. Unlike `ordering` it
/// keeps every bit, and fills a vector with as many bytes as it can hold. NaNs lie beyond the
/// infinity of their sign, unless they all come last.
template <class Word>
struct narrow_order {
  static constexpr int top = 8 * sizeof(Word) - 1;

  explicit narrow_order(const number_type& type, bool nans_last = false)
      : sign(type.has_sign() ? static_cast<Word>(Word{1} << top) : 0),
        rest(type.is_floating() ? static_cast<Word>(~sign) : 0) {
    if (nans_last && type.is_floating())
      least = encode(static_cast<Word>(infinity_bits(type) | sign));
  }

  [[nodiscard]] GRIDWRIGHT_INLINE Word encode(Word bits) const {
    return static_cast<Word>(folded(bits) + static_cast<Word>(sign - least));
  }
  [[nodiscard]] GRIDWRIGHT_INLINE Word decode(Word key) const {
    return folded(static_cast<Word>(key + least - sign));
  }

  Word sign;
  Word rest;
  Word least = 0;  ///< what would be below this wraps round to the top

 private:
  [[nodiscard]] GRIDWRIGHT_INLINE Word folded(Word bits) const {
    if constexpr (sizeof(Word) == 1) return bits;
    return static_cast<Word>(bits ^ ((static_cast<std::make_signed_t<Word>>(bits) >> top) & rest));
  }
};

/// Precedes a short loop over independent values: a GPU unrolls it, and a CPU makes it a vector.
#ifdef __CUDA_ARCH__
#define GRIDWRIGHT_EACH_LANE _Pragma("unroll")
#else
#define GRIDWRIGHT_EACH_LANE _Pragma("omp simd")
#endif

/// So many values, which a GPU moves at once.
template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) pack {
  T at[Count];
};

GRIDWRIGHT_INLINE bool is_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
}

/// Stores the first `count` of some values along a row.
template <class T, int Count>
GRIDWRIGHT_INLINE void store(T* to, index_t step, const pack<T, Count>& values, int count) {
  if (step == 1 && count >= Count) {
#ifdef __CUDA_ARCH__
    if (is_aligned(to)) return void(*reinterpret_cast<pack<T, Count>*>(to) = values);
#else
    return void(std::memcpy(to, &values, sizeof values));
#endif
  }
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i < count) to[i * step] = values.at[i];
  }
}

/// Gives the kernels a list from the host.
template <class T>
const T* upload(call_context& work, const std::vector<T>& values) {
  if constexpr (has_cuda) {
    if (work.on_gpu() && !values.empty()) {
      if (gpu::is_capturing(work.where()))
        fail(work.operation(),
             "a CUDA graph cannot record it, since it copies a table from the host");
      T* copied = work.allocate<T>(std::ssize(values));
      gpu::copy_bytes(work.where(), copied, values.data(), values.size() * sizeof(T));
      return copied;
    }
  }
  return values.data();
}

/// Replaces each count by the sum of those before it.
void sum_earlier(call_context& work, std::uint32_t* counts, index_t length);

inline namespace GRIDWRIGHT_COMPILER {

/// As `for_each`, but the CPU uses its best instructions, which count bits and fill vectors.
template <class Visit>
void for_each_item(const call_context& work, index_t count, const Visit& visit, index_t cost) {
#ifdef __CUDACC__
  if (work.on_gpu()) return for_each_on_gpu(work.where(), count, visit);
#endif
  parallel_for(work.threads_for(count * cost), count, [&](int, index_t begin, index_t end) {
    with_simd(active_simd_level(), [own = visit, begin, end](auto) {
      for (index_t i = begin; i < end; ++i) own(i);
    });
  });
}

template <class Visit, class State>
struct line_sums {
  using state = State;

  [[nodiscard]] GRIDWRIGHT_INLINE state identity() const { return {}; }
  [[nodiscard]] GRIDWRIGHT_INLINE state combine(const state& a, const state& b) const {
    return a + b;
  }
  GRIDWRIGHT_INLINE void store(index_t line, const state& total) const { totals[line] = total; }

  [[nodiscard]] GRIDWRIGHT_INLINE state add(index_t begin, index_t end, int first, int step) const {
    const index_t line = begin / length, start = line * length;
    state total{};
    for (index_t i = begin - start + first; i < end - start; i += step)
      total = total + visit(line, i);
    return total;
  }

  [[nodiscard]] state reduce_range(index_t begin, index_t end) const {
    state total{};
    with_simd(active_simd_level(), [&, own = *this](auto) { total = own.add(begin, end, 0, 1); });
    return total;
  }

#ifdef __CUDACC__
  __device__ state reduce_share(index_t begin, index_t end) const {
    return add(begin, end, threadIdx.x, blockDim.x);
  }
#endif

  Visit visit;
  index_t length;
  state* totals;
};

/// For each line, the sum of `visit(line, place)`. It waits. The lines must not be empty.
template <class State, class Visit>
std::vector<State> sum_lines(call_context& work, const line_set& lines, const Visit& visit) {
  const call_context::scope temporary(work);
  auto* totals = work.allocate<State>(lines.count);
  reduce<Visit>(work, lines, line_sums<Visit, State>{visit, lines.length, totals});
  std::vector<State> found(lines.count);
  work.fetch(found.data(), totals, found.size() * sizeof(State));
  return found;
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail::image
