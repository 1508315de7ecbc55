// The Cahn-Hilliard solver.
#include "gridwright/cahn_hilliard.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include "gridwright/buffer.hpp"
#include "solvers.hpp"

namespace gridwright::python {
namespace {

using cahn_hilliard::progress;
using cahn_hilliard::settings;

/// `progress`, member by member.
using saved_progress =
    std::tuple<double, double, double, double, double, double, double, double, double, index_t>;

class model : public stepped_run<cahn_hilliard::solver> {
 public:
  /// The fields are the start, or with a state the current and the previous level.
  model(const launch_context& at, const nb::tuple& stream, const arrays& fields,
        const std::optional<saved_progress>& state, const std::array<double, max_rank>& length,
        bool periodic, double mobility, double kappa, double barrier,
        const std::array<double, 2>& wells, std::optional<double> step)
      : stepped_run(at, stream, fields.at(0), [&]<class T>(const executor& where, T) {
          const auto current = as_view<const T>(fields[0]);
          const settings given{current.shape(), length,  periodic, mobility,
                               kappa,           barrier, wells,    step};
          if (!state) return cahn_hilliard::solver<T>(where, given, current);
          return cahn_hilliard::solver<T>(
              where, given, current, as_view<const T>(fields.at(1)),
              std::apply([](auto... members) { return progress{members...}; }, *state));
        }) {}

  std::vector<std::string> notes() {
    return locked([](auto& solver) { return solver.notes(); });
  }

  /// Copies as many time levels as there are targets, the current one first, and gives their state.
  saved_progress read(const launch_context& at, const arrays& targets) {
    return locked([&]<class T>(const cahn_hilliard::solver<T>& solver) {
      copy_out<T>(at, targets, [&](std::size_t i) {
        return i == 0 ? solver.concentration() : solver.previous();
      });
      const auto [a, b, c, d, e, f, g, h, i, steps] = solver.state();
      return saved_progress{a, b, c, d, e, f, g, h, i, steps};
    });
  }
};

}  // namespace

void define_cahn_hilliard(nb::module_& module) {
  define_stepped_run<model>(module, "CahnHilliard")
      .def(nb::init<const launch_context&, const nb::tuple&, const arrays&,
                    const std::optional<saved_progress>&, const std::array<double, max_rank>&, bool,
                    double, double, double, const std::array<double, 2>&, std::optional<double>>())
      .def("notes", &model::notes)
      .def("read", &model::read);
}

}  // namespace gridwright::python
