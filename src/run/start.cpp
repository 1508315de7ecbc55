#include <cmath>

#include "core/fail.hpp"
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

template <class T>
void read_start(const io::path& file, view<T> field) {
  const shape& cells = field.shape();
  const io::volume_pointer stored = io::open_npy(file);
  if (stored->extents != cells) {
    throw io::file_error(file,
                         detail::message("has shape ", stored->extents, ", expected ", cells));
  }
  io::read_part(*stored, io::box::around(cells)).convert_to(field.data());
  for (index_t cell = 0; cell < field.size(); ++cell) {
    if (std::isfinite(field.data()[cell])) continue;
    const index_t at[] = {cell / cells[2] / cells[1], cell / cells[2] % cells[1], cell % cells[2]};
    throw io::file_error(
        file, detail::message(
                  "holds ", std::isnan(field.data()[cell]) ? "NaN" : "an infinite value", " at ",
                  shape(std::span(at).first(cells.rank())), ", expected finite values"));
  }
}

}  // namespace

template <class T>
void fill_start(const simulation_case& given, view<T> field) {
  const start_rule& start = given.start;
  if (!start.file.empty()) return read_start(given.folder / start.file, field);
  const int last = field.rank() - 1;
  const auto centre = [&](int axis, index_t i) {
    const index_t count = field.extent(axis);
    return (static_cast<double>(i % count) + 0.5) * given.settings.length[axis] /
           static_cast<double>(count);
  };
  for (index_t cell = 0; cell < field.size(); ++cell) {
    field.data()[cell] = static_cast<T>(
        start.preset.empty()
            ? start.mean + start.noise * noise_at(start.seed, cell)
            : pfhub_start(centre(last, cell), centre(last - 1, cell / field.extent(last))));
  }
}

template void fill_start(const simulation_case&, view<float>);
template void fill_start(const simulation_case&, view<double>);

}  // namespace gridwright::run
