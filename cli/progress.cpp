#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <utility>

namespace gridwright::cli {

std::string duration_text(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  const double minutes = std::floor(seconds / 60);
  if (minutes < 60)
    return fmt::format("{} min {:02} s", minutes, std::floor(std::fmod(seconds, 60)));
  return fmt::format("{} h {:02} min", std::floor(minutes / 60), std::fmod(minutes, 60));
}

progress_line::progress_line(double end) : end_(end), on_terminal_(isatty(STDERR_FILENO) != 0) {}

progress_line::~progress_line() { erase(); }

void progress_line::erase() const {
  if (recent_.size() > 1) std::fputs("\r\033[K", stderr);
}

void progress_line::update(double time, double step, double energy) {
  if (!on_terminal_) return;
  const auto now = clock::now();
  if (!recent_.empty() && now - recent_.back().when < std::chrono::milliseconds(200)) return;
  recent_.push_back({now, time});
  if (recent_.size() == 1) return;
  // Steps lengthen as a run goes on, so only its last few seconds predict the rest.
  if (recent_.size() > 15) recent_.pop_front();
  const double seconds = std::chrono::duration<double>(now - recent_.front().when).count();
  const double left = (end_ - time) * seconds / (time - recent_.front().time);
  fmt::print(stderr, "\r\033[K{:3.0f}%  t = {:.6g}  step {:.3g}  F = {:.6g}  {} left",
             100 * time / end_, time, step, energy, duration_text(left));
}

stage_line::stage_line() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

stage_line::~stage_line() {
  if (on_terminal_) std::fputs("\r\033[K", stderr);
}

void stage_line::update(const std::string& stage, std::optional<double> fraction) {
  const int percent = fraction ? static_cast<int>(100 * *fraction) : -1;
  if (!on_terminal_ || (std::exchange(percent_, percent) == percent && fraction)) return;
  // A line that wrapped could not be erased.
  fmt::print(stderr, "\r\033[K{}{}", stage.substr(0, 72),
             fraction ? fmt::format(" {}%", percent) : "");
}

}  // namespace gridwright::cli
