#include "image/histogram.hpp"

#include <algorithm>
#include <cmath>

#include "core/axes.hpp"
#include "core/checks.hpp"
#include "gridwright/algorithms/reduce.hpp"

namespace gridwright::detail::image {
namespace {

constexpr index_t most_bins = 1 << 24;

/// The nearest `Real` on one side of an edge, so that comparisons with it give the same answers.
template <class Real>
Real rounded_towards(double edge, Real side) {
  const auto found = static_cast<Real>(edge);
  return (side > 0 ? found < edge : found > edge) ? std::nextafter(found, side) : found;
}

template <class Real>
binning<Real> binning_of(call_context& work, std::span<const double> edges,
                         std::vector<Real>& rounded) {
  constexpr Real infinity = std::numeric_limits<Real>::infinity();
  const auto bins = static_cast<int>(edges.size() - 1);
  for (const double edge : edges) rounded.push_back(rounded_towards(edge, infinity));
  const Real low = rounded[0], high = rounded_towards(edges[bins], -infinity);
  if (!(low <= high)) return {nullptr, bins, not_a_number<Real>(), not_a_number<Real>(), 0, 1};
  const Real scale = static_cast<Real>(bins) / (high - low);
  // Rounding keeps the order of the guesses, so those of the edges bound all the others.
  double doubt = std::isnormal(scale) && scale > 0 ? 0 : 1;
  for (int i = 0; i < bins && doubt < 1; ++i)
    doubt = std::max(doubt, std::abs(static_cast<double>((rounded[i] - low) * scale) - i));
  if (doubt < 1)
    doubt = std::max(doubt, std::abs(static_cast<double>((high - low) * scale) - bins));
  doubt += 4 * std::numeric_limits<Real>::epsilon();
  return {upload(work, rounded),
          bins,
          low,
          high,
          doubt < 0.25 ? scale : 0,
          doubt < 0.25 ? static_cast<Real>(doubt) : 1};
}

/// The centre of the last bin of the darker class. The first and the last bin are not empty.
double best_split(std::span<const index_t> counts, const std::function<double(index_t)>& centre) {
  long double all = 0, all_sum = 0, darker = 0, darker_sum = 0, best = -1;
  for (index_t i = 0; i < std::ssize(counts); ++i)
    all += counts[i], all_sum += 1.0L * counts[i] * i;
  index_t found = 0;
  for (index_t i = 0; i + 1 < std::ssize(counts); ++i) {
    darker += counts[i], darker_sum += 1.0L * counts[i] * i;
    const long double gap = darker_sum / darker - (all_sum - darker_sum) / (all - darker);
    const long double variance = darker * (all - darker) * gap * gap;
    if (variance > best) best = variance, found = i;
  }
  return centre(found);
}

/// As NumPy's, which rounds them to the values' type.
std::vector<double> even_edges(double least, double most, index_t bins, const number_type& type) {
  std::vector<double> edges(bins + 1, most);
  for (index_t i = 0; i < bins; ++i) {
    edges[i] = least + static_cast<double>(i) * ((most - least) / static_cast<double>(bins));
    if (type == type_of<float>()) edges[i] = static_cast<float>(edges[i]);
  }
  return edges;
}

}  // namespace

void count_in_bins(const context& where, const number_view& values, std::span<const double> edges,
                   view<index_t> counts) {
  const char* operation = "histogram";
  const argument from{"values", values}, to{"counts", counts};
  call_context work(operation, where, {from, to}, max_axes);
  const index_t bins = std::ssize(edges) - 1;
  if (bins < 1 || bins > most_bins)
    fail(operation, "there are ", edges.size(), " edges, expected from 2 to 2^24 + 1");
  for (index_t i = 0; i < bins; ++i) {
    if (!(edges[i] <= edges[i + 1]))
      fail(operation, "edge ", i + 1, " is ", edges[i + 1], ", expected ", edges[i], " or more");
  }
  check_shape(operation, to, bins);
  check_writable(operation, to);
  number_view in_order = values;
  merge_axes_in_memory_order({static_cast<raw_view*>(&in_order), 1});
  histogram_task task{flat_numbers(in_order), {}, {}, work.allocate_zeroed<index_t>(bins + 1)};
  std::vector<float> floats;
  std::vector<double> doubles;
  if (values.item_size < 4 || values.type() == type_of<float>()) {
    task.in_float = binning_of(work, edges, floats);
  } else {
    task.in_double = binning_of(work, edges, doubles);
  }
  if (values.extents.size() > 0 && !work.on_gpu()) count_on_cpu(work, task);
  if constexpr (has_cuda) {
    if (values.extents.size() > 0 && work.on_gpu()) count_on_gpu(work, task);
  }
  copy_raw(work.where(), view(task.counts + 1, bins), counts);
}

std::pair<double, double> range_of(const char* operation, const context& where,
                                   const number_view& values) {
  std::uint64_t ends[2] = {};
  algorithms::find_extremes(operation, where, values, ends);
  flat_numbers both(ends, 2);
  both.type = values.type();
  return {both.get<double>(0), both.get<double>(1)};
}

double otsu_threshold(const context& where, const number_view& values, int bins) {
  const char* operation = "threshold_otsu";
  if (bins < 2 || bins > most_bins) fail(operation, "bins is ", bins, ", expected from 2 to 2^24");
  const executor found_on = call_context(operation, where, {{"values", values}}, max_axes).where();
  const number_type type = values.type();
  const auto [least, most] = range_of(operation, where, values);
  if (!std::isfinite(most - least))
    fail(operation, "the values range from ", least, " to ", most, ", expected finite ones");
  if (!type.is_floating() && (most - least >= most_bins || std::max(most, -least) >= 0x1p52)) {
    fail(operation, "the integers range from ", least, " to ", most,
         ", expected fewer than 2^24 values below 2^52; convert them to floats");
  }
  if (least == most) return least;
  const std::vector<double> edges =
      type.is_floating()
          ? even_edges(least, most, bins, type)
          : even_edges(least - 0.5, most + 0.5, static_cast<index_t>(most - least) + 1, type);
  buffer<index_t> counts(found_on, std::ssize(edges) - 1);
  count_in_bins(where, values, edges, counts);
  return best_split(to_vector(found_on, counts),
                    [&](index_t i) { return (edges[i] + edges[i + 1]) / 2; });
}

}  // namespace gridwright::detail::image
