#include <CLI/CLI.hpp>
#include <cstdio>

#include "commands.hpp"
#include "core/gpu.hpp"
#include "io/text.hpp"

namespace {

using gridwright::executor;
using gridwright::run::processes;
namespace volume = gridwright::volume;

struct device_arguments {
  void add_to(CLI::App& command) {
    command.add_option("--device", name, "Where to run; auto takes a GPU if one works")
        ->transform(CLI::IsMember({"auto", "cpu", "gpu"}, CLI::ignore_case))
        ->capture_default_str();
    command.add_option("--threads", threads, "CPU threads; OpenMP's default if left out")
        ->check(CLI::Range(1, 4096));
  }

  void add_mpi_options_to(CLI::App& command) {
    command.add_flag_function(
        "--device-buffers,!--no-device-buffers", [this](auto count) { device_buffers = count > 0; },
        "Whether MPI is CUDA-aware; by default, only if Open MPI 5 or later says so");
  }

  [[nodiscard]] executor choose(const processes& all) const {
    if (device_buffers) all.use_device_buffers(*device_buffers);
    if (name == "gpu") return all.gpu();
    if (name == "cpu" || gridwright::detail::gpu::installed() == 0) return all.cpu(threads);
    try {
      return all.gpu();
    } catch (const gridwright::device_error& failure) {
      const std::string_view cause = failure.what();
      std::fprintf(stderr, "gridwright: using the CPU, as %s\n",
                   std::string(cause.substr(cause.find(": ") + 2)).c_str());
      return all.cpu(threads);
    }
  }

  std::string name = "auto";
  int threads = 0;
  std::optional<bool> device_buffers;
};

constexpr const char* volume_help = "A TIFF, folder of slices, .npy, FILE.h5[:DATASET] or raw file";

void add_input_options(CLI::App& command, volume::input_options& given) {
  command.add_option("--crop", given.crop, "The box to take from each input, as in 0:32,:,16:48");
  command.add_option("--shape", given.shape, "The extents of raw files, as Z,Y,X");
  command.add_option("--dtype", given.dtype, "The type of raw files, or a list with one for each")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join);
}

CLI::App& add_quantile(CLI::App& app, volume::quantile_request& given) {
  CLI::App& command = *app.add_subcommand("quantile", "Print a volume's exact quantiles as CSV");
  command.add_option("volume", given.volume, volume_help)->required();
  command.add_option("-q,--quantiles", given.fractions, "Fractions from 0 to 1, as in 0.1 0.5")
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::Join);
  command.add_option("--method", given.method, "linear, lower, higher, nearest or midpoint")
      ->capture_default_str();
  command.add_flag("--skip-nan", given.skip_nan, "Leave NaNs out; otherwise any NaN gives NaN");
  add_input_options(command, given.inputs);
  return command;
}

CLI::App& add_label_sums(CLI::App& app, volume::label_request& given) {
  CLI::App& command =
      *app.add_subcommand("label-sums", "Print each label's count and exact sums as CSV");
  command.add_option("labels", given.labels, volume_help)->required();
  command.add_option("fields", given.fields, "The volumes to sum");
  command.add_option("--background", given.background, "The label to skip, or none")
      ->capture_default_str();
  add_input_options(command, given.inputs);
  return command;
}

CLI::App& add_gradient(CLI::App& app, volume::gradient_request& given) {
  CLI::App& command = *app.add_subcommand(
      "gradient", "Write the D3Q19 gradient in a volume's pores, and print its porosity");
  command.add_option("volume", given.volume, volume_help)->required();
  command.add_option("--solid", given.solid, "The value of solid voxels; all others are pore")
      ->required();
  command.add_option("--out", given.out, "The HDF5 file to write; a .png goes beside it")
      ->required();
  command.add_option_function<std::string>(
      "--field", [&given](const std::string& name) { given.field = name; },
      "The volume to differentiate; the pore mask if left out");
  command.add_option("--scheme", given.scheme, "mixed, central or biased")->capture_default_str();
  command
      .add_option("--boundary", given.boundary, "reflect, periodic, nearest, mirror or constant")
      ->capture_default_str();
  command.add_option("--spacing", given.spacing, "The side of a voxel")->capture_default_str();
  command.add_option("--precision", given.precision, "double or float")->capture_default_str();
  command.add_flag("--everywhere", given.everywhere, "Differentiate in solid voxels too");
  add_input_options(command, given.inputs);
  return command;
}

CLI::App& add_pores(CLI::App& app, volume::pore_request& given) {
  CLI::App& command = *app.add_subcommand(
      "pores", "Measure a scan's pores, surface and tortuosity, and print them as CSV");
  command.add_option("scan", given.scan, volume_help)->required();
  command.add_option("--pore", given.pore,
                     "The pores' values: one, or LOW:HIGH, as in 0, 10:75 or :otsu");
  command.add_option("--solid", given.solid, "Instead, the solid's values");
  command.add_option("--denoise", given.denoise, "none, or median for a 3x3x3 filter first")
      ->capture_default_str();
  command.add_option("--connectivity", given.connectivity, "6, 18 or 26 neighbours")
      ->capture_default_str();
  command.add_option("--tortuosity", given.tortuosity, "The axes to solve along, as in z or zyx");
  command.add_option("--spacing", given.spacing, "The side of a voxel")->capture_default_str();
  command.add_option("--out", given.out,
                     "A folder for the table of pores, the labels and pictures");
  add_input_options(command, given.inputs);
  return command;
}

int complain(const char* cause, int status) {
  std::fprintf(stderr, "gridwright: %s\n", gridwright::io::one_line(cause).c_str());
  return status;
}

CLI::App& add_solver(CLI::App& app, gridwright::run::solver_kind kind, const char* purpose,
                     gridwright::cli::solver_arguments& given) {
  CLI::App& command = *app.add_subcommand(name_of(kind), purpose);
  command.add_option("case", given.case_file, "The case's TOML file")->required();
  command.add_option("--out", given.folder, "The folder for the results")->required();
  command.add_flag("--resume", given.resume, "Go on from the folder's checkpoint");
  command.add_option("--from", given.earlier,
                     "Start from an earlier run's folder or output, at its time");
  command
      .add_option("--set", given.overrides,
                  "Override a key, as in time.end=2000; an empty value removes it")
      ->allow_extra_args(false);
  command.add_flag("--no-pictures", given.no_pictures, "Draw no pictures");
  command.footer(describe_keys(kind));
  return command;
}

int run(const processes& all, int count, char** words) {
  CLI::App app("Fast kernels for simulation codes", "gridwright");
  app.set_version_flag("--version", GRIDWRIGHT_VERSION);
  app.require_subcommand(0, 1);
  device_arguments device;

  using gridwright::run::solver_kind;
  gridwright::cli::solver_arguments solve;
  CLI::App& quartic =
      add_solver(app, solver_kind::cahn_hilliard, "Solve a Cahn-Hilliard case", solve);
  CLI::App& general =
      add_solver(app, solver_kind::phase_field, "Solve your own phase-field model", solve);
  for (CLI::App* command : {&quartic, &general}) {
    device.add_to(*command);
    device.add_mpi_options_to(*command);
  }

  volume::quantile_request ranks;
  volume::label_request sums;
  volume::gradient_request slopes;
  volume::pore_request survey;
  CLI::App& pores = add_pores(app, survey);
  CLI::App& quantile = add_quantile(app, ranks);
  CLI::App& label_sums = add_label_sums(app, sums);
  CLI::App& gradient = add_gradient(app, slopes);
  for (CLI::App* command : {&pores, &quantile, &label_sums, &gradient}) device.add_to(*command);

  gridwright::cli::bench_arguments timing;
  CLI::App& bench =
      *app.add_subcommand("bench", "Time kernels against the memory limit and their peers");
  bench.add_option("cases", timing.cases, "Which cases; all if left out");
  bench.add_option("--json", timing.json, "Also write the results to this file");
  bench.add_option("--sweep", timing.sweep, "Instead, sweep selection and write this CSV file")
      ->excludes("cases", "--json");
  bench.add_option("--seed", timing.everyday.seed, "What the case everyday draws its calls from");
  bench.add_option("--draws", timing.everyday.draws, "How many calls it draws of each kind")
      ->check(CLI::Range(1, 10000));
  bench
      .add_option("--kind", timing.everyday.kinds,
                  "Time this kind of everyday call alone; may be repeated")
      ->allow_extra_args(false);
  bench.add_flag("--list-draws", timing.everyday.lists_draws, "Report every drawn call");
  bench.add_flag("--list", timing.list, "Name the cases");
  device.add_to(bench);
  device.add_mpi_options_to(bench);

  try {
    const auto joined = gridwright::cli::with_lists_joined(std::span(words, count).subspan(1));
    app.parse(std::vector<std::string>(joined.rbegin(), joined.rend()));
  } catch (const CLI::ParseError& failure) {
    if (failure.get_exit_code() != 0) return all.leads() ? complain(failure.what(), 2) : 2;
    return all.leads() ? app.exit(failure) : 0;
  }
  if (quartic.parsed() || general.parsed()) {
    const solver_kind kind =
        general.parsed() ? solver_kind::phase_field : solver_kind::cahn_hilliard;
    return run_solver(kind, all, device.choose(all), solve);
  }
  if (bench.parsed()) return run_bench(all, device.choose(all), timing);
  const auto on_volumes = [&](auto work, const auto& request) {
    return gridwright::cli::run_on_volumes(
        [&](const volume::progress& show) { return work(device.choose(all), request, show); });
  };
  if (pores.parsed()) return on_volumes(volume::measure_pores, survey);
  if (quantile.parsed()) return on_volumes(volume::find_quantiles, ranks);
  if (label_sums.parsed()) return on_volumes(volume::sum_labels, sums);
  if (gradient.parsed()) return on_volumes(volume::write_gradient, slopes);
  return complain("expected a subcommand; --help lists them", 2);
}

}  // namespace

int main(int count, char** words) {
  std::optional<processes> all;
  try {
    int status = 0;
    const std::string_view name = count > 1 ? words[1] : "";
    all.emplace(name == "cahn-hilliard" || name == "phase-field" || name == "bench").together([&] {
      status = run(*all, count, words);
    });
    return status;
  } catch (const std::bad_alloc&) {
    return complain("the host is out of memory", 1);
  } catch (const std::exception& failure) {
    return !all || all->leads() ? complain(failure.what(), 1) : 1;
  }
}
