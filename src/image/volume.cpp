#include "image/volume.hpp"

#include "algorithms/scan.hpp"

namespace gridwright::detail::image {

volume::volume(const char* operation, const number_view& array)
    : data(array.data), type(array.type()) {
  constexpr index_t longest = 2'000'000'000;
  const int rank = array.extents.rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (array.extents[axis] > longest)
      fail(operation, "the shape is ", array.extents, ", expected no axis longer than ", longest);
    extents[3 - rank + axis] = static_cast<int>(array.extents[axis]);
    steps[3 - rank + axis] = array.steps[axis];
  }
}

void sum_earlier(call_context& work, std::uint32_t* counts, index_t length) {
  const call_context::scope temporary(work);
  const view<std::uint32_t> line(counts, length);
  const algorithms::scan_task task(line, line, {}, false);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return scan_on_gpu(work, task);
  }
  scan_on_cpu(work, task);
}

}  // namespace gridwright::detail::image
