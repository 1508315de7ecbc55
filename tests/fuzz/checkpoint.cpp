// The choices that change a sound checkpoint. A run then goes on from it, with the real loop and
// step controller, and with fields that stand still in place of the kernels.
#include "cahn_hilliard/fields.hpp"
#include "hdf5_writing.hpp"
#include "run/steps.hpp"

using namespace gridwright;

namespace {

constexpr const char* case_text = R"(
grid = {shape = [5, 6], length = [5, 6], boundary = "periodic"}
model = {mobility = 5, kappa = 2, barrier = 5, wells = [0.3, 0.7]}
start = {mean = 0.5}
time = {end = 3}
output = {times = [1, 2]}
)";

struct still_fields : cahn_hilliard::detail::fields<double> {
  using measures = cahn_hilliard::detail::measures;

  void factor(const cahn_hilliard::detail::implicit_weights&) override {}
  void compute_next(const cahn_hilliard::detail::step_weights&,
                    const cahn_hilliard::detail::outlook&) override {}
  measures measure_next(const cahn_hilliard::detail::baseline&) override {
    return measure_current(0);
  }
  measures measure_current(double) override { return {.energy = 1, .mean = 0.5}; }
  void accept() override {}
  [[nodiscard]] view<const double> current() const override { return {}; }
  [[nodiscard]] view<const double> previous() const override { return {}; }
};

double changed(fuzz::input& given, double sound) {
  const int choice = given.below(8);
  if (choice == 7) return given.number<double>();
  return choice == 6 ? given.one_of<double>({0, -1, 0.5, 2, 3, 1e-320, 1e308, INFINITY, NAN})
                     : sound;
}

/// Each object is at times absent, or of any shape and type.
void write_checkpoint(fuzz::input& given, const std::string& text) {
  io::prepare_hdf5();
  const fuzz::handle file = H5Fcreate("checkpoint.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  fuzz::require(file >= 0, "the reader to have closed its file");
  const auto keeps_form = [&](const char* name) {
    const int choice = given.below(32);
    if (choice == 30) fuzz::add_any_attribute(given, file, name);
    if (choice == 31) fuzz::add_any_dataset(given, file, name);
    return choice < 30;
  };
  const auto set = [&](const char* name, hid_t type, auto value) {
    if (!keeps_form(name)) return;
    const fuzz::handle space = H5Screate(H5S_SCALAR);
    H5Awrite(fuzz::handle(H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT)), type,
             &value);
  };
  const auto write = [&](const char* name, const std::vector<hsize_t>& extents,
                         std::vector<double> values) {
    if (!keeps_form(name)) return;
    for (std::size_t i = 0; i < std::min<std::size_t>(values.size(), 4); ++i)
      values[i] = changed(given, values[i]);
    const fuzz::handle space = fuzz::space_of(extents);
    const fuzz::handle array =
        H5Dcreate2(file, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Dwrite(array, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
  };

  set("format_version", H5T_NATIVE_DOUBLE, changed(given, 1));
  for (const char* name : {"time", "last_step", "next_step", "start_energy", "start_mean",
                           "least_energy", "mean", "energy", "energy_time", "steps"}) {
    set(name, H5T_NATIVE_DOUBLE, changed(given, 1));
  }
  write("output_times", {2}, {0, 1});
  write("free_energy", {2, 2}, {0, 1, 1, 1});
  for (const char* name : {"concentration", "previous"})
    write(name, {5, 6}, std::vector<double>(30, 0.5));
  const fuzz::handle text_type = H5Tcopy(H5T_C_S1);
  H5Tset_size(text_type, H5T_VARIABLE);
  H5Tset_cset(text_type, given.one_of({H5T_CSET_UTF8, H5T_CSET_ASCII}));
  std::string stored = text;
  const std::size_t place = given.below(static_cast<int>(text.size()));
  const std::string_view patch = given.take(given.below(8));
  set("case", text_type, stored.replace(place, patch.size(), patch).c_str());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  static const run::simulation_case cases[] = {
      run::parse_case(run::solver_kind::cahn_hilliard, case_text, "case.toml"),
      run::parse_case(run::solver_kind::cahn_hilliard, case_text, "case.toml", {"time.step=0.5"})};
  fuzz::input given(bytes, count);
  const run::simulation_case& now = cases[given.below(2)];
  write_checkpoint(given, now.text);
  fuzz::accepts([&] {
    const run::run_record record = run::read_saved_record(".", now);
    const shape cells = now.grid().cells;
    std::vector<double> values(cells.size());
    for (const int number : {0, 1})
      run::read_saved_array<double>(".", now, number, {}, {values.data(), cells});
    run::any_solver<double> solver = detail::access::make<cahn_hilliard::solver<double>>(
        std::make_unique<still_fields>(), std::get<0>(now.settings), std::get<0>(record.state));
    int steps = 0;
    const auto save = [](const run::run_record& saved, const run::saving&) {
      const std::vector<double>& times = saved.output_times;
      fuzz::require(std::ranges::adjacent_find(times, std::not_fn(std::less())) == times.end(),
                    "output times that rise");
    };
    run::run_steps(solver, now, record,
                   {[](const auto&, std::size_t) {}, [&](const auto&) { return ++steps < 100; }},
                   {[] {}, save, [](bool saves, bool stops) { return std::pair(saves, stops); }});
  });
  return 0;
}
