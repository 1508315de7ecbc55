// What a time loop needs of a grid that is split over ranks. The MPI library implements it.
#pragma once

#include <functional>

#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

class split_grid {
 public:
  /// A padded array's block with the halos that are filled, or nothing if the block is empty. It
  /// throws if the array has another shape.
  [[nodiscard]] virtual raw_view window_of(const char* operation, const raw_view& padded) const = 0;
  [[nodiscard]] virtual boundaries window_sides() const = 0;

  /// Runs work in which a failure on one rank must not hang the others.
  virtual void together(const std::function<void()>& work) = 0;

  /// How many steps one exchange serves. It throws if none, or if the ranks' loops differ.
  virtual index_t steps_per_exchange(const loop_call& call) = 0;
  virtual void fill_halos(array_span padded) = 0;

 protected:
  ~split_grid() = default;
};

}  // namespace gridwright::detail::stencil
