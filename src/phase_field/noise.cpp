#include "phase_field/noise.hpp"

#include <cmath>

#include "core/random.hpp"
#include "gridwright/detail/for_each.hpp"

namespace gridwright::phase_field::detail {

using gridwright::detail::random_bits;

/// The sum of four uniform numbers, with a variance of 1. It takes no library function, so every
/// device gives the same bits, and a step's error depends on its first moments alone.
GRIDWRIGHT_INLINE double nearly_normal(std::uint64_t bits) {
  const auto sum = static_cast<int>((bits & 0xffff) + (bits >> 16 & 0xffff) +
                                    (bits >> 32 & 0xffff) + (bits >> 48));
  return (sum - 2 * 0xffff) * (1.7320508075688772 / 0x10000);
}

template <class T>
struct noise_writer {
  struct grid_axis {
    index_t own_begin;  ///< in the whole grid
    index_t own_extent;
    index_t extent;  ///< of the whole grid
    index_t step;    ///< in the arrays
    index_t whole_step;
    bool is_periodic;
    bool wraps;  ///< within the arrays
    double reciprocal_spacing;
  };

  GRIDWRIGHT_FUNCTION void operator()(index_t number) const {
    index_t at[max_rank] = {}, offset = 0, cell = 0;
    GRIDWRIGHT_UNROLL
    for (int a = max_rank - 1; a >= 0; --a) {
      if (a >= rank) continue;
      const index_t own = a == 0 ? number : number % axes[a].own_extent;
      number /= axes[a].own_extent;
      at[a] = axes[a].own_begin + own;
      offset += own * axes[a].step;
      cell += at[a] * axes[a].whole_step;
    }
    const double mobility = mobilities[offset];
    const auto draw = [this](double its_mobility, index_t which) {
      return std::sqrt(its_mobility) * nearly_normal(random_bits(stream, which));
    };
    double sum = mobility >= 0 && !is_conserved ? draw(mobility, cell) : 0;
    GRIDWRIGHT_UNROLL
    for (int face = 0; face < 2 * max_rank; ++face) {
      const int a = face / 2, side = face % 2 * 2 - 1;
      if (a >= rank || mobility < 0 || !is_conserved) break;
      const grid_axis& axis = axes[a];
      const bool leaves = at[a] + side < 0 || at[a] + side == axis.extent;
      if (leaves && !axis.is_periodic) continue;
      const index_t shift = leaves ? side * (1 - axis.extent) : side;
      const double other = mobilities[offset + (axis.wraps ? shift : side) * axis.step];
      // A face has the number of the cell above it.
      const index_t above = side < 0 ? cell : cell + shift * axis.whole_step;
      if (other < 0) continue;
      sum = std::fma(side * axis.reciprocal_spacing,
                     draw((mobility + other) / 2, max_rank * above + a), sum);
    }
    forcing[offset] = static_cast<T>(amplitude * sum);
  }

  // These point to the first of the process's own cells.
  const T* mobilities;
  T* forcing;
  int rank;
  grid_axis axes[max_rank];
  bool is_conserved;
  std::uint64_t stream;
  double amplitude;
};

template <class T>
void thermal_noise<T>::force(const progress& state, const step_request& request,
                             level<T>& forcing) {
  const settings& given = arrays_.given;
  const domain<T>& cells = arrays_.cells;
  mobilities_.run(arrays_.inputs({&arrays_.current}), arrays_.outputs(arrays_.next), {state.time});
  noise_writer<T> writer{};
  writer.rank = given.cells.rank();
  writer.amplitude = std::sqrt(2 * given.temperature / (cell_volume(given) * request.step));
  const long_strides steps = gridwright::detail::packed_strides(cells.padded),
                     whole_steps = gridwright::detail::packed_strides(given.cells);
  for (int a = 0; a < writer.rank; ++a) {
    writer.axes[a] = {
        cells.place.own_begin[a], cells.own.extents[a], given.cells[a], steps[a],
        whole_steps[a],           given.periodic[a],    cells.wraps[a], 1 / spacing(given, a)};
  }
  // A run that starts later from the same seed has other noise.
  const std::uint64_t of_run =
      random_bits(given.seed, std::bit_cast<std::uint64_t>(state.start_time));
  const gridwright::detail::call_context work(operation, cells.where, {});
  for (std::size_t i = 0; i < forcing.size(); ++i) {
    writer.mobilities = cells.own.of(arrays_.next[i].view()).data();
    writer.forcing = cells.own.of(forcing[i].view()).data();
    writer.is_conserved = given.fields[i].conserved;
    writer.stream = random_bits(of_run + request.attempt, state.steps * most_fields + i);
    for_each(work, cells.own.extents.size(), writer, 32);
  }
}

template void thermal_noise<float>::force(const progress&, const step_request&, level<float>&);
template void thermal_noise<double>::force(const progress&, const step_request&, level<double>&);

}  // namespace gridwright::phase_field::detail
