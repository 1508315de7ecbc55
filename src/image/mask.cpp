#include "image/mask.hpp"

#include <cmath>

#include "core/flags.hpp"

namespace gridwright::detail::image {
namespace {

/// A phase's values are the keys from `first` to `first + span`, or all the others.
template <class Word>
struct mask_packer {
  mask_packer(const volume& its_values, const phase& which, const mask& its_layout, word* target)
      : values(its_values), order(values.type), layout(its_layout), words(target) {
    const auto infinity = static_cast<Word>(infinity_bits(values.type));
    const auto most = infinity != 0 ? order.encode(infinity) : static_cast<Word>(~Word{0});
    const auto least = static_cast<Word>(~most);
    const auto value_of_key = [&](Word key) {
      return value_of_bits<double>(values.type, values.type.read(order.decode(key)));
    };
    Word last = least;
    first = most;
    for (int bit = order.top; bit >= 0; --bit) {
      const auto step = static_cast<Word>(Word{1} << bit);
      if (first - least >= step && value_of_key(first - step) >= which.low) first -= step;
      if (most - last >= step && value_of_key(last + step) <= which.high) last += step;
    }
    const bool is_empty =
        last < first || value_of_key(first) < which.low || value_of_key(last) > which.high;
    if (is_empty) first = 0;
    span = static_cast<Word>(is_empty ? ~Word{0} : last - first);
    flip = which.is_outside != is_empty ? ~word{0} : 0;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE word holds(Word bits) const {
    return static_cast<Word>(order.encode(bits) - first) <= span ? 1 : 0;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE word of_packed(const Word* from) const {
#ifdef __CUDA_ARCH__
    constexpr int count = 16 / sizeof(Word);
    word found = 0;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < 32; i += count) {
      const auto loaded = *reinterpret_cast<const pack<Word, count>*>(from + i);
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < count; ++k) found |= holds(loaded.at[k]) << (i + k);
    }
    return found;
#else
    unsigned char flags[64] = {};
#pragma omp simd
    for (int i = 0; i < 32; ++i) flags[i] = static_cast<unsigned char>(holds(from[i]));
    return static_cast<word>(mask_of_flags(flags));
#endif
  }

  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    const auto [z, y, column] = layout.place_of(which);
    const Word* from = values.at<const Word>(z, y, index_t{32} * column);
    const int count = min(layout.nx - 32 * column, 32);
    bool is_packed = count == 32 && values.steps[2] == 1;
#ifdef __CUDA_ARCH__
    is_packed = is_packed && is_aligned(from);
#endif
    word found = is_packed ? of_packed(from) : 0;
    for (int i = 0; i < count && !is_packed; ++i) found |= holds(from[i * values.steps[2]]) << i;
    words[which] = (found ^ flip) & layout.within(column);
  }

  volume values;
  narrow_order<Word> order;
  mask layout;
  word* words;
  Word first, span;
  word flip;
};

}  // namespace

mask mask_of(call_context& work, const volume& values, const phase& which) {
  if (std::isnan(which.low) || std::isnan(which.high))
    fail(work.operation(), "an end of the phase's range is NaN, expected a number");
  const int columns = ceil_div(values.extents[2], 32);
  if (values.rows() >= ceil_div<index_t>(index_t{1} << 31, columns)) {
    fail(work.operation(), "the volume has ", values.rows(), " rows of ", values.extents[2],
         " voxels, expected fewer than 2^36 voxels with each row rounded up to 32");
  }
  mask made{nullptr, values.extents[0], values.extents[1],         values.extents[2],
            columns, divisor(columns),  divisor(values.extents[1])};
  auto* words = work.allocate<word>(made.size());
  with_word(values.type.size, [&](auto bits) {
    for_each_item(work, made.size(), mask_packer<decltype(bits)>(values, which, made, words), 32);
  });
  made.words = words;
  return made;
}

}  // namespace gridwright::detail::image
