// The central D3Q19 gradient of a mask is (2 faces + edges) / 12 along each axis, where each term
// is the difference between the neighbours ahead and those behind.
#include <cmath>

#include "image/mask.hpp"

namespace gridwright::detail::image {
namespace {

struct gradient_adder {
  /// A row's ends are their own neighbours.
  [[nodiscard]] GRIDWRIGHT_INLINE mask::stretch row(int z, int y, int column) const {
    const int first = bits.row(clamp(z, 0, bits.nz - 1), clamp(y, 0, bits.ny - 1));
    mask::stretch found = bits.around(first, column);
    if (column == 0) found.before |= found.here & 1;
    if (column == bits.columns - 1) found.after |= found.here & word{1} << ((bits.nx - 1) % 32);
    return found;
  }

  GRIDWRIGHT_INLINE double operator()(index_t, index_t which) const {
    const auto [z, y, column] = bits.place_of(which);
    mask::stretch rows[9];
    word some = 0, all = ~word{0};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < 9; ++i) {
      rows[i] = row(z + i / 3 - 1, y + i % 3 - 1, column);
      some |= rows[i].before | rows[i].here | rows[i].after;
      all &= rows[i].before & rows[i].here & rows[i].after;
    }
    double total = 0;
    for (word left = some & ~all & bits.within(column); left != 0; left &= left - 1) {
      const int bit = lowest_bit(left);
      int along_z = 0, along_y = 0, along_x = 0;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < 9; ++i) {
        const int dz = i / 3 - 1, dy = i % 3 - 1, weight = 2 - dz * dz - dy * dy;
        const int before = weight > 0 ? static_cast<int>(rows[i].before >> bit & 1) : 0;
        const int after = weight > 0 ? static_cast<int>(rows[i].after >> bit & 1) : 0;
        const int whole = (weight + 1) * static_cast<int>(rows[i].here >> bit & 1) + before + after;
        along_z += dz * whole;
        along_y += dy * whole;
        along_x += weight * (after - before);
      }
      total += sqrt(1.0 * (along_z * along_z + along_y * along_y + along_x * along_x));
    }
    return total;
  }

  mask bits;
};

}  // namespace

double area(const context& where, const number_view& input, const phase& which) {
  call_context work("surface_area", where, {{"volume", input}});
  if (input.extents.size() == 0) return 0;
  const mask bits = mask_of(work, volume(work.operation(), input), which);
  return sum_lines<double>(work, {1, bits.size()}, gradient_adder{bits})[0] / 12;
}

}  // namespace gridwright::detail::image
