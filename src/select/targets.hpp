// The targets of a selection, which are the ranks that it looks for. If NaNs are skipped, a
// quantile's rank depends on their number, so only the device can work it out.
#pragma once

#include <cmath>

#include "gridwright/select.hpp"

namespace gridwright::detail::selection {

// Selection is built on the array algorithms' keys, lines and sorts.
using namespace algorithms;

/// Quantile q of n values lies `weight` of the way from rank `below` to the next.
struct quantile_place {
  GRIDWRIGHT_INLINE explicit quantile_place(index_t rank) : below(rank) {}

  GRIDWRIGHT_INLINE quantile_place(double fraction, index_t count, quantile_method method) {
    // The product is rounded to double, as NumPy's is: a tenth of 11 values is rank 1 exactly.
    const double position = fraction * static_cast<double>(count - 1);
    const double rank = method == quantile_method::higher    ? std::ceil(position)
                        : method == quantile_method::nearest ? std::rint(position)
                                                             : std::floor(position);
    below = min(static_cast<index_t>(rank), count - 1);
    if (method == quantile_method::linear) weight = position - rank;
    if (method == quantile_method::midpoint && position > rank) weight = 0.5;
  }

  index_t below;
  double weight = 0;
};

GRIDWRIGHT_INLINE bool interpolates(quantile_method method) {
  return method == quantile_method::linear || method == quantile_method::midpoint;
}

struct targets {
  enum class kind {
    ranks,
    quantiles,  ///< two targets for each fraction if the method interpolates, or else one
    bracket,    ///< `margin` ranks below the fraction `low`, and as many above `high`
  };

  static targets at_rank(index_t rank, index_t length) {
    const double fraction = static_cast<double>(rank) / static_cast<double>(length);
    return {.count = 1, .low = fraction, .high = fraction, .only_rank = rank};
  }

  /// The ends of a bracket in a sample. It reaches four standard deviations of a sample's rank to
  /// each side, so it misses once in 16,000 calls at worst.
  [[nodiscard]] targets bracket_in(index_t samples) const {
    targets ends = *this;
    ends.what = kind::bracket;
    ends.count = 2;
    ends.margin = static_cast<index_t>(2 * std::sqrt(samples));
    return ends;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int per_result() const {
    return what == kind::quantiles && interpolates(method) ? 2 : 1;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t results() const {
    return per_result() == 2 ? count / 2 : count;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE double fraction(index_t which) const {
    return fractions ? fractions[which] : low;
  }

  /// A rank below 0 stands for the first key there can be, and one past the end for the last.
  [[nodiscard]] GRIDWRIGHT_INLINE index_t rank(index_t which, index_t length, index_t nans) const {
    if (what == kind::ranks) return ranks ? ranks[which] : only_rank;
    const index_t counted = skip_nan ? length - nans : length;
    if (what == kind::bracket) {
      const auto centre = (which == 0 ? low : high) * static_cast<double>(counted);
      return static_cast<index_t>(centre) + (which == 0 ? -margin : margin);
    }
    if (counted == 0 || (nans > 0 && !skip_nan)) return length;
    const bool paired = interpolates(method);
    const quantile_place place(fraction(paired ? which / 2 : which), counted, method);
    return place.below + (paired && which % 2 == 1 && place.weight > 0 ? 1 : 0);
  }

  kind what = kind::ranks;
  index_t count = 0;  ///< in each line
  /// The least and the greatest target, as fractions of a line.
  double low = 0;
  double high = 0;
  /// These lists are in the memory of the call's device. A single rank or fraction needs none.
  const index_t* ranks = nullptr;
  const double* fractions = nullptr;
  index_t only_rank = 0;
  quantile_method method = quantile_method::linear;
  bool skip_nan = false;
  bool counts_nans = false;
  std::uint64_t nan_key = ~std::uint64_t{0};  ///< the last key of the input's width
  index_t margin = 0;
};

}  // namespace gridwright::detail::selection
