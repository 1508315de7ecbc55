#include "core/copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/axes.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/profile_range.hpp"

namespace gridwright::detail {
namespace {

raw_view packed_like(const raw_view& array, void* data) {
  raw_view packed = array;
  packed.data = data;
  packed.steps = packed_strides(array.extents);
  return packed;
}

/// Packs on the source's side, transfers one run of bytes, and unpacks on the target's side.
void copy_through_packed(const executor& where, const raw_view& source, const location& from,
                         const raw_view& target, const location& to) {
  const auto side = [&where](const location& at) {
    if (at.on_host()) return executor::cpu();
    return at.device == where.device() ? where : installed_gpu(at.device);
  };
  const index_t count = source.extents.size();
  const allocation near = allocate(side(from), count, source.item_size, memory::local);
  const allocation far = allocate(side(to), count, source.item_size, memory::local);
  where.synchronize();
  copy_raw(side(from), source, packed_like(source, near.get()));
  side(from).synchronize();
  gpu::copy_bytes(where, far.get(), near.get(), count * source.item_size);
  where.synchronize();
  copy_raw(side(to), packed_like(source, far.get()), target);
  side(to).synchronize();
}

}  // namespace

copy_loops::copy_loops(const raw_view& from, const raw_view& to)
    : source(static_cast<const char*>(from.data)),
      target(static_cast<char*>(to.data)),
      item_size(from.item_size) {
  source_step[2] = target_step[2] = item_size;
  int loop = 3;
  for (int axis = from.extents.rank() - 1; axis >= 0; --axis) {
    if (from.extents[axis] == 1) continue;
    const index_t from_step = from.steps[axis] * item_size;
    const index_t to_step = to.steps[axis] * item_size;
    if (loop == 3 || from_step != source_step[loop] * count[loop] ||
        to_step != target_step[loop] * count[loop]) {
      if (--loop < 0) {
        fail("array", "the shape is ", from.extents,
             " with gaps or turns between more than three "
             "of its axes, expected a packed array or fewer axes");
      }
      source_step[loop] = from_step;
      target_step[loop] = to_step;
    }
    count[loop] *= from.extents[axis];
  }
}

bool copy_loops::has_packed_rows() const {
  const auto fits = [this](const index_t* step) {
    constexpr index_t most_pitch = std::numeric_limits<int>::max();  // CUDA's memPitch
    return step[2] == item_size &&
           (count[1] == 1 || (step[1] >= count[2] * item_size && step[1] <= most_pitch));
  };
  return fits(source_step) && fits(target_step);
}

void for_each_three_axes(const raw_view& source, const raw_view& target,
                         const std::function<void(const raw_view&, const raw_view&)>& visit) {
  raw_view pair[] = {target, source};
  merge_axes_in_memory_order(pair);
  auto& [to, from] = pair;
  if (to.extents.rank() <= max_rank) return visit(from, to);
  int shortest = 0;
  for (int axis = 1; axis + 1 < to.extents.rank(); ++axis) {
    if (to.extents[axis] < to.extents[shortest]) shortest = axis;
  }
  for (index_t i = 0; i < to.extents[shortest]; ++i) {
    for_each_three_axes(slice_of(from, shortest, i, i + 1), slice_of(to, shortest, i, i + 1),
                        visit);
  }
}

namespace {

void copy_three_axes_on_host(const executor& where, const raw_view& source,
                             const raw_view& target) {
  const index_t size = source.extents.size();
  const copy_loops loops(source, target);
  const index_t item = loops.item_size;
  const bool packed = loops.source_step[2] == item && loops.target_step[2] == item;
  parallel_for(useful_threads(where, size, size / 8), size, [&](int, index_t at, index_t end) {
    while (at < end) {
      const index_t row = at / loops.count[2];
      const index_t position[3] = {row / loops.count[1], row % loops.count[1], at % loops.count[2]};
      const index_t run = std::min(loops.count[2] - position[2], end - at);
      const char* from = loops.source;
      char* to = loops.target;
      for (int loop = 0; loop < 3; ++loop) {
        from += position[loop] * loops.source_step[loop];
        to += position[loop] * loops.target_step[loop];
      }
      if (packed) {
        std::memcpy(to, from, run * item);
      } else {
        for (index_t i = 0; i < run; ++i) {
          std::memcpy(to + i * loops.target_step[2], from + i * loops.source_step[2], item);
        }
      }
      at += run;
    }
  });
}

}  // namespace

void copy_on_host(const executor& where, const raw_view& source, const raw_view& target) {
  if (source.extents.size() == 0) return;
  for_each_three_axes(source, target, [&where](const raw_view& from, const raw_view& to) {
    copy_three_axes_on_host(where, from, to);
  });
}

void queue_transfer(const executor& where, const copy_loops& loops) {
  const index_t row_bytes = loops.count[2] * loops.item_size;
  if (loops.count[1] == 1) return gpu::copy_bytes(where, loops.target, loops.source, row_bytes);
  for (index_t plane = 0; plane < loops.count[0]; ++plane) {
    gpu::copy_rows(where, loops.target + plane * loops.target_step[0], loops.target_step[1],
                   loops.source + plane * loops.source_step[0], loops.source_step[1], row_bytes,
                   loops.count[1]);
  }
}

void copy_raw(const executor& where, const raw_view& source, const raw_view& target) {
  const profile_range traced("copy");
  check_shape("copy", {"source", source}, source.extents);
  check_shape("copy", {"target", target}, source.extents);
  check_writable("copy", {"target", target});
  check_apart("copy", {"target", target}, {"source", source});
  if (source.extents.size() == 0) return;

  const location from = locate(source.data);
  const location to = locate(target.data);
  const bool touches_device = from.kind == residence::device || to.kind == residence::device;
  if ((from.on_host() && to.on_host()) || (where.is_cpu() && !touches_device)) {
    if (where.is_gpu()) where.synchronize();
    return copy_on_host(where, source, target);
  }
  const raw_view& resident = from.kind == residence::device || to.on_host() ? source : target;
  const executor queue = where.is_gpu() ? where : place("copy", {}, {"array", resident}, max_axes);
  const bool within_gpu = !from.on_host() && !to.on_host() && from.device == queue.device() &&
                          to.device == queue.device();
  for_each_three_axes(source, target, [&](const raw_view& part, const raw_view& its_target) {
    const copy_loops loops(part, its_target);
    if (within_gpu && (loops.count[1] > 1 || !loops.has_packed_rows())) {
      gpu::copy_strided(queue, part, its_target);
    } else if (loops.has_packed_rows()) {
      queue_transfer(queue, loops);
    } else {
      copy_through_packed(queue, part, from, its_target, to);
    }
  });
  if (!within_gpu || where.is_cpu()) queue.synchronize();
}

}  // namespace gridwright::detail
