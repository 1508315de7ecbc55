// The squared distance is found along x from the mask, and then along y and z in turn: each voxel
// takes the least of square[i + k] + (k h)^2 on its line.
//
// In porous media the nearest solid is close, so a search outwards from each voxel ends within a
// few steps, and runs on whole vectors. A line on which some search passes `farthest_search` takes
// the lower envelope of its parabolas instead (Felzenszwalb and Huttenlocher, 2012), whose time
// does not depend on the distances.
#pragma once

#include <cmath>

#include "image/mask.hpp"

namespace gridwright::detail::image {

inline constexpr int farthest_search = 40;

/// Squares are integers where the spacings are equal and they fit in 31 bits, and else doubles.
template <class Square>
GRIDWRIGHT_INLINE Square unreached() {
  if constexpr (std::floating_point<Square>) return __builtin_inf();
  return static_cast<Square>(1U << 31);
}

struct distance_task {
  /// The bits of the voxels that are not of the phase.
  [[nodiscard]] GRIDWRIGHT_INLINE word gaps(index_t which, int column) const {
    return ~bits.words[which] & bits.within(column);
  }

  /// The squares along x alone, for some voxels of one word.
  template <class Square, int Count>
  GRIDWRIGHT_INLINE void row_squares(index_t which, int column, int first, Square* found) const {
    const word own = gaps(which, column);
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) found[i] = 0;
    if ((bits.words[which] >> first & bits_up_to(Count - 1)) == 0) return;
    // The nearest gaps outside these voxels, as bits counted from this word's first.
    constexpr unsigned none = 0x7fffffff;
    const word lower = own & bits_up_to(first) >> 1, upper = own & ~bits_up_to(first + Count - 1);
    unsigned behind = lower != 0 ? first - highest_bit(lower) : none;
    unsigned ahead = upper != 0 ? lowest_bit(upper) - (first + Count - 1) : none;
    if (lower == 0 && earlier[which] > earlier[which - column]) {
      const index_t other = with_gaps[earlier[which] - 1];
      const auto back = static_cast<int>(which - other);
      behind = 32 * back + first - highest_bit(gaps(other, column - back));
    }
    if (upper == 0 && earlier[which + 1] < earlier[which - column + bits.columns]) {
      const index_t other = with_gaps[earlier[which + 1]];
      const auto on = static_cast<int>(other - which);
      ahead = 32 * on + lowest_bit(gaps(other, column + on)) - (first + Count - 1);
    }
    unsigned steps[Count];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i, ++behind)
      steps[i] = behind = (own >> (first + i) & 1) != 0 ? 0 : behind;
    GRIDWRIGHT_UNROLL
    for (int i = Count - 1; i >= 0; --i, ++ahead) steps[i] = ahead = min(steps[i], ahead);
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) {
      const auto length = static_cast<Square>(steps[i]);
      found[i] = steps[i] >= none ? unreached<Square>() : length * length * weight<Square>(2);
    }
  }

  /// The square of a spacing, in the unit of the squares.
  template <class Square>
  [[nodiscard]] GRIDWRIGHT_INLINE Square weight(int axis) const {
    return std::floating_point<Square> ? static_cast<Square>(weights[axis]) : 1;
  }

  template <class Square>
  [[nodiscard]] GRIDWRIGHT_INLINE double distance(Square square, int z, int y, int x) const {
    if (square < unreached<Square>()) return unit * sqrt(static_cast<double>(square));
    if (corner_axis < 0) return __builtin_inf();
    const double dz = z + (corner_axis == 0), dy = y + (corner_axis == 1);
    const double dx = x + (corner_axis == 2);
    return unit * sqrt(dz * dz * weights[0] + dy * dy * weights[1] + dx * dx * weights[2]);
  }

  mask bits;
  const word* with_gaps;  ///< the words that have any
  const word* earlier;    ///< for each word, how many of those lie before it
  volume output;
  double unit;
  double weights[3];
  bool has_integers;
  int corner_axis;  ///< for SciPy's result on a full volume, or -1
};

/// Calls `put(i, square)` for each voxel of a line. `stack` has room for its length.
template <class Square, class Put>
GRIDWRIGHT_INLINE void lower_envelope(const Square* line, index_t step, int length, double weight,
                                      int* stack, index_t stack_step, const Put& put) {
  struct parabola {
    double place, height;
  };
  const auto stored = [&](int k) {
    const int place = stack[k * stack_step];
    return parabola{1.0 * place, 1.0 * line[place * step]};
  };
  // Where two cross, times twice the weight and the distance between them
  const auto crossing = [&](const parabola& a, const parabola& b) {
    return b.height - a.height + weight * (b.place - a.place) * (b.place + a.place);
  };
  int count = 0;
  parabola last{}, before{};
  for (int i = 0; i < length; ++i) {
    if (line[i * step] >= unreached<Square>()) continue;
    const parabola next{1.0 * i, 1.0 * line[i * step]};
    while (count >= 2 && crossing(last, next) * (last.place - before.place) <=
                             crossing(before, last) * (next.place - last.place)) {
      last = before;
      if (--count >= 2) before = stored(count - 2);
    }
    before = last, last = next;
    stack[count++ * stack_step] = i;
  }
  for (int i = length - 1; i >= 0; --i) {
    const auto value = [&](const parabola& own) {
      return own.height + weight * (own.place - i) * (own.place - i);
    };
    while (count >= 2 && value(before) <= value(last)) {
      last = before;
      if (--count >= 2) before = stored(count - 2);
    }
    put(i, count > 0 ? static_cast<Square>(value(last)) : unreached<Square>());
  }
}

void distances_on_cpu(call_context& work, const distance_task& task);
void distances_on_gpu(call_context& work, const distance_task& task);

}  // namespace gridwright::detail::image
