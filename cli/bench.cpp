#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "commands.hpp"
#include "harness.hpp"
#include "io/files.hpp"

namespace gridwright::cli {
namespace {

std::string time_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

// Every name is the benchmark's own, so none needs escaping.
std::string json_of(const std::string& name, const executor& where, const bench::row& found) {
  std::vector<std::string> peers;
  peers.reserve(found.peers.size());
  for (const auto& [peer, seconds] : found.peers)
    peers.push_back(fmt::format(R"("{}": {})", peer, seconds));
  return fmt::format(
      R"(  {{"case": "{}", {}"device": "{}", "seconds": {}, "limit_seconds": {}, "peers": {{{}}}{}}})",
      name, found.workload.empty() ? "" : fmt::format(R"("workload": "{}", )", found.workload),
      where.is_gpu() ? "gpu" : "cpu", found.seconds, found.limit_seconds, fmt::join(peers, ", "),
      found.bytes ? fmt::format(R"(, "bytes": {})", *found.bytes) : "");
}

void print(const std::string& name, const bench::row& found) {
  fmt::print("{:<19} {:<27} {:>10} {:>8.2f} x limit", name, found.workload,
             time_text(found.seconds), found.seconds / found.limit_seconds);
  for (const auto& [peer, seconds] : found.peers)
    fmt::print("   {} {:.2f} x ours", peer, seconds / found.seconds);
  fmt::print("{}{}\n", found.remark.empty() ? "" : "   ", found.remark);
  std::fflush(stdout);
}

const char* unmet_need(const bench::benchmark& wanted, const executor& where, int ranks) {
  if (wanted.needs_gpu && !where.is_gpu()) return "a GPU";
  if (wanted.needs_ranks == (ranks > 1)) return nullptr;
  return ranks > 1 ? "one process" : "several ranks, as from mpirun -n 16 --bind-to none";
}

}  // namespace

int run_bench(const run::processes& ranks, const executor& where, const bench_arguments& given) {
  const std::vector<bench::benchmark> all = bench::all_benchmarks(given.everyday);
  std::vector<bench::benchmark> chosen;
  for (const std::string& name : given.cases) {
    const auto found = std::ranges::find(all, name, &bench::benchmark::name);
    if (found == all.end())
      throw argument_error("bench: there is no case '" + name + "'; --list names them");
    chosen.push_back(*found);
  }
  if (chosen.empty()) chosen = all;
  if (given.list) {
    for (const auto& each : chosen) {
      if (ranks.leads()) fmt::print("{}\n", each.name);
    }
    return 0;
  }
  const std::string& file = given.sweep.empty() ? given.json : given.sweep;
  const io::path folder = std::filesystem::absolute(file.empty() ? "." : file).parent_path();
  if (!std::filesystem::is_directory(folder)) throw io::file_error(folder, "is not a folder");

  if (ranks.leads()) fmt::print("Timing on {}\n", where.description());
  if (!given.sweep.empty()) {
    if (ranks.count() > 1) throw argument_error("bench: --sweep takes one process");
    io::replace_file(given.sweep, bench::sweep_selection(where));
    return 0;
  }
  std::vector<std::string> rows;
  for (const auto& each : chosen) {
    if (const char* need = unmet_need(each, where, ranks.count())) {
      if (!given.cases.empty()) throw error("bench: " + each.name + " needs " + need);
      if (ranks.leads()) fmt::print("{:<19} skipped: it needs {}\n", each.name, need);
      continue;
    }
    ranks.together(
        [] {});  // A case makes its own communicator, which a failed rank would not join.
    each.run(where, [&](const bench::row& found) {
      print(each.name, found);
      rows.push_back(json_of(each.name, where, found));
      if (!given.json.empty())
        io::replace_file(given.json, fmt::format("[\n{}\n]\n", fmt::join(rows, ",\n")));
    });
  }
  return 0;
}

}  // namespace gridwright::cli
