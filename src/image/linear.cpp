#include "image/linear.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "gridwright/stencil.hpp"

namespace gridwright::detail::image {
namespace {

constexpr double negligible = std::numeric_limits<double>::epsilon();

/// Whether float holds every value of both types.
bool is_single(const window& cells) {
  return std::ranges::all_of(std::array{cells.input.type, cells.output.type}, [](number_type each) {
    return each.size < 4 || each == type_of<float>();
  });
}

void correlate_floats(const call_context& work, const window& cells, const number_view& from,
                      const number_view& to, std::span<const double> weights) {
  const int skipped = 3 - cells.axes;
  std::vector<index_t> box;
  std::array<int, 3> at{};
  for (int axis = 0; axis < cells.axes; ++axis) {
    box.push_back(cells.box[skipped + axis]);
    at[axis] = cells.below[skipped + axis] - cells.box[skipped + axis] / 2;
  }
  correlate_options options{cells.sides};
  options.origin = skipped == 2   ? at[0]
                   : skipped == 1 ? per_axis(at[0], at[1])
                                  : per_axis(at[0], at[1], at[2]);
  const auto run = [&]<class Real>(Real) {
    const std::vector<Real> own(weights.begin(), weights.end());
    const stencil::field_view input(from, from.extents);
    run_correlation(
        *stencil::make_correlation<Real>(work.where(), input, {own.data(), shape(box)}, options),
        input, {to, to.extents});
  };
  is_single(cells) ? run(float{}) : run(double{});
}

void run_in_order(call_context& work, const ordered_task& task) {
  if (task.input.size() == 0) return;
  if constexpr (has_cuda) {
    if (work.on_gpu()) return filter_on_gpu(work, task);
  }
  filter_on_cpu(work, task);
}

/// 1 if the weights are symmetric about a middle one, -1 if they are antisymmetric, and else 0.
double symmetry_of(std::span<const double> weights) {
  for (const double sign : {1, -1}) {
    const auto pair_up = [sign](double a, double b) {
      return std::abs(a - sign * b) <= negligible;
    };
    if (weights.size() % 2 == 1 &&
        std::equal(weights.begin(), weights.begin() + std::ssize(weights) / 2, weights.rbegin(),
                   pair_up))
      return sign;
  }
  return 0;
}

ordered_task in_scipys_order(const window& cells, const line_filter& line) {
  ordered_task task{cells, {}, symmetry_of(line.weights), line.divisor};
  task.is_mean =
      line.divisor > 1 && std::ranges::count(line.weights, 1) == std::ssize(line.weights);
  const auto add = [&](int cell) {
    task.taps.push_back(cells.tap_of(cell));
    task.weights.push_back(line.weights[cell]);
  };
  const int last = static_cast<int>(line.weights.size()) - 1,
            first = task.pairing != 0 ? last / 2 : last;
  add(first);
  for (int cell = 0; cell < first; ++cell) {
    add(cell);
    if (task.pairing != 0) add(last - cell);
  }
  return task;
}

std::vector<double> scaled_weights(const line_filter& line) {
  std::vector<double> found(line.weights.begin(), line.weights.end());
  for (double& each : found) each /= line.divisor;
  return found;
}

/// Whether a GPU's own kernel takes these filters, which are then in the order of their axes.
bool can_fuse(const call_context& work, const window& whole, std::vector<line_filter>& lines) {
  const number_type type = whole.output.type;
  if (!work.on_gpu() || type.is_half() || !type.is_floating() ||
      is_single(whole) != (type.size == 4) || whole.input.steps[2] != 1 ||
      whole.output.steps[2] != 1 || whole.input.extents[2] < 64)
    return false;
  // The order matters only to a constant beyond the sides.
  if (whole.constant.value_or(0) == 0) std::ranges::stable_sort(lines, {}, &line_filter::axis);
  return std::ranges::adjacent_find(lines, std::greater_equal(), &line_filter::axis) ==
             lines.end() &&
         std::ranges::all_of(
             lines, [](const auto& each) { return each.weights.size() <= most_fused_taps; });
}

}  // namespace

void filter_by_lines(const context& where, const number_view& input,
                     std::span<const line_filter> given, const number_view& output,
                     const boundaries& sides) {
  const char* operation = "separable_filter";
  call_context work(operation, where, {{"input", input}, {"output", output}});
  window whole(operation, input, output, sides);
  static constexpr double one[] = {1};
  std::vector<line_filter> lines(given.begin(), given.end());
  if (lines.empty()) lines.push_back({0, one});
  for (line_filter& each : lines) {
    each.axis = checked_axis(operation, each.axis, whole.axes);
    whole.set_side(each.axis, std::ssize(each.weights), each.origin);
  }
  if (whole.input.size() == 0) return;
  const bool fuses = lines.size() > 1 && can_fuse(work, whole, lines);
  const bool has_pair = fuses && lines.back().axis == whole.axes - 1;
  const int passes = static_cast<int>(lines.size()) - (has_pair ? 1 : 0);
  const bool in_order = !output.type().is_floating() || !(work.on_gpu() || output.type().is_half());
  const bool in_place =
      in_order && !work.on_gpu() && std::ranges::max(whole.input.extents) <= longest_whole_line;
  in_passes(work, input, output, passes, in_place,
            [&](int i, const number_view& from, const number_view& to) {
              const line_filter& line = lines[i];
              window cells(operation, from, to, sides, in_place);
              cells.set_side(line.axis, std::ssize(line.weights), line.origin);
              if constexpr (has_cuda) {
                if (fuses && to.steps[whole.axes - 1] == 1) {
                  const line_filter along =
                      has_pair && i == passes - 1 ? lines.back() : line_filter{whole.axes - 1, one};
                  cells.set_side(along.axis, std::ssize(along.weights), along.origin);
                  return filter_two_axes(work, cells, 3 - whole.axes + line.axis,
                                         scaled_weights(line), scaled_weights(along));
                }
              }
              if (!in_order) return correlate_floats(work, cells, from, to, scaled_weights(line));
              run_in_order(work, in_scipys_order(cells, line));
            });
}

void filter_by_gaussian(const context& where, const number_view& input,
                        const per_axis<double>& sigma, const number_view& output,
                        const gaussian_options& options) {
  const char* operation = "gaussian_filter";
  check_rank(operation, "input", input.extents);
  const int rank = input.extents.rank();
  const auto deviations = for_each_axis(operation, "sigma", sigma, rank, 0.0);
  std::array<std::vector<double>, 3> weights;
  std::vector<line_filter> lines;
  for (int axis = 0; axis < rank; ++axis) {
    const double own = deviations[3 - rank + axis],
                 reach = std::floor(options.truncate * own + 0.5);
    if (!(own >= 0 && reach >= 0 && 2 * reach < most_taps))
      fail(operation, "sigma is ", own, " and truncate ", options.truncate,
           ", expected a radius from 0 to ", most_taps / 2);
    if (reach == 0) continue;
    for (auto i = static_cast<int>(-reach); i <= reach; ++i)
      weights[axis].push_back(std::exp(-0.5 / (own * own) * (i * i)));
    const double total = std::reduce(weights[axis].begin(), weights[axis].end());
    for (double& each : weights[axis]) each /= total;
    lines.push_back({axis, weights[axis]});
  }
  filter_by_lines(where, input, lines, output, edges_of(options));
}

void filter_by_box(const context& where, const number_view& input, view<const double> weights,
                   const number_view& output, const rank_options& options) {
  const char* operation = "correlate";
  call_context work(operation, where, {{"input", input}, {"output", output}});
  ordered_task task{window(operation, input, output, edges_of(options))};
  if (weights.rank() != task.axes || weights.size() > most_taps)
    fail(operation, "the weights have shape ", weights.shape(), ", expected ", task.axes,
         " axes and at most ", most_taps, " cells");
  const auto origin = for_each_axis(operation, "origin", options.origin, task.axes, 0);
  for (int axis = 0; axis < task.axes; ++axis)
    task.set_side(axis, weights.extent(axis), origin[3 - task.axes + axis]);
  std::vector<double> all = to_vector(executor::cpu(), weights);
  for (int i = 0; i < std::ssize(all); ++i) {
    if (std::abs(all[i]) <= negligible) all[i] = 0;
    if (all[i] != 0) task.taps.push_back(task.tap_of(i)), task.weights.push_back(all[i]);
  }
  if (output.type().is_floating()) return correlate_floats(work, task, input, output, all);
  if (task.taps.empty()) task.taps.push_back({}), task.weights.push_back(0);
  run_in_order(work, task);
}

}  // namespace gridwright::detail::image
