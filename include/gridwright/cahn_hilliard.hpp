// A Cahn-Hilliard solver in two and three dimensions:
//
//   dc/dt = mobility * laplacian(f'(c) - kappa * laplacian(c)),   f = barrier (c - a)^2 (b - c)^2
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gridwright/detail/access.hpp"
#include "gridwright/error.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright::cahn_hilliard {

struct settings {
  friend bool operator==(const settings&, const settings&) = default;

  /// Two or three axes, of at least 5 cells. Values sit at cell centres.
  shape cells;
  /// The domain's sides, slowest axis first.
  std::array<double, max_rank> length = {};
  /// Whether every axis wraps round. If not, nothing flows through the walls.
  bool periodic = false;
  double mobility = 1;
  double kappa = 1;
  double barrier = 1;
  /// The minima a < b of the free energy density, barrier (c - a)^2 (b - c)^2.
  std::array<double, 2> wells = {-1, 1};
  /// A fixed time step. The run starts with shorter ones, and grows them to this. Without one,
  /// steps are chosen automatically.
  std::optional<double> step = {};
};

/// Throws `argument_error` unless the settings make sense.
void check(const settings& given);

/// The time in which an interface settles. A fixed step beyond about 32 of these is inaccurate.
double relaxation_time(const settings& given);

/// Together with the field at the last two steps, all that a run needs in order to go on with the
/// same bits. A member that a later release adds may be left at its default by those who saved only
/// these.
struct progress {
  double time = 0;
  double last_step = 0;  ///< 0 before the first
  double next_step = 0;
  double start_energy = 0;
  double start_mean = 0;
  double least_energy = 0;
  double mean = 0;    ///< the mean concentration at `energy_time`
  double energy = 0;  ///< the free energy at `energy_time`
  double energy_time = 0;
  index_t steps = 0;
};

/// The solution has stopped making sense, as a rule because the step is too large.
class unstable_error : public error {
 public:
  using error::error;
};

namespace detail {
template <class T>
class fields;
}

/// Steps the Cahn-Hilliard equation in time. It holds three arrays of the grid's shape in the
/// executor's memory, or 64 on a GPU if each has at most 640 KiB. One object serves one host thread
/// at a time.
template <class T>
class solver {
 public:
  /// Starts at time 0. The field may live anywhere; an automatic executor runs where it lives.
  solver(const executor& where, const settings& given, view<const T> start);

  /// Resumes a run from what `concentration`, `previous` and `state` gave.
  solver(const executor& where, const settings& given, view<const T> current,
         view<const T> previous, const progress& state);

  solver(solver&&) noexcept;
  solver& operator=(solver&&) noexcept;
  ~solver();

  /// Takes one step towards a later time, shortened if need be to land on it exactly. Throws
  /// `unstable_error` soon after a run blows up, and at the latest on the step that reaches `time`.
  void step_towards(double time);

  /// Takes steps until it reaches that time exactly.
  void advance_to(double time);

  /// The present free energy. It waits, and throws `unstable_error` if the run has blown up.
  [[nodiscard]] double free_energy();

  [[nodiscard]] const progress& state() const;

  /// Why the results may be off by more than 1%, such as a grid too coarse for the interface, and
  /// what to change. Each is one line. Steps may add to the list, and never remove from it. A
  /// solver that goes on from a saved state starts a new list.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// The field now and one step earlier. Both live in the executor's memory, and are valid until
  /// the next step.
  [[nodiscard]] view<const T> concentration() const;
  [[nodiscard]] view<const T> previous() const;

 private:
  friend struct gridwright::detail::access;
  class run;

  /// `mpi::cahn_hilliard_solver` brings fields that are split.
  solver(std::unique_ptr<detail::fields<T>> levels, const settings& given,
         const std::optional<progress>& state);

  std::unique_ptr<run> run_;
};

template <class Array>
solver(const executor&, const settings&, const Array&)
    -> solver<gridwright::detail::value_of<Array>>;

template <class Array, class Previous>
solver(const executor&, const settings&, const Array&, const Previous&, const progress&)
    -> solver<gridwright::detail::value_of<Array>>;

}  // namespace gridwright::cahn_hilliard
