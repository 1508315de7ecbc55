// What the tests share: a fixture for each device, seeded numbers, and arrays with odd layouts.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "gridwright/buffer.hpp"
#include "gridwright/error.hpp"

namespace gridwright::testing {

/// Runs a test on the CPU, and on the GPU or else reports a skip.
class on_device : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::string(GetParam()) == "cpu") return;
    where = executor::best();
    if (gpu_count() == 0) GTEST_SKIP() << "no GPU";
    ASSERT_TRUE(where.is_gpu());
  }

  executor where = executor::cpu();
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a class name
#define GRIDWRIGHT_ON_EACH_DEVICE(suite)                             \
  class suite : public gridwright::testing::on_device {};            \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "gpu"), \
                           [](const auto& named) { return std::string(named.param); })
// NOLINTEND(bugprone-macro-parentheses)

/// For what only a GPU does.
class on_gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    where = executor::best();
    if (gpu_count() == 0) GTEST_SKIP() << "no GPU";
    ASSERT_TRUE(where.is_gpu());
  }

  executor where;
};

/// The GPU's sanitizers slow kernels a hundredfold. With GRIDWRIGHT_TEST_THINNING=N, a slow test
/// takes its small form: one in N of its cases, or a shorter run.
inline int thinning() {
  static const char* const asked = std::getenv("GRIDWRIGHT_TEST_THINNING");
  return asked == nullptr ? 1 : std::max(1, std::atoi(asked));
}

template <class T>
T or_if_small(T usual, T small) {
  return thinning() == 1 ? usual : small;
}

/// How many of so many random trials to make.
inline int trials(int usual) { return std::min(usual, usual / thinning() + 1); }

/// Picks the cases of a sweep: the first, and one in every N from there.
class sieve {
 public:
  bool drops() { return seen_++ % thinning() != 0; }

 private:
  int seen_ = 0;
};

template <class Error = argument_error, class Call>
void expect_refusal(const Call& call, const std::string& words) {
  EXPECT_THAT(call, ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words)));
}

class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  int between(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }
  double real(double least = -1, double most = 1) {
    return std::uniform_real_distribution(least, most)(engine_);
  }
  std::uint64_t bits() { return engine_(); }
  bool one_in(int n) { return between(1, n) == 1; }

  template <class T>
  std::vector<T> values(index_t count) {
    std::vector<T> result(count);
    for (T& each : result) each = static_cast<T>(real());
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

using indices = std::array<index_t, max_rank>;

/// Calls `visit(indices, flat index)` in C order. Axes that the shape lacks have index 0.
template <class Visit>
void for_each_index(const shape& extents, const Visit& visit) {
  index_t flat = 0;
  for (index_t i = 0; i < extents[0]; ++i) {
    for (index_t j = 0; j < extents[1]; ++j) {
      for (index_t k = 0; k < extents[2]; ++k) visit(indices{i, j, k}, flat++);
    }
  }
}

template <class T = double, class Function>
std::vector<T> tabulate(const shape& extents, const Function& function) {
  std::vector<T> result(extents.size());
  for_each_index(extents, [&](const indices& at, index_t flat) {
    result[flat] = static_cast<T>(function(at));
  });
  return result;
}

template <class T>
double largest_gap(const std::vector<T>& a, const std::vector<T>& b) {
  double largest = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < a.size() && i < b.size(); ++i) {
    const double gap = std::abs(static_cast<double>(a[i]) - b[i]);
    if (std::isnan(gap)) return INFINITY;
    largest = std::max(largest, gap);
  }
  return largest;
}

template <class T>
::testing::AssertionResult same_bits(const std::vector<T>& found, const std::vector<T>& truth) {
  if (found.size() != truth.size()) {
    return ::testing::AssertionFailure() << found.size() << " elements, not " << truth.size();
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are the point
    if (std::memcmp(&found[i], &truth[i], sizeof(T)) == 0) continue;
    return ::testing::AssertionFailure()
           << "element " << i << " is " << ::testing::PrintToString(found[i]) << ", not "
           << ::testing::PrintToString(truth[i]);
  }
  return ::testing::AssertionSuccess();
}

/// An array on a device. Given dice, its axes may be padded, spread, reversed or swapped. The
/// memory between its elements has every bit set, which is a NaN, and `read` checks that it still
/// has.
template <class T>
class test_array {
 public:
  test_array(const executor& where, const shape& extents, const std::vector<T>& values,
             dice* layout = nullptr, memory kind = memory::local)
      : where_(where), extents_(extents) {
    const int rank = extents.rank();
    const bool plain = layout == nullptr || layout->one_in(3);
    const bool swapped = !plain && layout->one_in(6);
    index_t span = !plain && layout->one_in(6) ? 2 : 1;
    for (int i = 0; i < rank; ++i) {
      const int axis = swapped ? i : rank - 1 - i;
      const int margin = plain ? 0 : layout->between(0, 2);
      const bool reversed = !plain && layout->one_in(8);
      steps_[axis] = reversed ? -span : span;
      offset_ += span * (margin + (reversed ? std::max<index_t>(extents[axis] - 1, 0) : 0));
      span *= std::max<index_t>(extents[axis], 1) + 2 * margin;
    }
    std::vector<T> all(span, guard());
    const gridwright::view<T> host(all.data() + offset_, extents, steps_);
    for_each_index(extents, [&](const indices& at, index_t flat) {
      host(at[0], at[1], at[2]) = values[flat];
    });
    memory_ = buffer<T>(where, span, kind);
    gridwright::copy(where, all, memory_);
  }

  test_array(const executor& where, const shape& extents, T fill = 77, dice* layout = nullptr,
             memory kind = memory::local)
      : test_array(where, extents, std::vector<T>(extents.size(), fill), layout, kind) {}

  [[nodiscard]] gridwright::view<T> view() { return {memory_.data() + offset_, extents_, steps_}; }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> all = to_vector(where_, memory_);
    const gridwright::view<T> host(all.data() + offset_, extents_, steps_);
    auto result = tabulate<T>(extents_, [&](const indices& at) {
      return std::exchange(host(at[0], at[1], at[2]), guard());
    });
    EXPECT_TRUE(same_bits(all, std::vector<T>(all.size(), guard())))
        << "memory outside the view was written";
    return result;
  }

 private:
  static T guard() {
    T value;
    std::memset(static_cast<void*>(&value), 0xff, sizeof(T));
    return value;
  }

  executor where_;
  shape extents_;
  strides steps_{};
  index_t offset_ = 0;
  buffer<T> memory_;
};

}  // namespace gridwright::testing
