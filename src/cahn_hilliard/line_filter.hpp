// The inverse of an axis's L as a recursive filter, whose coefficients are the same in every cell.
//
// With f[i] = r[i] + a f[i-1] + b f[i-2], and g the same from the other end,
//   x[i] = taps[0] f[i] + taps[1] f[i-1] + taps[2] g[i+1] + taps[3] g[i+2].
// A periodic line repeats without end. One between walls does so too, with its mirror image.
#pragma once

#include <vector>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

/// Takes a recurrence's state, which is its newest value and the one before, over cells of zeros.
template <class T>
struct alignas(16) transition {
  T at[2][2];
};

struct line_filter {
  /// `round` rounds to the fields' type. All else follows from the rounded a and b, so that the
  /// filter keeps a line's sum. It throws `singular_error` if they would make it grow.
  line_filter(const axis_operator& inverted, double (*round)(double));

  [[nodiscard]] transition<double> over(index_t cells) const;

  /// Cuts a line into runs. Each has four values: the last states of f and of g over that run
  /// alone. This square matrix, in C order, turns all runs' into the true states that enter each.
  [[nodiscard]] std::vector<double> coupling(index_t length, index_t run, bool periodic) const;

  double a;
  double b;
  double taps[4];
};

}  // namespace gridwright::cahn_hilliard::detail
