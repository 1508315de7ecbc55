// Passes host arrays through the GPU in slabs. Three sets of slabs take turns, so that one is
// uploaded while the second is computed and the third is downloaded. A slab keeps its array's type
// and order of axes.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/axes.hpp"
#include "core/copy.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr int turns = 3;

/// One array's slab on the GPU, and pinned memory to pass through if its own cannot be transferred.
struct slab_memory {
  [[nodiscard]] raw_view bounced() {
    raw_view pinned = device;
    pinned.data = bounce.data();
    return pinned;
  }

  raw_view device;
  buffer<char> bounce;
};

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

template <class T>
class slab_stream {
 public:
  slab_stream(const stencil_call<T>& call, const stencil_problem<T>& whole)
      : call_(call),
        whole_(whole),
        extents_(call.inputs[0].array.extents),
        grid_(grid_axes(call.operation, extents_, call.axes)),
        order_(memory_order(call.inputs[0].array)),
        upload_(call.where.device()),
        download_(call.where.device()) {
    choose_slabs();
    memory_ = {call.where, turns * (halo_bytes() + thickness_ * bytes_per_layer())};
    for (int i = 0; i < turns; ++i) turns_.emplace_back(call.where.device());
    char* next = memory_.data();
    const auto carve = [&](bool outputs) {
      for (turn& each : turns_) {
        for (int k = 0; k < (outputs ? whole.output_count : whole.input_count); ++k) {
          const raw_view& host = outputs ? call.outputs[k] : call.inputs[k].array;
          slab_memory slab{packed(host, outputs ? thickness_ : thickness_ + below(k) + above(k)),
                           {}};
          const index_t bytes = slab.device.extents.size() * host.item_size;
          slab.device.data = std::exchange(next, next + bytes);
          if (!is_direct(host)) slab.bounce = buffer<char>(call.where, bytes, memory::pinned);
          (outputs ? each.outputs : each.inputs).push_back(std::move(slab));
        }
      }
    };
    // The wider type comes first, so that every slab is aligned.
    const bool outputs_are_wider = whole.output_type.size > whole.input_types[0].size;
    carve(outputs_are_wider);
    carve(!outputs_are_wider);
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

  void run(const stencil_runner<T>& compute) {
    call_.where.synchronize();
    std::size_t number = 0;
    for (index_t first = first_layer(); first < last_layer(); first += thickness_) {
      turn& now = turns_[number++ % turns];
      deliver(now);
      now.first = first;
      now.last = std::min(first + thickness_, last_layer());
      for (int k = 0; k < whole_.input_count; ++k) upload(now, k);
      now.done.record(upload_.executor());
      now.done.hold(call_.where);
      compute(slab_problem(now));
      now.done.record(call_.where);
      now.done.hold(download_.executor());
      for (int k = 0; k < whole_.output_count; ++k) download(now, k);
      now.done.record(download_.executor());
    }
    for (int i = 0; i < turns; ++i) deliver(turns_[number++ % turns]);
    wait_for_all();
  }

 private:
  struct turn {
    explicit turn(int device) : done(device) {}

    std::vector<slab_memory> inputs;
    std::vector<slab_memory> outputs;
    gpu::event done;
    index_t first = 0;
    index_t last = 0;
  };

  [[nodiscard]] bool cuts_grid() const { return kernel_axis_ >= 0; }
  [[nodiscard]] index_t first_layer() const {
    return cuts_grid() ? whole_.region.begin[kernel_axis_] : 0;
  }
  [[nodiscard]] index_t last_layer() const {
    return cuts_grid() ? whole_.region.end[kernel_axis_] : extents_[axis_];
  }
  [[nodiscard]] int below(int k) const {
    return call_.inputs[k].pointwise || !cuts_grid() ? 0 : whole_.reach.below[kernel_axis_];
  }
  [[nodiscard]] int above(int k) const {
    return call_.inputs[k].pointwise || !cuts_grid() ? 0 : whole_.reach.above[kernel_axis_];
  }
  [[nodiscard]] index_t layer_size() const { return extents_.size() / extents_[axis_]; }
  [[nodiscard]] index_t bytes_per_layer() const {
    return layer_size() * (whole_.input_count * whole_.input_types[0].size +
                           whole_.output_count * whole_.output_type.size);
  }
  [[nodiscard]] index_t halo_bytes() const {
    index_t layers = 0;
    for (int k = 0; k < whole_.input_count; ++k) layers += below(k) + above(k);
    return layers * layer_size() * whole_.input_types[0].size;
  }
  [[nodiscard]] index_t least_bytes() const { return turns * (halo_bytes() + bytes_per_layer()); }

  /// Slabs hold whole grids of a batch if those fit. Otherwise they cut the axis along which the
  /// kernels step from plane to plane, or failing that the grid's first.
  void choose_slabs() {
    const auto cap = static_cast<index_t>(std::min<std::size_t>(
        call_.memory_cap > 0 ? call_.memory_cap : call_.where.available_memory() / 2, INT64_MAX));
    const int* slowest =
        std::ranges::find_if(order_, [this](int axis) { return extents_[axis] > 1; });
    const bool has_batch = slowest != order_.end() && std::ranges::count(grid_, *slowest) == 0;
    axis_ = has_batch ? *slowest : 0;
    index_t least = has_batch ? least_bytes() : INT64_MAX;
    for (const int cut : {contiguous_axis(whole_) == 0 ? call_.rank - 1 : 0, 0}) {
      if (least <= cap) break;
      axis_ = grid_[cut];
      kernel_axis_ = kernel_axis(cut, call_.rank);
      least = std::min(least, least_bytes());
    }
    if (least > cap) {
      fail(call_.operation, "memory_cap is ", cap, " bytes, expected at least ", least,
           " for slabs one layer thick");
    }
    // The first upload and the last download overlap nothing, so thin slabs finish sooner, until
    // the halo or the cost of a transfer's start shows.
    constexpr index_t efficient_bytes = 8 << 20;
    const index_t enough =
        std::max(ceil_div(efficient_bytes, layer_size() * whole_.input_types[0].size),
                 16 * halo_bytes() / bytes_per_layer());
    thickness_ = std::min(
        {(cap / turns - halo_bytes()) / bytes_per_layer(), enough, last_layer() - first_layer()});
  }

  /// So many layers of an array, without gaps, in the first input's order of axes.
  [[nodiscard]] raw_view packed(raw_view array, index_t layers) const {
    array.extents = extents_.with(axis_, layers);
    index_t step = 1;
    for (int i = order_.size() - 1; i >= 0; --i) {
      array.steps[order_[i]] = step;
      step *= array.extents[order_[i]];
    }
    return array;
  }

  /// Whether the GPU's copy engines can reach an array as it is.
  [[nodiscard]] bool is_direct(const raw_view& host) const {
    if (locate(host.data).kind == residence::host) return false;
    index_t spanned = 0;
    for (int i = order_.size() - 1; i >= 0; --i) {
      const int axis = order_[i];
      if (extents_[axis] == 1) continue;
      if (spanned == 0 ? host.steps[axis] != 1 : host.steps[axis] < spanned) return false;
      spanned = host.steps[axis] * extents_[axis];
    }
    return true;
  }

  void upload(turn& now, int k) {
    slab_memory& slab = now.inputs[k];
    const auto source_of = [&](index_t at) {
      return cuts_grid() ? whole_.inputs[k].rule[kernel_axis_].resolve(at).source : at;
    };
    const index_t origin = now.first - below(k);
    const index_t last = now.last + above(k);
    // A ghost layer gets its source's values, and the kernel gives them their scale and offset.
    for (index_t at = origin; at < last;) {
      const index_t source = source_of(at);
      index_t count = source == at ? std::min(last, extents_[axis_]) - at : 1;
      while (at + count < last && source_of(at + count) == source + count) ++count;
      raw_view from = slice_of(call_.inputs[k].array, axis_, source, source + count);
      const auto part = [&](const raw_view& all) {
        return slice_of(all, axis_, at - origin, at - origin + count);
      };
      if (slab.bounce.size() > 0) {
        copy_on_host(executor::cpu(), from, part(slab.bounced()));
        from = part(slab.bounced());
      }
      transfer(upload_.executor(), from, part(slab.device));
      at += count;
    }
  }

  /// The computed part of some layers of an output.
  [[nodiscard]] raw_view computed(raw_view array, index_t first, index_t last) const {
    array = slice_of(array, axis_, first, last);
    for (int axis = 0; axis < call_.rank; ++axis) {
      const int k = kernel_axis(axis, call_.rank);
      if (k != kernel_axis_)
        array = slice_of(array, grid_[axis], whole_.region.begin[k], whole_.region.end[k]);
    }
    return array;
  }

  void download(turn& now, int k) {
    slab_memory& slab = now.outputs[k];
    const index_t layers = now.last - now.first;
    transfer(download_.executor(), computed(slab.device, 0, layers),
             slab.bounce.size() == 0 ? computed(call_.outputs[k], now.first, now.last)
                                     : computed(slab.bounced(), 0, layers));
  }

  /// Waits until a turn's slabs are free, and unpacks what came through pinned memory.
  void deliver(turn& past) {
    if (past.first == past.last) return;
    past.done.wait();
    for (int k = 0; k < whole_.output_count; ++k) {
      slab_memory& slab = past.outputs[k];
      if (slab.bounce.size() == 0) continue;
      copy_on_host(executor::cpu(), computed(slab.bounced(), 0, past.last - past.first),
                   computed(call_.outputs[k], past.first, past.last));
    }
    past.last = past.first;
  }

  /// The slab keeps the whole grid's positions, so a user's function sees the same ones.
  [[nodiscard]] stencil_problem<T> slab_problem(const turn& now) const {
    const auto redirect = [&](raw_view& array, const raw_view& slab, index_t origin) {
      array = cuts_grid() ? slice_of(slab, axis_, -origin, extents_[axis_] - origin)
                          : slice_of(slab, axis_, 0, now.last - now.first);
    };
    std::vector<stencil_input> inputs(call_.inputs.begin(), call_.inputs.end());
    std::vector<number_view> outputs(call_.outputs.begin(), call_.outputs.end());
    for (int k = 0; k < whole_.input_count; ++k)
      redirect(inputs[k].array, now.inputs[k].device, now.first - below(k));
    for (int k = 0; k < whole_.output_count; ++k)
      redirect(outputs[k], now.outputs[k].device, now.first);
    stencil_call<T> on_slabs = call_;
    on_slabs.inputs = inputs;
    on_slabs.outputs = outputs;
    stencil_problem<T> problem = lay_out_stencil(on_slabs, grid_);
    if (!cuts_grid()) return problem;
    problem.region.begin[kernel_axis_] = now.first;
    problem.region.end[kernel_axis_] = now.last;
    for (int k = 0; k < whole_.input_count; ++k)
      problem.inputs[k].rule[kernel_axis_].ghosts_present = true;
    return problem;
  }

  void wait_for_all() const {
    upload_.executor().synchronize();
    call_.where.synchronize();
    download_.executor().synchronize();
  }

  const stencil_call<T>& call_;
  const stencil_problem<T>& whole_;
  shape extents_;
  axis_list grid_;
  axis_list order_;
  int axis_ = 0;          ///< the one that the slabs cut
  int kernel_axis_ = -1;  ///< the same among the kernels', unless it is a batch axis
  index_t thickness_ = 0;
  gpu_stream upload_;
  gpu_stream download_;
  scratch<char> memory_;
  std::vector<turn> turns_;
};

}  // namespace

template <class T>
void stream_stencil(const stencil_call<T>& call, const stencil_runner<T>& run) {
  if (call.where.is_cpu()) {
    stencil_call<T> resident = call;
    resident.memory_cap = 0;
    const stencil_problem<T> problem = prepare_stencil(resident);
    if (problem.region.size() > 0) run(problem);
    return;
  }
  const stencil_problem<T> whole = describe_stencil(call);
  const auto check_on_host = [&call](const argument& named) {
    if (locate(named.array.data).kind == residence::device) {
      fail(call.operation, named, " is in a GPU's memory, expected a host array");
    }
  };
  for (std::size_t i = 0; i < call.inputs.size(); ++i) check_on_host(input_argument(call, i));
  for (std::size_t i = 0; i < call.outputs.size(); ++i) check_on_host(output_argument(call, i));
  if (whole.region.size() > 0) slab_stream<T>(call, whole).run(run);
}

template void stream_stencil(const stencil_call<float>&, const stencil_runner<float>&);
template void stream_stencil(const stencil_call<double>&, const stencil_runner<double>&);

}  // namespace gridwright::detail::stencil
