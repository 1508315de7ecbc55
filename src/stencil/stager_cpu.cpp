#include "stencil/stager_cpu.hpp"

#include <algorithm>

namespace gridwright::detail::stencil {

template <class Real>
tile_stager<Real>::tile_stager(const tiled_call<Real>& call, scratch_carver& memory)
    : call_(call),
      tiling_(call.tiling),
      line_(tiling_.axes[tiling_.line()]),
      rows_(tiling_.axes[tiling_.staged_rows_axis]),
      ring_reach_(tiling_.slots),
      ring_(memory.take<Real>(tiling_.slots * tiling_.axes[0].pitch)),
      planes_(memory.take<const Real*>(2 * ring_reach_ + 1)),
      line_ghosts_(memory.take<line_ghost>(line_.halo())) {
  int level = 0;
  for (int a = 0; a < tiling_.line(); ++a) {
    if (a != tiling_.staged_rows_axis) order_[level++] = a;
  }
  order_[level] = tiling_.staged_rows_axis;
  std::ranges::fill(images_, ghost<Real>{0, 1, 0});
}

template <class Real>
void tile_stager<Real>::stage(const strip_place& place) {
  if (place.starts_tile) start_tile(place);
  if (place.strip.begin[1] == place.tile.begin[1]) turn_ring(place.strip.begin[0]);
  fresh_ = &place.fresh;
  stage_along(0, place.input_offset, nullptr, place.inner_begin == place.inner_end);
}

template <class Real>
void tile_stager<Real>::start_tile(const strip_place& place) {
  const int line = tiling_.line();
  origin_ = place.fresh.begin;
  const index_t begin = place.fresh.begin[line];
  const index_t end = place.fresh.end[line];
  inside_ = {begin, end};
  if (line_.grid_axis < 0) {
    staged_ = inside_;
    return;
  }
  inside_ = {max<index_t>(begin, 0), min(end, line_.size)};
  ends_[0] = ends_[1] = {};
  if (place.tile.begin[line] < place.inner_begin) {
    ends_[0] = {inside_.begin, line_.last_read(place.inner_begin)};
  }
  if (const index_t last = place.tile.end[line]; place.inner_end < last) {
    ends_[1] = {line_.first_read(min(place.inner_end, last - call_.sums.lanes)), inside_.end};
  }
  if (begin == staged_.begin && end == staged_.end) return;
  staged_ = {begin, end};
  line_ghost_count_ = 0;
  const auto add_cell = [&](index_t cell) {
    const ghost<Real> image = call_.problem.rule[line_.grid_axis].resolve(cell);
    for (index_t part = 0; part < line_.cell; ++part) {
      const index_t at = cell * line_.cell + part;
      if (at < begin || at >= end) continue;
      line_ghosts_[line_ghost_count_++] = {
          at, {image.source * line_.cell + part, image.scale, image.offset}};
    }
  };
  for (index_t cell = -1; (cell + 1) * line_.cell > begin; --cell) add_cell(cell);
  for (index_t cell = call_.problem.rule[line_.grid_axis].size; cell * line_.cell < end; ++cell) {
    add_cell(cell);
  }
}

template <class Real>
void tile_stager<Real>::turn_ring(index_t plane) {
  const tiled_axis& axis = tiling_.axes[0];
  const index_t first = axis.first_read(plane);
  index_t slot = (first - origin_[0]) % tiling_.slots;
  for (index_t at = first; at < axis.last_read(plane + 1); ++at) {
    planes_[ring_reach_ + at - plane] = ring_ + slot * axis.pitch + tiling_.margin;
    if (++slot == tiling_.slots) slot = 0;
  }
}

/// Lines are staged whole if some output near an edge of another axis reads them.
template <class Real>
void tile_stager<Real>::stage_along(int level, index_t from, Real* to, bool whole) {
  const int a = order_[level];
  const tiled_axis& axis = tiling_.axes[a];
  const bool is_innermost = level == tiling_.line() - 1;
  const bool has_ghosts = axis.grid_axis >= 0;
  const index_t end = fresh_->end[a];
  const line_part array = has_ghosts ? line_part{0, axis.size} : line_part{fresh_->begin[a], end};
  line_part far = array;
  if (has_ghosts && !whole) {
    far = {axis.last_read(axis.inner_begin()), axis.first_read(axis.inner_end())};
  }
  for (index_t at = fresh_->begin[a]; at < end;) {
    const ghost<Real> image =
        array.holds(at) ? ghost<Real>{at, 1, 0} : call_.problem.rule[axis.grid_axis].resolve(at);
    if (has_ghosts) images_[axis.grid_axis] = image;
    const index_t source = from + image.source * axis.input_stride;
    const index_t step = at - origin_[a];
    Real* target = a > 0
                       ? to + step * axis.pitch
                       : ring_ + (step < tiling_.slots ? step : step % tiling_.slots) * axis.pitch +
                             tiling_.margin;
    const bool is_whole = whole || !far.holds(at);
    if (is_innermost) {
      const index_t until = !array.holds(at) ? at + 1
                            : at < far.begin ? far.begin
                            : at < far.end   ? far.end
                                             : array.end;
      const index_t lines = min(until, array.holds(at) ? min(end, array.end) : end) - at;
      stage_lines(source, target, lines, is_whole);
      at += lines;
    } else {
      stage_along(level + 1, source, target, is_whole);
      ++at;
    }
  }
}

template <class Real>
void tile_stager<Real>::stage_lines(index_t from, Real* to, index_t lines, bool whole) {
  if (whole) read_lines(from, to, lines, inside_);
  for (const line_part& part : ends_) {
    if (!whole && part.begin < part.end) read_lines(from, to, lines, part);
  }
  const bool only_copies = images_[0].is_copy() && images_[1].is_copy() && images_[2].is_copy();
  const index_t pitch = rows_.pitch;
  for (const auto& [at, image] : std::span(line_ghosts_, line_ghost_count_)) {
    Real* column = to + (at - staged_.begin);
    const Real* sources = column;
    if (whole ? inside_.holds(image.source)
              : ends_[0].holds(image.source) || ends_[1].holds(image.source)) {
      sources = to + (image.source - staged_.begin);
    } else {
      call_.rows.read(input_at(from + image.source * line_.input_stride), rows_.input_stride,
                      column, pitch, lines);
    }
    if (only_copies && !image.is_copy()) {
      const ghost<Real> own = image;
      for (index_t row = 0; row < lines; ++row) column[row * pitch] = own(sources[row * pitch]);
    } else {
      for (index_t row = 0; row < lines; ++row) column[row * pitch] = sources[row * pitch];
    }
  }
  if (only_copies) return;
  for (index_t row = 0; row < lines; ++row) reflect_line(to + row * pitch);
}

template <class Real>
void tile_stager<Real>::read_lines(index_t from, Real* to, index_t lines,
                                   const line_part& part) const {
  from += part.begin * line_.input_stride;
  to += part.begin - staged_.begin;
  const index_t count = part.end - part.begin;
  const row_loops<Real>& loops = call_.rows;
  if (line_.input_stride == 1 && call_.problem.input_type == type_of<Real>()) {
    return loops.move(static_cast<const Real*>(input_at(from)), rows_.input_stride, to, rows_.pitch,
                      lines, count);
  }
  if (count <= short_line && rows_.input_stride == count * line_.input_stride) {
    alignas(cache_line) Real converted[short_lines_at_once * short_line];
    const index_t most = std::ssize(converted) / count;
    for (index_t row = 0; row < lines; row += most) {
      const index_t now = min(most, lines - row);
      loops.read(input_at(from + row * rows_.input_stride), line_.input_stride, converted, 1,
                 now * count);
      loops.move(converted, count, to + row * rows_.pitch, rows_.pitch, now, count);
    }
    return;
  }
  for (index_t row = 0; row < lines; ++row) {
    loops.read(input_at(from + row * rows_.input_stride), line_.input_stride,
               to + row * rows_.pitch, 1, count);
  }
}

/// Gives a line its values where it is a ghost along some other axis, and no plain copy.
template <class Real>
void tile_stager<Real>::reflect_line(Real* line) const {
  ghost<Real> images[max_rank] = {images_[0], images_[1], images_[2]};
  for (const ghost<Real>& image : {images[0], images[2].after(images[1])}) {
    if (image.is_copy()) continue;
    call_.rows.reflect(image, line + (inside_.begin - staged_.begin), inside_.end - inside_.begin);
  }
  for (const auto& [at, image] : std::span(line_ghosts_, line_ghost_count_)) {
    images[line_.grid_axis] = image;
    Real& value = line[at - staged_.begin];
    value = images[2].after(images[1])(images[0](value));
  }
}

template <class Real>
const void* tile_stager<Real>::input_at(index_t offset) const {
  return static_cast<const char*>(call_.problem.input) + offset * call_.problem.input_type.size;
}

template class tile_stager<float>;
template class tile_stager<double>;

}  // namespace gridwright::detail::stencil
