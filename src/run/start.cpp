#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/host.hpp"
#include "io/any_array.hpp"
#include "io/npy.hpp"
#include "run/case.hpp"

namespace gridwright::run {
namespace {

/// NIST PFHub benchmark 1 (Jokisaari et al., doi 10.1016/j.commatsci.2016.09.022).
double pfhub_start(double x, double y) {
  const double product = std::cos(0.13 * x) * std::cos(0.087 * y);
  return 0.5 + 0.01 * (std::cos(0.105 * x) * std::cos(0.11 * y) + product * product +
                       std::cos(0.025 * x - 0.15 * y) * std::cos(0.07 * x - 0.02 * y));
}

std::uint64_t scramble(std::uint64_t bits) {  // SplitMix64's finaliser
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// In [-1, 1), from the seed and the cell alone, so that a case starts the same everywhere.
double noise_at(std::uint64_t seed, std::uint64_t cell) {
  const std::uint64_t bits = scramble(scramble(seed) + (cell + 1) * 0x9e3779b97f4a7c15);
  return static_cast<double>(bits >> 11) * 0x1p-52 - 1;
}

using cell_place = std::array<index_t, max_rank>;

/// Calls `visit(value, its place in the whole grid)`, on so many threads.
template <class T, class Visit>
void for_each_cell(view<T> field, const cell_place& corner, int threads, const Visit& visit) {
  const shape& extents = field.shape();
  detail::parallel_for(threads, extents[0], [&](int, index_t first, index_t last) {
    for (index_t i = first; i < last; ++i) {
      for (index_t j = 0; j < extents[1]; ++j) {
        for (index_t k = 0; k < extents[2]; ++k)
          visit(field(i, j, k), cell_place{corner[0] + i, corner[1] + j, corner[2] + k});
      }
    }
  });
}

template <class T>
void read_start(const io::path& file, const shape& cells, const cell_place& corner, view<T> field) {
  const io::volume_pointer stored = io::open_npy(file);
  if (stored->extents != cells) {
    throw io::file_error(file,
                         detail::message("has shape ", stored->extents, ", expected ", cells));
  }
  io::box part = io::box::around(field.shape());
  std::copy_n(corner.begin(), cells.rank(), part.begin.end() - cells.rank());
  io::read_part(*stored, part).convert_to(field.data());
  for_each_cell(field, corner, 1, [&](T value, const cell_place& at) {
    if (std::isfinite(value)) return;
    throw io::file_error(
        file,
        detail::message("holds ", std::isnan(value) ? "NaN" : "an infinite value", " at ",
                        shape(std::span(at).first(cells.rank())), ", expected finite values"));
  });
}

}  // namespace

template <class T>
void fill_start(const executor& where, const simulation_case& given, view<T> field,
                const cell_place& corner) {
  const start_rule& start = given.start;
  const shape& cells = given.settings.cells;
  if (!start.file.empty()) return read_start(given.folder / start.file, cells, corner, field);
  const int last = cells.rank() - 1;
  const int threads = detail::useful_threads(where, field.extent(0), field.size() / 16);
  for_each_cell(field, corner, threads, [&](T& value, const cell_place& at) {
    const auto centre = [&](int axis) {
      return (static_cast<double>(at[axis]) + 0.5) * given.settings.length[axis] /
             static_cast<double>(cells[axis]);
    };
    const index_t cell = (at[0] * cells[1] + at[1]) * cells[2] + at[2];
    value =
        static_cast<T>(start.preset.empty() ? start.mean + start.noise * noise_at(start.seed, cell)
                                            : pfhub_start(centre(last), centre(last - 1)));
  });
}

template void fill_start(const executor&, const simulation_case&, view<float>, const cell_place&);
template void fill_start(const executor&, const simulation_case&, view<double>, const cell_place&);

}  // namespace gridwright::run
