// A banded factor along an axis of a split grid. Call it only inside `ranks::together`.
//
// Each line has a small system that couples its blocks (spikes.hpp). The ranks along the axis each
// solve a share of those, so a rank sends and receives a few values per line, at any rank count.
#pragma once

#include "gridwright/mpi/banded.hpp"
#include "mpi/channel.hpp"
#include "mpi/spikes.hpp"

namespace gridwright::detail::distributed {

template <class T>
class split_solver {
 public:
  split_solver(const executor& where, const mpi::split& grid, const bands<T>& matrix,
               view<const T> like, const banded_options& options);

  void refactor(const bands<T>& matrix);

  /// Throws on every rank, before any writes, unless all have sound arrays.
  void check(view<const T> b, view<T> x, const addends<T>& plus) const;
  void solve(view<const T> b, view<T> x, const addends<T>& plus);

  const mpi::split grid;

 private:
  [[nodiscard]] bool is_cut() const { return along_.size() > 1; }
  [[nodiscard]] strided<const T> on_block(view<const T> array) const;

  /// The number of a line of the block among those of the whole grid.
  [[nodiscard]] index_t whole_line(index_t line) const;

  void factor_block(const bands<T>& matrix);
  void find_spikes(const bands<T>& matrix);
  void share_spikes();
  [[nodiscard]] tip_systems<T> systems(const T* tips, T* unknowns) const;

  executor where_;
  banded_options options_;
  view<const T> like_;
  std::vector<int> along_;
  index_t place_ = 0;  ///< this rank's, in `along_`
  block_lines block_{};
  index_t first_line_ = 0;  ///< of this rank's share
  index_t share_ = 0;
  /// Routes, counted in lines. `by_block_` cuts this block's lines by the rank that solves their
  /// small systems. `by_share_` holds this rank's share of the lines, once for each block.
  std::vector<route> by_block_;
  std::vector<route> by_share_;
  std::optional<banded_factor<T>> local_;
  bool is_ready_ = false;
  buffer<T> spike_values_[most_tips];
  spike_set<T> spikes_{};
  scratch<T> spike_tips_;
  scratch<double> forms_;
  scratch<index_t> singular_;
  channel channel_;
};

}  // namespace gridwright::detail::distributed
