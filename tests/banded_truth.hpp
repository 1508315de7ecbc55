// Banded test matrices, their residuals, and LAPACK's solutions.
#pragma once

#include <algorithm>
#include <complex>
#include <numeric>

#include "gridwright/banded.hpp"
#include "support.hpp"

extern "C" {
void sgbsv_(const int*, const int*, const int*, const int*, float*, const int*, int*, float*,
            const int*, int*);
void dgbsv_(const int*, const int*, const int*, const int*, double*, const int*, int*, double*,
            const int*, int*);
}

namespace gridwright::testing {

enum class matrix_kind { dominant, definite, nearly_singular, zero_diagonal, general };

/// One system's matrix: entry(i, d) is A(i, i + d).
template <class T>
struct line_matrix {
  line_matrix(dice& roll, matrix_kind kind, int length, int half_width, bool is_periodic)
      : n(length),
        k(half_width),
        periodic(is_periodic),
        entries(roll.values<T>(index_t{n} * (2 * k + 1))) {
    if (kind == matrix_kind::definite) {
      make_definite(roll);
      return;
    }
    // In float, 1 + 6e8 has lost its 1.
    const T stiff = sizeof(T) == 8 ? 1e8 : 1e4;
    const T differences[2][5] = {{-1, 2, -1}, {1, -4, 6, -4, 1}};
    for (int i = 0; i < n; ++i) {
      for (int d = -k; d <= k; ++d) {
        T& each = entry(i, d);
        if (kind == matrix_kind::dominant && d == 0)
          each += std::copysign(static_cast<T>(2 * k), each);
        if (kind == matrix_kind::nearly_singular)
          each = stiff * differences[k - 1][k + d] + (d == 0 ? 1 : 0);
        if (kind == matrix_kind::zero_diagonal) each = d == 0 ? 0 : 1 + each / 8;
      }
    }
  }

  T& entry(int i, int d) { return entries[i * (2 * k + 1) + k + d]; }
  [[nodiscard]] T entry(int i, int d) const { return entries[i * (2 * k + 1) + k + d]; }

  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    for (int i = 0; i < n; ++i) {
      for (int d = -k; d <= k; ++d) {
        if (periodic || (i + d >= 0 && i + d < n)) visit(i, (i + d + 2 * n) % n, entry(i, d));
      }
    }
  }

  /// |b - A x| / (|A| |x| + |b|) in the maximum norm, in units of epsilon.
  [[nodiscard]] double residual(const std::vector<T>& b, const std::vector<T>& x) const {
    std::vector<long double> left(b.begin(), b.end());
    std::vector<long double> sizes(n);
    for_each_entry([&](int i, int j, T value) {
      left[i] -= static_cast<long double>(value) * x[j];
      sizes[i] += std::abs(value);
    });
    const auto norm = [](const auto& values) {
      long double largest = 0;
      for (const long double each : values)
        largest = std::isnan(each) ? INFINITY : std::max(largest, std::abs(each));
      return largest;
    };
    return static_cast<double>(norm(left) / (norm(sizes) * norm(x) + norm(b))) /
           std::numeric_limits<T>::epsilon();
  }

  /// LAPACK's solution; empty if it finds the matrix singular. A ring is folded into a plain band.
  [[nodiscard]] std::vector<T> lapack(const std::vector<T>& b) const {
    const auto place = [this](int i) { return !periodic ? i : std::min(2 * i, 2 * (n - i) - 1); };
    const int band = periodic ? 2 * k : k;
    const int rows = 3 * band + 1;
    std::vector<T> packed(static_cast<std::size_t>(rows) * n);
    for_each_entry([&](int i, int j, T value) {
      packed[place(j) * rows + 2 * band + place(i) - place(j)] += value;
    });
    std::vector<T> folded(n);
    for (int i = 0; i < n; ++i) folded[place(i)] = b[i];
    std::vector<int> pivots(n);
    const int one = 1;
    int info = 0;
    if constexpr (sizeof(T) == 8) {
      dgbsv_(&n, &band, &band, &one, packed.data(), &rows, pivots.data(), folded.data(), &n, &info);
    } else {
      sgbsv_(&n, &band, &band, &one, packed.data(), &rows, pivots.data(), folded.data(), &n, &info);
    }
    if (info != 0) return {};
    return tabulate<T>(n,
                       [&](const indices& at) { return folded[place(static_cast<int>(at[0]))]; });
  }

  int n;
  int k;
  bool periodic;
  std::vector<T> entries;

 private:
  /// R^T R + I / 100 for a random R with k diagonals above the main one: seldom dominant.
  void make_definite(dice& roll) {
    std::fill(entries.begin(), entries.end(), T{0});
    for (int i = 0; i < n; ++i) {
      const auto r = roll.values<T>(k + 1);
      entry(i, 0) += static_cast<T>(0.01);
      for (int p = 0; p <= k; ++p) {
        for (int q = 0; q <= k; ++q) entry((i + p) % n, q - p) += r[p] * r[q];
      }
    }
  }
};

/// A batch of systems with its arrays on a device.
template <class T>
class banded_case {
 public:
  /// One matrix is shared; otherwise there is one for each line.
  banded_case(const executor& where, dice& roll, const shape& array, int along,
              std::vector<line_matrix<T>> given, bool shared)
      : extents(array),
        axis(along),
        matrices(std::move(given)),
        values(roll.values<T>(array.size())),
        b(where, array, values, &roll),
        x(where, array, 77, &roll) {
    const line_matrix<T>& first = matrices[0];
    const shape stored = shared ? shape(first.n) : array;
    const executor home = shared && roll.one_in(2) ? executor::cpu() : where;
    for (int d = -first.k; d <= first.k; ++d) {
      const auto entries = tabulate<T>(stored, [&](const indices& at) {
        const int i = static_cast<int>(at[shared ? 0 : axis]);
        const bool unused = !first.periodic && (i + d < 0 || i + d >= first.n);
        return unused ? std::numeric_limits<T>::quiet_NaN()
                      : matrices[shared ? 0 : line_of(at)].entry(i, d);
      });
      diagonals.emplace_back(home, stored, entries, &roll);
    }
  }

  [[nodiscard]] bands<T> matrix() {
    auto& d = diagonals;
    if (d.size() == 3) return {d[0].view(), d[1].view(), d[2].view()};
    return {d[0].view(), d[1].view(), d[2].view(), d[3].view(), d[4].view()};
  }

  [[nodiscard]] banded_options options() const { return {axis, matrices[0].periodic}; }

  [[nodiscard]] std::vector<std::vector<T>> lines(const std::vector<T>& array) const {
    std::vector<std::vector<T>> result(extents.size() / extents[axis]);
    for_each_index(extents, [&](const indices& at, index_t flat) {
      result[line_of(at)].push_back(array[flat]);
    });
    return result;
  }

  [[nodiscard]] const line_matrix<T>& matrix_of(std::size_t line) const {
    return matrices[line % matrices.size()];
  }

  /// Every line's residual must be within a few roundings of LAPACK's.
  void expect_solved(const std::vector<T>& solution, index_t except = -1) const {
    const auto sides = lines(values);
    const auto found = lines(solution);
    for (std::size_t line = 0; line < sides.size(); ++line) {
      if (static_cast<index_t>(line) == except) continue;
      const line_matrix<T>& each = matrix_of(line);
      const double residual = each.residual(sides[line], found[line]);
      if (residual <= 4) continue;
      ASSERT_LE(residual, 4 + 10 * each.residual(sides[line], each.lapack(sides[line])))
          << "line " << line << " of " << extents << " along " << axis << ", " << each.k
          << " bands, " << (each.periodic ? "periodic, " : "") << matrices.size() << " matrices, "
          << sizeof(T) << " bytes";
    }
  }

  shape extents;
  int axis;
  std::vector<line_matrix<T>> matrices;
  std::vector<T> values;
  test_array<T> b;
  test_array<T> x;
  std::vector<test_array<T>> diagonals;

 private:
  [[nodiscard]] index_t line_of(const indices& at) const {
    index_t line = 0;
    for (int other = 0; other < extents.rank(); ++other) {
      if (other != axis) line = line * extents[other] + at[other];
    }
    return line;
  }
};

/// Where an element, given by its place in C order, lies in an array with these strides.
inline index_t offset_of(index_t flat, const shape& extents, const long_strides& steps) {
  index_t offset = 0;
  for (int axis = extents.rank() - 1; axis >= 0; flat /= extents[axis--]) {
    offset += flat % extents[axis] * steps[axis];
  }
  return offset;
}

/// An array of any rank whose axes lie in memory in a given order, slowest first. With `gaps`, each
/// axis has a spare element at its end, so that no two can be merged.
template <class T>
class ordered_array {
 public:
  ordered_array(const executor& where, const shape& extents, const std::vector<T>& values,
                const std::vector<int>& order, bool gaps)
      : where_(where), extents_(extents) {
    index_t span = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (*axis >= extents.rank()) continue;
      steps_[*axis] = span;
      span *= extents[*axis] + (gaps ? 1 : 0);
    }
    std::vector<T> all(span, T(NAN));
    for (index_t i = 0; i < extents.size(); ++i) all[offset_of(i, extents, steps_)] = values[i];
    memory_ = to_buffer(where, all);
  }

  [[nodiscard]] gridwright::view<T> view() { return {memory_.data(), extents_, steps_}; }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> all = to_vector(where_, memory_);
    std::vector<T> values(extents_.size());
    for (index_t i = 0; i < extents_.size(); ++i) {
      values[i] = std::exchange(all[offset_of(i, extents_, steps_)], T(NAN));
    }
    EXPECT_TRUE(std::ranges::all_of(all, [](T each) { return std::isnan(std::real(each)); }))
        << "memory outside the view was written";
    return values;
  }

 private:
  executor where_;
  shape extents_;
  long_strides steps_{};
  buffer<T> memory_;
};

/// Systems with real or complex right sides, whose diagonals are each broadcast in their own way.
/// The arrays mostly share one random order of axes.
template <class Value>
class broadcast_case {
 public:
  using T = decltype(std::real(Value{}));

  broadcast_case(const executor& where, dice& roll, const shape& array, int along)
      : extents(array),
        options{along, roll.one_in(2)},
        where_(where),
        roll_(roll),
        half_width_(roll.between(1, 2)),
        order_(random_order()),
        gaps_(roll.one_in(3)) {
    const bool alike = roll.one_in(3);
    shape stored = random_shape();
    for (int d = -half_width_; d <= half_width_; ++d) {
      if (!alike) stored = random_shape();
      shapes_.push_back(stored);
      entries_.push_back(roll.values<T>(stored.size()));
      for (T& each : entries_.back()) each += d == 0 ? static_cast<T>(2 * half_width_ + 2) : 0;
    }
  }

  /// Gives the main diagonal the right side's shape, so that one system can differ from the rest.
  void expand_main() { expand(half_width_); }

  /// Gives every system its own matrix, with all arrays packed in C order.
  void pack() {
    for (int d = 0; d <= 2 * half_width_; ++d) expand(d);
    std::iota(order_.begin(), order_.end(), 0);
    gaps_ = false, is_packed_ = true;
  }

  void set_main(index_t line, index_t row, T value) {
    entries_[half_width_][flat(line, row)] = value;
  }

  [[nodiscard]] bands<T> matrix(bool by_column = false) {
    diagonals_.clear();
    std::vector<view<const T>> d;
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const int shift = by_column ? static_cast<int>(i) - half_width_ : 0;
      d.push_back(diagonals_.emplace_back(on_device(shapes_[i], rolled(i, shift))).view());
    }
    if (d.size() == 3) return {d[0], d[1], d[2]};
    return {d[0], d[1], d[2], d[3], d[4]};
  }

  [[nodiscard]] std::vector<Value> random_values() const {
    std::vector<Value> values(extents.size());
    const auto parts = roll_.values<T>(extents.size() * (std::same_as<Value, T> ? 1 : 2));
    std::ranges::copy(parts, reinterpret_cast<T*>(values.data()));
    return values;
  }

  template <class Element>
  [[nodiscard]] ordered_array<Element> on_device(const shape& its_extents,
                                                 const std::vector<Element>& values) const {
    return {where_, its_extents, values, roll_.one_in(5) && !is_packed_ ? random_order() : order_,
            gaps_};
  }

  [[nodiscard]] index_t lines() const { return extents.size() / extents[options.axis]; }

  /// The place in C order of a row of a line.
  [[nodiscard]] index_t flat(index_t line, index_t row) const {
    const index_t inner = detail::packed_strides(extents)[options.axis];
    return (line / inner * extents[options.axis] + row) * inner + line % inner;
  }

  /// As `banded_case::expect_solved`, for each part.
  void expect_solved(const std::vector<Value>& b, const std::vector<Value>& x,
                     const std::vector<index_t>& except = {}) const {
    const int n = static_cast<int>(extents[options.axis]);
    line_matrix<T> each(roll_, matrix_kind::general, n, half_width_, options.periodic);
    for (index_t line = 0; line < lines(); ++line) {
      if (std::ranges::count(except, line) > 0) continue;
      std::vector<T> sides[2];
      std::vector<T> found[2];
      for (int i = 0; i < n; ++i) {
        const index_t at = flat(line, i);
        for (int d = 0; d <= 2 * half_width_; ++d) each.entry(i, d - half_width_) = entry(d, at);
        sides[0].push_back(std::real(b[at]));
        sides[1].push_back(std::imag(b[at]));
        found[0].push_back(std::real(x[at]));
        found[1].push_back(std::imag(x[at]));
      }
      for (std::size_t part = 0; part < (std::same_as<Value, T> ? 1 : 2); ++part) {
        const double residual = each.residual(sides[part], found[part]);
        if (residual <= 4) continue;
        ASSERT_LE(residual, 4 + 10 * each.residual(sides[part], each.lapack(sides[part])))
            << "part " << part << " of line " << line << " of " << extents << " along "
            << options.axis << ", " << half_width_ << " bands, " << sizeof(Value) << " bytes";
      }
    }
  }

  shape extents;
  banded_options options;

 private:
  void expand(int d) {
    std::vector<T> all(extents.size());
    for (index_t i = 0; i < extents.size(); ++i) all[i] = entry(d, i);
    entries_[d] = all;
    shapes_[d] = extents;
  }

  [[nodiscard]] std::vector<int> random_order() const {
    std::vector<int> order(extents.rank());
    std::iota(order.begin(), order.end(), 0);
    if (roll_.one_in(3)) return order;
    std::ranges::reverse(order);
    for (int i = roll_.one_in(2) ? 0 : extents.rank() - 1; i > 0; --i) {
      std::swap(order[i], order[roll_.between(0, i)]);
    }
    return order;
  }

  [[nodiscard]] shape random_shape() const {
    if (roll_.one_in(3)) return extents;
    if (extents.rank() == 1 || roll_.one_in(4)) return roll_.one_in(4) ? 1 : extents[options.axis];
    std::vector<index_t> sizes;
    for (int axis = roll_.between(0, extents.rank() - 2); axis < extents.rank(); ++axis) {
      sizes.push_back(roll_.one_in(3) ? 1 : extents[axis]);
    }
    return shape(sizes);
  }

  /// The axis of the right side that a diagonal's first axis matches.
  [[nodiscard]] int first_axis(const shape& stored) const {
    return stored.rank() == 1 ? options.axis : extents.rank() - stored.rank();
  }

  /// A diagonal with each entry so many places further along its line.
  [[nodiscard]] std::vector<T> rolled(std::size_t d, int shift) const {
    const int axis = options.axis - first_axis(shapes_[d]);
    std::vector<T> moved = entries_[d];
    if (axis < 0) return moved;
    const index_t step = detail::packed_strides(shapes_[d])[axis];
    const index_t n = shapes_[d][axis];
    for (index_t at = 0; at < std::ssize(moved); ++at) {
      const index_t row = at / step % n;
      moved[at + ((row + shift + 2 * n) % n - row) * step] = entries_[d][at];
    }
    return moved;
  }

  /// A diagonal's entry for an element of the right side.
  [[nodiscard]] T entry(int d, index_t at) const {
    const shape& stored = shapes_[d];
    const int first = first_axis(stored);
    const long_strides packed = detail::packed_strides(stored);
    long_strides steps{};
    for (int axis = 0; axis < stored.rank(); ++axis) {
      steps[first + axis] = stored[axis] == 1 ? 0 : packed[axis];
    }
    return entries_[d][offset_of(at, extents, steps)];
  }

  executor where_;
  dice& roll_;
  int half_width_;
  std::vector<int> order_;
  bool gaps_;
  bool is_packed_ = false;
  std::vector<shape> shapes_;
  std::vector<std::vector<T>> entries_;
  std::vector<ordered_array<T>> diagonals_;
};

}  // namespace gridwright::testing
