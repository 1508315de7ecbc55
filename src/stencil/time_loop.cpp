// Passes write the outputs and the spare fields in turn, in such an order that the last one writes
// the outputs.
#include "gridwright/detail/time_loop.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "core/axes.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "core/numbers.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "stencil/prepare.hpp"
#include "stencil/slab_stream.hpp"
#include "stencil/split_grid.hpp"
#include "stencil/streamed_loop.hpp"

namespace gridwright::detail::stencil {
namespace {

index_t spare_bytes(array_span arrays) {
  index_t bytes = 0;
  for (const number_view& each : arrays)
    bytes += round_up<index_t>(each.extents.size() * each.item_size, 256);
  return bytes;
}

bool is_streamed(const executor& where, const iterate_options& options) {
  return options.memory_cap && where.is_gpu();
}

void check_reachable(placement& arrays, const char* operation, const argument& named,
                     bool is_streamed) {
  if (!is_streamed) return arrays.add(named);
  if (locate(named.array.data).kind != residence::device) return;
  fail(operation, named, " is in a GPU's memory, expected a host array with memory_cap");
}

void check_loop(const loop_call& call) {
  const char* operation = call.operation;
  if (call.steps < 0) fail(operation, "steps is ", call.steps, ", expected 0 or more");
  if (call.options.first_step > INT64_MAX - call.steps)
    fail(operation, "the last step's number does not fit in 64 bits");
  if (call.options.split != nullptr && (call.options.memory_cap || !call.options.axes.empty()))
    fail(operation, "memory_cap or axes is set, expected neither on a split grid");
  placement arrays(operation, call.where, max_axes);
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const argument output = one_of("output", call.outputs, i);
    check_shape(operation, output, call.inputs[i].extents);
    if (call.outputs[i].type() != call.inputs[i].type()) {
      fail(operation, output, " has type ", name_of(call.outputs[i].type()), ", expected the ",
           name_of(call.inputs[i].type()), " of the input that it replaces");
    }
    check_writable(operation, output);
    check_reachable(arrays, operation, output, is_streamed(call.where, call.options));
    for (std::size_t j = 0; j < i; ++j)
      check_apart(operation, output, one_of("output", call.outputs, j));
    for (std::size_t j = 0; j < call.inputs.size(); ++j) {
      (j == i ? check_apart_or_same : check_apart)(operation, output,
                                                   one_of("input", call.inputs, j));
    }
  }
}

/// Reports progress now and then. It keeps the host within two reports of a GPU, so that a loop
/// that is told to end has little work queued.
class progress_reporter {
 public:
  explicit progress_reporter(const loop_call& call)
      : where_(call.where),
        progress_(call.options.progress),
        interval_(interval_of(call)),
        due_(interval_) {}

  void note(index_t done) {
    if (!progress_ || (done < due_ && clock::now() < latest_)) return;
    latest_ = clock::now() + longest_silence;
    due_ = done + interval_;
    if (where_.is_gpu() && !gpu::is_capturing(where_)) {
      queued_.emplace_back(where_.device()).record(where_);
      if (queued_.size() > 2) queued_.front().wait(), queued_.pop_front();
    }
    progress_(done);
  }

 private:
  using clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds longest_silence{100};

  /// The steps that take some tens of milliseconds.
  static index_t interval_of(const loop_call& call) {
    double box = 1;
    for (const int radius : call.radius) box *= 2 * radius + 1;
    const double work =
        static_cast<double>(call.outputs[0].extents.size() + 1) * max(box / 27, 1.0);
    return static_cast<index_t>(
        std::clamp((call.where.is_gpu() ? 0x1p33 : 0x1p26) / work, 1.0, 4096.0));
  }

  executor where_;
  clock::time_point latest_ = clock::now() + longest_silence;
  const std::function<void(index_t)>& progress_;
  index_t interval_;
  index_t due_;
  std::deque<gpu::event> queued_;
};

template <class T>
class time_loop {
 public:
  time_loop(const loop_call& call, step_kernel<T>& kernel)
      : call_(call),
        kernel_(kernel),
        split_(call.options.split),
        streams_(is_streamed(call.where, call.options)),
        home_(streams_ ? executor::cpu() : call.where),
        round_(split_ ? split_->steps_per_exchange(call) : max<index_t>(call.steps, 1)),
        whole_(kernel.problem_of(windows(call.inputs), windows(call.outputs))) {
    if (streams_ && !whole_)
      fail(call.operation,
           "memory_cap is set, but a step that takes several passes is not streamed");
    is_idle_ = whole_ ? whole_->region.size() == 0 : windows(call.outputs)[0].extents.size() == 0;
    if (!whole_ || is_idle_) return;
    for (int k = 0; k < 3; ++k) {
      const box& region = whole_->region;
      computed_.begin[k] = region.begin[k] > 0 ? region.begin[k] : -INT64_MAX / 2;
      computed_.end[k] =
          region.end[k] < whole_->inputs[0].rule[k].size ? region.end[k] : INT64_MAX / 2;
    }
    if (streams_) {
      choice_.depth = steps_in_a_trip(call, *whole_);
    } else if (call.steps > 1) {
      choice_ = kernel.choose(*whole_);
    }
  }

  void run(spare_fields& spare) {
    const index_t steps = call_.steps, depth = choice_.depth;
    if (steps == 0 || (is_idle_ && !split_)) return copy_fields(call_.inputs, call_.outputs);
    if (streams_ && fits_under_cap()) return run_resident();
    index_t passes = steps / round_ * ((round_ - 1) / depth + 1) + ceil_div(steps % round_, depth);
    // Halos are filled in arrays that the loop may write.
    bool starts_with_copy = split_ != nullptr;
    for (std::size_t i = 0; i < call_.outputs.size(); ++i)
      starts_with_copy = starts_with_copy || same_elements(call_.inputs[i], call_.outputs[i]);
    const std::vector<number_view> sets[2] = {
        {call_.outputs.begin(), call_.outputs.end()},
        spare.like(home_, passes > 1 || starts_with_copy ? call_.outputs : array_span())};

    std::vector<number_view> current(call_.inputs.begin(), call_.inputs.end());
    if (starts_with_copy) {
      copy_fields(current, sets[passes % 2]);
      std::ranges::copy(sets[passes % 2], current.begin());
    }
    progress_reporter reporter(call_);
    for (index_t done = 0; done < steps;) {
      if (split_ && done % round_ == 0)
        split_->fill_halos(std::span(current).first(sets[0].size()));
      for (int set = 0; set < 2 && done == 0; ++set) copy_margins(current, sets[set]);
      const auto count = static_cast<int>(std::min({depth, steps - done, round_ - done % round_}));
      const std::vector<number_view>& target = sets[--passes % 2];
      if (!is_idle_) take_pass(windows(current), windows(target), done, count);
      std::ranges::copy(target, current.begin());
      reporter.note(done += count);
    }
  }

 private:
  [[nodiscard]] bool fits_under_cap() const {
    return spare_bytes(call_.inputs) + spare_bytes(call_.outputs) <=
           bytes_under_cap(call_.where, call_.options.memory_cap.value_or(0));
  }

  /// Host arrays that fit on the GPU whole cross the link once.
  void run_resident() const {
    const executor& where = call_.where;
    spare_fields uploaded, spare;
    const std::vector<number_view> fields = uploaded.like(where, call_.inputs);
    for (std::size_t i = 0; i < fields.size(); ++i) copy_raw(where, call_.inputs[i], fields[i]);
    iterate_options options = call_.options;
    options.memory_cap.reset();
    const array_span evolving = array_span(fields).first(call_.outputs.size());
    const loop_call resident{call_.operation, where,        fields,      evolving,
                             call_.grid,      call_.radius, call_.steps, options};
    time_loop(resident, kernel_).run(spare);
    for (std::size_t i = 0; i < evolving.size(); ++i)
      copy_raw(where, evolving[i], call_.outputs[i]);
    where.synchronize();
  }

  [[nodiscard]] std::vector<number_view> windows(array_span arrays) const {
    std::vector<number_view> found(arrays.begin(), arrays.end());
    for (number_view& each : found) each = window_of(call_.operation, each, call_.options);
    return found;
  }

  void take_pass(array_span inputs, array_span outputs, index_t done, int count) {
    const pass_steps steps{call_.options.first_step + done, count, choice_.marches, computed_};
    if (streams_) {
      loop_call trip = call_;
      trip.inputs = inputs;
      trip.outputs = outputs;
      stream_steps(trip, kernel_, *whole_, steps);
    } else if (whole_) {
      kernel_.run(kernel_.problem_of(inputs, outputs).value(), steps);
    } else {
      kernel_.run_apart(inputs, outputs, steps.first);
    }
  }

  void copy_fields(array_span from, array_span to) const {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (!same_elements(from[i], to[i])) copy_raw(home_, from[i], to[i]);
    }
  }

  /// No step stores the cells that an `interior` side leaves out.
  void copy_margins(array_span padded_from, array_span padded_to) const {
    const std::vector<number_view> from = windows(padded_from), to = windows(padded_to);
    const boundaries sides = sides_of(call_.options);
    const int rank = call_.grid.size();
    for (int side = 0; side < 2 * rank && !to.empty(); ++side) {
      const int axis = side / 2, along = call_.grid[axis];
      const bool is_low = side % 2 == 0;
      if ((is_low ? sides.low(axis) : sides.high(axis)).mode != boundary::kind::interior) continue;
      if (!whole_ || is_idle_) return copy_fields(from, to);
      const int k = swapped_axis(kernel_axis(axis, rank), whole_->inputs[0].swapped);
      const index_t begin = is_low ? 0 : whole_->region.end[k];
      const index_t end = is_low ? whole_->region.begin[k] : to[0].extents[along];
      for (std::size_t i = 0; i < to.size(); ++i) {
        if (same_elements(from[i], to[i])) continue;
        copy_raw(home_, slice_of(from[i], along, begin, end), slice_of(to[i], along, begin, end));
      }
    }
  }

  const loop_call& call_;
  step_kernel<T>& kernel_;
  split_grid* split_;
  bool streams_;
  executor home_;  ///< where the arrays are
  index_t round_;  ///< the steps between two exchanges
  std::optional<stencil_problem<T>> whole_;
  bool is_idle_ = false;
  box computed_{};
  pass_choice choice_;
};

}  // namespace

executor place_loop(const char* operation, const executor& asked, array_span arrays,
                    const iterate_options& options) {
  const executor where = options.memory_cap && asked.is_automatic() ? executor::best() : asked;
  placement places(operation, where, max_axes);
  for (std::size_t i = 0; i < arrays.size(); ++i)
    check_reachable(places, operation, one_of("input", arrays, i), is_streamed(where, options));
  return places.settle();
}

number_view window_of(const char* operation, const number_view& array,
                      const iterate_options& options) {
  return options.split ? number_view(options.split->window_of(operation, array), array.kind)
                       : array;
}

boundaries sides_of(const iterate_options& options) {
  return options.split ? options.split->window_sides() : edges_of(options);
}

void on_every_rank(const iterate_options& options, const std::function<void()>& loop) {
  options.split ? options.split->together(loop) : loop();
}

void check_no_origin(const char* operation, const iterate_options& options) {
  for (int axis = 0; axis < options.origin.count(); ++axis) {
    if (options.origin[axis] != 0) fail(operation, "origin is set, but only weights have one");
  }
}

template <class T>
axis_list check_step_inputs(const stencil_call<T>& call, const iterate_options& options) {
  check_no_origin(call.operation, options);
  describe_stencil(call);
  return grid_axes(call.operation, call.inputs[0].array.extents, call.axes);
}

std::vector<number_view> spare_fields::like(const executor& where, array_span arrays) {
  std::vector<number_view> spare(arrays.begin(), arrays.end());
  const index_t bytes = spare_bytes(arrays);
  if (bytes > 0 && where.is_gpu() != is_on_gpu_) memory_ = {}, is_on_gpu_ = where.is_gpu();
  char* next = memory_.reserve(where, bytes);
  for (number_view& each : spare) {
    each = {packed_in_order(each, memory_order(each)), each.kind};
    each.data = std::exchange(next, next + spare_bytes({&each, 1}));
  }
  return spare;
}

template <class T>
void run_time_loop(const loop_call& call, step_kernel<T>& kernel, spare_fields& spare) {
  const profile_range traced(call.operation);
  check_loop(call);
  const subnormal_scope subnormals(call.options.flush_subnormals && call.where.is_cpu());
  time_loop<T>(call, kernel).run(spare);
}

template axis_list check_step_inputs(const stencil_call<float>&, const iterate_options&);
template axis_list check_step_inputs(const stencil_call<double>&, const iterate_options&);
template void run_time_loop(const loop_call&, step_kernel<float>&, spare_fields&);
template void run_time_loop(const loop_call&, step_kernel<double>&, spare_fields&);

}  // namespace gridwright::detail::stencil
