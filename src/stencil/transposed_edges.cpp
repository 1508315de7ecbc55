// A transposed operator near the walls, from a sparse matrix for each axis of each term.
#include <algorithm>
#include <map>
#include <tuple>

#include "core/axes.hpp"
#include "core/host.hpp"
#include "gridwright/detail/for_each.hpp"
#include "stencil/stored.hpp"
#include "stencil/transposed.hpp"

namespace gridwright::detail::stencil {
namespace edges {

struct entry {
  index_t offset;  ///< from the cell that is computed
  double weight;
};

/// Compressed rows. The first `low` positions and those from `high` on have their own, and the
/// others share one.
struct sparse_axis {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t row_of(index_t at) const {
    return first_row + (at < low ? at : at < high ? low : at - high + low + 1);
  }

  index_t first_row;
  index_t low;
  index_t high;
};

struct sparse_term {
  double factor;
  sparse_axis along[3];
};

/// Transposes the tables, and notes how far from each wall they are irregular.
class transposer {
 public:
  explicit transposer(const separable_operator& forward) : forward_(forward) {
    for (int axis = 0; axis < forward.grid.size(); ++axis) {
      const int k = kernel_axis(axis, forward.grid.size());
      rules_[k] = rule_of<double>(forward.sides, axis, forward.extents[forward.grid[axis]], 1);
    }
    std::map<std::tuple<int, const double*, int>, sparse_axis> known;
    for (const auto& [factor, along] : forward.terms) {
      terms.push_back({factor, {}});
      for (int k = 0; k < 3; ++k) {
        const auto [found, is_new] = known.try_emplace({k, along[k].weights, along[k].below});
        if (is_new) found->second = transpose(along[k], k);
        terms.back().along[k] = found->second;
      }
    }
  }

  /// They do not overlap.
  [[nodiscard]] std::vector<box> irregular_cells() const {
    std::vector<box> found;
    box rest{{}, {rules_[0].size, rules_[1].size, rules_[2].size}};
    for (int k = 0; k < 3; ++k) {
      box low = rest, high = rest;
      rest.begin[k] = low.end[k] = irregular_[k][0];
      rest.end[k] = high.begin[k] = rules_[k].size - irregular_[k][1];
      for (const box& each : {low, high}) {
        if (each.size() > 0) found.push_back(each);
      }
    }
    return found;
  }

  std::vector<sparse_term> terms;
  std::vector<index_t> row_starts{0};
  std::vector<entry> entries;

 private:
  sparse_axis transpose(const formula_table<double>& table, int k) {
    const index_t size = table.size;
    const int below = forward_.beyond.below[k], above = forward_.beyond.above[k];
    // No row reads or replaces a value that is further from it than this.
    const index_t span = max(table.count + std::abs(table.below), table.edge_count) + below + above;
    const bool lists_all = table.uneven || size <= 4 * (span + 1);
    const sparse_axis made{std::ssize(row_starts) - 1, lists_all ? size : span + 1,
                           lists_all ? size : size - span - 1};
    const bool wraps = rules_[k].low_mode == boundary_kind::wrap && below + above == 0;
    std::vector<std::vector<entry>> rows(made.row_of(size) - made.first_row);
    const auto central = [&table](index_t i) -> formula<double> {
      return {i - table.below, table.count, table.weights + table.low};
    };
    for (index_t i = -below; i < size + above; ++i) {
      if (!lists_all && i == made.low + span) i = made.high - span;
      const bool is_inside = i >= 0 && i < size;
      const bool is_own = is_inside && (table.uneven || i < table.low || i >= size - table.high);
      const formula<double> reads = is_own ? table.at(i) : central(i);
      for (int place = 0; place < reads.count; ++place) {
        const ghost<double> from = rules_[k].resolve(reads.first + place);
        const index_t at = from.source;
        const double weight = from.scale * reads.weights[place * table.rows];
        if (is_own || (weight != 0 && at != reads.first + place && !wraps)) {
          const bool is_high = at >= size / 2;
          irregular_[k][is_high] = max(irregular_[k][is_high], is_high ? size - at : at + 1);
        }
        if (weight != 0 && (at < made.low || at >= made.high))
          rows[made.row_of(at) - made.first_row].push_back({i - at, weight});
      }
    }
    for (int place = 0; place < table.count && !lists_all; ++place) {
      if (const double weight = central(0).weights[place * table.rows]; weight != 0)
        rows[made.low].push_back({table.below - place, weight});
    }
    for (const std::vector<entry>& row : rows) {
      entries.insert(entries.end(), row.begin(), row.end());
      row_starts.push_back(std::ssize(entries));
    }
    return made;
  }

  const separable_operator& forward_;
  axis_rule<double> rules_[3] = {{1}, {1}, {1}};
  index_t irregular_[3][2] = {};
};

/// What the kernel is given. An item of its work is a run of cells along the last axis.
struct task {
  /// The terms, then the rows' starts, then their entries.
  const index_t* tables;
  index_t table_words;
  int term_count;
  index_t start_count;
  box boxes[6];
  index_t items_before[7];  ///< each box, in one grid
  const void* input;
  void* output;
  number_type input_type;
  number_type output_type;
  index_t input_steps[3];
  index_t output_steps[3];
  flat_layout input_batch;
  flat_layout output_batch;
};

/// `Stored` is the input's type, or void for any.
template <class Stored, int Run>
struct sum_run {
  [[nodiscard]] GRIDWRIGHT_INLINE double read(index_t offset) const {
    if constexpr (std::is_void_v<Stored>) {
      return load_stored<double>(own.input, own.input_type, offset);
    } else {
      return static_cast<const Stored*>(own.input)[offset];
    }
  }

  template <class Visit>
  GRIDWRIGHT_INLINE void each_entry(const sparse_axis& along, index_t at,
                                    const Visit& visit) const {
    const auto* starts = reinterpret_cast<const index_t*>(terms + own.term_count);
    const auto* entries = reinterpret_cast<const entry*>(starts + own.start_count);
    const index_t row = along.row_of(at);
    for (index_t i = starts[row]; i < starts[row + 1]; ++i) visit(entries[i]);
  }

  /// Adds a multiple of one row of the input, through the last axis's matrix.
  GRIDWRIGHT_INLINE void add_row(const sparse_axis& along, index_t row, double factor, index_t x,
                                 int count, double* sums) const {
    const index_t step = own.input_steps[2];
    for (int first = 0, last = 0; first < count; first = last) {
      const bool is_shared = x + first >= along.low && x + first < along.high;
      last = is_shared ? static_cast<int>(min<index_t>(count, along.high - x)) : first + 1;
      each_entry(along, x + first, [&](const entry& each) {
        const index_t start = row + (x + each.offset) * step;
        const double weight = factor * each.weight;
        for (int i = Run == 1 ? 0 : first; i < (Run == 1 ? 1 : last); ++i)
          sums[i] += weight * read(start + i * step);
      });
    }
  }

  GRIDWRIGHT_INLINE void operator()(index_t item) const {
    const index_t grid = item / own.items_before[6];
    item -= grid * own.items_before[6];
    int which = 0;
    while (item >= own.items_before[which + 1]) ++which;
    item -= own.items_before[which];
    const box& cells = own.boxes[which];
    const index_t runs = ceil_div<index_t>(cells.extent(2), Run), line = item / runs;
    const index_t plane = line / cells.extent(1);
    const index_t z = cells.begin[0] + plane, y = cells.begin[1] + line - plane * cells.extent(1);
    const index_t x = cells.begin[2] + (item - line * runs) * Run;
    const auto count = static_cast<int>(min<index_t>(Run, cells.end[2] - x));

    double sums[Run];
    for (int i = 0; i < count; ++i) sums[i] = 0;
    const index_t origin = own.input_batch.offset(grid);
    for (int t = 0; t < own.term_count; ++t) {
      const sparse_term& term = terms[t];
      each_entry(term.along[0], z, [&](const entry& across) {
        each_entry(term.along[1], y, [&](const entry& down) {
          const index_t row = origin + (z + across.offset) * own.input_steps[0] +
                              (y + down.offset) * own.input_steps[1];
          add_row(term.along[2], row, term.factor * across.weight * down.weight, x, count, sums);
        });
      });
    }
    const index_t row =
        own.output_batch.offset(grid) + z * own.output_steps[0] + y * own.output_steps[1];
    for (int i = 0; i < count; ++i)
      store_stored(own.output, own.output_type, row + (x + i) * own.output_steps[2], sums[i]);
  }

  const task& own;
  const sparse_term* terms;
};

#ifdef __CUDACC__
constexpr int edge_threads = 128;
constexpr index_t most_shared_words = 2048;

/// There are few cells, so its time is that of a chain of loads from the tables. It brings those to
/// shared memory while the kernel before it still runs.
template <class Stored>
__global__ void __launch_bounds__(edge_threads)
    edge_kernel(const __grid_constant__ task own, index_t items) {
  extern __shared__ index_t staged[];
  const bool fits = own.table_words <= most_shared_words;
  for (int i = threadIdx.x; fits && i < own.table_words; i += edge_threads)
    staged[i] = own.tables[i];
  __syncthreads();
  await_earlier_kernels();
  const sum_run<Stored, 1> visit{own,
                                 reinterpret_cast<const sparse_term*>(fits ? staged : own.tables)};
  const index_t step = index_t{gridDim.x} * edge_threads;
  for (index_t i = index_t{blockIdx.x} * edge_threads + threadIdx.x; i < items; i += step) visit(i);
}
#endif

template <class Stored, int Run>
void run_task(const executor& where, task own, const std::vector<box>& boxes) {
  for (std::size_t i = 0; i < 6; ++i) {
    const box& cells = own.boxes[i] = i < boxes.size() ? boxes[i] : box{};
    own.items_before[i + 1] = own.items_before[i] + cells.extent(0) * cells.extent(1) *
                                                        ceil_div<index_t>(cells.extent(2), Run);
  }
  const index_t items = own.items_before[6] * own.input_batch.size;
  if constexpr (Run == 1) {
#ifdef __CUDACC__
    const index_t words = own.table_words <= most_shared_words ? own.table_words : 0;
    const launch_shape size{.blocks = min<index_t>(ceil_div<index_t>(items, edge_threads), 1 << 14),
                            .threads = edge_threads,
                            .shared_bytes = words * sizeof(index_t),
                            .starts_early = true};
    if (items > 0) launch(where, edge_kernel<Stored>, size, own, items);
#endif
  } else {
    const sum_run<Stored, Run> visit{own, reinterpret_cast<const sparse_term*>(own.tables)};
    parallel_for(useful_threads(where, items, items * 32 * own.term_count), items,
                 [&](index_t, index_t begin, index_t end) {
                   for (index_t i = begin; i < end; ++i) visit(i);
                 });
  }
}

class kernel {
 public:
  kernel(const separable_operator& forward, const transposer& tables)
      : where_(forward.where), grid_(forward.grid), boxes_(tables.irregular_cells()) {
    if (boxes_.empty()) return;
    const std::span<const std::byte> parts[] = {std::as_bytes(std::span(tables.terms)),
                                                std::as_bytes(std::span(tables.row_starts)),
                                                std::as_bytes(std::span(tables.entries))};
    std::vector<index_t> words((parts[0].size() + parts[1].size() + parts[2].size()) /
                               sizeof(index_t));
    auto next = std::as_writable_bytes(std::span(words)).begin();
    for (const std::span<const std::byte> each : parts) next = std::ranges::copy(each, next).out;
    tables_.assign(where_, words);
    described_ = {tables_.data(), tables_.size(), static_cast<int>(tables.terms.size()),
                  std::ssize(tables.row_starts)};
  }

  void operator()(const number_view& input, const number_view& output) const {
    if (boxes_.empty()) return;
    task own = described_;
    own.input = input.data;
    own.output = output.data;
    own.input_type = input.type();
    own.output_type = output.type();
    own.input_batch = split_axes(input, own.input_steps);
    own.output_batch = split_axes(output, own.output_steps);
    const auto run = [&]<class Stored>(Stored*) {
      where_.is_gpu() ? run_task<Stored, 1>(where_, own, boxes_)
                      : run_task<Stored, 256>(where_, own, boxes_);
    };
    if (own.input_type == type_of<float>()) return run(static_cast<float*>(nullptr));
    if (own.input_type == type_of<double>()) return run(static_cast<double*>(nullptr));
    run(static_cast<void*>(nullptr));
  }

 private:
  /// Sets the steps along the grid, and gives the layout of the batch.
  flat_layout split_axes(raw_view array, index_t* steps) const {
    for (int axis = 0; axis < grid_.size(); ++axis) {
      steps[kernel_axis(axis, grid_.size())] = array.steps[grid_[axis]];
      array.extents = array.extents.with(grid_[axis], 1);
    }
    return flat_layout(array);
  }

  executor where_;
  axis_list grid_;
  std::vector<box> boxes_;
  scratch<index_t> tables_;
  task described_{};
};

}  // namespace edges

transposed_runner transposed_edges(const separable_operator& forward) {
  return edges::kernel(forward, edges::transposer(forward));
}

}  // namespace gridwright::detail::stencil
