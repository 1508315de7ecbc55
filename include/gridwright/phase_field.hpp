// A solver for the user's own phase-field model, in one to three dimensions. Link
// `gridwright::expression`.
//
//   F = integral of energy + sum over the fields u of (kappa / 2) |grad u|^2,   mu = dF/du
//   du/dt = div(mobility grad mu) + source    if u is conserved
//   du/dt = -mobility mu + source             otherwise
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/detail/access.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/expression.hpp"
#include "gridwright/view.hpp"

namespace gridwright::phase_field {

inline constexpr int most_fields = 20;

/// What a model's formulas are made of: its fields, the coordinates and the time. x runs along the
/// grid's last axis, and y along the one before it.
class variables {
 public:
  variables() = default;

  /// Throws unless each name is a word of its own that a formula's text can hold.
  explicit variables(std::vector<std::string> fields);

  [[nodiscard]] const std::vector<std::string>& fields() const { return fields_; }

  /// A field by its name, or "x", "y", "z" or "t".
  [[nodiscard]] expression operator[](std::string_view name) const;

  /// As `formula::parse`, with all those names and others of the caller's own, such as constants.
  [[nodiscard]] expression parse(std::string_view text, const formula_names& others = {}) const;

 private:
  std::vector<std::string> fields_;
  formula formula_;
  formula_names names_;
};

struct field {
  bool conserved = false;
  double kappa = 0;
  /// Where it falls below 0 during a run, it counts as 0.
  expression mobility = 1;
  expression source = 0;
};

/// What one side of the box does, besides letting nothing through.
struct wall {
  int axis = 0;
  bool is_high = false;
  /// For each unit of area, such as that of wetting. It reads the cells that touch the wall.
  expression energy = 0;
  /// The fields that it holds at a value, by name. A value may depend on the place and the time.
  std::map<std::string, expression> values = {};
};

struct settings {
  /// One to three axes, slowest first. Values sit at cell centres.
  shape cells;
  std::array<double, max_rank> length = {};
  /// The box's low corner.
  std::array<double, max_rank> origin = {};
  /// The axes that wrap round. Nothing flows through the walls of the others.
  per_axis<bool> periodic = false;

  phase_field::variables variables = {};
  expression energy = 0;
  /// One for each of the variables' fields, in their order.
  std::vector<field> fields = {};
  std::vector<wall> walls = {};

  /// Boltzmann's constant times the temperature, for thermal noise.
  double temperature = 0;
  std::int64_t seed = 0;

  /// A fixed time step. The run starts with shorter ones, and grows them to this. Without one,
  /// steps are chosen automatically.
  std::optional<double> step = {};
};

/// Throws `argument_error` unless the settings make sense.
void check(const settings& given);

/// What a run keeps of each field.
struct field_progress {
  double start_mean = 0;
  double mean = 0;   ///< at `energy_time`
  double scale = 0;  ///< the greatest root mean square of its departure from the first mean
  // Bounds over the grid, which the steps are made stable for.
  double mobility = 0;
  double stiffness = 0;  ///< the mobility times the energy's curvature
  double reaction = 0;   ///< how fast its source changes with the fields
};

/// Together with the fields at the last two steps, all that a run needs in order to go on with the
/// same bits.
struct progress {
  double time = 0;
  double start_time = 0;
  double last_step = 0;  ///< 0 before the first
  double next_step = 0;
  double first_step = 0;
  double start_energy = 0;
  double energy = 0;  ///< the free energy at `energy_time`
  double energy_time = 0;
  index_t steps = 0;
  /// The bounds are found again after so many steps in all, and then after the interval.
  index_t next_survey = 0;
  index_t survey_interval = 1;
  std::vector<field_progress> fields = {};
};

/// The run cannot go on. The message says where and when.
using cahn_hilliard::unstable_error;

/// Arrays of the grid's shape. They may live anywhere, and are copied.
template <class T>
struct initial_state {
  std::vector<view<const T>> fields;
  /// If it is given, only the cells in which it is not 0 exist.
  view<const std::uint8_t> mask = {};
  double time = 0;
  /// To resume a run: what its solver's `previous` and `state` gave.
  std::vector<view<const T>> previous = {};
  std::optional<progress> state = {};
};

namespace detail {
template <class T>
class domain;
}

/// Steps a model in time. It holds up to five arrays for each field in the executor's memory, and
/// compiles the model as `formula_plan` does. One object serves one host thread at a time.
template <class T>
class solver {
 public:
  /// An automatic executor runs where the first field lives. It throws `argument_error` if the mask
  /// is empty, or if a formula is not finite or a mobility is negative in some cell.
  solver(const executor& where, const settings& given, const initial_state<T>& start);

  solver(solver&&) noexcept;
  solver& operator=(solver&&) noexcept;
  ~solver();

  /// Takes one step towards a later time, shortened if need be to land on it exactly. Throws
  /// `unstable_error` if the run cannot go on.
  void step_towards(double time);

  /// Takes steps until it reaches that time exactly.
  void advance_to(double time);

  /// These wait, and throw `unstable_error` if the run has blown up. A mean is over the mask.
  [[nodiscard]] double free_energy();
  [[nodiscard]] std::vector<double> means();

  [[nodiscard]] const progress& state() const;

  /// A field now and one step earlier, by its place among the variables. It is 0 outside the mask,
  /// lives in the executor's memory, and is valid until the next step.
  [[nodiscard]] view<const T> current(int field) const;
  [[nodiscard]] view<const T> previous(int field) const;

 private:
  friend struct gridwright::detail::access;
  class run;

  /// `mpi::phase_field_solver` brings a grid that is split.
  solver(std::unique_ptr<detail::domain<T>> cells, const settings& given,
         const initial_state<T>& start);

  std::unique_ptr<run> run_;
};

/// Fills arrays with formulas of the place and the time, such as a start's or a mask's. They are
/// computed in double. The arrays have one shape and live where the executor runs. They hold the
/// grid's cells from a corner on.
template <class T>
void sample(const executor& where, const settings& given, const std::vector<expression>& formulas,
            const std::vector<view<T>>& outputs, double time = 0,
            const std::array<index_t, max_rank>& corner = {});

}  // namespace gridwright::phase_field
