#include "image/distance.hpp"

#include "core/checks.hpp"

namespace gridwright::detail::image {
namespace {

struct gap_lister {
  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    const bool has_gap =
        which < task.bits.size() && task.gaps(which, task.bits.place_of(which).column) != 0;
    if (list == nullptr) {
      earlier[which] = has_gap ? 1 : 0;
    } else if (has_gap) {
      list[earlier[which]] = static_cast<word>(which);
    }
  }

  distance_task task;
  word* earlier;
  word* list;  ///< null while they are counted
};

}  // namespace

void distances(const context& where, const number_view& input, const number_view& output,
               const distance_options& options) {
  const char* operation = "distance_transform";
  const argument result{"distances", output};
  call_context work(operation, where, {{"volume", input}, result});
  if (!output.type().is_floating() || output.type().is_half())
    fail(operation, "distances has type ", name_of(output.type()), ", expected float32 or float64");
  check_shape(operation, result, input.extents);
  check_writable(operation, result);
  const int rank = input.extents.rank();
  const auto spacing =
      for_each_axis(operation, "spacing", options.spacing, rank, options.spacing[0]);
  distance_task task{};
  task.output = volume(operation, output);
  task.corner_axis = options.as_scipy_if_full ? 3 - rank : -1;
  task.has_integers = spacing[0] == spacing[1] && spacing[1] == spacing[2];
  task.unit = task.has_integers ? spacing[0] : 1;
  double diagonal = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (!(spacing[axis] >= 1e-100 && spacing[axis] <= 1e100))
      fail(operation, "a spacing is ", spacing[axis], ", expected one from 1e-100 to 1e100");
    task.weights[axis] = std::pow(spacing[axis] / task.unit, 2);
    diagonal += std::pow(task.output.extents[axis] + 32.0, 2);
  }
  task.has_integers = task.has_integers && diagonal < 0x1p31;
  if (input.extents.size() == 0) return;

  task.bits = mask_of(work, volume(operation, input), options.phase);
  const index_t words = task.bits.size();
  auto *earlier = work.allocate<word>(words + 1), *list = work.allocate<word>(words);
  for_each(work, words + 1, gap_lister{task, earlier, nullptr}, 4);
  sum_earlier(work, earlier, words + 1);
  for_each(work, words, gap_lister{task, earlier, list}, 4);
  task.earlier = earlier;
  task.with_gaps = list;
  if constexpr (has_cuda) {
    if (work.on_gpu()) return distances_on_gpu(work, task);
  }
  distances_on_cpu(work, task);
}

}  // namespace gridwright::detail::image
