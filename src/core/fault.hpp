// What a kernel leaves behind when the data is at fault.
#pragma once

#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail {

struct fault {
  enum class kind { none, index_out_of_range, target_too_short };

  /// Keeps the first. One thread at a time may call it.
  GRIDWRIGHT_INLINE void record(const fault& met) {
    if (what == kind::none) *this = met;
  }

  kind what;
  const char* operation;  ///< a host address
  index_t position;
  index_t value;
  index_t limit;
  bool value_is_signed;
};

}  // namespace gridwright::detail
