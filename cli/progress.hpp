// Lines on the terminal that show how far a command is.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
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

  /// Makes way for other output, until the next update.
  void erase() const;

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

/// The same for work that goes in stages.
class stage_line {
 public:
  stage_line();
  ~stage_line();
  stage_line(const stage_line&) = delete;
  stage_line& operator=(const stage_line&) = delete;

  void update(const std::string& stage, std::optional<double> fraction);

 private:
  bool on_terminal_;
  int percent_ = -1;
};

}  // namespace gridwright::cli
