#include "cahn_hilliard/line_filter.hpp"

#include <algorithm>
#include <cmath>

namespace gridwright::cahn_hilliard::detail {
namespace {

transition<double> operator*(const transition<double>& left, const transition<double>& right) {
  transition<double> product{};
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j)
      product.at[i][j] = left.at[i][0] * right.at[0][j] + left.at[i][1] * right.at[1][j];
  }
  return product;
}

/// The sum of all its powers, which is the inverse of I less it.
transition<double> repeated(const transition<double>& once) {
  const auto& m = once.at;
  const double determinant = (1 - m[0][0]) * (1 - m[1][1]) - m[0][1] * m[1][0];
  return {{{(1 - m[1][1]) / determinant, m[0][1] / determinant},
           {m[1][0] / determinant, (1 - m[0][0]) / determinant}}};
}

double largest_eigenvalue(const axis_operator& of) { return 1 + 4 * of.second + 16 * of.fourth; }

}  // namespace

bool line_filter::is_stable(const axis_operator& inverted, double epsilon) {
  const double largest = largest_eigenvalue(inverted);
  // The recurrence amplifies its own rounding by 1 / (1 - a - b), which is less than this root.
  return epsilon * largest * std::sqrt(largest) < 0.1;
}

template <class T>
line_filter line_filter::in(const axis_operator& inverted) {
  // L = P(z) P(1/z) for a quadratic P with P(1) = 1, whose roots lie outside the unit circle.
  const double at_minus_one = std::sqrt(largest_eigenvalue(inverted));
  const double even = (1 + at_minus_one) / 2;
  const double constant = (even + std::sqrt(even + inverted.second)) / 2;
  const double a = static_cast<T>((even - 1) / constant);
  const double b = static_cast<T>(-inverted.fourth / (constant * constant));
  // The inverse's entries are the autocovariances of the recurrence (Yule and Walker).
  const double diagonal = (1 - a - b) * (1 - b) / ((1 + b) * (1 - b + a));
  const double beside = a * diagonal / (1 - b);
  return {a, b, (1 - a - b) * (1 - a - b), {diagonal, b * beside, beside, b * diagonal}};
}

template line_filter line_filter::in<float>(const axis_operator&);
template line_filter line_filter::in<double>(const axis_operator&);

transition<double> line_filter::over(index_t cells) const {
  transition<double> power{{{1, 0}, {0, 1}}};
  for (transition<double> square{{{a, b}, {1, 0}}}; cells > 0;
       cells /= 2, square = square * square) {
    if (cells % 2 != 0) power = power * square;
  }
  // What is far below any rounding would only make slow, subnormal products.
  for (auto& row : power.at) {
    for (double& each : row) each = std::abs(each) < 1e-24 ? 0 : each;
  }
  return power;
}

std::vector<double> line_filter::coupling(index_t length, index_t run, bool periodic) const {
  const index_t runs = gridwright::detail::ceil_div(length, run), side = 4 * runs;
  const index_t period = periodic ? length : 2 * length;
  const transition<double> all_periods = repeated(over(period));
  std::vector<double> matrix(side * side);
  const auto set = [&](index_t row, index_t column, index_t distance) {
    const transition<double> block = over((distance + period) % period) * all_periods;
    for (int k = 0; k < 4; ++k)
      matrix[(row + k / 2) * side + column + k % 2] = block.at[k / 2][k % 2];
  };
  const auto end_of = [&](index_t number) { return std::min((number + 1) * run, length); };
  for (index_t to = 0; to < runs; ++to) {
    for (index_t from = 0; from < runs; ++from) {
      set(4 * to, 4 * from, to * run - end_of(from));
      set(4 * to + 2, 4 * from + 2, from * run - end_of(to));
      if (periodic) continue;
      // In a run's mirror image, f and g change places.
      set(4 * to, 4 * from + 2, (to + from) * run);
      set(4 * to + 2, 4 * from, period - end_of(from) - end_of(to));
    }
  }
  return matrix;
}

}  // namespace gridwright::cahn_hilliard::detail
