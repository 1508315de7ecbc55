// The CPU's row loop. The precompiled driver stages rows with their halos, and calls it on each.
#pragma once

#include <algorithm>
#include <utility>

#include "gridwright/detail/simd.hpp"
#include "gridwright/detail/stencil_problem.hpp"

namespace gridwright::detail::stencil {

/// A row is computed in chunks of four cache lines. A function of several neighbourhoods has many
/// addresses to set up for each, and takes twice that.
template <class T>
inline constexpr int chunk_size = 4 * cache_line / sizeof(T);
template <class T>
inline constexpr int long_chunk_size = 2 * chunk_size<T>;

template <class T>
struct row_task {
  ring_cursor<T> inputs[max_fields];
  const T* upcoming[max_fields];  ///< the row of each input that is staged next
  T* outputs[max_fields];
  double (*sums)[long_chunk_size<T>];  ///< one lane per place in a chunk; null unless summing
  index_t start[3];
  int count;
  bool streaming;
  /// Memory needs no keeping busy, so a kernel may write the whole row at once.
  bool is_in_cache;
};

template <class T>
struct row_kernel {
  void (*run)(const void* context, simd_level level, const row_task<T>& task);
  const void* context;
  int results;
};

/// Stores the results, or adds them up if there is a target for sums.
template <class T>
void run_stencil_on_cpu(const stencil_problem<T>& problem, const row_kernel<T>& kernel,
                        const sum_target* sums = nullptr);

/// Runs `evaluate(x, count, results)` along a row. Fetching the next row and storing this one
/// between the chunks keeps memory busy while the core computes. There may be fewer inputs and
/// outputs than the template has room for.
template <class Set, int Inputs, int Outputs, int Chunk, class T, class Evaluate>
void run_row(const row_task<T>& task, const Evaluate& evaluate, int input_count = Inputs,
             int output_count = Outputs) {
  constexpr int line = cache_line / sizeof(T);
  // Streamed stores may alias anything, so what the loop needs of the task is copied.
  const int count = task.count;
  const bool streaming = task.streaming;
  const auto sums = task.sums;
  const T* upcoming[Inputs];
  T* outputs[Outputs];
  std::copy_n(task.upcoming, input_count, upcoming);
  std::copy_n(task.outputs, output_count, outputs);

  const int head = streaming ? elements_to_line(outputs[0]) : 0;
  int last = min(head > 0 ? head + Chunk - line : Chunk, count);
  for (int done = 0; done < count; last = min(Chunk, count)) {
    // A partial chunk at either end is computed whole, overlapping its neighbour.
    const int x = max(min(done, count - Chunk), 0);
    const int first = done - x;
    for (int input = 0; input < input_count; ++input) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Chunk; i += line) prefetch(upcoming[input] + done + i);
    }
    alignas(cache_line) T results[Outputs][Chunk];
    if (count >= Chunk) {
      evaluate(x, std::integral_constant<int, Chunk>{}, results);
    } else {
      evaluate(x, count, results);
    }
    for (int output = 0; output < output_count; ++output) {
      if (sums != nullptr) {
#pragma omp simd
        for (int i = first; i < last; ++i) sums[output][i] += results[output][i];
        continue;
      }
      T* to = outputs[output] + x;
      // An overlap is simply stored twice, unless it is streamed.
      if (streaming ? last - first < Chunk || elements_to_line(to) != 0 : count < Chunk) {
        store_part<Set>(to, results[output], first, last, streaming);
        continue;
      }
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Chunk; i += line) {
        (streaming ? Set::stream_line(to + i, results[output] + i)
                   : Set::store_line(to + i, results[output] + i));
      }
    }
    done = x + last;
  }
}

inline namespace GRIDWRIGHT_COMPILER {

/// A user's function at the points of one row.
template <class Signature, class Function>
class function_row {
  using T = typename Signature::value_type;
  using result = typename Signature::template result<Function>;
  static constexpr int outputs = result_count<result>;
  static constexpr int chunk = Signature::neighbourhoods > 1 ? long_chunk_size<T> : chunk_size<T>;
  using sequence = std::make_integer_sequence<int, Signature::inputs>;

 public:
  static void run(const void* context, simd_level level, const row_task<T>& task) {
    with_simd(level, [&](auto set) {
      const function_row row(*static_cast<const Function*>(context), task);
      run_row<decltype(set), Signature::inputs, outputs, chunk>(task, row);
    });
  }

  template <class Count>
  void operator()(int x, Count count, T (&results)[outputs][chunk]) const {
    const int points = count;
#pragma omp simd
    for (int i = 0; i < points; ++i) evaluate(x, i, results, sequence{});
  }

 private:
  // These are copies, so that no store to an output can seem to change them.
  function_row(const Function& function, const row_task<T>& task)
      : function_(function), start_{task.start[0], task.start[1], task.start[2]} {
    GRIDWRIGHT_UNROLL
    for (int input = 0; input < Signature::inputs; ++input) cursors_[input] = task.inputs[input];
  }

  template <int Input>
  [[nodiscard]] auto argument(index_t x) const {
    ring_cursor<T> moved = cursors_[Input];
    moved.centre += x;
    return Signature::template argument<Input>(moved);
  }

  template <int... Input>
  void evaluate(index_t x, int i, T (&results)[outputs][chunk],
                std::integer_sequence<int, Input...>) const {
    const auto keep = [&](const result& found) {
      GRIDWRIGHT_UNROLL
      for (int output = 0; output < outputs; ++output) {
        results[output][i] = static_cast<T>(result_item(found, output));
      }
    };
    if constexpr (Signature::template omits_position<Function>) {
      keep(function_(argument<Input>(x + i)...));
    } else {
      keep(function_(argument<Input>(x + i)...,
                     Signature::position_of(start_[0], start_[1], start_[2] + x + i)));
    }
  }

  // Copying a large or owning function object for each row would cost more than it saves.
  std::conditional_t<std::is_trivially_copyable_v<Function> && sizeof(Function) <= 512, Function,
                     const Function&>
      function_;
  index_t start_[3];
  ring_cursor<T> cursors_[Signature::inputs];
};

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail::stencil
