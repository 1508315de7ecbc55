// The case `everyday`: calls whose shapes, layouts, types and axes are drawn from a seed.
#pragma once

#include <random>

#include "gridwright/detail/argument.hpp"
#include "harness.hpp"

namespace gridwright::bench {

/// The same seed gives the same draws on every machine.
class draws {
 public:
  explicit draws(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  index_t between(index_t least, index_t most);

  /// The same, but evenly spread in its logarithm.
  index_t spread(index_t least, index_t most);

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// 10 to 60 million.
  index_t cells() { return spread(10'000'000, 60'000'000); }

  /// Replaces each extent of 0 by a drawn one, so that there are about so many cells.
  shape extents(std::vector<index_t> given, index_t cells);

  /// An order of axes in memory, slowest first: C's, Fortran's or any other.
  axis_list order(int rank);

 private:
  std::mt19937_64 engine_;
};

/// An array without gaps whose type is a run-time value.
class drawn_array {
 public:
  /// Its values start undefined.
  drawn_array(const executor& where, const detail::number_type& type, const shape& extents,
              const axis_list& order);

  /// Floats get noise in [-1, 1). Integers get noise over their range, or over that of 16 bits.
  void fill(int seed);

  [[nodiscard]] const detail::number_view& numbers() const { return numbers_; }
  [[nodiscard]] index_t bytes() const { return memory_.size(); }

  template <class T>
  [[nodiscard]] view<T> as() const {
    return {static_cast<T*>(numbers_.data), numbers_.extents, numbers_.steps};
  }

  /// One element, for a check. The first call after `fill` or `forget` fetches the whole array.
  double at(const long_strides& position);
  void forget() { on_host_ = {}; }

  /// Such as "float32 (512, 300, 3) order 2 0 1".
  [[nodiscard]] std::string description() const;

 private:
  executor where_;
  buffer<char> memory_;
  buffer<char> on_host_;
  detail::number_view numbers_;
};

/// One timed and checked call. Its workload says what was drawn.
using trial = std::function<row(const executor& where, draws& draw)>;

struct everyday_kind {
  std::string name;
  trial run;
};

std::vector<everyday_kind> everyday_stencils();
std::vector<everyday_kind> everyday_selection();
std::vector<everyday_kind> everyday_reductions();

}  // namespace gridwright::bench
