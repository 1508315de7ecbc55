// Arrays with any number of axes in any order.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>

#include "gridwright/detail/argument.hpp"
#include "support.hpp"

namespace gridwright::testing {

/// One to six axes: short ones, and one or two of any length.
inline shape random_extents(dice& random, int most_cells) {
  std::vector<index_t> extents(random.between(1, random.one_in(3) ? 6 : 3));
  std::vector<int> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(random.bits()));
  double room = most_cells;
  for (const int axis : order) {
    const double most = axis == order.back() ? room : random.one_in(2) ? std::min(room, 9.0) : room;
    extents[axis] =
        static_cast<index_t>(std::pow(most + 1, random.real(axis == order.back() ? 0.6 : 0, 1)));
    if (random.one_in(4)) extents[axis] = std::bit_floor<std::uint64_t>(extents[axis]);
    room = std::max(room / static_cast<double>(extents[axis]), 1.0);
  }
  return shape(extents);
}

/// For each element in C order, the sum over the axes of its index times that axis's step.
inline std::vector<index_t> offsets_of(const shape& extents, const long_strides& steps) {
  std::vector<index_t> offsets{0};
  for (int axis = 0; axis < extents.rank(); ++axis) {
    std::vector<index_t> longer;
    longer.reserve(offsets.size() * extents[axis]);
    for (const index_t each : offsets) {
      for (index_t i = 0; i < extents[axis]; ++i) longer.push_back(each + i * steps[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

/// For each element, its place in C order among the axes whose bit is set.
inline std::vector<index_t> places_among(const shape& extents, unsigned axes) {
  long_strides steps{};
  index_t step = 1;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    if ((axes >> axis & 1) != 0) steps[axis] = std::exchange(step, step * extents[axis]);
  }
  return offsets_of(extents, steps);
}

/// As `test_array`, with any rank and any order of axes. The same seed gives the same layout.
template <class T>
class permuted_array {
 public:
  permuted_array(const executor& where, const shape& extents, const std::vector<T>& values,
                 unsigned seed)
      : where_(where), extents_(extents) {
    dice random(seed);
    std::vector<int> order(extents.rank());
    std::iota(order.rbegin(), order.rend(), 0);
    if (random.one_in(2)) std::ranges::shuffle(order, std::mt19937_64(random.bits()));
    const bool has_gaps = random.one_in(3);
    index_t span = has_gaps && random.one_in(4) ? 2 : 1;
    first_ = random.one_in(3) ? random.between(1, 9) : 0;
    const index_t lead = first_;
    for (const int axis : order) {
      const bool reversed = has_gaps && random.one_in(5);
      steps_[axis] = reversed ? -span : span;
      if (reversed) first_ += span * (extents[axis] - 1);
      span *= extents[axis] + (has_gaps && random.one_in(2) ? 1 : 0);
    }
    offsets_ = offsets_of(extents, steps_);
    std::vector<T> all(lead + span, guard());
    for (std::size_t i = 0; i < values.size(); ++i) all[first_ + offsets_[i]] = values[i];
    memory_ = to_buffer(where, all);
  }

  [[nodiscard]] gridwright::view<T> view() { return {memory_.data() + first_, extents_, steps_}; }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> all = to_vector(where_, memory_), values;
    for (const index_t offset : offsets_)
      values.push_back(std::exchange(all[first_ + offset], guard()));
    EXPECT_TRUE(same_bits(all, std::vector<T>(all.size(), guard())))
        << "memory outside the view was written";
    return values;
  }

  [[nodiscard]] std::string description() const {
    ::testing::Message text;
    text << extents_ << " of " << sizeof(T) << " bytes from " << first_ << ", strides";
    for (int axis = 0; axis < extents_.rank(); ++axis) text << ' ' << steps_[axis];
    return text.GetString();
  }

 private:
  static T guard() {
    T value;
    std::memset(static_cast<void*>(&value), 0xff, sizeof(T));
    return value;
  }

  executor where_;
  shape extents_;
  long_strides steps_{};
  index_t first_;
  std::vector<index_t> offsets_;
  buffer<T> memory_;
};

}  // namespace gridwright::testing
