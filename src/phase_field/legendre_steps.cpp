// Runge-Kutta-Legendre steps of second order (Meyer, Balsara and Aslam, 2014). n stages are stable
// for (n^2 + n - 2) / 2 times the fastest wave's time. With w = 4 step / (n^2 + n - 2):
//
//   Y_j = Y_{j-1} + (j - 1) / j (Y_{j-1} - Y_{j-2}) + (2 j - 1) / j w rate(Y_{j-1}),   Y_0 = u
//   next = u + (n^2 + n - 2) / (2 n (n + 1)) (Y_n - u)
//
// Their scheme has the same polynomial, but stages of second order, which take another array.
//
// Within a mask, factors along two axes do not commute, and their product is unstable but for very
// short steps. Noise needs short steps anyway, and must not be extrapolated. The factors hold
// each field's greatest mobility, so at long steps they hold back the cells that have a lower one,
// which a norm of the error does not show. And a field that dies away rings through 0 under them,
// which matters if time then makes it grow again.
#include <algorithm>
#include <cmath>

#include "phase_field/noise.hpp"
#include "phase_field/stepper.hpp"

namespace gridwright::phase_field::detail {
namespace {

/// The bounds may lag behind the fields, and the stages run on to twice the step.
constexpr double rate_margin = 1.2;

template <class T>
class legendre_steps final : public stepper {
 public:
  explicit legendre_steps(levels<T>& arrays)
      : arrays_(arrays),
        is_gradient_flow_(is_gradient_flow(arrays.given)),
        spare_(arrays.new_level()),
        stage_(plan_stage()),
        ending_(plan_ending()) {
    if (is_noisy()) noise_.emplace(arrays);
  }

  /// Rounding errors grow with the square of the stages.
  [[nodiscard]] method_traits traits() const override {
    constexpr double most_stages = sizeof(T) == 4 ? 100 : 16000;
    // A gradient flow forgets its errors as it settles. A driven model does not.
    return {is_gradient_flow_ ? 0.15 : 0.05, 4, most_stages * most_stages / 2 / rate_margin};
  }

  void compute_next(const progress& state, const step_request& request) override {
    // The previous level is free, since noisy steps are not judged by it.
    if (noise_) noise_->force(state, request, arrays_.previous);
    const double stiffness = rate_margin * request.step * fastest_rate(arrays_.given, state);
    stages_ = std::max(2, static_cast<int>(std::ceil((std::sqrt(9 + 8 * stiffness) - 1) / 2)));
    const double span = static_cast<double>(stages_) * (stages_ + 1);
    const double w = 4 * request.step / (span - 2);
    const level<T>*newest = &arrays_.current, *older = newest;
    for (int j = 1; j <= stages_; ++j) {
      level<T>& written = (stages_ - j) % 2 == 0 ? arrays_.next : spare_;
      stage_.run(arrays_.inputs(read_by_stage(newest, older)), arrays_.outputs(written),
                 {state.time + w * j * (j - 1) / 2, (j - 1.0) / j, (2 * j - 1.0) / j * w});
      arrays_.fill_halos(written);
      older = std::exchange(newest, &written);
    }
    std::vector<double> parameters{state.time, (span - 2) / (2 * span)};
    parameters.insert(parameters.end(), request.refunds.begin(), request.refunds.end());
    ending_.run(arrays_.inputs({&arrays_.next, &arrays_.current}), arrays_.outputs(arrays_.next),
                parameters);
  }

  [[nodiscard]] int stages() const override { return stages_; }

 private:
  [[nodiscard]] bool is_noisy() const { return arrays_.given.temperature > 0; }

  std::vector<const level<T>*> read_by_stage(const level<T>* newest, const level<T>* older) const {
    if (is_noisy()) return {newest, older, &arrays_.previous};
    return {newest, older};
  }

  formula_plan<T> plan_stage() {
    equations grid = arrays_.new_equations();
    const expressions newest = grid.level(), older = grid.level();
    const expressions forcing = is_noisy() ? grid.level() : expressions();
    const expression momentum = grid.parameter(), weight = grid.parameter();
    expressions results;
    for (int i = 0; i < std::ssize(newest); ++i) {
      // Four levels and the potential are a field's five arrays.
      expression rate = grid.rate(i, newest, false);
      if (is_noisy()) rate = rate + forcing[i];
      results.push_back(
          grid.inside(newest[i] + (momentum * (newest[i] - older[i]) + weight * rate)));
    }
    return arrays_.plan(results, read_by_stage(&arrays_.current, &spare_));
  }

  formula_plan<T> plan_ending() {
    equations grid = arrays_.new_equations();
    const expressions last = grid.level(), now = grid.level();
    const expression share = grid.parameter();
    expressions results;
    for (std::size_t i = 0; i < now.size(); ++i)
      results.push_back(grid.inside(now[i] + (share * (last[i] - now[i]) + grid.parameter())));
    return arrays_.plan(results, {&spare_, &arrays_.current});
  }

  levels<T>& arrays_;
  bool is_gradient_flow_;
  level<T> spare_;
  formula_plan<T> stage_;
  formula_plan<T> ending_;
  std::optional<thermal_noise<T>> noise_;
  int stages_ = 2;
};

}  // namespace

bool suits_factored_steps(const settings& given, bool has_mask) {
  const auto is_uniform = [](const field& own) { return constant_of(own.mobility).has_value(); };
  return !has_mask && given.temperature == 0 &&
         (given.step || (std::ranges::all_of(given.fields, is_uniform) && !names(given, "t")));
}

template <class T>
std::unique_ptr<stepper> legendre_stepper(levels<T>& arrays) {
  return std::make_unique<legendre_steps<T>>(arrays);
}

template std::unique_ptr<stepper> legendre_stepper(levels<float>&);
template std::unique_ptr<stepper> legendre_stepper(levels<double>&);

}  // namespace gridwright::phase_field::detail
