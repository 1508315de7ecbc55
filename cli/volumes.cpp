#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "commands.hpp"
#include "io/files.hpp"
#include "progress.hpp"

namespace gridwright::cli {

std::vector<std::string> with_lists_joined(std::span<char*> words) {
  const auto goes_on = [](const std::string& option, const std::string& word) {
    const bool takes_list =
        option == "--shape" || option == "--crop" || option == "-q" || option == "--quantiles";
    const char* letters =
        option == "--shape" || option == "--crop" ? "0123456789:,;-x()[]" : "0123456789.,;-+eE%[]";
    std::error_code absent;
    return takes_list && word != "--" && word.find_first_not_of(letters) == std::string::npos &&
           !std::filesystem::exists(word, absent);
  };
  std::vector<std::string> joined;
  for (const std::string word : words) {
    if (joined.size() >= 2 && goes_on(joined[joined.size() - 2], word)) {
      joined.back() += " " + word;
    } else {
      joined.push_back(word);
    }
  }
  return joined;
}

int run_on_volumes(const std::function<volume::outcome(const volume::progress&)>& work) {
  // A limit on file size is then reported as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  volume::outcome result;
  {
    stage_line line;
    result = work([&](const std::string& stage, std::optional<double> fraction) {
      line.update(stage, fraction);
    });
  }
  if (std::fputs(result.csv.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw io::file_error("standard output", std::string("cannot write: ") + std::strerror(errno));
  for (const std::string& note : result.notes) fmt::print(stderr, "{}\n", note);
  return 0;
}

}  // namespace gridwright::cli
