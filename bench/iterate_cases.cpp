// Time loops. A row's time is for one step, and its limit is one copy of one field. Each is checked
// against single calls, which are timed beside it.
#include <cmath>

#include "gridwright/formula_plan.hpp"
#include "gridwright/iterate.hpp"
#include "harness.hpp"

namespace gridwright::bench {
namespace {

template <class T>
using field_set = std::vector<view<T>>;

/// Both take all the inputs, and then the outputs.
template <class T>
struct loop_calls {
  std::function<void(const field_set<T>&, const field_set<T>&, index_t steps)> iterate;
  std::function<void(const field_set<T>&, const field_set<T>&)> single;
};

struct loop_model {
  int rank;
  int evolving = 1;
  /// The mean of each field's noise, which spreads as far to each side.
  std::vector<double> means = {0.5};
  /// Without it, the step is the weights of the heat equation.
  std::function<std::vector<expression>(formula&)> results = {};
};

expression laplacian_of(const expression& f, int rank) {
  if (rank == 2) return f(0, 1) + f(0, -1) + f(1, 0) + f(-1, 0) - 4 * f;
  return f(0, 0, 1) + f(0, 0, -1) + f(0, 1, 0) + f(0, -1, 0) + f(1, 0, 0) + f(-1, 0, 0) - 6 * f;
}

loop_model traced_heat(int rank) {
  return {rank, 1, {0.5}, [rank](formula& step) {
            const expression u = step.field();
            return std::vector{u + 0.125 * laplacian_of(u, rank)};
          }};
}

loop_model gray_scott() {
  return {2, 2, {0.5, 0.125}, [](formula& step) {
            const expression u = step.field(), v = step.field(), reaction = u * v * v;
            return std::vector{u + 0.16 * laplacian_of(u, 2) - reaction + 0.035 * (1 - u),
                               v + 0.08 * laplacian_of(v, 2) + reaction - 0.095 * v};
          }};
}

/// The third field is the velocity, in cells for each step.
loop_model fourth_order_wave() {
  return {2, 2, {0.5, 0.5, 0.25}, [](formula& step) {
            const expression u = step.field(), before = step.field(), speed = step.field();
            const auto ring = [&u](int k) { return u(0, k) + u(0, -k) + u(k, 0) + u(-k, 0); };
            const expression bend = 4.0 / 3 * ring(1) - 1.0 / 12 * ring(2) - 5 * u;
            return std::vector{2 * u - before + speed * speed * bend, u};
          }};
}

template <class T>
buffer<T> heat_weights(int rank) {
  buffer<T> weights(executor::cpu(), rank == 2 ? shape(3, 3) : shape(3, 3, 3));
  for (int k = 0; k < weights.size(); ++k) {
    const int moved = int{k % 3 != 1} + int{k / 3 % 3 != 1} + int{rank == 3 && k / 9 != 1};
    weights.data()[k] = static_cast<T>(moved == 0 ? 1 - 0.25 * rank : moved == 1 ? 0.125 : 0);
  }
  return weights;
}

template <class T>
loop_calls<T> calls_of(const executor& where, const loop_model& model, const field_set<T>& in,
                       const field_set<T>& out, boundary edge) {
  if (!model.results) {
    const buffer<T> weights = heat_weights<T>(model.rank);
    return {[loop = iterate_weights_plan<T>(where, in[0], weights, {edge})](
                const auto& from, const auto& to, index_t steps) mutable {
              loop.run(from[0], to[0], steps);
            },
            [step = correlate_plan<T>(where, in[0], weights, {edge})](
                const auto& from, const auto& to) { step.run(from[0], to[0]); }};
  }
  formula step(model.rank);
  const std::vector<expression> results = model.results(step);
  return {
      [loop = std::make_shared<iterate_formula_plan<T>>(where, results, in, iterate_options{edge})](
          const auto& from, const auto& to, index_t steps) { loop->run(from, to, steps); },
      [plan = std::make_shared<formula_plan<T>>(where, results, in, out, stencil_options{edge})](
          const auto& from, const auto& to) { plan->run(from, to); }};
}

/// By their totals, and by whole lines at the edges and in between.
template <class T>
void require_same(const executor& where, view<const T> found, view<const T> truth) {
  const double sum = total(where, truth);
  bool is_same = std::isfinite(sum) && total(where, found) == sum;
  for (const index_t at : {index_t{0}, found.extent(0) / 3, found.extent(0) - 1}) {
    is_same = is_same && to_vector(where, found.slice(0, at, at + 1)) ==
                             to_vector(where, truth.slice(0, at, at + 1));
  }
  require(is_same, "a time loop differs from single calls");
}

template <class T>
row time_loop_of(const executor& where, const char* name, const loop_model& model, index_t side,
                 boundary edge, index_t steps) {
  const shape extents = model.rank == 2 ? shape(side, side) : shape(side, side, side);
  std::vector<buffer<T>> memory;
  field_set<T> in, out, other;
  for (const double mean : model.means) {
    in.push_back(memory.emplace_back(where, extents).view());
    fill_noise(where, in.back(), static_cast<int>(in.size()), mean, mean);
  }
  for (int k = 0; k < 2 * model.evolving; ++k) {
    (k % 2 == 0 ? out : other).push_back(memory.emplace_back(where, extents).view());
    fill_noise(where, memory.back().view(), 0, NAN);
  }
  const loop_calls<T> calls = calls_of(where, model, in, out, edge);
  const double seconds = median_seconds(where, [&] { calls.iterate(in, out, steps); });
  const double singly = seconds_once(where, [&] {
    for (index_t step = 0; step < steps; ++step) {
      calls.single(in, other);
      std::ranges::swap_ranges(other, in);
    }
  });
  for (int k = 0; k < model.evolving; ++k) require_same<T>(where, out[k], in[k]);
  const auto count = static_cast<double>(steps);
  return {name,
          seconds / count,
          copy_seconds(where, extents.size() * index_t{sizeof(T)}),
          {{"single-calls", singly / count}}};
}

benchmark loop_case(const std::string& name, const loop_model& model, index_t side) {
  return {
      name, [=](const executor& where, const reporter& report) {
        const index_t steps = side <= 512 && model.rank == 2 ? 2400 : where.is_gpu() ? 120 : 24;
        const boundary wrap = boundary::wrap();
        report(time_loop_of<double>(where, "periodic", model, side, wrap, steps));
        report(time_loop_of<double>(where, "walls", model, side, boundary::reflect(), steps));
        report(time_loop_of<double>(where, "odd", model, side - 1, wrap, steps));
        report(time_loop_of<float>(where, "float", model, side, wrap, steps));
        if (model.results) return;
        report(time_loop_of<double>(where, "traced", traced_heat(model.rank), side, wrap, steps));
      }};
}

/// A pulse in a float field. Ahead of its front lies a band of subnormal values, and with some
/// `ripple` so are all the values beyond.
void time_pulse(const executor& where, const reporter& report, const std::string& name,
                double ripple, index_t steps) {
  constexpr index_t side = 2048;
  const shape extents(side, side);
  buffer<float> start(where, extents), speed(where, extents), before(where, extents);
  buffer<float> ends[2] = {{where, extents}, {where, extents}};
  fill_noise(where, start.view(), 0, 0, ripple);
  fill_noise(where, speed.view(), 0, 0.4, 0);
  start.view()(side / 2, side / 2) = 1;
  formula step(2);
  const std::vector<expression> results = fourth_order_wave().results(step);
  const field_set<float> in{start, start, speed};
  for (const bool flushes : {false, true}) {
    iterate_formula_plan<float> loop(where, results, in, {.flush_subnormals = flushes});
    const field_set<float> out{ends[flushes ? 1 : 0], before};
    const double seconds = median_seconds(where, [&] { loop.run(in, out, steps); });
    report({name + (flushes ? ", flushed" : ""), seconds / steps,
            copy_seconds(where, extents.size() * 4)});
  }
  require(std::ranges::equal(to_vector(where, ends[0]), to_vector(where, ends[1]),
                             [](float a, float b) { return std::abs(a - b) < 1e-5F; }),
          "flushing has changed a wave");
  formula_plan<float> single(where, results, in, field_set<float>{ends[1], before});
  buffer<float> older = to_buffer(where, start);
  for (index_t i = 0; i < steps; ++i, std::swap(start, ends[1]), std::swap(older, before))
    single.run(field_set<float>{start, older, speed}, field_set<float>{ends[1], before});
  require_same<float>(where, ends[0], start);
}

void time_subnormals(const executor& where, const reporter& report) {
  if (where.is_gpu()) return;
  time_pulse(where, report, "front", 0, 1000);
  time_pulse(where, report, "everywhere", 1e-40, 48);
}

/// Here the time is for all the steps.
void time_streamed_loop(const executor& where, const reporter& report) {
  constexpr index_t steps = 64;
  const shape extents(8192, 8192);
  const executor host = executor::cpu();
  const buffer<double> weights = heat_weights<double>(2);
  buffer<double> input(host, extents, memory::pinned), output(host, extents, memory::pinned);
  fill_noise(host, input.view(), 0);
  const double limit = link_seconds(where, input, output);
  const iterate_options options{.boundary = boundary::wrap(),
                                .memory_cap = extents.size() * sizeof(double) / 8};
  const double seconds = median_seconds(
      where, [&] { iterate_stencil(where, input, weights, output, steps, options); });
  buffer<double> resident = to_buffer(where, input);
  iterate_stencil(where, resident, weights, resident, steps, {boundary::wrap()});
  require_same<double>(where, to_buffer(where, output), resident);
  report({"", seconds, limit});
}

}  // namespace

std::vector<benchmark> iterate_benchmarks() {
  return {loop_case("iterate-5-point", {2}, 8192),
          loop_case("iterate-7-point", {3}, 512),
          loop_case("iterate-gray-scott", gray_scott(), 4096),
          loop_case("iterate-wave", fourth_order_wave(), 8192),
          loop_case("iterate-small", {2}, 512),
          {"iterate-subnormal", time_subnormals},
          {"iterate-streamed", time_streamed_loop, true}};
}

}  // namespace gridwright::bench
