// The subcommands, after their arguments are parsed. Each gives the exit status.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gridwright/executor.hpp"
#include "harness.hpp"
#include "run/processes.hpp"
#include "volume/commands.hpp"

namespace gridwright::cli {

struct solver_arguments {
  std::string case_file;
  std::string folder;
  std::vector<std::string> overrides;
  std::string earlier;
  bool resume = false;
  bool no_pictures = false;
};

int run_solver(run::solver_kind kind, const run::processes& all, const executor& where,
               const solver_arguments& given);

/// Makes one word of the numbers after --shape, --crop or -q. A parser that took any number of
/// words there would swallow the files that follow.
std::vector<std::string> with_lists_joined(std::span<char*> words);

/// Shows the progress of `quantile`, `label-sums` or `gradient`, and prints its outcome.
int run_on_volumes(const std::function<volume::outcome(const volume::progress&)>& work);

struct bench_arguments {
  std::vector<std::string> cases;
  std::string json;
  std::string sweep;
  bool list = false;
  bench::everyday_settings everyday;
};

int run_bench(const run::processes& ranks, const executor& where, const bench_arguments& given);

}  // namespace gridwright::cli
