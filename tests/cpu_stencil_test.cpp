// The CPU's loops for weights and differences: their tiles, tails, types and layouts.
#include <algorithm>
#include <numeric>

#include "gridwright/difference.hpp"
#include "gridwright/half.hpp"
#include "gridwright/stencil.hpp"
#include "support.hpp"

namespace gridwright::testing::cpu_stencil {
namespace {

using cell = std::array<index_t, max_axes>;

/// Calls `visit(cell)` in C order.
template <class Visit>
void for_each_cell(const shape& extents, const Visit& visit) {
  for (cell at{};;) {
    visit(at);
    int axis = extents.rank() - 1;
    for (; axis >= 0 && ++at[axis] == extents[axis]; --axis) at[axis] = 0;
    if (axis < 0) return;
  }
}

/// Where an array's elements lie in a block of memory.
struct placing {
  /// With the axes in this order, slowest first. Given dice, they may be padded, spread or
  /// reversed.
  placing(const shape& given, const std::vector<int>& order, dice* rough = nullptr)
      : extents(given), span(rough != nullptr && rough->one_in(4) ? 2 : 1) {
    for (int k = extents.rank() - 1; k >= 0; --k) {
      const int axis = order[k];
      const bool reversed = rough != nullptr && rough->one_in(6);
      steps[axis] = reversed ? -span : span;
      if (reversed) first += span * (extents[axis] - 1);
      span *= extents[axis] + (rough != nullptr ? rough->between(0, 1) : 0);
    }
  }

  [[nodiscard]] index_t operator()(const cell& at) const {
    return std::inner_product(at.begin(), at.begin() + extents.rank(), steps.begin(), first);
  }

  template <class T>
  [[nodiscard]] view<T> in(std::vector<T>& memory) const {
    return {memory.data() + first, extents, steps};
  }

  shape extents;
  long_strides steps{};
  index_t first = 0;
  index_t span;
};

std::vector<int> c_order(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<int> any_order(dice& random, int rank) {
  std::vector<int> order = c_order(rank);
  for (int k = rank - 1; k > 0; --k) std::swap(order[k], order[random.between(0, k)]);
  return order;
}

/// A batch of grids, with short and long axes in any places.
struct drawn_arrays {
  static drawn_arrays draw(dice& random, int least_side, double least_cells = 1,
                           double most_cells = 2e4) {
    const int rank = random.between(1, 3);
    const int count = rank + (random.one_in(2) && least_cells == 1 ? 0 : random.between(1, 3));
    std::vector<int> grid = any_order(random, count);
    grid.resize(rank);
    std::ranges::sort(grid);
    std::vector<index_t> extents(count);
    for (double cells = 0; cells < least_cells || cells > most_cells;) {
      for (index_t& extent : extents) {
        extent = random.between(1, std::array{4, 4, 20, 70, 300, 3000}[random.between(0, 5)]);
      }
      for (const int axis : grid) extents[axis] = std::max<index_t>(extents[axis], least_side);
      cells = std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies());
    }
    const std::vector<int> order = random.one_in(2) ? c_order(count) : any_order(random, count);
    const auto place = [&](const std::vector<int>& axes) {
      return placing(shape(extents), axes, random.one_in(4) ? &random : nullptr);
    };
    return {grid, place(order), place(random.one_in(5) ? any_order(random, count) : order)};
  }

  [[nodiscard]] int rank() const { return static_cast<int>(grid.size()); }

  std::vector<int> grid;
  placing input;
  placing output;
};

/// Multiples of 1/8, with which the ghosts below are exact.
template <class T>
std::vector<T> eighths(dice& random, index_t count) {
  std::vector<T> values(count);
  for (T& each : values) each = static_cast<T>(static_cast<int>(random.bits() % 2048) - 1024) / 8;
  return values;
}

boundaries any_boundaries(dice& random, int rank) {
  const std::array walls = {boundary::reflect(),     boundary::nearest(),   boundary::mirror(),
                            boundary::constant(1.5), boundary::value(-0.5), boundary::gradient(2)};
  boundaries sides = boundary::wrap();
  for (int axis = 0; axis < rank; ++axis) {
    if (random.one_in(5)) continue;
    sides = sides.with(axis, walls[random.between(0, 5)], walls[random.between(0, 5)]);
  }
  return sides;
}

template <class T>
struct plain_correlation {
  [[nodiscard]] T extended(cell at) const {
    using kind = boundary::kind;
    for (int k = arrays.rank() - 1; k >= 0; --k) {
      const index_t size = arrays.input.extents[arrays.grid[k]];
      index_t& i = at[arrays.grid[k]];
      if (i >= 0 && i < size) continue;
      const index_t outside = i;
      const boundary side = i < 0 ? sides.low(k) : sides.high(k);
      const auto amount = static_cast<T>(side.amount);
      if (side.mode == kind::constant) return amount;
      i = i < 0 ? -1 - i : 2 * size - 1 - i;
      if (side.mode == kind::value) return 2 * amount - extended(at);
      if (side.mode == kind::gradient) return extended(at) + amount * std::abs(i - outside);
      if (side.mode == kind::wrap) i = outside + (outside < 0 ? size : -size);
      if (side.mode == kind::mirror) i = size == 1 ? 0 : i + (outside < 0 ? 1 : -1);
      if (side.mode == kind::nearest) i = outside < 0 ? 0 : size - 1;
      return extended(at);
    }
    return input[arrays.input(at)];
  }

  [[nodiscard]] T at(const cell& centre, const shape& footprint,
                     const std::vector<T>& weights) const {
    T sum = 0;
    auto weight = weights.begin();
    for_each_cell(footprint, [&](const cell& tap) {
      if (*weight++ == 0) return;
      cell moved = centre;
      for (int k = 0; k < arrays.rank(); ++k) moved[arrays.grid[k]] += tap[k] - footprint[k] / 2;
      sum = std::fma(weight[-1], extended(moved), sum);
    });
    return sum;
  }

  const drawn_arrays& arrays;
  const std::vector<T>& input;
  boundaries sides;
};

template <class T>
void expect_plain_correlation(dice& random, const drawn_arrays& arrays, const shape& footprint,
                              const std::vector<T>& weights) {
  std::vector<T> input = eighths<T>(random, arrays.input.span);
  const plain_correlation<T> plain{arrays, input, any_boundaries(random, arrays.rank())};
  std::vector<T> output(arrays.output.span, 77);
  std::vector<T> truth = output;
  correlate(executor::cpu(random.between(1, 3)), view<const T>(arrays.input.in(input)),
            view<const T>(weights.data(), footprint), arrays.output.in(output),
            {.boundary = plain.sides, .axes = axis_list(arrays.grid)});
  for_each_cell(arrays.input.extents, [&](const cell& at) {
    truth[arrays.output(at)] = plain.at(at, footprint, weights);
  });
  ASSERT_TRUE(same_bits(output, truth)) << arrays.input.extents << " by " << footprint;
}

template <class T>
void expect_any_correlation(unsigned seed) {
  SCOPED_TRACE(seed);
  dice random(seed);
  const drawn_arrays arrays = drawn_arrays::draw(random, 1);
  std::vector<index_t> sides(arrays.rank());
  for (index_t& side : sides) side = random.between(1, arrays.rank() == 3 ? 4 : 6);
  if (random.one_in(8)) sides[random.between(0, arrays.rank() - 1)] = 17;
  const shape footprint(sides);
  std::vector<T> weights = random.values<T>(footprint.size());
  const int sparseness = random.between(1, 3);
  for (T& weight : weights) weight = random.one_in(sparseness) ? weight : 0;
  expect_plain_correlation(random, arrays, footprint, weights);
}

TEST(CpuStencil, WeightsGiveAPlainLoopsBitsInAnyLayout) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    expect_any_correlation<float>(2 * seed);
    expect_any_correlation<double>(2 * seed + 1);
  }
}

// Arrays that no cache holds are cut into smaller tiles and strips.
TEST(CpuStencil, ArraysPastTheCacheGiveAPlainLoopsBitsInAnyLayout) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    dice random(seed);
    const drawn_arrays arrays = drawn_arrays::draw(random, 1, 2.7e5, 3.5e5);
    std::vector<index_t> sides(arrays.rank());
    for (index_t& side : sides) side = random.between(2, 3);
    const shape footprint(sides);
    std::vector<double> weights = random.values<double>(footprint.size());
    for (double& weight : weights) weight = random.one_in(arrays.rank()) ? weight : 0;
    expect_plain_correlation(random, arrays, footprint, weights);
  }
}

// These outputs are large enough to be streamed past the caches, and their rows start anywhere in a
// cache line. The two taps lie in opposite corners.
TEST(CpuStencil, LargeOutputsAreWhole) {
  dice random(1);
  const auto expect = [&](const shape& extents, const std::vector<int>& grid,
                          const shape& footprint, const std::vector<int>& output_order) {
    std::vector<double> weights(footprint.size());
    weights.front() = 0.3;
    weights.back() = -0.7;
    const drawn_arrays arrays{grid, {extents, c_order(extents.rank())}, {extents, output_order}};
    expect_plain_correlation(random, arrays, footprint, weights);
  };
  expect({1501, 2103}, {0, 1}, {3, 2}, {0, 1});
  expect({1501, 2103}, {0, 1}, {2, 2}, {1, 0});
  expect({23, 211, 651}, {0, 1, 2}, {2, 2, 2}, {0, 1, 2});
  expect({90001, 7, 5}, {1, 2}, {2, 2}, {0, 1, 2});
}

template <class Stored, class Real>
Stored rounded(Real value) {
  if constexpr (std::integral<Stored>) {
    using limits = std::numeric_limits<Stored>;
    const long double whole = std::isnan(value) ? 0 : std::nearbyint(value);
    return static_cast<Stored>(std::clamp<long double>(whole, limits::min(), limits::max()));
  } else {
    return static_cast<Stored>(value);
  }
}

/// Reading as stored must be the same as converting first, and writing the same as rounding after.
template <class Stored, class Real>
void expect_conversions(dice& random) {
  const drawn_arrays arrays = drawn_arrays::draw(random, 1);
  const correlate_options options{.boundary = any_boundaries(random, arrays.rank()),
                                  .axes = axis_list(arrays.grid)};
  const shape footprint(std::vector<index_t>(arrays.rank(), 2));
  std::vector<Real> weights(footprint.size());
  weights.front() = 1.5;
  weights.back() = -0.25;
  const auto apply = [&](auto& input, auto& output) {
    correlate(executor::cpu(2), arrays.input.in(input), view<const Real>(weights.data(), footprint),
              arrays.output.in(output), options);
  };
  std::vector<Stored> stored(arrays.input.span);
  std::vector<Real> real(arrays.input.span);
  for (std::size_t i = 0; i < stored.size(); ++i) {
    stored[i] = rounded<Stored>(
        std::ldexp(random.real(), random.between(-2, 15 + sizeof(Stored) / 4 * 20)));
    real[i] = static_cast<Real>(stored[i]);
  }
  std::vector<Real> found(arrays.output.span);
  std::vector<Real> truth = found;
  apply(stored, found);
  apply(real, truth);
  ASSERT_TRUE(same_bits(found, truth));

  for (const Real odd : {Real{NAN}, -Real{NAN}, Real{INFINITY}, Real{-1e30}, Real{1e5}}) {
    real[random.bits() % real.size()] = odd;
  }
  std::vector<Stored> narrow(arrays.output.span, Stored(0));
  std::vector<Stored> narrow_truth = narrow;
  apply(real, narrow);
  apply(real, truth);
  std::ranges::transform(truth, narrow_truth.begin(), rounded<Stored, Real>);
  ASSERT_TRUE(same_bits(narrow, narrow_truth));
}

template <class... Stored>
void expect_conversions_of() {
  dice random(2);
  for (int round = 0; round < 8; ++round) {
    (expect_conversions<Stored, float>(random), ...);
    (expect_conversions<Stored, double>(random), ...);
  }
}

TEST(CpuStencil, StoredTypesConvertAsSingleValuesDo) {
  expect_conversions_of<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::int32_t,
                        std::uint64_t, float16, bfloat16, float, double>();
}

/// Second derivatives with one-sided edges, on axes whose coordinates may be uneven.
struct plain_laplacian {
  [[nodiscard]] double at(const cell& centre) const {
    double sum = 0;
    for (int k = 0; k < arrays.rank(); ++k) {
      cell moved = centre;
      index_t& i = moved[arrays.grid[k]];
      const auto& [first, weights] = formulas[k][i];
      i = first;
      for (const double weight : weights) {
        sum += weight * input[arrays.input(moved)];
        ++i;
      }
    }
    return sum;
  }

  void add_axis(const std::vector<double>& places, int accuracy, bool uneven) {
    auto& along = formulas.emplace_back();
    const index_t size = std::ssize(places);
    for (index_t i = 0; i < size; ++i) {
      const bool is_central = !uneven && i >= accuracy / 2 && i + accuracy / 2 < size;
      const index_t count = accuracy + (is_central ? 1 : 2);
      const index_t first = std::clamp<index_t>(i - accuracy / 2, 0, size - count);
      std::vector<double> offsets(places.begin() + first, places.begin() + first + count);
      for (double& offset : offsets) offset -= places[i];
      along.emplace_back(first, fd_weights(2, offsets));
    }
  }

  const drawn_arrays& arrays;
  const std::vector<double>& input;
  std::vector<std::vector<std::pair<index_t, std::vector<double>>>> formulas = {};
};

/// Gives each axis of the grid its places, and names the uneven ones in the options.
laplacian_options draw_grid(dice& random, const drawn_arrays& arrays,
                            std::array<std::vector<double>, max_rank>& places) {
  laplacian_options options{.accuracy = 2 * random.between(1, 2), .axes = axis_list(arrays.grid)};
  for (int k = 0; k < arrays.rank(); ++k) {
    const bool uneven = random.one_in(3);
    places[k].resize(arrays.input.extents[arrays.grid[k]]);
    std::iota(places[k].begin(), places[k].end(), 0.0);
    if (!uneven) continue;
    for (double& place : places[k]) place += random.real(-0.2, 0.2);
    options.coordinates[k] = places[k];
  }
  return options;
}

TEST(CpuStencil, LaplacianMatchesAPlainLoopInAnyLayout) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    dice random(seed);
    const drawn_arrays arrays = drawn_arrays::draw(random, 6);
    std::array<std::vector<double>, max_rank> places;
    const laplacian_options options = draw_grid(random, arrays, places);
    std::vector<double> input = random.values<double>(arrays.input.span);
    plain_laplacian plain{arrays, input};
    for (int k = 0; k < arrays.rank(); ++k) {
      plain.add_axis(places[k], options.accuracy, !options.coordinates[k].empty());
    }
    std::vector<double> output(arrays.output.span, 77);
    std::vector<double> truth = output;
    laplacian(executor::cpu(random.between(1, 3)), view<const double>(arrays.input.in(input)),
              arrays.output.in(output), options);
    for_each_cell(arrays.input.extents,
                  [&](const cell& at) { truth[arrays.output(at)] = plain.at(at); });
    // The weights of a one-sided formula add up to some hundreds in size.
    ASSERT_LT(largest_gap(output, truth), 1e-11) << "seed " << seed;
  }
}

TEST(CpuStencil, BiharmonicHasTheSameBitsInAnyLayout) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    dice random(seed);
    const drawn_arrays arrays = drawn_arrays::draw(random, 8);
    std::array<std::vector<double>, max_rank> places;
    const laplacian_options options = draw_grid(random, arrays, places);
    const shape& extents = arrays.input.extents;
    const placing other(extents, any_order(random, extents.rank()));
    std::vector<float> input = random.values<float>(arrays.input.span);
    std::vector<float> other_input(other.span);
    for_each_cell(extents,
                  [&](const cell& at) { other_input[other(at)] = input[arrays.input(at)]; });
    std::vector<float> output(arrays.output.span, 77);
    std::vector<float> truth = output;
    std::vector<float> other_output(other.span);
    biharmonic(executor::cpu(3), view<const float>(arrays.input.in(input)),
               arrays.output.in(output), options);
    biharmonic(executor::cpu(1), view<const float>(other.in(other_input)), other.in(other_output),
               options);
    for_each_cell(extents,
                  [&](const cell& at) { truth[arrays.output(at)] = other_output[other(at)]; });
    ASSERT_TRUE(same_bits(output, truth)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gridwright::testing::cpu_stencil
