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
  stage_along(0, place.input_offset, nullptr);
}

template <class Real>
void tile_stager<Real>::start_tile(const strip_place& place) {
  origin_ = place.fresh.begin;
  const index_t begin = place.fresh.begin[tiling_.line()];
  const index_t end = place.fresh.end[tiling_.line()];
  if (begin == line_begin_ && end == line_end_) return;
  inside_begin_ = line_begin_ = begin;
  inside_end_ = line_end_ = end;
  if (line_.grid_axis < 0) return;
  inside_begin_ = max<index_t>(begin, 0);
  inside_end_ = min(end, line_.size);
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

template <class Real>
void tile_stager<Real>::stage_along(int level, index_t from, Real* to) {
  const int a = order_[level];
  const tiled_axis& axis = tiling_.axes[a];
  const bool is_innermost = level == tiling_.line() - 1;
  const bool has_ghosts = axis.grid_axis >= 0;
  const index_t end = fresh_->end[a];
  for (index_t at = fresh_->begin[a]; at < end;) {
    const bool is_ghost = has_ghosts && (at < 0 || at >= axis.size);
    const ghost<Real> image =
        is_ghost ? call_.problem.rule[axis.grid_axis].resolve(at) : ghost<Real>{at, 1, 0};
    if (has_ghosts) images_[axis.grid_axis] = image;
    const index_t source = from + image.source * axis.input_stride;
    const index_t step = at - origin_[a];
    Real* target = a == 0 ? ring_ + step % tiling_.slots * axis.pitch + tiling_.margin
                          : to + step * axis.pitch;
    if (is_innermost) {
      const index_t lines = is_ghost ? 1 : (has_ghosts ? min(end, axis.size) : end) - at;
      stage_lines(source, target, lines);
      at += lines;
    } else {
      stage_along(level + 1, source, target);
      ++at;
    }
  }
}

template <class Real>
void tile_stager<Real>::stage_lines(index_t from, Real* to, index_t lines) {
  read_lines(from + inside_begin_ * line_.input_stride, to + (inside_begin_ - line_begin_), lines);
  const bool only_copies = images_[0].is_copy() && images_[1].is_copy() && images_[2].is_copy();
  const index_t pitch = rows_.pitch;
  for (const auto& [at, image] : std::span(line_ghosts_, line_ghost_count_)) {
    Real* column = to + (at - line_begin_);
    const Real* sources = column;
    if (image.source >= inside_begin_ && image.source < inside_end_) {
      sources = to + (image.source - line_begin_);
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
void tile_stager<Real>::read_lines(index_t from, Real* to, index_t lines) const {
  const index_t count = inside_end_ - inside_begin_;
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
    call_.rows.reflect(image, line + (inside_begin_ - line_begin_), inside_end_ - inside_begin_);
  }
  for (const auto& [at, image] : std::span(line_ghosts_, line_ghost_count_)) {
    images[line_.grid_axis] = image;
    Real& value = line[at - line_begin_];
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
