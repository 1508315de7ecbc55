// Weights of any footprint on the GPU.
//
// Taps that follow one another along an axis form a run. The box is staged with that axis first,
// and treated as one line in which each tap has a fixed offset. A thread keeps the sums of n
// neighbouring outputs in registers, so a run of k taps costs it n + k - 1 reads and not n k. Sums
// that fall in the halo are computed too, and dropped. A footprint too large for one box takes
// several passes.
#include <algorithm>

#include "gridwright/detail/scratch.hpp"
#include "stencil/taps.hpp"
#include "stencil/tile_stage.cuh"

namespace gridwright::detail::stencil {
namespace {

constexpr int longest_run = 9;
constexpr int most_runs_in_a_pass = 128;

template <class Real>
struct tap_run {
  int offset[3];  ///< from the corner of its pass
  int length;
  Real weights[longest_run];
};

struct tap_pass {
  box_corner corner;
  int first_run;
  int runs;
};

/// Shared memory is read in words of 8 bytes.
template <class Real>
struct alignas(8) shared_word {
  static constexpr int size = 8 / sizeof(Real);

  Real each[size];
};

/// A run as a block reads it. Its form is its length, and its first tap's place within a word. The
/// head holds the next run's form too, so that a thread learns of it early.
template <class Real>
struct alignas(16) staged_run {
  static constexpr int forms = longest_run * shared_word<Real>::size;

  unsigned head;  ///< the byte offset of its first word, above the next run's form
  Real weights[longest_run];
};

template <class Real>
struct tap_program {
  const tap_run<Real>* runs;
  const tap_pass* passes;
  int pass_count;
  tap_pass first_pass;
};

template <int Form, class Real>
__device__ __forceinline__ int add_run(Real (&sums)[run_outputs<Real>], const char* own,
                                       const staged_run<Real>& staged) {
  using word = shared_word<Real>;
  constexpr int length = Form / word::size + 1, skipped = Form % word::size;
  const staged_run<Real> run = staged;
  const word* from = reinterpret_cast<const word*>(own + (run.head >> 8));
#pragma unroll
  for (int at = 0; at < skipped + run_outputs<Real> + length - 1; at += word::size) {
    const word values = from[at / word::size];
#pragma unroll
    for (int part = 0; part < word::size; ++part) {
#pragma unroll
      for (int k = 0; k < length; ++k) {
        const int i = at + part - skipped - k;
        if (i >= 0 && i < run_outputs<Real>)
          sums[i] = fma(run.weights[k], values.each[part], sums[i]);
      }
    }
  }
  return static_cast<int>(run.head & 0xff);
}

/// Adds the runs of one length that come next. That is more than First, and at most Last.
template <int First, int Last, class Real>
__device__ __forceinline__ void add_like_runs(Real (&sums)[run_outputs<Real>], const char* own,
                                              const staged_run<Real>*& run, int& form) {
  constexpr int word = shared_word<Real>::size;
  if constexpr (Last - First == 1) {
#pragma unroll 1
    do {
      if (word == 1 || form == First * word) {
        form = add_run<First * word>(sums, own, *run++);
      }
      if (word > 1 && form == Last * word - 1) {
        form = add_run<Last * word - 1>(sums, own, *run++);
      }
    } while (static_cast<unsigned>(form - First * word) < word);
  } else {
    // Short runs have the least work to hide the tests in, so they take the fewest.
    constexpr int middle = First + max((Last - First) / 3, 1);
    if (form < middle * word) return add_like_runs<First, middle>(sums, own, run, form);
    add_like_runs<middle, Last>(sums, own, run, form);
  }
}

/// Entry 0 holds only the first run's form.
template <class Real>
__device__ __forceinline__ void list_runs(const tile_plan& plan, const tap_run<Real>* runs,
                                          int count) {
  constexpr int word = shared_word<Real>::size;
  const auto place_of = [&plan](const tap_run<Real>& run) {
    int place = 0;
#pragma unroll
    for (const tile_axis& axis : plan.axes)
      place += axis.grid < 0 ? 0 : run.offset[axis.grid] * axis.step;
    return place;
  };
  for (int i = threadIdx.x; i <= count; i += blockDim.x) {
    staged_run<Real>& staged = in_shared_memory<staged_run<Real>>(plan.own)[i];
    staged.head =
        i == count ? staged.forms : (runs[i].length - 1) * word + place_of(runs[i]) % word;
    if (i == 0) continue;
    staged.head |= place_of(runs[i - 1]) / word * 8 << 8;
#pragma unroll
    for (int k = 0; k < longest_run; ++k) staged.weights[k] = runs[i - 1].weights[k];
  }
}

/// Adds a pass's runs to the block's results, or to 0 in the first pass.
template <class Real>
__device__ __forceinline__ void add_runs(const tile_plan& plan, bool is_first) {
  using word = shared_word<Real>;
  constexpr int outputs = run_outputs<Real>;
  const unsigned thread = thread_number();
  unsigned layer = thread;
  const unsigned in_layer = plan.threads_per_layer.split(layer);
  word* results = in_shared_memory<word>(plan.results) + thread * (outputs / word::size);
  Real sums[outputs] = {};
  if (layer < plan.layers) {
    if (!is_first) {
#pragma unroll
      for (int i = 0; i < outputs; ++i) sums[i] = results[i / word::size].each[i % word::size];
    }
    const char* own = in_shared_memory<char>(plan.box) +
                      sizeof(Real) * (layer * plan.layer_step + in_layer * outputs);
    const auto* run = in_shared_memory<const staged_run<Real>>(plan.own);
    for (int form = run++->head; form < staged_run<Real>::forms;) {
      add_like_runs<0, longest_run>(sums, own, run, form);
    }
  }
  if (plan.results == plan.box) __syncthreads();
  if (layer >= plan.layers) return;
#pragma unroll
  for (int i = 0; i < outputs; i += word::size) {
    word values;
#pragma unroll
    for (int part = 0; part < word::size; ++part) values.each[part] = sums[i + part];
    results[i / word::size] = values;
  }
}

template <class Real>
__global__ void __launch_bounds__(most_tile_threads, 2)
    taps_kernel(const __grid_constant__ staged_problem<Real> params,
                const __grid_constant__ tap_program<Real> program) {
  const staged_box<Real> box(params);
#pragma unroll 1
  for (int next = 0; next < program.pass_count;) {
    const auto pass = [&](int at) { return at == 0 ? program.first_pass : program.passes[at]; };
    // Registers are scarce from here on.
    volatile int& number = shared_memory<tile_header>()->pass;
    if (threadIdx.x == 0) number = next;
    const bool has_changes = __syncthreads_or(box.list_positions(pass(next).corner));
    await_earlier_kernels();
    box.start_loads();
    const tap_pass own = pass(number);
    list_runs(params.plan, program.runs + own.first_run, own.runs);
    __pipeline_wait_prior(0);
    __syncthreads();
    if (has_changes) {
      box.change_ghosts();
      __syncthreads();
    }
    add_runs<Real>(params.plan, number == 0);
    next = number + 1;
    __syncthreads();
  }
  box.store_results();
}

template <class Real>
bool continues(const tap<Real>& before, const tap<Real>& next, int axis) {
  for (int k = 0; k < 3; ++k) {
    if (next.offset[k] != before.offset[k] + (k == axis ? 1 : 0)) return false;
  }
  return true;
}

/// The taps as runs and passes.
template <class Real>
struct tap_analysis {
  explicit tap_analysis(const tap_list<Real>& taps) {
    int joined[3] = {};
    for (int k = 0; k < 3; ++k) {
      for (std::size_t t = 0; t < taps.size(); ++t) {
        least[k] = t == 0 ? taps[t].offset[k] : std::min(least[k], taps[t].offset[k]);
        most[k] = t == 0 ? taps[t].offset[k] : std::max(most[k], taps[t].offset[k]);
        joined[k] += t > 0 && continues(taps[t - 1], taps[t], k) ? 1 : 0;
      }
      needs.halo[k] = most[k] - least[k];
    }
    const int* best = std::ranges::max_element(joined);
    if (*best > 0) needs.run_axis = static_cast<int>(best - joined);
    limit_halo(taps);
    for (std::size_t t = 0; t < taps.size(); ++t)
      add(taps[t], t > 0 && continues(taps[t - 1], taps[t], needs.run_axis));
    if (passes.empty()) passes.push_back({});
    needs.keeps_results = passes.size() > 1;
    needs.own_bytes =
        (std::ranges::max(passes, {}, &tap_pass::runs).runs + 1) * sizeof(staged_run<Real>);
    needs.work = (2 + static_cast<double>(taps.size() + 2 * runs.size())) /
                 static_cast<double>(passes.size());
  }

  /// Narrows the halo of a pass until a tile of some use fits beside it. The axis along which the
  /// taps go back most seldom is cut first, so that a pass keeps many of them in a row.
  void limit_halo(const tap_list<Real>& taps) {
    std::array<int, 3> order{0, 1, 2}, returns{};
    for (std::size_t t = 1; t < taps.size(); ++t) {
      for (int k = 0; k < 3; ++k) returns[k] += taps[t].offset[k] < taps[t - 1].offset[k] ? 1 : 0;
    }
    std::ranges::stable_sort(order, {}, [&](int k) { return returns[k]; });
    const auto is_too_wide = [this] {
      double cells = 1;
      for (const int width : needs.halo) cells *= width > 0 ? width + 8 : 1;
      return cells > 4096 || std::ranges::max(needs.halo) > 256;
    };
    for (const int k : order) {
      while (needs.halo[k] > 0 && is_too_wide()) needs.halo[k] /= 2;
    }
  }

  void add(const tap<Real>& each, bool follows) {
    tap_pass pass{.first_run = static_cast<int>(runs.size())};
    for (int k = 0; k < 3; ++k) {
      const int width = needs.halo[k] + 1;
      pass.corner.offset[k] =
          std::min(each.offset[k] - (each.offset[k] - least[k]) % width, most[k] - needs.halo[k]);
    }
    const bool same_box =
        !passes.empty() && std::ranges::equal(pass.corner.offset, passes.back().corner.offset);
    if (!same_box || !follows || runs.back().length == longest_run) {
      if (!same_box || passes.back().runs == most_runs_in_a_pass) passes.push_back(pass);
      ++passes.back().runs;
      tap_run<Real>& run = runs.emplace_back();
      for (int k = 0; k < 3; ++k) run.offset[k] = each.offset[k] - pass.corner.offset[k];
    }
    runs.back().weights[runs.back().length++] = each.weight;
  }

  int least[3] = {};
  int most[3] = {};
  tile_needs needs{};
  std::vector<tap_run<Real>> runs;
  std::vector<tap_pass> passes;
};

}  // namespace

template <class T>
stencil_runner<T> any_taps_on_gpu(const executor& where, const tap_list<T>& taps) {
  tap_analysis<T> found(taps);
  scratch<tap_run<T>> runs;
  scratch<tap_pass> passes;
  runs.assign(where, found.runs);
  if (found.passes.size() > 1) passes.assign(where, found.passes);
  return [runs, passes, needs = found.needs, first = found.passes[0],
          pass_count = static_cast<int>(found.passes.size())](const stencil_problem<T>& problem) {
    const linear_problem<T> linear = in_memory_order(problem);
    const tile_plan plan = plan_tiles(linear, needs);
    launch(problem.where, taps_kernel<T>,
           launch_shape{.blocks = plan.tile_count(),
                        .threads = plan.threads,
                        .shared_bytes = static_cast<std::size_t>(plan.shared_bytes),
                        .starts_early = true},
           staged_problem<T>{linear, plan},
           tap_program<T>{runs.data(), passes.data(), pass_count, first});
  };
}

template stencil_runner<float> any_taps_on_gpu(const executor&, const tap_list<float>&);
template stencil_runner<double> any_taps_on_gpu(const executor&, const tap_list<double>&);

}  // namespace gridwright::detail::stencil
