#include "banded/shared_factor.hpp"

#include <algorithm>
#include <limits>

#include "banded/pivoted.hpp"
#include "gridwright/detail/simd.hpp"
#include "gridwright/error.hpp"

namespace gridwright::detail::banded {
namespace {

/// Eliminates scaled rows, and records the steps for right sides that are not scaled.
template <class T, int K>
class recorder {
 public:
  recorder(const banded_problem<T>& problem, const segmentation& segments, std::vector<T>& block)
      : problem_(problem), segments_(segments), scales_(problem.length) {
    const index_t bytes =
        segments.count * sizeof(shared_node<T, K>) + problem.length * sizeof(shared_row<T, K>);
    // The GPU copies whole 16-byte words.
    block.assign(round_up<index_t>(bytes, 16) / sizeof(T), 0);
    nodes_ = reinterpret_cast<shared_node<T, K>*>(block.data());
    rows_ = reinterpret_cast<shared_row<T, K>*>(nodes_ + segments.count);
  }

  bool run() {
    const index_t count = segments_.count;
    std::vector<dense<T, 2 * K>> elements(count);
    for (index_t s = 0; s < count; ++s) elements[s] = record_segment(s);
    for (index_t half = 1; half < count; half *= 2) {
      for (index_t j = half; j < count; j += 2 * half) {
        pivot<T, 3 * K> pivots[K];
        merge<T, K>(elements[j - half], elements[j], problem_.risk, pivots);
        const index_t first_rows[3] = {node_row(j - half), node_row(j), node_row(j + half)};
        for (int p = 0; p < K; ++p) {
          nodes_[j].pivots[p] = record<3 * K>(pivots[p], first_rows[1] + p, [&](int i) {
            return std::pair(i, first_rows[i / K] + i % K);
          });
        }
      }
    }
    pivot<T, K> pivots[K];
    const bool safe = close_line(elements[0], problem_.risk, pivots);
    for (int p = 0; p < K; ++p) {
      nodes_[0].pivots[p] = record<3 * K>(
          pivots[p], node_row(0) + p, [&](int i) { return std::pair(i % K, node_row(0) + i % K); });
    }
    return safe;
  }

  /// Whether multipliers, which are ratios of rows, are well within the type's range.
  [[nodiscard]] bool has_comparable_rows() const {
    const auto [least, most] = std::ranges::minmax(scales_);
    return most < least * std::sqrt(std::numeric_limits<T>::max());
  }

  [[nodiscard]] index_t coupled_rows() const { return coupled_rows_; }

 private:
  [[nodiscard]] index_t node_row(index_t node) const {
    return (node == 0 ? problem_.length : segments_.begin(node, K)) - K;
  }

  band_row<T, K> scaled_row(index_t i) {
    const auto row = problem_.template row<K>({}, i);
    scales_[i] = row_scale(row);
    return scaled(row);
  }

  /// `other(i)` gives the place in the pivot, and the row of the matrix, of the record's entry i.
  template <int M, int N, class Other>
  shared_pivot<T, M> record(const pivot<T, N>& found, index_t own_row, const Other& other) const {
    shared_pivot<T, M> result{};
    result.inverse = found.inverse * scales_[own_row];
    for (int i = 0; i < M; ++i) {
      const auto [place, row] = other(i);
      result.lower[i] = found.column[place] * found.inverse * (scales_[own_row] / scales_[row]);
      result.upper[i] = found.row[place];
    }
    return result;
  }

  dense<T, 2 * K> record_segment(index_t segment) {
    const index_t begin = segments_.begin(segment, K);
    const index_t end = segments_.begin(segment + 1, K);
    const index_t node = node_row(segment);
    band_row<T, K> before[K];
    band_row<T, K> first[K];
    for (int r = 0; r < K; ++r) {
      before[r] = scaled_row(node + r);
      first[r] = scaled_row(begin + r);
    }
    sweep<T, K> state;
    state.start(before, first, problem_.risk);
    for (index_t row = begin; row + K < end; ++row) {
      const auto found = state.template advance<true>(scaled_row(row + K), problem_.risk);
      rows_[row] = record<2 * K>(found, row, [&](int i) {
        return i < K ? std::pair(i, node + i) : std::pair(i + 1, row + 1 + i - K);
      });
      for (int c = 0; c < K; ++c) {
        if (rows_[row].lower[c] != 0 || rows_[row].upper[c] != 0) coupled_rows_ = row + 1;
      }
    }
    return state.element;
  }

  const banded_problem<T>& problem_;
  const segmentation& segments_;
  std::vector<T> scales_;
  shared_node<T, K>* nodes_;
  shared_row<T, K>* rows_;
  index_t coupled_rows_ = 0;
};

}  // namespace

template <class T>
void factor_shared(const banded_problem<T>& problem, const segmentation& segments,
                   shared_factor<T>& factor) {
  bool solvable = false;
  with_band_shape(problem, [&]<int K, bool Periodic>(std::integral_constant<int, K>,
                                                     std::bool_constant<Periodic>) {
    bool recordable = problem.length >= K;
    // Nothing here is vectorised, but the instruction set brings hardware FMA.
    with_simd(min(active_simd_level(), simd_level::avx2), [&](auto) {
      if (!recordable) return;
      recorder<T, K> record(problem, segments, factor.block);
      solvable = record.run();
      factor.coupled_rows = record.coupled_rows();
      recordable = !solvable || record.has_comparable_rows();
    });
    factor.pivoted = !recordable || (!solvable && problem.may_pivot);
    if (!factor.pivoted) return;
    using method = pivoted_line<T, K, Periodic>;
    factor.block.resize(method::fields * problem.length);
    std::vector<T> work(problem.length);
    solvable = method(problem, {factor.block.data(), 1}, {work.data(), 1}).factor({});
  });
  if (!solvable)
    throw singular_error("solve_banded: the shared matrix " + singular_reason(problem), 0);
}

template void factor_shared(const banded_problem<float>&, const segmentation&,
                            shared_factor<float>&);
template void factor_shared(const banded_problem<double>&, const segmentation&,
                            shared_factor<double>&);

}  // namespace gridwright::detail::banded
