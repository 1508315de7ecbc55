// An exact sum of doubles by schoolbook arithmetic, rounded by the C library's reader.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace gridwright::testing {

class exact_truth {
 public:
  void add(double value) {
    if (!std::isfinite(value)) {
      not_finite_ += value;
      return;
    }
    int exponent = 0;
    auto whole = static_cast<std::int64_t>(std::ldexp(std::frexp(value, &exponent), 53));
    const int place = exponent - 53 + point;
    whole *= 1 << place % 4;
    for (int digit = place / 4; whole != 0; ++digit, whole /= 16) digits_[digit] += whole % 16;
  }

  [[nodiscard]] double rounded() const {
    if (not_finite_ != 0) return std::isnan(not_finite_) ? NAN : not_finite_;
    for (const int sign : {1, -1}) {
      std::string text(digits_.size(), '0');
      std::int64_t carry = 0;
      for (std::size_t i = 0; i < digits_.size(); ++i, carry >>= 4) {
        carry += sign * digits_[i];
        text[text.size() - 1 - i] = "0123456789abcdef"[carry & 15];
      }
      if (carry == 0) return sign * std::strtod(("0x" + text + "p-1128").c_str(), nullptr);
    }
    return NAN;
  }

 private:
  static constexpr int point = 1128;

  std::array<std::int64_t, 560> digits_{};
  double not_finite_ = 0;
};

}  // namespace gridwright::testing
