#include "cahn_hilliard/accuracy.hpp"

#include "core/fail.hpp"

namespace gridwright::cahn_hilliard::detail {
namespace {

/// In interface lengths. Beyond it an interface crosses the middle 80% of the gap within a cell and
/// a half, and sticks to the grid.
constexpr double widest_spacing = 1.5;

/// Relative errors in growing ripples that move the free energy by about 1%. Truncation scales all
/// the fastest waves alike, which only shifts the time. Rounding changes the pattern.
constexpr double tolerable_truncation = 0.25;
constexpr double tolerable_rounding = 0.01;

/// Rounded down to two digits, so that a user who takes the advice is within the limit.
double advised(double limit) {
  const double unit = std::pow(10.0, std::floor(std::log10(limit)) - 1);
  return std::floor(limit * (1 + 1e-9) / unit) * unit;
}

}  // namespace

template <class... Parts>
void accuracy_monitor::note(cause why, const Parts&... parts) {
  const unsigned bit = 1U << static_cast<int>(why);
  if ((noted_ & bit) == 0) notes_.push_back(gridwright::detail::message(parts...));
  noted_ |= bit;
}

accuracy_monitor::accuracy_monitor(const scales& sizes) : scales_(sizes) {
  const settings& given = sizes.given();
  if (sizes.coarsest_spacing() > widest_spacing * interface_length(given)) {
    note(cause::coarse_grid, "the interface is not resolved at a spacing of ",
         sizes.coarsest_spacing(), ", so the pattern will follow the grid; a spacing of ",
         advised(interface_length(given) / 2), " would do");
  }
  const double longest = 32 * relaxation_time(given);
  if (given.step > longest * (1 + 1e-9)) {
    note(cause::long_step, "steps above ", advised(longest),
         " may be inaccurate for this material");
  }
}

void accuracy_monitor::inspect(const progress& state, const measures& found) {
  const double rounding = scales_.value_rounding(found);
  if (const auto growth = scales_.growth(found)) return inspect_growth(state, found, *growth);

  if (found.energy < 10 * scales_.resting_energy(found)) {
    note(cause::rounded_energy, "at t = ", state.time,
         " the free energy is so near 0 that rounding decides its digits");
  }
  // Steps this short lose up to half a rounding each. A field at rest looks the same.
  const bool has_pattern = found.spread > 4000 * rounding &&
                           scales_.energy_of_ripples(found.spread) > 0.01 * found.energy;
  const bool barely_moves = found.change < 4 * rounding;
  const bool adds_up = static_cast<double>(state.steps) * rounding > 0.05 * found.spread;
  if (scales_.given().step && has_pattern && barely_moves && adds_up) {
    note(cause::rounded_steps, "at t = ", state.time,
         " a step changes the field by little more than its rounding; unless the field is at rest, "
         "use ",
         scales_.in_float() ? "double precision or " : "", "a longer step");
  }
}

void accuracy_monitor::inspect_landing(const progress& before, double step, const measures& found) {
  // Coarsening magnifies small errors, until a late event comes 1 or 2% of its time early or late.
  // That shows in F where F falls faster than 1 / t, as it does only among few domains.
  const double time = before.time + step;
  if (scales_.given().step || scales_.relative_size() >= 1 ||
      time < 1024 * relaxation_time(scales_.given())) {
    return;
  }
  const double fall = before.energy - found.energy - scales_.energy_rounding(found.energy, found);
  if (fall / step * time <= found.energy) return;
  note(cause::late_event, "at t = ", time,
       " the free energy falls steeply as one of a few domains changes, and its timing is "
       "sensitive, so it may be off by several percent there; check it with a short fixed step");
}

void accuracy_monitor::inspect_growth(const progress& state, const measures& found,
                                      const ripple_growth& growth) {
  // The last step may have been cut short to land on a time.
  const double step = state.next_step;
  const std::optional<double> fixed = scales_.given().step;
  if (fixed && growth.error_per_reduction(step) * growth.folds > tolerable_truncation) {
    note(cause::long_step, "a step of ", *fixed,
         " is too long to follow the phases as they separate; use automatic steps, or a step of ",
         advised(
             std::sqrt(tolerable_truncation / 4 / growth.error_per_reduction(1) / growth.folds)));
  }
  // The roundings of an e-fold's steps add up at random. Automatic steps soon grow to 1% of one.
  const double folds_per_step = fixed ? growth.rate * *fixed : std::max(growth.rate * step, 0.01);
  const double gathered = scales_.value_rounding(found) / std::sqrt(folds_per_step);
  if (gathered <= tolerable_rounding * found.spread) return;
  note(cause::rounded_field, "at t = ", state.time, " the field's ripples of ", found.spread,
       " are too small for ", scales_.in_float() ? "float" : "double",
       ", so rounding may decide when and how the phases separate; start from larger noise",
       scales_.in_float() ? ", or use double precision" : "", fixed ? ", or a longer step" : "");
}

}  // namespace gridwright::cahn_hilliard::detail
