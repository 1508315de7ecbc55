// `boundary::kind`, apart from the host's types.
#pragma once

namespace gridwright::detail {

enum class boundary_kind {
  reflect,
  wrap,
  nearest,
  mirror,
  constant,
  value,
  gradient,
  interior,
  one_sided
};

}  // namespace gridwright::detail
