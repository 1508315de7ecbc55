// The phase-field solver.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "core/per_axis.hpp"
#include "gridwright/buffer.hpp"
#include "phase_field/saved.hpp"
#include "solvers.hpp"

namespace gridwright::python {
namespace {

using named_numbers = std::map<std::string, double>;

class phase_field_run : public stepped_run<phase_field::solver> {
 public:
  /// The levels are the fields, and with a state then the previous ones.
  phase_field_run(const launch_context& at, const nb::tuple& stream,
                  const phase_field::settings& given, const arrays& levels,
                  const std::optional<array>& mask, double time,
                  const std::optional<named_numbers>& state)
      : stepped_run(at, stream, levels.at(0),
                    [&]<class T>(const executor& where, T) {
                      return phase_field::solver<T>(where, given,
                                                    start_of<T>(given, levels, mask, time, state));
                    }),
        names_(given.variables.fields()) {}

  /// Copies the fields of these numbers, and gives their state. The previous ones count on from
  /// the current ones.
  named_numbers read(const launch_context& at, const std::vector<int>& which,
                     const arrays& targets) {
    return locked([&]<class T>(const phase_field::solver<T>& solver) {
      const int count = static_cast<int>(names_.size());
      copy_out<T>(at, targets, [&](std::size_t i) {
        return which.at(i) < count ? solver.current(which[i]) : solver.previous(which[i] - count);
      });
      named_numbers state;
      phase_field::detail::for_each_number(
          solver.state(), names_,
          [&](const char* name, auto value) { state[name] = static_cast<double>(value); });
      return state;
    });
  }

  std::vector<double> means() {
    return locked([](auto& solver) { return solver.means(); });
  }

 private:
  template <class T>
  static phase_field::initial_state<T> start_of(const phase_field::settings& given,
                                                const arrays& levels,
                                                const std::optional<array>& mask, double time,
                                                const std::optional<named_numbers>& state) {
    phase_field::initial_state<T> start{.time = time};
    for (const array& each : levels) {
      (start.fields.size() < given.fields.size() ? start.fields : start.previous)
          .push_back(as_view<const T>(each));
    }
    if (mask) start.mask = as_view<const std::uint8_t>(*mask);
    if (!state) return start;
    start.state.emplace().fields.resize(given.fields.size());
    phase_field::detail::for_each_number(*start.state, given.variables.fields(),
                                         [&]<class Number>(const char* name, Number& value) {
                                           value = static_cast<Number>(state->at(name));
                                         });
    return start;
  }

  std::vector<std::string> names_;
};

phase_field::settings settings_of(
    const phase_field::variables& names, const std::vector<index_t>& cells,
    const std::array<double, max_rank>& length, const std::array<double, max_rank>& origin,
    const std::vector<bool>& periodic, const expression& energy,
    const std::vector<std::tuple<bool, double, expression, expression>>& fields,
    const std::vector<std::tuple<int, bool, expression, std::map<std::string, expression>>>& walls,
    double temperature, std::int64_t seed, std::optional<double> step) {
  const per_axis<bool> wraps = detail::for_axes("PhaseField", periodic, false);
  phase_field::settings made{shape(cells), length, origin,      wraps, names, energy,
                             {},           {},     temperature, seed,  step};
  for (const auto& [conserved, kappa, mobility, source] : fields)
    made.fields.push_back({conserved, kappa, mobility, source});
  for (const auto& [axis, is_high, own_energy, values] : walls)
    made.walls.push_back({axis, is_high, own_energy, values});
  return made;
}

}  // namespace

void define_phase_field(nb::module_& module) {
  nb::class_<phase_field::variables>(module, "Variables")
      .def(nb::init<std::vector<std::string>>())
      .def("__getitem__", &phase_field::variables::operator[])
      .def("parse", [](const phase_field::variables& names, std::string_view text) {
        return names.parse(text);
      });
  const nb::class_<phase_field::settings> opaque(module, "PhaseFieldSettings");
  module.def("phase_field_settings", settings_of);
  define_stepped_run<phase_field_run>(module, "PhaseField")
      .def(nb::init<const launch_context&, const nb::tuple&, const phase_field::settings&,
                    const arrays&, const std::optional<array>&, double,
                    const std::optional<named_numbers>&>())
      .def("read", &phase_field_run::read)
      .def("means", &phase_field_run::means);
}

}  // namespace gridwright::python
