// Batches, orders of axes and stored types. A batch is held to its own grids, each taken alone as a
// packed array; other tests hold those to plain loops.
#include <complex>
#include <numeric>

#include "core/numbers.hpp"
#include "gridwright/difference.hpp"
#include "gridwright/lattice.hpp"
#include "gridwright/stencil_function.hpp"
#include "stencil_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Batch);
using StreamedBatchGpu = on_gpu;

template <class T>
void shuffle(dice& roll, std::vector<T>& items) {
  for (int i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[roll.between(0, i)]);
}

/// An array whose axes lie in memory in a random order, some of them reversed or with gaps.
class batch_layout {
 public:
  batch_layout(dice& roll, int grid_rank, int least_extent, int batch_rank = -1) {
    const int rank = grid_rank + (batch_rank < 0 ? roll.between(0, 3) : batch_rank);
    std::vector<int> all(rank);
    std::iota(all.begin(), all.end(), 0);
    shuffle(roll, all);
    axes.assign(all.begin(), all.begin() + grid_rank);
    if (!roll.one_in(4)) std::ranges::sort(axes);
    std::vector<index_t> sizes(rank);
    index_t room = roll.one_in(4) ? 120'000 : 8000;
    shuffle(roll, all);
    for (const int axis : all) {
      const int least = std::ranges::count(axes, axis) > 0 ? least_extent : 1;
      const index_t most = rank > 6         ? 2
                           : roll.one_in(3) ? 4
                                            : static_cast<index_t>(2 * std::pow(room, 0.6));
      sizes[axis] = roll.between(
          least, static_cast<int>(std::max<index_t>(std::min(most, room / 8), least + 1)));
      room = std::max<index_t>(room / sizes[axis], 1);
    }
    extents = shape(sizes);
    for (int k = 0; k < grid_rank; ++k) sizes[k] = extents[axes[k]];
    grid = shape(std::span<const index_t>(sizes).first(grid_rank));
    arrange(roll);
  }

  void arrange(dice& roll) {
    std::vector<int> order(extents.rank());
    std::iota(order.begin(), order.end(), 0);
    shuffle(roll, order);
    const bool plain = !roll.one_in(3);
    span = 1;
    first = 0;
    for (const int axis : order) {
      const bool reversed = !plain && roll.one_in(4);
      steps[axis] = reversed ? -span : span;
      if (reversed) first += span * (extents[axis] - 1);
      span *= extents[axis] + (plain ? 0 : roll.between(0, 1));
    }
  }

  [[nodiscard]] index_t grids() const { return extents.size() / grid.size(); }

  /// The offsets of one grid's cells, in its own C order.
  [[nodiscard]] std::vector<index_t> offsets_of(index_t number) const {
    index_t corner = first;
    for (int axis = 0; axis < extents.rank(); ++axis) {
      if (std::ranges::count(axes, axis) > 0) continue;
      corner += number % extents[axis] * steps[axis];
      number /= extents[axis];
    }
    return tabulate<index_t>(grid, [&](const indices& at) {
      index_t offset = corner;
      for (int k = 0; k < grid.rank(); ++k) offset += at[k] * steps[axes[k]];
      return offset;
    });
  }

  template <class T>
  [[nodiscard]] view<T> over(T* memory) const {
    return {memory + first, extents, steps};
  }

  shape extents;
  shape grid;
  std::vector<int> axes;
  long_strides steps{};
  index_t first = 0;
  index_t span = 0;
};

/// Runs `call(input, output, axes)` on a batch of coarse values, and on each of its grids.
template <class In, class Out, class Call>
void expect_as_each_grid(const executor& where, dice& roll, const batch_layout& in,
                         const Call& call, double tolerance = 0,
                         std::optional<executor> holder = {}) {
  SCOPED_TRACE(::testing::Message() << in.extents << " with a grid of " << in.grid);
  batch_layout out = in;
  if (roll.one_in(4)) out.arrange(roll);
  std::vector<In> values(in.span);
  for (In& each : values)
    each = std::integral<In> ? In(roll.between(0, 100)) : In(roll.between(-64, 64) / 64.0);
  std::vector<Out> expected(out.span, Out(77));
  buffer<In> input = to_buffer(holder.value_or(where), values);
  buffer<Out> output = to_buffer(holder.value_or(where), expected);
  call(in.over<const In>(input.data()), out.over(output.data()), axis_list(in.axes));

  std::vector<In> packed;
  for (index_t number = 0; number < in.grids(); ++number) {
    for (const index_t offset : in.offsets_of(number)) packed.push_back(values[offset]);
  }
  buffer<In> grids = to_buffer(holder.value_or(where), packed);
  buffer<Out> results = to_buffer(holder.value_or(where), std::vector<Out>(packed.size(), Out(77)));
  for (index_t at = 0; at < grids.size(); at += in.grid.size()) {
    call(view<const In>(grids.data() + at, in.grid), view<Out>(results.data() + at, in.grid),
         axis_list());
  }
  const std::vector<Out> alone = to_vector(where, results);
  for (index_t number = 0, next = 0; number < in.grids(); ++number) {
    for (const index_t offset : out.offsets_of(number)) expected[offset] = alone[next++];
  }
  ASSERT_LE(largest_gap(to_vector(where, output), expected), tolerance);
}

/// A batch of few enough grids to take one by one.
batch_layout random_batch(dice& roll, int grid_rank, int least_extent = 1, bool sorted = false) {
  for (;;) {
    batch_layout made(roll, grid_rank, least_extent);
    if (made.grids() <= 150 && (!sorted || std::ranges::is_sorted(made.axes))) return made;
  }
}

template <class In, class Out, class Real>
void expect_correlation(const executor& where, dice& roll, bool streamed = false) {
  const correlation_case<Real> each = random_correlation<Real>(roll);
  const batch_layout layout = random_batch(roll, each.footprint.rank(), 1, true);
  expect_as_each_grid<In, Out>(
      where, roll, layout,
      [&](view<const In> input, view<Out> output, const axis_list& axes) {
        correlate_options options = each.options;
        options.axes = axes;
        if (!streamed) return correlate(where, input, each.weights_view(), output, options);
        if (axes.empty())
          return correlate(executor::cpu(), input, each.weights_view(), output, options);
        options.memory_cap = 3 * (16 + roll.between(0, 8)) * input.size() /
                             layout.grid[roll.between(0, axes.size() - 1)] * 8;
        try {
          correlate_streamed(where, input, each.weights_view(), output, options);
        } catch (const argument_error&) {  // The slabs may cut a shorter axis than that.
          options.memory_cap = 0;
          correlate_streamed(where, input, each.weights_view(), output, options);
        }
      },
      0, streamed ? executor::cpu() : where);
}

TEST_P(Batch, CorrelatesEachGrid) {
  dice roll(1);
  for (int round = 0; round < trials(30) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    expect_correlation<double, double, double>(where, roll);
    expect_correlation<float, float, float>(where, roll);
    expect_correlation<std::uint8_t, float, float>(where, roll);
  }
}

TEST_P(Batch, CorrelatesEachOfAFewLargeVolumes) {
  dice roll(12);
  batch_layout volumes(roll, 3, 1, 1);
  volumes.grid = {128, 128, 128};
  volumes.extents = {2, 128, 128, 128};
  volumes.axes = {1, 2, 3};
  volumes.steps = {1 << 21, 1 << 14, 1 << 7, 1};
  volumes.first = 0;
  volumes.span = volumes.extents.size();
  std::vector<float> weights(27);
  for (const int k : {4, 10, 12, 13, 14, 16, 22}) weights[k] = static_cast<float>(k);
  expect_as_each_grid<float, float>(
      where, roll, volumes,
      [&](view<const float> input, view<float> output, const axis_list& axes) {
        correlate(where, input, view(weights.data(), {3, 3, 3}), output, {.axes = axes});
      });
}

TEST_F(StreamedBatchGpu, CorrelatesEachGrid) {
  dice roll(2);
  for (int round = 0; round < trials(20) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    expect_correlation<double, double, double>(where, roll, true);
    expect_correlation<std::uint8_t, float, float>(where, roll, true);
  }
}

TEST_P(Batch, TakesTheDifferencesOfEachGrid) {
  dice roll(3);
  for (int round = 0; round < trials(60) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const int rank = roll.between(1, 3);
    const bool is_biharmonic = roll.one_in(4);
    laplacian_options options{.accuracy = roll.one_in(4) ? 4 : 2, .spacing = 0.5};
    const batch_layout layout = random_batch(roll, rank, options.accuracy + 4);
    std::vector<double> places[max_rank];
    for (int k = 0; k < rank; ++k) {
      if (roll.one_in(4))
        options.boundary = options.boundary.with(k, boundary::value(0.25), boundary::one_sided());
      else if (roll.one_in(3)) {
        for (index_t i = 0; i < layout.grid[k]; ++i)
          places[k].push_back(static_cast<double>(i) + roll.real(-0.3, 0.3));
        options.coordinates[k] = places[k];
      }
    }
    expect_as_each_grid<float, float>(
        where, roll, layout,
        [&](view<const float> input, view<float> output, const axis_list& axes) {
          options.axes = axes;
          is_biharmonic ? biharmonic(where, input, output, options)
                        : laplacian(where, input, output, options);
        });
  }
}

/// A quadratic's Laplacian is exact at every edge. These grids take several tiles along each axis.
template <class In, class Out>
void expect_quadratics_laplacian(const executor& where, const shape& grid, bool uneven) {
  for (const bool in_fortran_order : {false, true}) {
    std::vector<double> places[max_rank];
    laplacian_options options;
    for (int k = 0; k < 3; ++k) {
      for (index_t i = 0; i < grid[k]; ++i) places[k].push_back(double(i + (uneven ? i / 3 : 0)));
      if (uneven) options.coordinates[in_fortran_order ? 2 - k : k] = places[k];
    }
    const auto values = tabulate<In>(grid, [&](const indices& at) {
      const double z = places[0][at[0]], y = places[1][at[1]], x = places[2][at[2]];
      return static_cast<In>(2 * z * z + 3 * y * y + x * (x + 1) / 2 + y * z);
    });
    buffer<In> input = to_buffer(where, values);
    buffer<Out> output(where, grid.size());
    const long_strides in_c_order{grid[1] * grid[2], grid[2], 1},
        reversed{1, grid[2], grid[1] * grid[2]};
    const shape extents = in_fortran_order ? shape(grid[2], grid[1], grid[0]) : grid;
    const long_strides& steps = in_fortran_order ? reversed : in_c_order;
    laplacian(where, view<const In>(input.data(), extents, steps),
              view<Out>(output.data(), extents, steps), options);
    EXPECT_LE(largest_gap(to_vector(where, output), std::vector<Out>(grid.size(), 11)),
              uneven ? 1e-8 : 0);
  }
}

TEST_P(Batch, KeepsOneSidedEdgesAcrossTiles) {
  expect_quadratics_laplacian<float, float>(where, {37, 21, 301}, false);
  expect_quadratics_laplacian<std::uint16_t, float>(where, {37, 21, 301}, false);
  expect_quadratics_laplacian<double, double>(where, {4, 70, 135}, false);
  expect_quadratics_laplacian<double, double>(where, {37, 21, 301}, true);
}

template <class In, class Out>
void expect_long_rows(const executor& where, dice& roll) {
  const shape grid(roll.between(20, 40), roll.between(3, 20), roll.between(100, 400));
  const auto values = tabulate<In>(grid, [&](const indices&) { return In(roll.between(0, 9)); });
  const auto weights =
      tabulate<float>({3, 2, 3}, [&](const indices&) { return roll.between(0, 1); });
  const auto truth = tabulate<Out>(grid, [&](const indices& at) {
    float sum = 0;
    for (int k = 0; k < 18; ++k) {
      const index_t place[] = {at[0] + k / 6 - 1, at[1] + k / 3 % 2 - 1, at[2] + k % 3 - 1};
      index_t offset = 0;
      for (int axis = 0; axis < 3; ++axis) {
        offset = offset * grid[axis] + (place[axis] + grid[axis]) % grid[axis];
      }
      sum += weights[k] * static_cast<float>(values[offset]);
    }
    return Out(sum);
  });
  const buffer<In> input = to_buffer(where, view(values.data(), grid));
  buffer<Out> output(where, grid);
  correlate(where, input, view(weights.data(), {3, 2, 3}), output, {.boundary = boundary::wrap()});
  EXPECT_TRUE(same_bits(to_vector(where, output), truth)) << grid;
}

TEST_P(Batch, MovesLongRowsOfNarrowTypes) {
  dice roll(11);
  expect_long_rows<std::uint8_t, float>(where, roll);
  expect_long_rows<std::int16_t, std::uint8_t>(where, roll);
  expect_long_rows<float16, bfloat16>(where, roll);
  expect_long_rows<bfloat16, float16>(where, roll);
  expect_long_rows<float, std::int32_t>(where, roll);
}

struct lopsided_2d {
  GRIDWRIGHT_FUNCTION double operator()(const neighbourhood<double, 2>& u, position at) const {
    return u(-1, 2) + 2 * u(1, 0) + 4 * u(0, -1) + 8 * u(-1, -1) +
           static_cast<double>(at.y + 3 * at.x);
  }
};

struct lopsided_3d {
  GRIDWRIGHT_FUNCTION double operator()(const neighbourhood<double, 3>& u, position at) const {
    return u(-1, 1, 2) + 2 * u(0, 1, -1) + 4 * u.along(0, -1) +
           static_cast<double>(at.z + 3 * at.y + 7 * at.x);
  }
};

template <class Footprint, class Function>
void expect_function(const executor& where, dice& roll) {
  stencil_options options{.boundary = random_boundaries(roll, Footprint::rank), .spacing = 0.5};
  double total = 0, of_grids = 0;
  expect_as_each_grid<double, double>(
      where, roll, random_batch(roll, Footprint::rank),
      [&](view<const double> input, view<double> output, const axis_list& axes) {
        options.axes = axes;
        apply_stencil(where, Footprint{}, Function{}, input, output, options);
        (axes.empty() ? of_grids : total) +=
            sum_stencil(where, Footprint{}, Function{}, input, options)[0];
      });
  EXPECT_EQ(total, of_grids);
}

TEST_P(Batch, AppliesAndSumsAFunctionOnEachGrid) {
  dice roll(4);
  for (int round = 0; round < trials(25) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    expect_function<footprint<offsets<-1, 1>, offsets<-1, 2>>, lopsided_2d>(where, roll);
    expect_function<footprint<offsets<-1, 0>, offsets<0, 1>, offsets<-1, 2>>, lopsided_3d>(where,
                                                                                           roll);
  }
}

TEST_P(Batch, AdvectsAndDifferentiatesEachLattice) {
  dice roll(5);
  for (int round = 0; round < trials(12) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const boundaries sides = random_boundaries(roll, 3);
    expect_as_each_grid<double, double>(
        where, roll, random_batch(roll, 3),
        [&](view<const double> phi, view<double> output, const axis_list& axes) {
          lattice_laplacian(where, phi, output, {.boundary = sides, .axes = axes});
        });
    expect_as_each_grid<double, double>(
        where, roll, random_batch(roll, 3),
        [&](view<const double> phi, view<double> output, const axis_list& axes) {
          weno_advection(where, phi, {phi, phi, phi}, output,
                         {.boundary = sides, .spacing = {0.5, 1, 2}, .axes = axes});
        },
        1e-12);
  }
}

TEST_P(Batch, TakesSixteenAxes) {
  dice roll(6);
  const double weights[] = {1, 2, 4};
  batch_layout layout(roll, 1, 2, max_axes - 1);
  while (layout.grids() > 200) layout = batch_layout(roll, 1, 2, max_axes - 1);
  expect_as_each_grid<double, double>(
      where, roll, layout,
      [&](view<const double> input, view<double> output, const axis_list& axes) {
        correlate(where, input, weights, output, {.axes = axes});
      });
}

// As in SciPy, the options follow the list of axes, and the weights the array.
TEST_P(Batch, CountsOptionsByTheListOfAxes) {
  test_array<double> input(where, {2, 1, 3}, {1, 2, 3, 4, 5, 6}), output(where, {2, 1, 3});
  const double weights[] = {0, 10, 0, 1, 0, 0};
  correlate(
      where, input.view(), {weights, {2, 3}}, output.view(),
      {.boundary = boundaries(boundary::wrap()).with(1, boundary::constant(7)), .axes = {2, 0}});
  EXPECT_EQ(output.read(), (std::vector<double>{73, 71, 72, 16, 24, 35}));
}

template <class In>
void expect_widened(const executor& where, const std::vector<In>& values) {
  test_array<In> input(where, values.size(), values);
  test_array<double> output(where, values.size());
  const double weights[] = {0, 1, 0.5};
  correlate(where, input.view(), weights, output.view(), {.boundary = boundary::wrap()});
  EXPECT_EQ(output.read(), tabulate(values.size(), [&](const indices& at) {
              return static_cast<double>(values[at[0]]) +
                     static_cast<double>(values[(at[0] + 1) % values.size()]) / 2;
            }));
}

TEST_P(Batch, ReadsEveryType) {
  expect_widened<std::uint8_t>(where, {0, 255, 7});
  expect_widened<std::int8_t>(where, {-128, 127, 7});
  expect_widened<std::uint16_t>(where, {0, 65535, 7});
  expect_widened<std::int16_t>(where, {-32768, 32767, 7});
  expect_widened<std::uint32_t>(where, {0, UINT32_MAX, 7});
  expect_widened<std::int32_t>(where, {INT32_MIN, INT32_MAX, 7});
  expect_widened<std::uint64_t>(where, {0, std::uint64_t{1} << 63, 4096});
  expect_widened<std::int64_t>(where, {INT64_MIN, 1 << 20, 4096});
  expect_widened<float>(where, {0.1F, -3, 1e30F});
  expect_widened<float16>(where, {float16(65504), float16(0x1p-24), float16(-1.5)});
  expect_widened<bfloat16>(where, {bfloat16(1e30), bfloat16(0.1), bfloat16(-1.5)});
}

template <class Out>
std::vector<Out> narrowed_by_a_call(const executor& where, const std::vector<double>& values) {
  test_array<double> input(where, values.size(), values);
  test_array<Out> output(where, values.size(), Out(0));
  const double one[] = {1};
  correlate(where, input.view(), one, output.view());
  return output.read();
}

TEST_P(Batch, RoundsToTheOutputsType) {
  const std::vector<double> values{0.5, 1.5, 2.6, -0.6, -1e30, 300, INFINITY, NAN};
  EXPECT_EQ(narrowed_by_a_call<std::uint8_t>(where, values),
            (std::vector<std::uint8_t>{0, 2, 3, 0, 0, 255, 255, 0}));
  EXPECT_EQ(narrowed_by_a_call<std::int16_t>(where, values),
            (std::vector<std::int16_t>{0, 2, 3, -1, -32768, 300, 32767, 0}));
  EXPECT_EQ(narrowed_by_a_call<std::int64_t>(where, values),
            (std::vector<std::int64_t>{0, 2, 3, -1, INT64_MIN, 300, INT64_MAX, 0}));
  // A tie goes to the even value, and a double just past one must not round twice.
  const auto halves =
      narrowed_by_a_call<float16>(where, {2049, 2051, 2049 + 1e-9, 65520, 0x1.8p-24});
  EXPECT_EQ(std::vector<float>(halves.begin(), halves.end()),
            (std::vector<float>{2048, 2052, 2050, INFINITY, 0x1p-23}));
  const auto brains = narrowed_by_a_call<bfloat16>(where, {257, 259, 257 + 1e-9, -1e39});
  EXPECT_EQ(std::vector<float>(brains.begin(), brains.end()),
            (std::vector<float>{256, 260, 258, -INFINITY}));
}

TEST(Half, RoundsEveryValueAndEveryTie) {
  for (std::uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const int exponent = bits >> 10;
    const double spacing = std::ldexp(1, std::max(exponent, 1) - 25);
    const double value = spacing * (bits % 1024 + (exponent > 0 ? 1024 : 0));
    ASSERT_EQ(detail::bits_as<float16>(bits), value);
    ASSERT_EQ(float16(-value).bits, bits | 0x8000);
    ASSERT_EQ(float16(value + spacing / 2).bits, bits + bits % 2);
    ASSERT_EQ(float16(value + spacing * 0.500001).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(float{float16(NAN)}) && std::isnan(float{bfloat16(NAN)}));
}

TEST_P(Batch, TakesComplexFields) {
  using complex = std::complex<float>;
  const std::vector<complex> values{{1, 2}, {4, 8}, {9, 18}, {16, 32}};
  buffer<complex> input = to_buffer(where, values), output(where, 4);
  laplacian(where, input, output);
  EXPECT_EQ(to_vector(where, output), std::vector<complex>(4, {2, 4}));
  const float weights[] = {1, 0, 2};
  correlate(where, input, weights, output, {.boundary = boundary::constant(100)});
  EXPECT_EQ(to_vector(where, output),
            (std::vector<complex>{{108, 16}, {19, 38}, {36, 72}, {209, 18}}));
  buffer<float> real(where, 4);
  expect_refusal([&] { correlate(where, input, weights, real); }, "only the input is complex");
}

TEST_P(Batch, RefusesBadAxes) {
  buffer<double> input(where, {4, 4, 4, 4}), output(where, {4, 4, 4, 4});
  const double weights[] = {1, 2, 3};
  expect_refusal([&] { laplacian(where, input, output); }, "or the option axes");
  expect_refusal([&] { laplacian(where, input, output, {.axes = {1, -3}}); }, "axis 1 twice");
  expect_refusal([&] { laplacian(where, input, output, {.axes = {4}}); }, "axis is 4");
  expect_refusal([&] { laplacian(where, input, output, {.axes = {0, 1, 2, 3}}); }, "names 4 axes");
  expect_refusal(
      [&] {
        correlate(where, input, weights, output, {.axes = {0, 1}});
      },
      "the grid's 2 axes");
  expect_refusal([&] { return view<double>(input.data(), input.shape(), strides{}); }, "3 strides");
}

TEST_P(Batch, CopiesBetweenAnyOrdersOfAxes) {
  dice roll(7);
  for (int round = 0; round < trials(20) && !HasFailure(); ++round) {
    expect_as_each_grid<float, float>(
        where, roll, random_batch(roll, 3),
        [&](view<const float> from, view<float> to, const axis_list&) { copy(where, from, to); });
  }
}

}  // namespace
}  // namespace gridwright::testing
