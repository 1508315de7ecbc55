// Six fields of doubles on 384^3, summed by a 32-bit label. The limit reads the labels, and the
// fields where a cell has one. The peers add inexactly: by atomics on a GPU, and on the CPU into a
// table for each thread.
#include <numeric>

#include "gridwright/algorithms/fill.hpp"
#include "gridwright/labels.hpp"
#include "harness.hpp"
#include "portable_loops.hpp"

#ifdef __CUDACC__
#include <cub/warp/warp_reduce.cuh>
#endif

namespace gridwright::bench {

constexpr int label_grid_side = 384;
constexpr int field_count = 6;
/// The peer's row for a label: its sums, and then its count.
constexpr int row_width = field_count + 1;

/// A lattice of balls, perhaps hollow. With no radius, every cell takes a label at random.
struct bodies {
  [[nodiscard]] GRIDWRIGHT_INLINE int count() const {
    return outer > 0 ? per_side * per_side * per_side : 100000;
  }

  const char* name;
  int per_side;
  double inner;
  double outer;
};

struct label_maker {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    if (layout.outer == 0) {
      labels[i] = 1 + static_cast<int>(unit_noise(-i) * layout.count());
      return;
    }
    const int pitch = label_grid_side / layout.per_side;
    int body = 0;
    double squared = 0;
    for (index_t rest = i, axis = 0; axis < 3; rest /= label_grid_side, ++axis) {
      const auto at = static_cast<int>(rest % label_grid_side);
      const double offset = at % pitch + 0.3 + 0.2 * static_cast<double>(axis) - pitch / 2.0;
      body = body * layout.per_side + at / pitch;
      squared += offset * offset;
    }
    labels[i] = squared >= layout.inner * layout.inner && squared < layout.outer * layout.outer
                    ? body + 1
                    : 0;
  }

  int* labels;
  bodies layout;
};

struct normal_maker {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { values[i] = normal_noise(first + i); }

  double* values;
  index_t first;
};

struct labelled_fields {
  const int* labels;
  const double* fields[field_count];
  double* table;
};

/// On a GPU each thread takes four cells, so that enough loads are in flight.
struct labelled_reader {
  GRIDWRIGHT_FUNCTION void operator()(index_t thread) const {
    const index_t first = thread / spread * spread * 4 + thread % spread;
    int labels[4];
    for (int k = 0; k < 4; ++k) labels[k] = all.labels[first + k * spread];
    double sum = 0;
    for (int k = 0; k < 4; ++k) {
      if (labels[k] == 0) continue;
      for (const double* field : all.fields) sum += field[first + k * spread];
    }
    if (sum > 1e9) *all.table = sum;
  }

  labelled_fields all;
  index_t spread;
};

#ifdef __CUDACC__
struct atomic_adder {
  __device__ void operator()(index_t i) const {
    const int label = all.labels[i];
    if (label == 0) return;
    double values[field_count];
    for (int k = 0; k < field_count; ++k) values[k] = all.fields[k][i];
    for (int k = 0; k < field_count; ++k) atomicAdd(all.table + label * row_width + k, values[k]);
    atomicAdd(all.table + label * row_width + field_count, 1.0);
  }

  labelled_fields all;
};

/// A warp sums each run of one label first, so that only a run's first thread makes atomic
/// additions. A thread takes one cell, and the cells fill whole blocks.
__global__ void __launch_bounds__(256) add_runs_kernel(const labelled_fields all) {
  using warp_reduce = cub::WarpReduce<double>;
  __shared__ warp_reduce::TempStorage storage[256 / 32];
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  const int label = all.labels[i];
  if (__all_sync(~0U, label == 0)) return;
  double values[row_width];
  for (int k = 0; k < field_count; ++k) values[k] = label == 0 ? 0 : all.fields[k][i];
  values[field_count] = 1;
  const int before = __shfl_up_sync(~0U, label, 1);
  const int starts_run = threadIdx.x % 32 == 0 || label != before;
#pragma unroll
  for (int k = 0; k < row_width; ++k) {
    const double sum =
        warp_reduce(storage[threadIdx.x / 32]).HeadSegmentedSum(values[k], starts_run);
    if (starts_run && label != 0) atomicAdd(all.table + label * row_width + k, sum);
    __syncwarp();
  }
}
#endif

namespace {

/// `all.table` has room for a table for each thread, and the first takes the totals.
void add_on_cpu(int threads, const labelled_fields all, index_t cells, index_t size) {
  detail::parallel_for(threads, [=](index_t part) {
    double* table = all.table + part * size;
    std::fill_n(table, size, 0);
    for (index_t i = cells * part / threads, end = cells * (part + 1) / threads; i < end; ++i) {
      if (all.labels[i] == 0) continue;
      double* row = table + all.labels[i] * row_width;
      for (int k = 0; k < field_count; ++k) row[k] += all.fields[k][i];
      row[field_count] += 1;
    }
  });
  detail::parallel_for(threads, [=](index_t part) {
    const index_t begin = size * part / threads, end = size * (part + 1) / threads;
    for (int other = 1; other < threads; ++other) {
      for (index_t i = begin; i < end; ++i) all.table[i] += all.table[other * size + i];
    }
  });
}

/// Compares our totals with a peer's table.
bool agree(const label_totals<int>& totals, const std::vector<double>& table) {
  for (index_t row = 0; row < totals.rows(); ++row) {
    const double* theirs = &table[totals.labels[row] * row_width];
    if (theirs[field_count] != static_cast<double>(totals.counts[row])) return false;
    for (int k = 0; k < field_count; ++k) {
      if (!(std::abs(totals.sum(row, k) - theirs[k]) < 1e-8)) return false;
    }
  }
  return true;
}

void time_sums(const executor& where, const reporter& report, std::span<const bodies> layouts) {
  const shape grid(label_grid_side, label_grid_side, label_grid_side);
  buffer<int> labels(where, grid);
  buffer<double> values[field_count];
  labelled_fields all{labels.data(), {}, nullptr};
  label_fields fields;
  for (int k = 0; k < field_count; ++k) {
    values[k] = {where, grid};
    for_each_index(where, grid.size(), normal_maker{values[k].data(), k * grid.size()});
    all.fields[k] = values[k].data();
    fields.add(values[k]);
  }
  for (const bodies& layout : layouts) {
    for_each_index(where, grid.size(), label_maker{labels.data(), layout});
    const index_t size = (layout.count() + 1) * row_width;
    buffer<double> table(where, size * (where.is_gpu() ? 1 : where.threads()));
    all.table = table.data();
    const labelled_reader reader{all, where.is_gpu() ? 256 : 1};
    const double limit =
        median_seconds(where, [&] { for_each_index(where, grid.size() / 4, reader); });
    sum_by_label_plan<int> plan(where, labels, fields, layout.count());
    row found{layouts.size() > 1 ? layout.name : "",
              median_seconds(where, [&] { plan.run(labels, fields); }), limit};
    const label_totals<int> totals = plan.totals();
    require(totals.rows() == layout.count(), std::string("sum_by_label, ") + layout.name);
    const index_t cells = std::accumulate(totals.counts.begin(), totals.counts.end(), index_t{0});
    found.remark = std::to_string((200 * cells / grid.size() + 1) / 2) + "% labelled";

    const auto time_peer = [&](const std::string& name, const std::function<void()>& call) {
      found.peers.emplace_back(name, median_seconds(where, call));
      require(agree(totals, to_vector(where, table.view().slice(0, 0, size))),
              "sum_by_label beside " + name + ", " + layout.name);
    };
    if (where.is_cpu())
      time_peer("plain-loop", [&] { add_on_cpu(where.threads(), all, grid.size(), size); });
#ifdef __CUDACC__
    if (where.is_gpu()) {
      time_peer("plain-atomics", [&] {
        fill(where, table, 0);
        detail::for_each_on_gpu(where, grid.size(), atomic_adder{all});
      });
      time_peer("warp-atomics", [&] {
        fill(where, table, 0);
        add_runs_kernel<<<static_cast<unsigned>(grid.size() / 256), 256, 0, where.stream()>>>(all);
        check_launch("the sums of runs");
      });
    }
#endif
    report(found);
  }
}

}  // namespace

std::vector<benchmark> label_benchmarks() {
  static constexpr bodies layouts[] = {{"one shell", 1, 148, 152},
                                       {"512 shells", 8, 14, 16},
                                       {"512 balls", 8, 0, 19.25},
                                       {"32768 balls", 32, 0, 4.87},
                                       {"scattered", 0, 0, 0}};
  const auto of = [](std::span<const bodies> some) {
    return
        [some](const executor& where, const reporter& report) { time_sums(where, report, some); };
  };
  return {{"label-sums", of(std::span(layouts).first(4))},
          {"label-sums-scattered", of(std::span(layouts).last(1))}};
}

}  // namespace gridwright::bench
