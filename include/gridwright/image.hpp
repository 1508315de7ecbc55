// What measures a scan: histograms, filters, components, distances and tortuosity.
//
// A volume has one to three axes, any strides, and any number type. No call widens it in memory.
// docs/scans.md has the methods, the limits and the scratch memory of each.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/workspace.hpp"

namespace gridwright {

/// The voxels that a call works on, by their values. By default they are those that are not 0.
struct phase {
  /// Both ends are included, and NaN is not.
  static constexpr phase between(double low, double high) { return {low, high, false}; }
  /// All the others.
  static constexpr phase outside(double low, double high) { return {low, high, true}; }

  double low = 0;
  double high = 0;
  bool is_outside = true;
};

/// Which of a voxel's 26 neighbours touch it.
struct connectivity {
  /// Those that differ along at most so many axes: 1 for 6 neighbours, 2 for 18, and 3 for 26.
  static constexpr connectivity across(int axes) {
    connectivity made{0};
    for (int i = 0; i < 27; ++i) {
      if ((i / 9 != 1) + (i / 3 % 3 != 1) + (i % 3 != 1) <= axes) made.neighbours |= 1U << i;
    }
    return made;
  }

  /// Bit 9 (z + 1) + 3 (y + 1) + x + 1 stands for the offset (z, y, x), and must equal that of the
  /// opposite one. A volume with fewer axes has the last of these.
  std::uint32_t neighbours;
};

struct component_options {
  gridwright::phase phase = {};
  gridwright::connectivity connectivity = connectivity::across(1);
  per_axis<bool> periodic = false;
};

struct distance_options {
  gridwright::phase phase = {};
  per_axis<double> spacing = 1.0;
  /// If every voxel is of the phase, the distances are infinite. With this they are SciPy's: those
  /// to a point one voxel before the first, along the first axis.
  bool as_scipy_if_full = false;
};

/// Weights along one axis. They are on the host.
struct line_filter {
  int axis;
  std::span<const double> weights;
  int origin = 0;      ///< as SciPy's
  double divisor = 1;  ///< of the sum, so that a mean of integers can be exact
};

struct separable_options {
  /// As in `rank_options`.
  boundaries boundary = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

struct gaussian_options {
  boundaries boundary = {};
  double truncate = 4;  ///< where the weights end, in deviations
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

struct rank_options {
  /// `reflect`, `wrap`, `nearest`, `mirror`, or one `constant` that the volume's type can hold
  boundaries boundary = {};
  /// As SciPy's: a positive one moves the footprint towards lower indices.
  per_axis<int> origin = 0;
  /// Flags in C order for the cells of the box that count. If there are none, all do.
  std::span<const std::uint8_t> footprint = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

/// What `measure_regions` finds of one label. A volume with fewer axes has the last of each three.
/// A label that no voxel has gets all zeros.
struct region {
  index_t count;
  index_t begin[3];  ///< of the bounding box
  index_t end[3];    ///< just past it
  index_t position_sums[3];
  index_t sum;  ///< of the values, if they are integers; `sum_by_label` adds floats exactly
  double least;
  double most;
};

struct tortuosity_options {
  gridwright::phase phase = {};
  int axis = 0;
  /// The solve ends once `flux_error` is at most this. The factor is then closer still.
  double tolerance = 1e-3;
  /// Called after each iteration, with their number. It may throw to end the solve.
  std::function<void(index_t)> progress = {};
};

struct tortuosity_result {
  double factor;  ///< the porosity over the relative diffusivity, or infinity if nothing percolates
  double relative_diffusivity;
  /// The largest flux through a section less the smallest, over the flux. It exceeds the tolerance
  /// only if single precision cannot do better.
  double flux_error;
  int iterations;
};

namespace detail::image {

void count_in_bins(const context& where, const number_view& values, std::span<const double> edges,
                   view<index_t> counts);
/// The least value and the largest. It waits.
std::pair<double, double> range_of(const char* operation, const context& where,
                                   const number_view& values);
double otsu_threshold(const context& where, const number_view& values, int bins);
void filter_by_rank(const context& where, const number_view& input, const shape& box, index_t rank,
                    const number_view& output, const rank_options& options);
void filter_by_lines(const context& where, const number_view& input,
                     std::span<const line_filter> given, const number_view& output,
                     const boundaries& sides);
void filter_by_gaussian(const context& where, const number_view& input,
                        const per_axis<double>& sigma, const number_view& output,
                        const gaussian_options& options);
/// `correlate`, but with integer results truncated as SciPy's are. It takes no footprint.
void filter_by_box(const context& where, const number_view& input, view<const double> weights,
                   const number_view& output, const rank_options& options);
index_t middle_rank(const shape& box, const rank_options& options);
/// Without `count`, it waits and returns that.
index_t label(const context& where, const number_view& input, const number_view& labels,
              index_t* count, const component_options& options);
void measure(const context& where, const number_view& labels, const number_view* values,
             view<region> regions);
void distances(const context& where, const number_view& input, const number_view& output,
               const distance_options& options);
double area(const context& where, const number_view& input, const phase& which);
tortuosity_result solve_diffusion(const context& where, const number_view& input,
                                  const tortuosity_options& options);

}  // namespace detail::image

/// As NumPy's: `counts[i]` is how many values lie in [edges[i], edges[i + 1]), and the last bin
/// holds its upper edge too. The edges are on the host, and must not descend. The values may have
/// up to 16 axes. It does not wait.
template <detail::number_array Values>
void histogram(const context& where, const Values& values, std::span<const double> edges,
               view<index_t> counts) {
  detail::image::count_in_bins(where, detail::to_read(values), edges, counts);
}

/// As scikit-image's: the values up to the result form the darker class. Integers have a bin for
/// each value, and floats so many between their extremes. It waits.
template <detail::number_array Values>
double threshold_otsu(const context& where, const Values& values, int bins = 256) {
  return detail::image::otsu_threshold(where, detail::to_read(values), bins);
}

/// Correlates with each filter in turn, as SciPy does: each result has the output's type, and an
/// integer is truncated and wraps round. The output lies apart from the input. It does not wait.
template <detail::number_array Input, detail::number_array Output>
void separable_filter(const context& where, const Input& input,
                      std::span<const line_filter> filters, Output&& output,
                      const separable_options& options = {}) {
  detail::image::filter_by_lines(where, detail::to_read(input), filters, detail::to_write(output),
                                 detail::edges_of(options));
}

/// The same with a Gaussian along each axis. `sigma` is in voxels.
template <detail::number_array Input, detail::number_array Output>
void gaussian_filter(const context& where, const Input& input, const per_axis<double>& sigma,
                     Output&& output, const gaussian_options& options = {}) {
  detail::image::filter_by_gaussian(where, detail::to_read(input), sigma, detail::to_write(output),
                                    options);
}

/// The value of a rank, from 0, among those in a box about each voxel. A negative rank counts from
/// the largest. The output has the input's shape and type, and lies apart from it. It does not
/// wait.
template <detail::number_array Input, detail::number_array Output>
void rank_filter(const context& where, const Input& input, const shape& box, index_t rank,
                 Output&& output, const rank_options& options = {}) {
  detail::image::filter_by_rank(where, detail::to_read(input), box, rank, detail::to_write(output),
                                options);
}

/// Of an even number of values it takes the upper middle one, as SciPy does.
template <detail::number_array Input, detail::number_array Output>
void median_filter(const context& where, const Input& input, const shape& box, Output&& output,
                   const rank_options& options = {}) {
  rank_filter(where, input, box, detail::image::middle_rank(box, options), output, options);
}

/// Numbers the phase's connected components from 1, in the C order of their first voxels, as SciPy
/// does. Other voxels get 0. Labels have 32 or 64 bits, and may be the volume's own memory. It
/// waits, and returns their number.
template <detail::number_array Volume, detail::integer_array Labels>
index_t label_components(const context& where, const Volume& volume, Labels&& labels,
                         const component_options& options = {}) {
  return detail::image::label(where, detail::to_read(volume), detail::to_write(labels), nullptr,
                              options);
}

/// `regions[i]` describes label i + 1. Labels that have no place there are skipped. It does not
/// wait.
template <detail::integer_array Labels>
void measure_regions(const context& where, const Labels& labels, view<region> regions) {
  detail::image::measure(where, detail::to_read(labels), nullptr, regions);
}

/// The same with each label's sum and extremes of some values, in the same pass.
template <detail::integer_array Labels, detail::number_array Values>
void measure_regions(const context& where, const Labels& labels, const Values& values,
                     view<region> regions) {
  const detail::number_view own = detail::to_read(values);
  detail::image::measure(where, detail::to_read(labels), &own, regions);
}

/// The exact Euclidean distance from each voxel of the phase to the nearest that is not, as float
/// or double. The others get 0. It does not wait.
template <detail::number_array Volume, detail::number_array Output>
void distance_transform(const context& where, const Volume& volume, Output&& distances,
                        const distance_options& options = {}) {
  detail::image::distances(where, detail::to_read(volume), detail::to_write(distances), options);
}

/// The area of the phase's surface within the volume, in faces of a voxel: the sum of the lengths
/// of its mask's central D3Q19 gradient, with reflecting sides. It waits.
template <detail::number_array Volume>
double surface_area(const context& where, const Volume& volume, const phase& which = {}) {
  return detail::image::area(where, detail::to_read(volume), which);
}

/// Solves for steady diffusion through the phase, between two walls half a voxel beyond the ends of
/// an axis. It waits.
template <detail::number_array Volume>
tortuosity_result tortuosity(const context& where, const Volume& volume,
                             const tortuosity_options& options = {}) {
  return detail::image::solve_diffusion(where, detail::to_read(volume), options);
}

}  // namespace gridwright
