#include "stencil/slab_stream.hpp"

#include <algorithm>
#include <utility>

#include "core/axes.hpp"
#include "core/copy.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::detail::stencil {
namespace {

void transfer(const executor& queue, const raw_view& source, const raw_view& target) {
  for_each_three_axes(source, target, [&queue](const raw_view& from, const raw_view& to) {
    const copy_loops loops(from, to);
    if (loops.has_packed_rows()) {
      queue_transfer(queue, loops);
    } else {  // A region one column wide.
      copy_raw(queue, from, to);
    }
  });
}

/// What all the slabs of a stream fill on the GPU, in bytes.
struct slab_bytes {
  slab_bytes(const slab_request& request, const slab_cut& cut, int steps) {
    const shape& extents = request.inputs[0].extents;
    const int turns = turns_for(steps);
    for (std::size_t k = 0; k < request.inputs.size(); ++k) {
      const index_t layer = extents.size() / extents[cut.axis] * request.inputs[k].item_size;
      const bool has_output = k < request.outputs.size();
      const int with_halo = turns + (steps > 1 && has_output ? 2 : 0);
      const halo& reach = request.reaches[k];
      per_layer += with_halo * layer;
      if (!cut.cuts_grid()) continue;
      halos +=
          with_halo * layer * steps * (reach.below[cut.kernel_axis] + reach.above[cut.kernel_axis]);
    }
    for (const number_view& output : request.outputs)
      per_layer += turns * (extents.size() / extents[cut.axis]) * output.item_size;
  }

  /// Slabs of many steps take longer to compute than to move, so they had better be thicker.
  static int turns_for(int steps) { return steps > 1 ? 2 : 3; }

  index_t halos = 0;
  index_t per_layer = 0;
};

class slab_stream {
 public:
  explicit slab_stream(const slab_request& request)
      : request_(request),
        cut_(request),
        extents_(request.inputs[0].extents),
        upload_(request.where.device()),
        download_(request.where.device()) {
    const slab_bytes bytes(request, cut_, request.steps);
    memory_ = {request.where, bytes.halos + cut_.thickness * bytes.per_layer};
    for (int i = 0; i < cut_.turns; ++i) turns_.emplace_back(request, cut_);
    // The wider types come first, so that every slab is aligned.
    char* next = memory_.data();
    for (int size = 8; size > 0; size /= 2) carve(size, next);
  }

  slab_stream(const slab_stream&) = delete;
  slab_stream& operator=(const slab_stream&) = delete;

  // If a step throws, transfers may still be using the slabs and the caller's arrays.
  ~slab_stream() {
    try {
      wait_for_all();
    } catch (const device_error&) {  // The first error is already on its way to the caller.
    }
  }

  void run(const std::function<void(const slab&)>& compute) {
    request_.where.synchronize();
    const index_t begin = cut_.cuts_grid() ? request_.region.begin[cut_.kernel_axis] : 0;
    const index_t end =
        cut_.cuts_grid() ? request_.region.end[cut_.kernel_axis] : extents_[cut_.axis];
    std::size_t number = 0;
    const turn* before = nullptr;
    for (index_t first = begin; first < end; first += cut_.thickness) {
      turn& now = turns_[number++ % turns_.size()];
      // A turn's inputs are free once it has been computed, which is before its outputs are.
      if (bounces_) deliver(now);
      now.computed.hold(upload_.executor());
      move_to(now, first, std::min(first + cut_.thickness, end));
      for (int k = 0; k < std::ssize(now.inputs); ++k) upload(now, before, k);
      now.done.hold(request_.where);
      now.done.record(upload_.executor());
      now.done.hold(request_.where);
      compute(now);
      now.computed.record(request_.where);
      now.computed.hold(download_.executor());
      for (int k = 0; k < std::ssize(now.outputs); ++k) download(now, k);
      now.done.record(download_.executor());
      before = &now;
    }
    for (int i = 0; i < cut_.turns; ++i) deliver(turns_[number++ % turns_.size()]);
    wait_for_all();
  }

 private:
  /// An array that cannot be transferred as it is bounces through pinned memory.
  struct turn : slab {
    turn(const slab_request& request, const slab_cut& cut)
        : slab{cut.axis, cut.kernel_axis, request.inputs[0].extents[cut.axis]},
          input_bounces(request.inputs.size()),
          output_bounces(request.outputs.size()),
          computed(request.where.device()),
          done(request.where.device()) {
      inputs.resize(request.inputs.size());
      outputs.resize(request.outputs.size());
      for (auto& each : spare) each.resize(request.steps > 1 ? outputs.size() : 0);
    }

    std::vector<buffer<char>> input_bounces;
    std::vector<buffer<char>> output_bounces;
    gpu::event computed;
    gpu::event done;
  };

  [[nodiscard]] index_t below(std::size_t k) const {
    return cut_.cuts_grid() ? index_t{request_.steps} * request_.reaches[k].below[cut_.kernel_axis]
                            : 0;
  }
  [[nodiscard]] index_t above(std::size_t k) const {
    return cut_.cuts_grid() ? index_t{request_.steps} * request_.reaches[k].above[cut_.kernel_axis]
                            : 0;
  }

  /// Gives their memory to the slabs of the arrays of one item size. The turns share the spares.
  void carve(int item_size, char*& next) {
    const auto take = [&](placed_array& placed, number_view host, index_t layers) {
      host.extents = extents_.with(cut_.axis, layers);
      placed.array = {packed_in_order(host, cut_.order), host.kind};
      const index_t bytes = host.extents.size() * item_size;
      placed.array.data = std::exchange(next, next + bytes);
      return bytes;
    };
    const auto bounce_for = [&](const number_view& host, index_t bytes) {
      if (is_direct(host)) return buffer<char>();
      bounces_ = true;
      return buffer<char>(request_.where, bytes, memory::pinned);
    };
    for (std::size_t k = 0; k < request_.inputs.size(); ++k) {
      const number_view& host = request_.inputs[k];
      if (host.item_size != item_size) continue;
      const index_t layers = cut_.thickness + below(k) + above(k);
      for (turn& each : turns_)
        each.input_bounces[k] = bounce_for(host, take(each.inputs[k], host, layers));
      for (int set = 0; set < 2 && k < turns_[0].spare[set].size(); ++set) {
        take(turns_[0].spare[set][k], host, layers);
        for (turn& each : turns_) each.spare[set][k] = turns_[0].spare[set][k];
      }
    }
    for (std::size_t k = 0; k < request_.outputs.size(); ++k) {
      const number_view& host = request_.outputs[k];
      if (host.item_size != item_size) continue;
      for (turn& each : turns_)
        each.output_bounces[k] = bounce_for(host, take(each.outputs[k], host, cut_.thickness));
    }
  }

  void move_to(turn& now, index_t first, index_t last) const {
    now.first = first;
    now.last = last;
    for (placed_array& each : now.outputs) each.origin = first;
    for (auto* arrays : {&now.inputs, &now.spare[0], &now.spare[1]}) {
      for (std::size_t k = 0; k < arrays->size(); ++k) (*arrays)[k].origin = first - below(k);
    }
  }

  /// Whether the GPU's copy engines can reach an array as it is.
  [[nodiscard]] bool is_direct(const raw_view& host) const {
    if (locate(host.data).kind == residence::host) return false;
    index_t spanned = 0;
    for (int i = cut_.order.size() - 1; i >= 0; --i) {
      const int axis = cut_.order[i];
      if (extents_[axis] == 1) continue;
      if (spanned == 0 ? host.steps[axis] != 1 : host.steps[axis] < spanned) return false;
      spanned = host.steps[axis] * extents_[axis];
    }
    return true;
  }

  static raw_view bounced(raw_view device, buffer<char>& bounce) {
    device.data = bounce.data();
    return device;
  }

  /// Layers that the slab before has too are copied from it, so each crosses the link once.
  void upload(turn& now, const turn* before, int k) {
    const auto [device, origin] = now.inputs[k];
    const auto source_of = [&](index_t at) {
      return cut_.cuts_grid() ? request_.source_of(k, cut_.kernel_axis, at) : at;
    };
    const index_t shared = before == nullptr ? 0 : below(k) + above(k), last = now.last + above(k);
    if (shared > 0) {
      copy_raw(
          upload_.executor(),
          slice_of(before->inputs[k].array, cut_.axis, cut_.thickness, cut_.thickness + shared),
          slice_of(device, cut_.axis, 0, shared));
    }
    // A ghost layer gets its source's values, and the kernel gives them their scale and offset.
    for (index_t at = origin + shared, count = 1; at < last; at += count) {
      const index_t source = source_of(at);
      count = source == at ? std::min(last, extents_[cut_.axis]) - at : 1;
      if (source == slab_request::no_source) {
        count = 1;
        continue;
      }
      while (at + count < last && source_of(at + count) == source + count) ++count;
      raw_view from = slice_of(request_.inputs[k], cut_.axis, source, source + count);
      const auto part = [&, first = at - now.inputs[k].origin](const raw_view& all) {
        return slice_of(all, cut_.axis, first, first + count);
      };
      if (now.input_bounces[k].size() > 0) {
        const raw_view pinned = part(bounced(device, now.input_bounces[k]));
        copy_on_host(executor::cpu(), std::exchange(from, pinned), pinned);
      }
      transfer(upload_.executor(), from, part(device));
    }
  }

  /// The computed part of some layers of an output.
  [[nodiscard]] raw_view computed(raw_view array, index_t first, index_t last) const {
    array = slice_of(array, cut_.axis, first, last);
    const axis_list& grid = request_.grid;
    for (int axis = 0; axis < grid.size(); ++axis) {
      if (const int k = kernel_axis(axis, grid.size()); k != cut_.kernel_axis)
        array = slice_of(array, grid[axis], request_.region.begin[k], request_.region.end[k]);
    }
    return array;
  }

  void download(turn& now, int k) {
    const raw_view& device = now.outputs[k].array;
    buffer<char>& bounce = now.output_bounces[k];
    const index_t layers = now.last - now.first;
    transfer(download_.executor(), computed(device, 0, layers),
             bounce.size() == 0 ? computed(request_.outputs[k], now.first, now.last)
                                : computed(bounced(device, bounce), 0, layers));
  }

  /// Waits until a turn's slabs are free, and unpacks what came through pinned memory.
  void deliver(turn& past) {
    if (past.first == past.last) return;
    past.done.wait();
    for (std::size_t k = 0; k < past.outputs.size(); ++k) {
      buffer<char>& bounce = past.output_bounces[k];
      if (bounce.size() == 0) continue;
      copy_on_host(executor::cpu(),
                   computed(bounced(past.outputs[k].array, bounce), 0, past.last - past.first),
                   computed(request_.outputs[k], past.first, past.last));
    }
    past.last = past.first;
  }

  void wait_for_all() const {
    upload_.executor().synchronize();
    request_.where.synchronize();
    download_.executor().synchronize();
  }

  const slab_request& request_;
  slab_cut cut_;
  shape extents_;
  gpu_stream upload_;
  gpu_stream download_;
  scratch<char> memory_;
  std::vector<turn> turns_;
  bool bounces_ = false;
};

}  // namespace

index_t bytes_under_cap(const executor& where, std::size_t memory_cap) {
  return static_cast<index_t>(
      std::min<std::size_t>(memory_cap > 0 ? memory_cap : where.available_memory() / 2, INT64_MAX));
}

// Slabs hold whole grids of a batch if those fit. Otherwise they cut the axis along which the
// kernels step from plane to plane, or failing that the grid's first.
slab_cut::slab_cut(const slab_request& request)
    : order(memory_order(request.inputs[0])), turns(slab_bytes::turns_for(request.steps)) {
  const shape& extents = request.inputs[0].extents;
  const axis_list& grid = request.grid;
  const index_t cap = bytes_under_cap(request.where, request.memory_cap);
  const auto least_bytes = [&](int steps) {
    const slab_bytes bytes(request, *this, steps);
    return bytes.halos + bytes.per_layer;
  };
  const int* slowest = std::ranges::find_if(order, [&](int each) { return extents[each] > 1; });
  const bool has_batch = slowest != order.end() && std::ranges::count(grid, *slowest) == 0;
  axis = has_batch ? *slowest : 0;
  index_t least = has_batch ? least_bytes(request.steps) : INT64_MAX;
  for (const int cut : {request.contiguous_axis == 0 ? grid.size() - 1 : 0, 0}) {
    if (least <= cap) break;
    axis = grid[cut];
    kernel_axis = stencil::kernel_axis(cut, grid.size());
    least = std::min(least, least_bytes(request.steps));
  }
  if (least > cap) {
    fail(request.operation, "memory_cap is ", cap, " bytes, expected at least ", least,
         " for slabs one layer thick");
  }
  // Halos may fill a little over half. More steps would save less on the link than they repeat.
  if (const slab_bytes two(request, *this, 2); two.halos + two.per_layer <= cap) {
    most_steps_ =
        two.halos == 0
            ? INT64_MAX
            : std::max<index_t>(std::min(cap / 16 * 9, cap - two.per_layer) / (two.halos / 2), 1);
  }
  // The first upload and the last download overlap nothing, so thin slabs finish sooner, until
  // the halo or the cost of a transfer's start shows.
  constexpr index_t efficient_bytes = 8 << 20;
  const slab_bytes bytes(request, *this, request.steps);
  const index_t layer = extents.size() / extents[axis] * request.inputs[0].item_size;
  const index_t enough =
      std::max(ceil_div(efficient_bytes, layer), 16 * bytes.halos / bytes.per_layer);
  thickness = std::min({(cap - bytes.halos) / bytes.per_layer, enough,
                        cuts_grid() ? request.region.extent(kernel_axis) : extents[axis]});
}

std::vector<number_view> slab::in_whole_grid(std::span<const placed_array> arrays,
                                             index_t shift) const {
  std::vector<number_view> found;
  for (const auto& [array, origin] : arrays) {
    const index_t begin = kernel_axis < 0 ? 0 : shift - origin;
    const index_t end = begin + (kernel_axis < 0 ? last - first : layers_in_grid);
    found.emplace_back(slice_of(array, axis, begin, end), array.kind);
  }
  return found;
}

void stream_slabs(const slab_request& request, const std::function<void(const slab&)>& compute) {
  slab_stream(request).run(compute);
}

}  // namespace gridwright::detail::stencil
