// The Cahn-Hilliard solver. It stays on the stream that it was made on.
#include "gridwright/cahn_hilliard.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include <chrono>
#include <variant>

#include "gridwright/buffer.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

using cahn_hilliard::progress;
using cahn_hilliard::settings;

/// `progress`, member by member.
using saved_progress =
    std::tuple<double, double, double, double, double, double, double, double, double, index_t>;
using any_solver = std::variant<cahn_hilliard::solver<float>, cahn_hilliard::solver<double>>;

class model {
 public:
  /// The fields are the start, or with a state the current and the previous level.
  model(const launch_context& at, const nb::tuple& stream, const arrays& fields,
        const std::optional<saved_progress>& state, const std::array<double, max_rank>& length,
        bool periodic, double mobility, double kappa, double barrier,
        const std::array<double, 2>& wells, std::optional<double> step)
      : where_(executor_of(at)),
        stream_(stream),
        solver_(
            make(fields, {{}, length, periodic, mobility, kappa, barrier, wells, step}, state)) {
    wait_if_asked(at);
  }

  void step_towards(double time) {
    locked([&](auto& solver) { solver.step_towards(time); });
  }

  /// Steps for a moment only, so that Python can see a signal. True once `time` is reached.
  bool advance_awhile(double time) {
    using clock = std::chrono::steady_clock;
    const auto pause = clock::now() + std::chrono::milliseconds(50);
    return locked([&](auto& solver) {
      while (solver.state().time != time && clock::now() < pause) solver.step_towards(time);
      return solver.state().time == time;
    });
  }

  double free_energy() {
    return locked([](auto& solver) { return solver.free_energy(); });
  }

  std::vector<std::string> notes() {
    return locked([](auto& solver) { return solver.notes(); });
  }

  /// Copies as many time levels as there are targets, the current one first, and gives their state.
  saved_progress read(const launch_context& at, const arrays& targets) {
    return locked([&]<class T>(const cahn_hilliard::solver<T>& solver) {
      if (!targets.empty()) {
        // The targets belong to the caller's stream, which may be another.
        executor_of(at).synchronize();
        copy(where_, solver.concentration(), as_view<T>(targets[0]));
        if (targets.size() > 1) copy(where_, solver.previous(), as_view<T>(targets[1]));
        where_.synchronize();
      }
      const auto [a, b, c, d, e, f, g, h, i, steps] = solver.state();
      return saved_progress{a, b, c, d, e, f, g, h, i, steps};
    });
  }

 private:
  any_solver make(const arrays& fields, settings given,
                  const std::optional<saved_progress>& state) const {
    const nb::gil_scoped_release released;
    return with_float(fields.at(0), [&]<class T>(T) -> any_solver {
      const auto current = as_view<const T>(fields[0]);
      given.cells = current.shape();
      if (!state) return cahn_hilliard::solver<T>(where_, given, current);
      return cahn_hilliard::solver<T>(
          where_, given, current, as_view<const T>(fields.at(1)),
          std::apply([](auto... members) { return progress{members...}; }, *state));
    });
  }

  template <class Body>
  std::invoke_result_t<Body, cahn_hilliard::solver<float>&> locked(const Body& body) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return std::visit(body, solver_);
  }

  executor where_;
  nb::object stream_;
  any_solver solver_;
  std::mutex mutex_;
};

}  // namespace

void define_cahn_hilliard(nb::module_& module) {
  nb::class_<model>(module, "CahnHilliard")
      .def(nb::init<const launch_context&, const nb::tuple&, const arrays&,
                    const std::optional<saved_progress>&, const std::array<double, max_rank>&, bool,
                    double, double, double, const std::array<double, 2>&, std::optional<double>>())
      .def("step_towards", &model::step_towards)
      .def("advance_awhile", &model::advance_awhile)
      .def("free_energy", &model::free_energy)
      .def("notes", &model::notes)
      .def("read", &model::read);
}

}  // namespace gridwright::python
