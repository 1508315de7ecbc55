// What measures a scan, on 512^3 of smoothed noise. The limit is a copy of it as float. Each result
// is checked at some voxels, or as a whole, by a plain loop on the host.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "gridwright/image.hpp"
#include "harness.hpp"

namespace gridwright::bench {
namespace {

/// White noise after a Gaussian with a deviation of 2 voxels. Its darkest voxels are the pores.
class noise_rock {
 public:
  static constexpr index_t side = 512;

  explicit noise_rock(const executor& where)
      : grey(where, {side, side, side}),
        limit(copy_seconds(where, grey.size() * 4)),
        where_(where) {
    buffer<float> white(where, grey.shape());
    fill_noise<float>(where, white, 21);
    gaussian_filter(where, white, 2.0, grey);
    values = to_vector(where, grey);
  }

  [[nodiscard]] std::vector<std::uint8_t> flags(double share) const {
    std::vector<float> sample(values.begin(), values.begin() + 32 * side * side);
    const auto cut =
        sample.begin() + static_cast<index_t>(share * static_cast<double>(sample.size()));
    std::ranges::nth_element(sample, cut);
    std::vector<std::uint8_t> found(values.size());
    std::ranges::transform(values, found.begin(), [most = *cut](float own) { return own <= most; });
    return found;
  }

  [[nodiscard]] buffer<std::uint8_t> placed(const std::vector<std::uint8_t>& own) const {
    return to_buffer(where_, view(own.data(), grey.shape()));
  }

  /// Calls `visit(index)` on some voxels that lie at least 24 from the sides.
  template <class Visit>
  static void sample(const Visit& visit) {
    for (index_t i = 0; i < 300; ++i)
      visit(step(24 + i * 37 % 464, 24 + i * 101 % 464, 24 + i * 233 % 464));
  }

  /// Calls `visit(step, squared length)` on each offset within a cube.
  template <class Visit>
  static void around(index_t reach, const Visit& visit) {
    for (index_t z = -reach; z <= reach; ++z) {
      for (index_t y = -reach; y <= reach; ++y) {
        for (index_t x = -reach; x <= reach; ++x) visit(step(z, y, x), z * z + y * y + x * x);
      }
    }
  }

  static index_t step(index_t z, index_t y, index_t x) { return (z * side + y) * side + x; }

  buffer<float> grey;
  std::vector<float> values;  ///< on the host
  double limit;

 private:
  executor where_;
};

template <class T>
row time_gaussian(const executor& where, const noise_rock& rock, const std::vector<T>& values,
                  const char* name) {
  const buffer<T> given = to_buffer(where, view(values.data(), rock.grey.shape()));
  buffer<T> filtered(where, given.shape());
  workspace space(where);
  const double seconds =
      median_seconds(where, [&] { gaussian_filter(space, given, 2.0, filtered); });
  const std::vector<T> found = to_vector(where, filtered);
  noise_rock::sample([&](index_t at) {
    double sum = 0, total = 0;
    noise_rock::around(8, [&](index_t step, index_t square) {
      const double weight = std::exp(-static_cast<double>(square) / 8);
      sum += weight * values[at + step], total += weight;
    });
    // An integer is truncated after each axis.
    require(std::abs(found[at] - sum / total) < (std::integral<T> ? 3 : 1e-6), "gaussian_filter");
  });
  return {name, seconds, rock.limit};
}

template <class T>
row time_median_filter(const executor& where, const noise_rock& rock, const std::vector<T>& values,
                       const char* name) {
  const buffer<T> given = to_buffer(where, view(values.data(), rock.grey.shape()));
  buffer<T> filtered(where, given.shape());
  workspace space(where);
  const double seconds = median_seconds(where, [&] {
    median_filter(space, given, {3, 3, 3}, filtered);
  });
  const std::vector<T> found = to_vector(where, filtered);
  noise_rock::sample([&](index_t at) {
    std::vector<T> near;
    noise_rock::around(1, [&](index_t step, index_t) { near.push_back(values[at + step]); });
    std::ranges::sort(near);
    require(found[at] == near[13], "median_filter");
  });
  return {name, seconds, rock.limit};
}

template <class T>
row time_histogram(const executor& where, const noise_rock& rock, const std::vector<T>& values,
                   const char* name) {
  const buffer<T> given = to_buffer(where, view(values.data(), rock.grey.shape()));
  const auto [least, most] = std::ranges::minmax(values);
  std::vector<double> edges;
  for (int i = 0; i <= 256; ++i) edges.push_back(std::lerp(1.0 * least, 1.0 * most, i / 256.0));
  buffer<index_t> counts(where, 256);
  workspace space(where);
  const double seconds = median_seconds(where, [&] { histogram(space, given, edges, counts); });
  const std::vector<index_t> found = to_vector(where, counts);
  const auto below = std::ranges::count_if(values, [&](T own) { return own < edges[120]; });
  require(std::reduce(found.begin(), found.begin() + 120) == below &&
              std::reduce(found.begin(), found.end()) == given.size(),
          "histogram");
  return {name, seconds, rock.limit};
}

/// `time(where, rock, values, name)` on the floats, and on the same as bytes.
template <class Time>
benchmark of_greys(const char* name, const Time& time) {
  return {name, [time](const executor& where, const reporter& report) {
            const noise_rock rock(where);
            report(time(where, rock, rock.values, "float"));
            std::vector<std::uint8_t> bytes(rock.values.size());
            std::ranges::transform(rock.values, bytes.begin(), [](float own) {
              return static_cast<std::uint8_t>(std::clamp(128 + 800 * own, 0.0F, 255.0F));
            });
            report(time(where, rock, bytes, "uint8"));
          }};
}

void time_components(const executor& where, const reporter& report) {
  const noise_rock rock(where);
  buffer<int> labels(where, rock.grey.shape());
  workspace space(where);
  for (const int percent : {20, 50, 80}) {
    const std::vector<std::uint8_t> flags = rock.flags(percent / 100.0);
    const buffer<std::uint8_t> mask = rock.placed(flags);
    for (const int axes : {1, 3}) {
      index_t count = 0;
      const double seconds = median_seconds(where, [&] {
        count = label_components(space, mask, labels, {.connectivity = connectivity::across(axes)});
      });
      const std::vector<int> found = to_vector(where, labels);
      int newest = 0;
      for (const int label : found) newest += label == newest + 1 ? 1 : 0;
      require(newest == count, "the order of the labels");
      noise_rock::sample([&](index_t at) {
        require((found[at] != 0) == (flags[at] != 0), "the labelled voxels");
        noise_rock::around(1, [&](index_t step, index_t square) {
          if (square <= axes && flags[at] != 0 && flags[at + step] != 0)
            require(found[at] == found[at + step], "the labels of neighbours");
        });
      });
      report({std::to_string(percent) + (axes == 1 ? "% by faces" : "% by corners"),
              seconds,
              rock.limit,
              {},
              std::to_string(count) + " components"});
    }
  }
}

void time_distances(const executor& where, const reporter& report) {
  const noise_rock rock(where);
  buffer<double> distances(where, rock.grey.shape());
  workspace space(where);
  for (const int percent : {20, 50, 80}) {
    const std::vector<std::uint8_t> flags = rock.flags(percent / 100.0);
    const buffer<std::uint8_t> mask = rock.placed(flags);
    const double seconds =
        median_seconds(where, [&] { distance_transform(space, mask, distances); });
    const std::vector<double> found = to_vector(where, distances);
    noise_rock::sample([&](index_t at) {
      index_t least = 1 << 30;
      noise_rock::around(24, [&](index_t step, index_t square) {
        if (flags[at + step] == 0) least = std::min(least, square);
      });
      require(found[at] == std::sqrt(static_cast<double>(least)), "distance_transform");
    });
    report({std::to_string(percent) + "%", seconds, rock.limit});
  }
  // One gap in a corner, which no search reaches
  std::vector<std::uint8_t> flags(rock.values.size(), 1);
  flags[0] = 0;
  const buffer<std::uint8_t> mask = rock.placed(flags);
  const double seconds = median_seconds(where, [&] { distance_transform(space, mask, distances); });
  require(to_vector(where, distances).back() == std::sqrt(3.0 * 511 * 511), "the far corner");
  report({"one gap", seconds, rock.limit});
}

void time_tortuosity(const executor& where, const reporter& report) {
  const noise_rock rock(where);
  const buffer<std::uint8_t> mask = rock.placed(rock.flags(0.25));
  workspace space(where);
  const double closer = tortuosity(space, mask, {.tolerance = 1e-4}).factor;
  tortuosity_result found{};
  const double seconds = seconds_once(where, [&] { found = tortuosity(space, mask); });
  require(found.flux_error <= 1e-3 && std::abs(found.factor / closer - 1) < 1e-4, "tortuosity");
  report({"",
          seconds,
          rock.limit,
          {},
          std::to_string(found.iterations) + " iterations",
          static_cast<index_t>(space.bytes())});
}

}  // namespace

std::vector<benchmark> scan_benchmarks() {
  return {of_greys("gaussian", [](const auto&... given) { return time_gaussian(given...); }),
          of_greys("median-3", [](const auto&... given) { return time_median_filter(given...); }),
          of_greys("histogram", [](const auto&... given) { return time_histogram(given...); }),
          {"components", time_components},
          {"distance", time_distances},
          {"tortuosity", time_tortuosity}};
}

}  // namespace gridwright::bench
