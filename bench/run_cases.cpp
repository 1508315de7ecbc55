// Whole runs of the command, with their outputs, in a temporary folder.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "expression/code_cache.hpp"
#include "harness.hpp"
#include "io/hdf5_file.hpp"

namespace gridwright::bench {
namespace {

using detail::formulas::temporary_folder;

/// Runs this very command on PFHub's material, and checks its last output.
double run_command(const executor& where, index_t side, double end, int intervals) {
  const temporary_folder folder(std::filesystem::temp_directory_path());
  io::replace_file(
      folder / "case.toml",
      fmt::format("[grid]\nshape = [{0}, {0}]\nlength = [{0}, {0}]\nboundary = 'periodic'\n"
                  "[model]\nmobility = 5\nkappa = 2\nbarrier = 5\nwells = [0.3, 0.7]\n"
                  "[start]\npreset = 'pfhub-1'\n[time]\nend = {1}\n[output]\nevery = {2}\n",
                  side, end, end / intervals));
  std::vector<std::string> words{
      "gridwright",   "cahn-hilliard", folder / "case.toml",          "--out",
      folder / "out", "--device",      where.is_gpu() ? "gpu" : "cpu"};
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& each : words) arguments.push_back(each.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  int status = -1;
  const double seconds = seconds_once(executor::cpu(), [&] {
    pid_t child = 0;
    if (posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments.data(), environ) == 0)
      waitpid(child, &status, 0);
  });
  posix_spawn_file_actions_destroy(&actions);
  require(status == 0, "the command failed");

  buffer<double> field(executor::cpu(), {side, side});
  const auto mean_of = [&](int output) {
    const std::string name = fmt::format("out/fields/{:05}.h5", output);
    io::hdf5_file(folder / name.c_str()).read<double>("concentration", field);
    return total<double>(executor::cpu(), field) / static_cast<double>(field.size());
  };
  require(io::hdf5_file(folder / "out/fields.h5").shape_of("time") == shape(intervals + 1) &&
              std::abs(mean_of(intervals) - mean_of(0)) < 1e-12,
          "a run lacks outputs, or has lost mass");
  return seconds;
}

/// Writes so many files, and flushes each to the disk.
double plain_write_seconds(index_t side, int files) {
  const temporary_folder folder(std::filesystem::temp_directory_path());
  buffer<double> field(executor::cpu(), {side, side});
  fill_noise(executor::cpu(), field.view(), 0);
  const auto bytes = static_cast<ssize_t>(field.size() * sizeof(double));
  return seconds_once(executor::cpu(), [&] {
    for (int i = 0; i < files; ++i) {
      const int file = open((folder / std::to_string(i).c_str()).c_str(), O_WRONLY | O_CREAT, 0600);
      require(write(file, field.data(), bytes) == bytes && fsync(file) == 0 && close(file) == 0,
              "a plain write failed");
    }
  });
}

/// A small grid's figure is what one more output adds to a run.
void time_outputs(const executor& where, const reporter& report) {
  if (where.is_gpu())
    report({"4096^2", run_command(where, 4096, 50, 20), plain_write_seconds(4096, 21)});
  constexpr int outputs = 150;
  const double added = run_command(where, 200, 50, outputs + 1) - run_command(where, 200, 50, 1);
  report({"small", added / outputs, plain_write_seconds(200, outputs) / outputs});
}

}  // namespace

std::vector<benchmark> run_benchmarks() { return {{"run-outputs", time_outputs}}; }

}  // namespace gridwright::bench
