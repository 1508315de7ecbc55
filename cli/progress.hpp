// A line on the terminal that shows how far a run is, and how long it has left.
#pragma once

#include <chrono>
#include <deque>
#include <string>

namespace gridwright::cli {

/// Such as "42 s" or "3 h 05 min".
std::string duration_text(double seconds);

/// Shows nothing unless standard error is a terminal.
class progress_line {
 public:
  explicit progress_line(double end);
  ~progress_line();
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;

  void update(double time, double step, double energy);

 private:
  using clock = std::chrono::steady_clock;

  struct sample {
    clock::time_point when;
    double time;
  };

  double end_;
  bool on_terminal_;
  std::deque<sample> recent_;
};

}  // namespace gridwright::cli
