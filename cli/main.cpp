#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "commands.hpp"

namespace {

using gridwright::executor;

struct device_arguments {
  void add_to(CLI::App& command) {
    command.add_option("--device", name, "Where to run; auto takes a GPU if there is one")
        ->transform(CLI::IsMember({"auto", "cpu", "gpu"}, CLI::ignore_case))
        ->capture_default_str();
    command.add_option("--threads", threads, "CPU threads; OpenMP's default if left out")
        ->check(CLI::Range(1, 4096));
  }

  [[nodiscard]] executor choose() const {
    const bool on_gpu = name == "gpu" || (name == "auto" && gridwright::gpu_count() > 0);
    return on_gpu ? executor::gpu() : executor::cpu(threads);
  }

  std::string name = "auto";
  int threads = 0;
};

int complain(std::string cause, int status) {
  std::ranges::replace_if(
      cause, [](unsigned char letter) { return letter < ' '; }, ' ');
  std::fprintf(stderr, "gridwright: %s\n", cause.c_str());
  return status;
}

int run(int count, char** words) {
  CLI::App app("Fast kernels for simulation codes", "gridwright");
  app.set_version_flag("--version", GRIDWRIGHT_VERSION);
  app.require_subcommand(0, 1);
  device_arguments device;

  gridwright::cli::cahn_hilliard_arguments solve;
  CLI::App& solver = *app.add_subcommand("cahn-hilliard", "Solve a Cahn-Hilliard case");
  solver.add_option("case", solve.case_file, "The case's TOML file")->required();
  solver.add_option("--out", solve.folder, "The folder for the results")->required();
  solver.add_flag("--resume", solve.resume, "Go on from the folder's checkpoint");
  solver
      .add_option("--set", solve.overrides,
                  "Override a key, as in time.end=2000; an empty value removes it")
      ->allow_extra_args(false);
  device.add_to(solver);

  gridwright::cli::bench_arguments timing;
  CLI::App& bench =
      *app.add_subcommand("bench", "Time kernels against the memory limit and their peers");
  bench.add_option("cases", timing.cases, "Which cases; all if left out");
  bench.add_option("--json", timing.json, "Also write the results to this file");
  bench.add_option("--sweep", timing.sweep, "Instead, sweep selection and write this CSV file")
      ->excludes("cases", "--json");
  bench.add_flag("--list", timing.list, "Name the cases");
  device.add_to(bench);

  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& failure) {
    return failure.get_exit_code() == 0 ? app.exit(failure) : complain(failure.what(), 2);
  }
  if (solver.parsed()) return run_cahn_hilliard(device.choose(), solve);
  if (bench.parsed()) return run_bench(device.choose(), timing);
  return complain("expected a subcommand; --help lists them", 2);
}

}  // namespace

int main(int count, char** words) {
  try {
    return run(count, words);
  } catch (const std::bad_alloc&) {
    return complain("the host is out of memory", 1);
  } catch (const std::exception& failure) {
    return complain(failure.what(), 1);
  }
}
