// What the host hands to a formula's kernel. Each compiler that builds such a kernel reads this.
#pragma once

namespace gridwright::detail::formulas {

/// A parameter, or the origin of an index.
union slot {
  double wide;
  float narrow;
  long index;
};

/// The cells of one launch of the gathering kernel, in the kernels' axes.
struct gather_grid {
  long begin[3];
  long extent[3];
  long cells;
  unsigned grids[2];
  /// The arrays' addresses once more. Side by side, they fit in an SM's cache of constants.
  const void* inputs[64];
  void* outputs[64];
};

inline constexpr int gather_threads = 128;

}  // namespace gridwright::detail::formulas
