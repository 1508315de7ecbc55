// SciPy's banded storage, which is indexed by column, as `bands`, which is indexed by row.
#pragma once

#include <algorithm>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/detail/scratch.hpp"
#include "operands.hpp"

namespace gridwright::python {

/// Entry i of the diagonal d places above the main one is ab[upper - d, (i + d) mod n].
template <class T>
class column_bands {
 public:
  /// `where` holds ab, and `axis` counts within one of its rows.
  column_bands(const executor& where, int lower, int upper, int axis, bool periodic)
      : where_(where), lower_(lower), upper_(upper), axis_(axis), periodic_(periodic) {}

  /// The result holds until the next call.
  bands<T> operator()(const array& ab) {
    const auto at = [&](int d) { return diagonal(ab, d); };
    if (std::max(lower_, upper_) < 2) return {at(-1), at(0), at(1)};
    return {at(-2), at(-1), at(0), at(1), at(2)};
  }

 private:
  view<const T> diagonal(const array& ab, int d) {
    const auto first = as_view<const T>(ab, 1);
    if (first.size() == 0) return first;
    if (d > upper_ || d < -lower_) {
      if (zero_.size() == 0) zero_.assign(where_, std::array<T, 1>{});
      return {zero_.data(), first.shape(), {}};
    }
    const index_t pitch = stride_of(ab, 0);
    const index_t start = (upper_ - d) * pitch;
    // Entries outside the matrix are ignored, so a shifted row serves if it stays within ab.
    const index_t shifted = start + d * first.stride(axis_);
    const index_t last = (lower_ + upper_) * pitch;
    if (d == 0 || (!periodic_ && shifted >= std::min<index_t>(last, 0) &&
                   shifted <= std::max<index_t>(last, 0))) {
      return {first.data() + shifted, first.shape(), first.all_strides()};
    }
    return rolled({first.data() + start, first.shape(), first.all_strides()}, d);
  }

  view<const T> rolled(const view<const T>& row, int d) {
    detail::scratch<T>& memory = rolled_[d + 2];
    if (memory.size() != row.size()) memory = {where_, row.size()};
    const view<T> result(memory.data(), row.shape());
    const index_t n = row.extent(axis_);
    const index_t shift = (d % n + n) % n;
    copy(where_, row.slice(axis_, shift, n), result.slice(axis_, 0, n - shift));
    copy(where_, row.slice(axis_, 0, shift), result.slice(axis_, n - shift, n));
    return result;
  }

  executor where_;
  int lower_;
  int upper_;
  int axis_;
  bool periodic_;
  detail::scratch<T> zero_;
  std::array<detail::scratch<T>, 5> rolled_;
};

}  // namespace gridwright::python
