// The subcommands, after their arguments are parsed. Each gives the exit status.
#pragma once

#include <string>
#include <vector>

#include "gridwright/executor.hpp"

namespace gridwright::cli {

struct cahn_hilliard_arguments {
  std::string case_file;
  std::string folder;
  std::vector<std::string> overrides;
  bool resume = false;
};

int run_cahn_hilliard(const executor& where, const cahn_hilliard_arguments& given);

struct bench_arguments {
  std::vector<std::string> cases;
  std::string json;
  std::string sweep;
  bool list = false;
};

int run_bench(const executor& where, const bench_arguments& given);

}  // namespace gridwright::cli
