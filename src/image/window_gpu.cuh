// A thread marches along z, and reads its taps through the caches.
#pragma once

#include "image/window.hpp"

namespace gridwright::detail::image {

struct window_marcher {
  struct column {
    int z, end, y, x;
  };

  window_marcher(call_context& work, const window& cells, int its_depth)
      : input(cells.input), output(cells.output), depth(its_depth), count(cells.taps.size()) {
    // One list takes one copy.
    std::vector<index_t> all;
    for (const window::tap& each : cells.taps) {
      all.push_back((each.z - cells.below[0]) * input.steps[0] +
                    (each.y - cells.below[1]) * input.steps[1] +
                    (each.x - cells.below[2]) * input.steps[2]);
    }
    for (const window::tap& each : cells.taps) all.insert(all.end(), {each.z, each.y, each.x});
    std::size_t starts[3];
    for (int axis = 0; axis < 3; ++axis) {
      const std::vector<index_t> own = cells.offsets(axis);
      starts[axis] = all.size();
      all.insert(all.end(), own.begin(), own.end());
      first_inner[axis] = cells.below[axis];
      last_inner[axis] = input.extents[axis] - cells.box[axis] + cells.below[axis];
    }
    steps = upload(work, all);
    for (int axis = 0; axis < 3; ++axis) offsets[axis] = steps + starts[axis];
  }

  [[nodiscard]] index_t items() const {
    return input.size() / input.extents[0] * ceil_div(input.extents[0], depth);
  }

  __device__ column column_of(index_t item) const {
    const index_t row = item / input.extents[2];
    const int z = row / input.extents[1] * depth;
    return {z, min(z + depth, input.extents[0]), static_cast<int>(row % input.extents[1]),
            static_cast<int>(item % input.extents[2])};
  }

  /// Gives `body(tap)`, where `tap(i)` is `read(address)` or the constant.
  template <class Stored, class Read, class Value, class Body>
  __device__ auto with_taps(int z, const column& at, const Read& read, Value constant,
                            const Body& body) const {
    if (z >= first_inner[0] && z <= last_inner[0] && at.y >= first_inner[1] &&
        at.y <= last_inner[1] && at.x >= first_inner[2] && at.x <= last_inner[2]) {
      const Stored* own = input.at<Stored>(z, at.y, at.x);
      return body([&](int i) { return read(own + __ldg(steps + i)); });
    }
    return body([&](int i) {
      const index_t* tap = steps + count + 3 * i;
      const index_t offset =
          offsets[0][z + tap[0]] + offsets[1][at.y + tap[1]] + offsets[2][at.x + tap[2]];
      return is_constant(offset) ? constant : read(static_cast<const Stored*>(input.data) + offset);
    });
  }

  volume input, output;
  int depth, count;
  const index_t* steps;  ///< from a voxel to each tap; the taps' places in the box follow
  const index_t* offsets[3];
  int first_inner[3], last_inner[3];
};

}  // namespace gridwright::detail::image
