// The inverse of an axis's L as a recursive filter, whose coefficients are the same in every cell.
//
// With f[i] = r[i] + a f[i-1] + b f[i-2], and g the same from the other end,
//   x[i] = taps[0] f[i] + taps[1] f[i-1] + taps[2] g[i+1] + taps[3] g[i+2].
// Where two neighbours are known, x[i] = gain f[i] + a x[i+1] + b x[i+2] gives the rest.
// A periodic line repeats without end. One between walls does so too, with its mirror image.
#pragma once

#include <vector>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

template <class T>
struct filter_state {
  T newest;
  T older;
};

/// Takes a state over some cells of zeros.
template <class T>
struct alignas(16) transition {
  T at[2][2];
};

template <class T>
transition<T> rounded(const transition<double>& exact) {
  transition<T> found{};
  for (int k = 0; k < 4; ++k) found.at[k / 2][k % 2] = static_cast<T>(exact.at[k / 2][k % 2]);
  return found;
}

/// The state after some cells, from the one before them and that of those cells alone.
template <class T>
GRIDWRIGHT_INLINE filter_state<T> joined(const transition<T>& over, const filter_state<T>& before,
                                         const filter_state<T>& own) {
  const auto& m = over.at;
  return {m[0][0] * before.newest + (m[0][1] * before.older + own.newest),
          m[1][0] * before.newest + (m[1][1] * before.older + own.older)};
}

/// x in the cell that one recurrence has just taken in, and that the other comes to next.
template <class T>
GRIDWRIGHT_INLINE T filtered(const T (&taps)[4], const filter_state<T>& with,
                             const filter_state<T>& without) {
  return taps[0] * with.newest + taps[1] * with.older + taps[2] * without.newest +
         taps[3] * without.older;
}

struct line_filter {
  /// Where runs meet, rounding leaves x a little rough, and the next residual amplifies that by the
  /// largest eigenvalue of L. This says whether such errors die out, in a type of this epsilon.
  static bool is_stable(const axis_operator& inverted, double epsilon);

  /// a and b are rounded to the fields' type. All else follows from those, so that the filter keeps
  /// a line's sum.
  template <class T>
  static line_filter in(const axis_operator& inverted);

  [[nodiscard]] transition<double> over(index_t cells) const;

  /// Cuts a line into runs. Each has four values: the last states of f and of g over that run
  /// alone. This square matrix, in C order, turns all runs' into the true states that enter each.
  [[nodiscard]] std::vector<double> coupling(index_t length, index_t run, bool periodic) const;

  double a;
  double b;
  double gain;
  double taps[4];
};

}  // namespace gridwright::cahn_hilliard::detail
