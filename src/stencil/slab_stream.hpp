// Passes host arrays through the GPU in slabs. A slab keeps its array's type and order of axes.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/stencil_field.hpp"
#include "gridwright/executor.hpp"

namespace gridwright::detail::stencil {

/// Boxes and halos are in the kernels' axes.
struct slab_request {
  static constexpr index_t no_source = -1;

  const char* operation;
  executor where;
  std::size_t memory_cap;
  std::vector<number_view> inputs;
  std::vector<number_view> outputs;
  axis_list grid;
  box region;
  std::vector<halo> reaches;  ///< of one step, for each input
  int contiguous_axis;
  /// The layer of an input that is uploaded for a position along an axis.
  std::function<index_t(int input, int axis, index_t at)> source_of;
  /// With several, a slab's halo serves them all, and it has two spare sets of the outputs.
  int steps = 1;
};

/// The bytes of a GPU that a `memory_cap` allows.
index_t bytes_under_cap(const executor& where, std::size_t memory_cap);

/// Where the slabs cut the arrays, and how thick they are.
class slab_cut {
 public:
  /// Throws if the cap is too low for the thinnest.
  explicit slab_cut(const slab_request& request);

  [[nodiscard]] bool cuts_grid() const { return kernel_axis >= 0; }

  /// For how many steps the cap has room, before the halos crowd out the slabs' own layers.
  [[nodiscard]] index_t most_steps() const { return most_steps_; }

  axis_list order;
  int axis = 0;
  int kernel_axis = -1;  ///< the same among the kernels', unless it is a batch axis
  index_t thickness = 0;
  /// While one set of slabs is computed, the others are uploaded and downloaded.
  int turns;

 private:
  index_t most_steps_ = 1;
};

/// Some layers of an array on the GPU, of which the first is at `origin`.
struct placed_array {
  number_view array;
  index_t origin;
};

struct slab {
  /// The arrays with the whole grid's positions, less `shift`, so that a user's function sees the
  /// same ones. Only the slab's layers of them exist.
  [[nodiscard]] std::vector<number_view> in_whole_grid(std::span<const placed_array> arrays,
                                                       index_t shift = 0) const;

  int axis;
  int kernel_axis;
  index_t layers_in_grid;
  index_t first = 0;
  index_t last = 0;
  std::vector<placed_array> inputs = {};
  std::vector<placed_array> outputs = {};
  std::vector<placed_array> spare[2] = {};
};

/// Calls `compute` on each slab, which must queue its work on the request's stream. It waits.
void stream_slabs(const slab_request& request, const std::function<void(const slab&)>& compute);

}  // namespace gridwright::detail::stencil
