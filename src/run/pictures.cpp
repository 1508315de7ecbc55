#include "run/pictures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/picture.hpp"
#include "io/volume_file.hpp"

namespace gridwright::run {

std::string picture_name(const simulation_case& given, std::size_t number, std::size_t field) {
  if (given.kind() == solver_kind::cahn_hilliard) return fmt::format("pictures/{:05}.png", number);
  return fmt::format("pictures/{}-{:05}.png", given.field_names()[field], number);
}

template <class T>
shown_cells<T>::shown_cells(const grid_geometry& grid) : grid_(grid) {
  const shape cells = io::box::around(grid.cells).extents;
  const int x = grid.cells.rank() - 1;
  pixels_ =
      io::picture_shape({cells[1], cells[2]}, x == 0 ? 0.25 : grid.length[x - 1] / grid.length[x]);
  values_ = {executor::cpu(), {std::min(pixels_[0], cells[1]), std::min(pixels_[1], cells[2])}};
}

template <class T>
void shown_cells<T>::sample(const io::corner& begin, view<const T> part) {
  const shape cells = io::box::around(grid_.cells).extents;
  io::box own = io::box::around(part.shape());
  std::copy_n(begin.begin(), part.rank(), own.begin.end() - part.rank());
  const auto within = [&](int axis, index_t cell) {
    return cell >= own.begin[axis] && cell < own.end(axis);
  };
  if (!within(0, cells[0] / 2)) return;
  const view<const T> whole(part.data(), own.extents);
  const view<T> shown = values_;
  const std::vector<index_t> rows = io::cells_of_pixels(shown.extent(0), cells[1]),
                             columns = io::cells_of_pixels(shown.extent(1), cells[2]);
  const index_t first = std::ranges::lower_bound(columns, own.begin[2]) - columns.begin();
  const index_t last = std::ranges::lower_bound(columns, own.end(2)) - columns.begin();
  for (index_t i = 0; i < shown.extent(0); ++i) {
    if (!within(1, rows[i])) continue;
    const T* const row = &whole(cells[0] / 2 - own.begin[0], rows[i] - own.begin[1], 0);
    T* const line = &shown(i, 0);
    for (index_t j = first; j < last; ++j) line[j] = row[columns[j] - own.begin[2]];
  }
}

template <class T>
io::file_draft shown_cells<T>::draft(
    const io::path& file, const simulation_case& given, double time,
    view<const std::uint8_t> inside) requires std::floating_point<T> {
  io::picture_options options{fmt::format("t = {:.10g}", time), HUGE_VAL, -HUGE_VAL};
  if (grid_.cells.rank() == 3) {
    const index_t middle = grid_.cells[0] / 2;
    const double share =
        (static_cast<double>(middle) + 0.5) * grid_.length[0] / static_cast<double>(grid_.cells[0]);
    options.title += fmt::format("   z = {:.6g}", grid_.origin[0] + share);
  }
  if (const auto* quartic = std::get_if<cahn_hilliard::settings>(&given.settings)) {
    options.least = quartic->wells[0];
    options.most = quartic->wells[1];
    return io::draft_picture<T>(file, values_, pixels_, options);
  }
  for (index_t i = 0; i < values_.size(); ++i) {
    T& value = values_.data()[i];
    if (inside.size() > 0 && inside.data()[i] == 0) value = NAN;
    options.least = std::fmin(options.least, value);
    options.most = std::fmax(options.most, value);
  }
  if (options.least > options.most) options.least = options.most = 0;
  if (options.least == options.most) {
    const double margin = options.most == 0 ? 1 : std::abs(options.most) / 2;
    options.least -= margin;
    options.most += margin;
  }
  return io::draft_picture<T>(file, values_, pixels_, options);
}

template class shown_cells<float>;
template class shown_cells<double>;
template class shown_cells<std::uint8_t>;

}  // namespace gridwright::run
