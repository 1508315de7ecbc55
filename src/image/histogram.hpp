// A value's bin is first guessed by a multiplication. Only a guess that lies near an edge, or one
// among uneven edges, is then compared with them.
#pragma once

#include <cmath>

#include "image/volume.hpp"

namespace gridwright::detail::image {

/// The float that holds every value of a type, or as NumPy does, comes nearest to that.
template <class T>
using binned_as = std::conditional_t<sizeof(T) < 4 || std::same_as<T, float>, float, double>;

/// Slot 0 counts what lies in no bin, and slot i + 1 is bin i.
template <class Real>
struct binning {
  /// Or -1, if the edges must decide.
  [[nodiscard]] GRIDWRIGHT_INLINE int guess(Real value) const {
    const Real raised = value > low ? value : low, within = raised < high ? raised : high;
    const Real place = min(Real{1 << 25}, (within - low) * scale);  // not NaN
    const int whole = static_cast<int>(place);
    const Real off_centre = std::abs(place - static_cast<Real>(whole) - Real{0.5});
    const int slot = off_centre < Real{0.5} - doubt ? whole + 1 : -1;
    return within == value ? slot : 0;
  }

  /// For a value within the outer edges.
  [[nodiscard]] GRIDWRIGHT_INLINE int search(Real value) const {
    int first = 0, last = bins - 1;
    if (doubt < Real{0.25}) {
      const auto nearest = static_cast<int>((value - low) * scale + Real{0.5});
      first = clamp(nearest - 1, 0, last), last = min(nearest, last);
    }
    while (first < last) {
      const int middle = last - (last - first) / 2;
      if (value >= edges[middle]) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return first + 1;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int slot_of(Real value) const {
    const int slot = guess(value);
    return slot >= 0 ? slot : search(value);
  }

  const Real* edges;  ///< the least value of each bin
  int bins;
  Real low, high, scale;
  Real doubt;  ///< how far a guess may be from the truth, in bins
};

struct histogram_task {
  flat_numbers values;
  binning<float> in_float;
  binning<double> in_double;
  index_t* counts;  ///< zeros

  template <class T>
  [[nodiscard]] const binning<binned_as<T>>& bins_for() const {
    if constexpr (std::same_as<binned_as<T>, float>) {
      return in_float;
    } else {
      return in_double;
    }
  }
};

void count_on_cpu(const call_context& work, const histogram_task& task);
void count_on_gpu(const call_context& work, const histogram_task& task);

}  // namespace gridwright::detail::image
