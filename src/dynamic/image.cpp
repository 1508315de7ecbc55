// What measures a scan.
#include "gridwright/image.hpp"

#include <numeric>

#include "dynamic/call.hpp"
#include "gridwright/detail/flat.hpp"

namespace gridwright::detail::operations {
namespace {

phase phase_of(const call& now) {
  if (!now.has("low") && !now.has("high")) return {};
  return {now.get<double>("low", -INFINITY), now.get<double>("high", INFINITY),
          now.flag("outside")};
}

/// For results that the host has.
void store_numbers(const call& now, std::initializer_list<double> found) {
  copy(now.where, view(found.begin(), std::ssize(found)), now.typed<double>(now.output(0)));
}

void run_histogram(workspace& space, const call& now) {
  image::count_in_bins(space, as_numbers(now.input(0)), now.list<double>("edges"),
                       now.typed<index_t>(now.output(0)));
}

void run_otsu(workspace& space, const call& now) {
  store_numbers(
      now, {image::otsu_threshold(space, as_numbers(now.input(0)), now.get<int>("bins", 256))});
}

void run_rank_filter(workspace& space, const call& now) {
  const std::vector<std::uint8_t> footprint = now.list<std::uint8_t>("footprint");
  image::filter_by_rank(space, as_numbers(now.input(0)), shape(now.list<index_t>("box")),
                        now.get<index_t>("rank"), as_numbers(now.output(0)),
                        {now.sides(), now.for_axes("origin", 0), footprint});
}

void run_separable(workspace& space, const call& now) {
  const auto axes = now.list<int>("axes"), origins = now.list<int>("origin");
  const auto lengths = now.list<std::uint32_t>("lengths");
  const auto weights = now.list<double>("weights"), divisors = now.list<double>("divisors");
  if (origins.size() != axes.size() || lengths.size() != axes.size() ||
      divisors.size() != axes.size() ||
      std::reduce(lengths.begin(), lengths.end(), std::size_t{0}) != weights.size())
    fail(now.name, "expected an origin, a divisor and a length of weights for each of the axes");
  std::vector<line_filter> lines;
  for (std::size_t i = 0, first = 0; i < axes.size(); first += lengths[i++])
    lines.push_back(
        {axes[i], std::span(weights).subspan(first, lengths[i]), origins[i], divisors[i]});
  image::filter_by_lines(space, as_numbers(now.input(0)), lines, as_numbers(now.output(0)),
                         now.sides());
}

void run_box_filter(workspace& space, const call& now) {
  const auto weights = now.list<double>("weights");
  const shape box(now.list<index_t>("box"));
  if (box.size() != std::ssize(weights))
    fail(now.name, "there are ", weights.size(), " weights, expected the shape ", box);
  image::filter_by_box(space, as_numbers(now.input(0)), {weights.data(), box},
                       as_numbers(now.output(0)), {now.sides(), now.for_axes("origin", 0)});
}

void run_components(workspace& space, const call& now) {
  const connectivity touching{
      now.get<std::uint32_t>("neighbours", connectivity::across(1).neighbours)};
  const view<index_t> count = now.typed<index_t>(now.output(1));
  if (count.size() != 1)
    fail(now.name, "the count has shape ", count.shape(), ", expected one value");
  image::label(space, as_numbers(now.input(0)), as_numbers(now.output(0)), count.data(),
               {phase_of(now), touching, now.for_axes("periodic", false)});
}

void run_regions(workspace& space, const call& now) {
  const view<index_t> table = now.typed<index_t>(now.output(0));
  constexpr index_t columns = sizeof(region) / sizeof(index_t);
  if (table.rank() != 2 || table.extent(1) != columns || !flat_layout(table).is_packed())
    fail(now.name, "the table has shape ", table.shape(), ", expected packed rows of ", columns);
  const std::vector<number_view> given = as_numbers(now.inputs);
  image::measure(space, as_numbers(now.input(0)), given.size() > 1 ? &given[1] : nullptr,
                 {reinterpret_cast<region*>(table.data()), table.extent(0)});
}

void run_distances(workspace& space, const call& now) {
  image::distances(space, as_numbers(now.input(0)), as_numbers(now.output(0)),
                   {phase_of(now), now.for_axes("spacing", 1.0), now.flag("as_scipy_if_full")});
}

void run_tortuosity(workspace& space, const call& now) {
  const auto progress = [&](index_t) {
    if (now.progress) now.progress();
  };
  const tortuosity_result found = image::solve_diffusion(
      space, as_numbers(now.input(0)),
      {phase_of(now), now.get<int>("axis", 0), now.get<double>("tolerance", 1e-3), progress});
  store_numbers(
      now, {found.factor, found.relative_diffusivity, found.flux_error, 1.0 * found.iterations});
}

}  // namespace

std::span<const operation> image_operations() {
  static constexpr operation all[] = {
      {"histogram", on_workspace<run_histogram>, "", "edges"},
      {"threshold_otsu", on_workspace<run_otsu>, "bins"},
      {"rank_filter", on_workspace<run_rank_filter>,
       "box cval footprint mode origin periodic rank"},
      {"separable_filter", on_workspace<run_separable>,
       "axes cval divisors lengths mode origin periodic weights"},
      {"box_filter", on_workspace<run_box_filter>, "box cval mode origin periodic weights"},
      {"label_components", on_workspace<run_components>, "high low neighbours outside periodic"},
      {"measure_regions", on_workspace<run_regions>, ""},
      {"distance_transform", on_workspace<run_distances>,
       "as_scipy_if_full high low outside spacing"},
      {"tortuosity", on_workspace<run_tortuosity>, "axis high low outside tolerance"}};
  return all;
}

}  // namespace gridwright::detail::operations
