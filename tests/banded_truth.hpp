// Banded test matrices, their residuals, and LAPACK's solutions.
#pragma once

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

}  // namespace gridwright::testing
