#include "labels/call.hpp"

#include <bit>

#include "core/axes.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright::detail::labels {
namespace {

std::vector<argument> arguments_of(const number_view& labels, const label_fields& fields) {
  std::vector<argument> all{{"labels", labels}};
  for (const number_view& column : access::internals(fields)) {
    all.push_back({"column", column, static_cast<int>(all.size()) - 1});
  }
  return all;
}

}  // namespace

void check_host_room(const char* operation, index_t labels, index_t columns) {
  const double bytes = static_cast<double>(labels) * (600 * static_cast<double>(columns) + 100);
  if (bytes < 1 << 26 || bytes <= static_cast<double>(available_host_memory())) return;
  fail<memory_error>(operation, "room for ", labels, " labels takes ", bytes,
                     " bytes, but the host has ", available_host_memory());
}

table_memory::table_memory(const call_context& work, index_t capacity, const number_type& label,
                           int columns)
    : where_(work.where()) {
  const executor& where = where_;
  const int size_bits = static_cast<int>(std::bit_width<std::uint64_t>(2 * capacity + 1));
  constexpr index_t census_words = sizeof(label_table::census) / sizeof(std::int64_t);
  const index_t entry_words = 2 * ((index_t{1} << size_bits) + 1);
  if (where.is_cpu()) check_host_room(work.operation(), capacity, columns);
  index_ = {where, entry_words + 2 * capacity + census_words};
  limbs_ = {where, capacity * columns * all_limbs};
  std::int64_t* keys = index_.data() + entry_words;
  table_ = {capacity,
            size_bits,
            columns,
            sign_bit(label),
            reinterpret_cast<label_table::census*>(keys + 2 * capacity),
            reinterpret_cast<label_table::entry*>(index_.data()),
            reinterpret_cast<std::uint64_t*>(keys),
            keys + capacity,
            limbs_.data()};
}

const label_table& table_memory::reset(bool with_accumulators) {
  fill(where_, view(index_.data(), index_.size()), 0);
  if (with_accumulators) fill(where_, view(limbs_.data(), limbs_.size()), 0);
  return table_;
}

const label_table& table_memory::reset_for_one_run() {
  table_.zeroes_on_arrival = where_.is_cpu();
  return reset(!table_.zeroes_on_arrival);
}

label_call::label_call(const char* operation, const context& where, const label_array& labels,
                       const label_fields& fields, const label_options& options)
    : work(operation, where, arguments_of(labels.array, fields)),
      labels_(labels.array),
      columns_(access::internals(fields)),
      options_(options) {
  const number_type type = labels_.type();
  if (type.is_floating()) fail(operation, "labels has type ", name_of(type), ", expected integers");
  const std::vector<argument> all = arguments_of(labels_, fields);
  for (const argument& each : all) check_shape(operation, each, labels_.extents);
  const index_t background = options.background.value_or(0);
  background_bits_ = background & ~std::uint64_t{0} >> (64 - 8 * type.size);
  if (value_of_bits<index_t>(type, background_bits_) != background) {
    fail(operation, "background is ", background, ", expected a value of the labels' ",
         name_of(type));
  }
  if (options.clear_labels) {
    if (!labels.is_writable)
      fail(operation, "labels is const, expected a writable array for clear_labels");
    check_writable(operation, all[0]);
    for (const argument& each : std::span(all).subspan(1)) check_apart(operation, all[0], each);
  }

  const axis_list in_memory = memory_order(labels_);
  for (const argument& each : all) arranged_.push_back(with_axes(each.array, in_memory));
  // Tiles and prefetches follow a body from row to row. But short rows would leave most of a tile,
  // or of a vector, empty, and a GPU streams through a single column.
  const shape& extents = arranged_[0].extents;
  if (extents[extents.rank() - 1] < 32 || (work.on_gpu() && columns_.size() <= 1)) {
    std::vector<raw_view> merged = arranged_;
    merge_axes_in_memory_order(merged);
    if (merged[0].extents.rank() == 1) arranged_ = std::move(merged);
  }
}

grid_array label_call::on_pass_axes(int which) const {
  const raw_view& array = arranged_[which];
  grid_array grid{array.data, (which == 0 ? labels_ : columns_[which - 1]).type(), {}};
  const int rank = array.extents.rank();
  std::copy_n(array.steps.begin(), rank, grid.step + max_rank - rank);
  return grid;
}

label_pass label_call::describe_pass(const label_table& table) const {
  label_pass pass{
      {1, 1, 1}, on_pass_axes(0), options_.background.has_value(), background_bits_, false, 0, {},
      table};
  const shape& extents = arranged_[0].extents;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    pass.extent[max_rank - extents.rank() + axis] = extents[axis];
  }
  return pass;
}

void label_call::run(const label_pass& pass) {
  if (labels_.extents.size() == 0) return;
  if constexpr (has_cuda) {
    const bool streams =
        pass.extent[0] * pass.extent[1] == 1 && pass.labels.step[2] == 1 &&
        (pass.column_count == 0 || (pass.column_count == 1 && pass.columns[0].step[2] == 1));
    if (work.on_gpu())
      return streams ? stream_pass_on_gpu(work, pass) : run_pass_on_gpu(work, pass);
  }
  run_pass_on_cpu(work, pass);
}

index_t label_call::count_labels(index_t too_few) {
  const index_t most = min(labels_.extents.size(), most_slots);
  for (index_t capacity = min(8 * too_few, most);; capacity = min(8 * capacity, most)) {
    table_memory memory(work, capacity, labels_.type(), 0);
    const label_table& table = memory.reset(false);
    run(describe_pass(table));
    if (const index_t found = work.fetch(&table.totals->found); found <= capacity) return found;
    if (capacity == most)
      fail<overflow_error>(work.operation(), "there are more than ", most, " labels");
  }
}

void label_call::add_to(const label_table& table) {
  using part = pass_column::part;
  label_pass pass = describe_pass(table);
  pass.counts_cells = true;
  const auto add = [&](int sum, part which) {
    if (pass.column_count == label_pass::most_columns) {
      run(pass);
      pass.column_count = 0;
      pass.counts_cells = false;
    }
    pass.columns[pass.column_count++] = {on_pass_axes(sum + 1), which, sum};
  };
  for (int sum = 0; sum < std::ssize(columns_); ++sum) {
    const bool is_wide = columns_[sum].item_size == 8 && !columns_[sum].type().is_floating();
    add(sum, is_wide ? part::low_half : part::whole);
    if (is_wide) add(sum, part::high_half);
  }
  run(pass);
}

label_table label_call::add_to_new(std::optional<table_memory>& memory) {
  // A guess saves reading the labels twice. It takes about a byte for each cell.
  constexpr index_t cells_per_sum = 512, least_guess = 256;
  const index_t cells = labels_.extents.size(), columns = std::ssize(columns_);
  const auto add_with_room = [&](index_t capacity) {
    label_table table = memory.emplace(work, capacity, labels_.type(), static_cast<int>(columns))
                            .reset_for_one_run();
    add_to(table);
    const label_table::census census = work.fetch(table.totals);
    table.capacity = census.found;
    table.has_no_gaps = census.has_no_gaps();
    return table;
  };
  const index_t guess =
      min(clamp(cells / cells_per_sum / max<index_t>(columns, 1), least_guess, index_t{1} << 20),
          cells);
  if (const label_table table = add_with_room(guess); table.capacity <= guess) return table;
  memory.reset();
  return add_with_room(count_labels(max<index_t>(guess, 512)));
}

void label_call::clear(const label_status* status) {
  if (options_.clear_labels) clear_labels(work, flat_numbers(labels_), background_bits_, status);
}

std::vector<std::uint8_t> integer_columns(const label_fields& fields) {
  std::vector<std::uint8_t> flags;
  for (const number_view& column : access::internals(fields))
    flags.push_back(column.type().is_floating() ? 0 : 1);
  return flags;
}

void check_same_columns(const char* operation, std::span<const std::uint8_t> found,
                        std::span<const std::uint8_t> expected) {
  if (found.size() != expected.size()) {
    fail(operation, "there are ", found.size(), " columns, expected ", expected.size(),
         " as before");
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i]) continue;
    fail(operation, "column ", i, " holds ",
         found[i] != 0 ? "integers, expected floats" : "floats, expected integers", " as before");
  }
}

void refuse_integer_sum(const char* operation, const number_type& type, std::uint64_t label_bits,
                        index_t column) {
  fail<overflow_error>(operation, "the sum of column ", column, " for label ",
                       type.is_signed_integer() ? message(value_of_bits<index_t>(type, label_bits))
                                                : message(label_bits),
                       " does not fit in int64");
}

}  // namespace gridwright::detail::labels
