// Time loops, against single calls. nvcc compiles this if it is there.
#include "gridwright/iterate.hpp"

#include "gridwright/formula_plan.hpp"
#include "stencil_truth.hpp"

namespace gridwright::testing {

/// Every product is fused by hand, so that no compiler chooses how to round.
template <int Rank>
struct driven_heat {
  GRIDWRIGHT_FUNCTION double operator()(const neighbourhood<double, Rank>& u, position at,
                                        step_number step) const {
    double sum = static_cast<double>((at.z * 5 + at.y * 3 + at.x + step.value) % 7) / 64;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      sum = std::fma(0.1 + 0.01 * axis, u.along(axis, -1), std::fma(0.17, u.along(axis, 1), sum));
    }
    return std::fma(0.2, u.centre(), sum);
  }
};

/// Two levels and a fixed field, with reads off the axes and further to one side.
struct skewed_wave {
  GRIDWRIGHT_FUNCTION values<float, 2> operator()(const neighbourhood<float, 2>& u, float before,
                                                  const neighbourhood<float, 2>& speed) const {
    const float around = u(-2, 1) + u(1, -1) + u(0, 1) + u(-1, 0) + speed(1, 1);
    return {std::fma(speed(0, 0), around, u(0, 0) - before) / 4, u(0, 0)};
  }
};

struct corner_mean {
  static constexpr bool for_c_order = true;

  GRIDWRIGHT_FUNCTION float operator()(const neighbourhood<float, 3>& u) const {
    return (u(-1, -1, 1) + u(1, 1, -1) + u(0, 0, 0) + u(1, -1, 0)) / 4;
  }
};

namespace {

namespace inner = detail::stencil;

GRIDWRIGHT_ON_EACH_DEVICE(Iterate);
using IterateGpu = on_gpu;

per_axis<int> origin_of(const int (&each)[3], int rank) {
  return rank == 1   ? per_axis(each[0])
         : rank == 2 ? per_axis(each[0], each[1])
                     : per_axis(each[0], each[1], each[2]);
}

/// Mostly the footprints that a GPU fuses, with some taps left out.
template <class T>
correlation_case<T> random_weights(dice& roll, const shape& extents) {
  const int rank = extents.rank(), radius = roll.between(1, rank == 1 ? 4 : 2);
  const bool is_star = !roll.one_in(3), is_full = roll.one_in(2);
  shape box = extents;
  int origin[3] = {};
  for (int axis = 0; axis < rank; ++axis) {
    box = box.with(axis, is_full || !roll.one_in(4) ? 2 * radius + 1 : roll.between(1, 2));
    if (box[axis] == 2) origin[axis] = -roll.between(0, 1);
  }
  correlation_case<T> made(roll, extents, box);
  made.options.origin = origin_of(origin, rank);
  for_each_index(box, [&](const indices& at, index_t flat) {
    int moved = 0;
    for (int axis = 0; axis < rank; ++axis) moved += at[axis] != box[axis] / 2 ? 1 : 0;
    if ((is_star && moved > 1) || (!is_full && roll.one_in(4))) made.weights[flat] = 0;
    made.weights[flat] /= 2;
  });
  return made;
}

template <class T>
std::vector<T> after_single_calls(const correlation_case<T>& given, int steps) {
  std::vector<T> now = given.input, next = now;
  for (int step = 0; step < steps; ++step, now.swap(next)) {
    correlate(executor::cpu(), view<const T>(now.data(), given.extents), given.weights_view(),
              view(next.data(), given.extents), given.options);
  }
  return now;
}

template <class T>
iterate_options options_of(const correlation_case<T>& given) {
  return {.boundary = given.options.boundary,
          .spacing = given.options.spacing,
          .origin = given.options.origin};
}

template <class T>
void try_weights(const executor& where, dice& roll, const correlation_case<T>& given, int steps) {
  SCOPED_TRACE(::testing::Message() << given.extents << " by " << given.footprint << ", " << steps);
  test_array<T> input(where, given.extents, given.input, &roll),
      output(where, given.extents, 77, &roll);
  const bool in_place = roll.one_in(4);
  iterate_stencil(where, input.view(), given.weights_view(), (in_place ? input : output).view(),
                  steps, options_of(given));
  EXPECT_TRUE(same_bits((in_place ? input : output).read(), after_single_calls(given, steps)));
  EXPECT_TRUE(in_place || same_bits(input.read(), given.input));
}

TEST_P(Iterate, WeightsHaveTheBitsOfSingleCalls) {
  dice roll(1);
  for (int trial = 0; trial < trials(120); ++trial) {
    const shape extents = random_shape(roll, 1 + trial % 3);
    const int steps = roll.between(0, 21);
    trial % 2 == 0 ? try_weights(where, roll, random_weights<double>(roll, extents), steps)
                   : try_weights(where, roll, random_weights<float>(roll, extents), steps);
  }
}

TEST_F(IterateGpu, LargeGridsOfWeightsHaveThoseBitsToo) {
  dice roll(2);
  for (int trial = 0; trial < or_if_small(24, 1); ++trial) {
    const shape extents = trial % 6 == 0
                              ? shape(or_if_small(roll.between(150, 200), 40), 330, 331)
                              : shape(roll.between(2500, 3000), roll.between(2500, 3000));
    const int steps = roll.between(9, or_if_small(19, 9));
    trial % 4 < 2 ? try_weights(where, roll, random_weights<double>(roll, extents), steps)
                  : try_weights(where, roll, random_weights<float>(roll, extents), steps);
  }
}

// A star with every tap has kernels of its own.
TEST_F(IterateGpu, WholeStarsHaveThoseBitsToo) {
  dice roll(6);
  for (const shape& extents : {shape(50'000), shape(2500, 2500), shape(150, 330, 331)}) {
    const shape box(std::vector<index_t>(extents.rank(), 3));
    correlation_case<float> star(roll, extents, box);
    star.options = {};
    star.weights = tabulate<float>(box, [&](const indices& at) {
      const auto moved =
          std::count_if(at.begin(), at.begin() + box.rank(), [](index_t i) { return i != 1; });
      return moved <= 1 ? roll.real(0.05, 0.15) : 0;
    });
    test_array<float> field(where, extents, star.input);
    iterate_stencil(where, field.view(), star.weights_view(), field.view(), 8);
    EXPECT_TRUE(same_bits(field.read(), after_single_calls(star, 8))) << extents;
  }
}

TEST_P(Iterate, SpreadsASpikeAsTheBinomialsDo) {
  std::vector<double> spike(41);
  spike[20] = 1 << 20;
  test_array<double> field(where, 41, spike);
  iterate_weights_plan plan(where, field.view(), std::vector{0.5, 0.0, 0.5});
  plan.run(field.view(), field.view(), 13);
  plan.run(field.view(), field.view(), 7);
  const std::vector<double> found = field.read();
  for (index_t k = 0, binomial = 1; k <= 20; binomial = binomial * (20 - k) / (k + 1), ++k)
    EXPECT_EQ(found[2 * k], binomial);
}

/// Takes the passes that a large grid would get, on a small one.
template <class T>
class as_if_large final : public inner::step_kernel<T> {
 public:
  explicit as_if_large(inner::step_kernel<T>& real) : real_(real) {}

  std::optional<inner::stencil_problem<T>> problem_of(inner::array_span in,
                                                      inner::array_span out) override {
    return real_.problem_of(in, out);
  }

  inner::pass_choice choose(const inner::stencil_problem<T>& problem) override {
    inner::stencil_problem<T> large = problem;
    for (int axis = 0; axis < problem.rank; ++axis) {
      const int k = inner::kernel_axis(axis, problem.rank), added = problem.rank == 3 ? 800 : 10000;
      large.region.end[k] += added;
      for (auto& input : large.inputs) input.rule[k].size += added;
    }
    const inner::pass_choice found = real_.choose(large);
    const int marched = inner::contiguous_axis(problem) == 0 ? 2 : 0;
    const bool is_too_short = problem.where.is_gpu() && found.marches &&
                              problem.inputs[0].rule[marched].size <= 2 * found.depth;
    if (is_too_short || inner::contiguous_axis(large) != inner::contiguous_axis(problem))
      return real_.choose(problem);
    fused += found.depth > 1 ? 1 : 0;
    return found;
  }

  void run(const inner::stencil_problem<T>& problem, const inner::pass_steps& steps) override {
    real_.run(problem, steps);
  }

  int fused = 0;

 private:
  inner::step_kernel<T>& real_;
};

/// `make_inputs(views)` lists the inputs. The truth is the same loop, one step at a time.
template <class T, int Inputs, int Outputs, class Footprint, class Function, class MakeInputs>
void try_function(const executor& where, Footprint reach, const Function& function,
                  const MakeInputs& make_inputs, int usual_trials) {
  const int count = trials(usual_trials);
  dice roll(3);
  int fused = 0;
  const auto targets = [](const std::vector<view<T>>& all) {
    if constexpr (Outputs == 1) {
      return outputs(all[0]);
    } else {
      return outputs(all[0], all[1]);
    }
  };
  for (int trial = 0; trial < count; ++trial) {
    const shape extents = random_shape(roll, Footprint::rank);
    const int steps = roll.between(1, or_if_small(19, 9));
    iterate_options options{.boundary = random_boundaries(roll, Footprint::rank),
                            .first_step = roll.between(0, 9)};
    SCOPED_TRACE(::testing::Message() << "trial " << trial << ": " << extents << ", " << steps);
    std::vector<std::vector<T>> truth;
    std::vector<test_array<T>> arrays;
    std::vector<view<T>> on_host, on_device;
    const bool turns = roll.one_in(3);
    for (int i = 0; i < Inputs + Outputs; ++i) {
      dice layout(turns ? trial : 0);
      truth.push_back(roll.values<T>(extents.size()));
      arrays.emplace_back(where, extents, truth[i], turns ? &layout : nullptr);
      on_host.emplace_back(truth[i].data(), extents);
      on_device.push_back(arrays[i].view());
    }
    const std::vector<view<T>> results(on_device.begin() + Inputs, on_device.end());
    for (iterate_options one = options; one.first_step < options.first_step + steps;
         ++one.first_step)
      iterate_stencil(executor::cpu(1), reach, function, make_inputs(on_host), targets(on_host), 1,
                      one);

    const auto list = make_inputs(on_device);
    if (trial % 2 == 0) {
      iterate_stencil_plan(where, targets(results))
          .run(reach, function, list, targets(results), steps, options);
    } else {
      inner::spare_fields spare;
      inner::bound_step<Footprint, Function, std::remove_const_t<decltype(list)>> step(
          function, list, options);
      step.iterate(where, targets(results), 0, spare);
      const std::vector<detail::number_view> all(on_device.begin(), on_device.end());
      as_if_large<T> large(step);
      const axis_list grid(std::span<const int>(std::array{0, 1, 2}).first(Footprint::rank));
      inner::run_time_loop<T>({"test",
                               where,
                               std::span(all).first(Inputs),
                               std::span(all).last(Outputs),
                               grid,
                               {},
                               steps,
                               options},
                              large, spare);
      fused += large.fused;
    }
    for (int k = 0; k < Outputs; ++k) EXPECT_TRUE(same_bits(arrays[Inputs + k].read(), truth[k]));
  }
  EXPECT_GT(fused, count / 8);
}

TEST_P(Iterate, FunctionsKnowTheirPlaceAndTheirStep) {
  const auto one = [](const std::vector<view<double>>& all) { return inputs(all[0]); };
  try_function<double, 1, 1>(where, reach<1>{}, driven_heat<1>{}, one, 30);
  try_function<double, 1, 1>(where, star_reach<1, 1>{}, driven_heat<2>{}, one, 120);
  try_function<double, 1, 1>(where, star_reach<1, 1, 1>{}, driven_heat<3>{}, one, 120);
}

TEST_P(Iterate, FunctionsTakeSeveralFieldsAndReadCorners) {
  try_function<float, 3, 2>(
      where, footprint<offsets<-2, 1>, offsets<-1, 1>>{}, skewed_wave{},
      [](const auto& all) { return inputs(all[0], pointwise(all[1]), all[2]); }, 160);
  try_function<float, 1, 1>(
      where, reach<1, 1, 1>{}, corner_mean{}, [](const auto& all) { return inputs(all[0]); }, 120);
}

TEST_P(Iterate, OneStepOfAFunctionIsItsPlainLoop) {
  test_array<double> field(where, 3, std::vector{1.0, 2.0, 4.0});
  iterate_stencil(where, reach<1>{}, driven_heat<1>{}, field.view(), field.view(), 1,
                  {.boundary = boundary::wrap(), .first_step = 5});
  EXPECT_LT(largest_gap(field.read(), {0.4 + 0.2 + 0.34 + 5.0 / 64, 0.1 + 0.4 + 0.68 + 6.0 / 64,
                                       0.2 + 0.8 + 0.17}),
            1e-15);
}

TEST_P(Iterate, FormulasHaveTheBitsOfSingleRuns) {
  dice roll(4);
  formula made(2);
  const expression u = made.field(), before = made.field(), wall = made.field(),
                   n = made.parameter();
  const expression bend = u(0, 1) + u(0, -1) + u(1, 0) + u(-1, 0) - 4 * u;
  const std::vector results{
      expression::call("where", {wall, 0, u - before / 2 + 0.1 * bend + n / 64}), u};
  for (int trial = 0; trial < trials(12); ++trial) {
    const shape extents =
        trial == 0 && where.is_gpu() ? shape(or_if_small(2500, 600), 2900) : random_shape(roll, 2);
    const boundaries sides = random_boundaries(roll, 2);
    const int steps = roll.between(1, or_if_small(15, 4));
    std::vector<std::uint8_t> flags(extents.size());
    for (std::uint8_t& each : flags) each = roll.one_in(9) ? 1 : 0;
    const auto mask = to_buffer(where, view(flags.data(), extents));
    std::vector<test_array<double>> fields;
    fields.reserve(6);
    for (int i = 0; i < 6; ++i)
      fields.emplace_back(where, extents,
                          i < 2 ? roll.values<double>(extents.size()) : fields[i % 2].read());
    const auto inputs_from = [&](int i) {
      return input_arrays(fields[i].view(), fields[i + 1].view(), mask);
    };
    const auto outputs_from = [&](int i) {
      return output_arrays(fields[i].view(), fields[i + 1].view());
    };
    iterate_formula_plan<double>(where, results, inputs_from(0), {sides}, {n})
        .run(inputs_from(0), outputs_from(4), steps, {3});
    formula_plan<double> single(where, results, inputs_from(0), outputs_from(2), {sides});
    for (int step = 0; step < steps; ++step)
      single.run(inputs_from(step % 2 * 2), outputs_from(2 - step % 2 * 2), {3.0 + step});
    for (int k = 0; k < 2; ++k)
      EXPECT_TRUE(same_bits(fields[4 + k].read(), fields[steps % 2 * 2 + k].read())) << extents;
  }
}

TEST_P(Iterate, StreamsHostArraysUnderACap) {
  dice roll(5);
  for (int trial = 0; trial < (where.is_gpu() ? trials(45) : 3); ++trial) {
    const int rank = 1 + trial % 3, steps = roll.between(1, or_if_small(40, 5));
    const shape extents = rank == 1   ? shape(60000)
                          : rank == 2 ? shape(roll.between(500, 900), 97)
                                      : shape(roll.between(200, 300), 19, 35);
    const auto given = random_weights<double>(roll, extents);
    SCOPED_TRACE(::testing::Message() << "trial " << trial << ": " << extents << ", " << steps);
    iterate_options options = options_of(given);
    options.memory_cap = extents.size() * roll.between(2, 9);
    const memory kind = where.is_gpu() && roll.one_in(2) ? memory::pinned : memory::local;
    test_array<double> input(executor::cpu(), extents, given.input, nullptr, kind),
        output(executor::cpu(), extents, 77, nullptr, kind);
    iterate_stencil(where, input.view(), given.weights_view(), output.view(), steps, options);
    EXPECT_TRUE(same_bits(output.read(), after_single_calls(given, steps)));
    if (rank != 2) continue;
    options.origin = 0;
    iterate_stencil(where, star_reach<1, 1>{}, driven_heat<2>{}, input.view(), output.view(), steps,
                    options);
    options.memory_cap.reset();
    iterate_stencil(executor::cpu(), star_reach<1, 1>{}, driven_heat<2>{}, input.view(),
                    input.view(), steps, options);
    EXPECT_TRUE(same_bits(output.read(), input.read()));
  }
}

TEST_P(Iterate, ReportsProgressAndStopsWhenThatThrows) {
  if (thinning() > 1)
    GTEST_SKIP() << "a report comes only after many steps, of other tests' kernels";
  test_array<double> field(where, {40, 300}, 1);
  std::vector<index_t> reports;
  const auto note = [&](index_t done) {
    reports.push_back(done);
    if (reports.size() == 3) throw std::runtime_error("enough");
  };
  expect_refusal<std::runtime_error>(
      [&] {
        iterate_stencil(where, field.view(), view(std::vector{0.5, 0.5}.data(), {1, 2}),
                        field.view(), index_t{1} << 50, {.progress = note});
      },
      "enough");
  EXPECT_TRUE(reports[0] > 0 && reports[1] > reports[0] && reports[2] > reports[1]);
  EXPECT_EQ(field.read(), std::vector<double>(12000, 1));
}

TEST(Iteration, FlushesSubnormalsOnEveryThreadAndOnlyForTheCall) {
  const std::vector<float> start(1 << 18, 0x1p-120F), half{0.5F};
  std::vector<float> found(start.size());
  for (const bool flushes : {true, false}) {
    iterate_stencil(executor::cpu(5), start, half, found, 10, {.flush_subnormals = flushes});
    EXPECT_EQ(found, std::vector(start.size(), flushes ? 0 : 0x1p-130F));
  }
}

TEST(Iteration, TakesAHostFunctionThatOwnsMemory) {
  const std::vector<double> added{1, 10, 100};
  std::vector<double> field(5000);
  iterate_stencil({}, reach<1>{},
                  host_only([added](const neighbourhood<double, 1>& u, step_number step) {
                    return u(1) + added[step.value];
                  }),
                  field, field, 3);
  EXPECT_EQ(field, std::vector<double>(5000, 111));
}

TEST(Iteration, RefusesWhatCannotBeIterated) {
  std::vector<double> a(9), b(9), shorter(8), weights{1, 1};
  std::vector<float> narrow(9);
  const auto heat = [&](auto&& out, index_t steps, const iterate_options& options = {}) {
    return [=, &a] { iterate_stencil({}, reach<1>{}, driven_heat<1>{}, a, out, steps, options); };
  };
  expect_refusal(heat(view<double>(b), -1), "steps is -1, expected 0 or more");
  expect_refusal(heat(view<double>(shorter), 2), "output has shape (8)");
  expect_refusal(heat(view<double>(&a.back(), 9, strides{-1}), 2), "overlaps");
  expect_refusal(heat(view<double>(b), 2, {.origin = 1}), "only weights");
  expect_refusal([&] { iterate_stencil({}, a, weights, narrow, 2); }, "expected the float64");
  formula made(1);
  const expression u = made.field();
  expect_refusal([&] { iterate_formula_plan<double>({}, {u, u}, a); }, "2 results");
  expect_refusal([&] { iterate_formula_plan<double>({}, {u}, a, {}, {u}); }, "no parameter");
}

}  // namespace
}  // namespace gridwright::testing
