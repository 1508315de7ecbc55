// Which solver, a case file, and after each zero byte a value of --set.
#include "run/case.hpp"

#include "fuzz.hpp"

using namespace gridwright;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  fuzz::input given(bytes, count);
  const auto kind = static_cast<run::solver_kind>(given.below(2));
  const std::string text = given.until('\0');
  std::vector<std::string> overrides;
  while (!given.rest().empty()) overrides.push_back(given.until('\0'));
  run::simulation_case first;
  if (!fuzz::accepts([&] { first = run::parse_case(kind, text, "case.toml", overrides); }))
    return 0;

  const std::vector<double> times = first.output_times();
  fuzz::require(times.front() == 0 && times.back() == first.end &&
                    std::ranges::adjacent_find(times, std::greater_equal()) == times.end(),
                "output times that rise from 0 to the end");
  // A run must be able to go on from the case that it stores, so this may not throw.
  run::check_resumable(run::parse_case(kind, first.text, "checkpoint.h5"), first);
  return 0;
}
