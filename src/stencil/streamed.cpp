// Passes host arrays through the GPU in slabs along their first axis. Three sets of slabs take
// turns, so that one is uploaded while the second is computed and the third is downloaded.
#include <algorithm>
#include <vector>

#include "core/copy.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr int turns = 3;

/// One array's slab on the GPU, and pinned memory to pass through if its own cannot be transferred.
template <class T>
struct slab_memory {
  view<T> device;
  buffer<T> bounce;
};

template <class T>
class slab_stream {
 public:
  slab_stream(const stencil_call<T>& call, const stencil_problem<T>& whole)
      : call_(call),
        whole_(whole),
        axis_(kernel_axis(0, call.rank)),
        extents_(call.inputs[0].array.shape()),
        thickness_(choose_thickness(call.memory_cap)),
        upload_(call.where.device()),
        download_(call.where.device()),
        memory_(call.where, turns * (halo_size() + thickness_ * size_per_layer())) {
    T* next = memory_.data();
    const auto carve = [&](const raw_view& host, index_t layers) {
      slab_memory<T> slab{{next, extents_.with(0, layers)}, {}};
      next += slab.device.size();
      if (!is_direct(host))
        slab.bounce = buffer<T>(call.where, slab.device.shape(), memory::pinned);
      return slab;
    };
    for (int i = 0; i < turns; ++i) {
      turn& each = turns_.emplace_back(call.where.device());
      for (int k = 0; k < whole.input_count; ++k) {
        each.inputs.push_back(carve(call.inputs[k].array, thickness_ + below(k) + above(k)));
      }
      for (const view<T>& output : call.outputs) each.outputs.push_back(carve(output, thickness_));
    }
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
    const box& region = whole_.region;
    std::size_t number = 0;
    for (index_t first = region.begin[axis_]; first < region.end[axis_]; first += thickness_) {
      turn& now = turns_[number++ % turns];
      deliver(now);
      now.first = first;
      now.last = std::min(first + thickness_, region.end[axis_]);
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

    std::vector<slab_memory<T>> inputs;
    std::vector<slab_memory<T>> outputs;
    gpu::event done;
    index_t first = 0;
    index_t last = 0;
  };

  [[nodiscard]] int below(int k) const {
    return call_.inputs[k].pointwise ? 0 : whole_.reach.below[axis_];
  }
  [[nodiscard]] int above(int k) const {
    return call_.inputs[k].pointwise ? 0 : whole_.reach.above[axis_];
  }
  [[nodiscard]] index_t layer_size() const { return extents_.size() / extents_[0]; }
  [[nodiscard]] index_t size_per_layer() const {
    return layer_size() * (whole_.input_count + whole_.output_count);
  }
  [[nodiscard]] index_t halo_size() const {
    index_t layers = 0;
    for (int k = 0; k < whole_.input_count; ++k) layers += below(k) + above(k);
    return layers * layer_size();
  }

  [[nodiscard]] index_t choose_thickness(std::size_t memory_cap) const {
    const std::size_t cap = memory_cap > 0 ? memory_cap : call_.where.available_memory() / 2;
    const auto room = static_cast<index_t>(cap / (turns * sizeof(T))) - halo_size();
    if (room < size_per_layer()) {
      fail(call_.operation, "memory_cap is ", cap, " bytes, expected at least ",
           turns * sizeof(T) * (halo_size() + size_per_layer()), " for slabs one layer thick");
    }
    // The first upload and the last download overlap nothing, so thin slabs finish sooner, until
    // the halo or the cost of a transfer's start shows.
    constexpr index_t efficient_size = (8 << 20) / sizeof(T);
    const index_t enough = std::max<index_t>(ceil_div(efficient_size, layer_size()),
                                             16 * halo_size() / size_per_layer());
    return std::min({room / size_per_layer(), enough, whole_.region.extent(axis_)});
  }

  /// Whether the GPU's copy engines can reach an array as it is.
  [[nodiscard]] bool is_direct(const raw_view& host) const {
    const view<T> packed(nullptr, extents_);
    return locate(host.data).kind != residence::host && host.steps[extents_.rank() - 1] == 1 &&
           copy_loops(host, packed).has_packed_rows() && host.steps[0] >= layer_size() &&
           (extents_.rank() < 3 || host.steps[1] >= extents_[2]);
  }

  void upload(turn& now, int k) {
    slab_memory<T>& slab = now.inputs[k];
    const axis_rule<T>& rule = whole_.inputs[k].rule[axis_];
    const index_t origin = now.first - below(k);
    const index_t last = now.last + above(k);
    const executor queue = upload_.executor();
    // A ghost layer gets its source's values, and the kernel gives them their scale and offset.
    for (index_t at = origin; at < last;) {
      const index_t source = rule.resolve(at).source;
      index_t count = source == at ? std::min(last, rule.size) - at : 1;
      while (at + count < last && rule.resolve(at + count).source == source + count) ++count;
      const auto from = call_.inputs[k].array.slice(0, source, source + count);
      const auto part = [&](const view<T>& all) {
        return all.slice(0, at - origin, at - origin + count);
      };
      if (slab.bounce.size() == 0) {
        queue_transfer(queue, {from, part(slab.device)});
      } else {
        copy_on_host(executor::cpu(), from, part(slab.bounce.view()));
        queue_transfer(queue, {part(slab.bounce.view()), part(slab.device)});
      }
      at += count;
    }
  }

  /// The computed part of some layers of an output.
  [[nodiscard]] view<T> computed(view<T> array, index_t first, index_t last) const {
    array = array.slice(0, first, last);
    for (int axis = 1; axis < call_.rank; ++axis) {
      const int k = kernel_axis(axis, call_.rank);
      array = array.slice(axis, whole_.region.begin[k], whole_.region.end[k]);
    }
    return array;
  }

  void download(turn& now, int k) {
    slab_memory<T>& slab = now.outputs[k];
    const index_t layers = now.last - now.first;
    const view<T> from = computed(slab.device, 0, layers);
    const view<T> to = slab.bounce.size() == 0 ? computed(call_.outputs[k], now.first, now.last)
                                               : computed(slab.bounce.view(), 0, layers);
    const copy_loops loops(from, to);
    if (loops.has_packed_rows()) {
      queue_transfer(download_.executor(), loops);
    } else {  // A region one column wide.
      copy(download_.executor(), from, to);
    }
  }

  /// Waits until a turn's slabs are free, and unpacks what came through pinned memory.
  void deliver(turn& past) {
    if (past.first == past.last) return;
    past.done.wait();
    for (int k = 0; k < whole_.output_count; ++k) {
      buffer<T>& bounce = past.outputs[k].bounce;
      if (bounce.size() == 0) continue;
      copy_on_host(executor::cpu(), computed(bounce.view(), 0, past.last - past.first),
                   computed(call_.outputs[k], past.first, past.last));
    }
    past.last = past.first;
  }

  /// The slab keeps the whole array's positions, so a user's function sees the same ones.
  [[nodiscard]] stencil_problem<T> slab_problem(const turn& now) const {
    const auto redirect = [this](auto& array, const view<T>& slab, index_t origin) {
      for (int axis = 0; axis < call_.rank; ++axis) {
        array.stride[kernel_axis(axis, call_.rank)] = slab.stride(axis);
      }
      array.data = slab.data() - origin * slab.stride(0);
    };
    stencil_problem<T> problem = whole_;
    problem.region.begin[axis_] = now.first;
    problem.region.end[axis_] = now.last;
    for (int k = 0; k < whole_.input_count; ++k) {
      redirect(problem.inputs[k], now.inputs[k].device, now.first - below(k));
      problem.inputs[k].rule[axis_].ghosts_present = true;
    }
    for (int k = 0; k < whole_.output_count; ++k) {
      redirect(problem.outputs[k], now.outputs[k].device, now.first);
    }
    return problem;
  }

  void wait_for_all() const {
    upload_.executor().synchronize();
    call_.where.synchronize();
    download_.executor().synchronize();
  }

  const stencil_call<T>& call_;
  const stencil_problem<T>& whole_;
  int axis_;
  shape extents_;
  index_t thickness_;
  gpu_stream upload_;
  gpu_stream download_;
  scratch<T> memory_;
  std::vector<turn> turns_;
};

}  // namespace

template <class T>
void stream_stencil(const stencil_call<T>& call, const stencil_runner<T>& run) {
  if (call.where.is_cpu()) {
    stencil_call<T> resident = call;
    resident.memory_cap = 0;
    return run(prepare_stencil(resident));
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
