#include "labels/call.hpp"

#include <bit>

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
  const index_t entry_words = 2 * ((index_t{1} << size_bits) + 1);
  if (where.is_cpu()) check_host_room(work.operation(), capacity, columns);
  index_ = {where, entry_words + 2 * capacity + 1};
  limbs_ = {where, capacity * columns * all_limbs};
  std::int64_t* keys = index_.data() + entry_words;
  table_ = {capacity,
            size_bits,
            columns,
            sign_bit(label),
            keys + 2 * capacity,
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

  axes_ = {0, 1, 2};
  std::ranges::stable_sort(axes_, std::greater{}, [this](int axis) {
    return labels_.extents[axis] == 1 ? INT64_MAX : std::abs(labels_.steps[axis]);
  });
  // Short rows would leave most of a tile, or of a vector, empty.
  as_one_row_ =
      labels_.extents[axes_[2]] < 32 && std::ranges::all_of(all, [](const argument& each) {
        const flat_layout layout(each.array);
        return layout.row == layout.size;
      });
}

grid_array label_call::on_pass_axes(const number_view& array) const {
  if (as_one_row_) return {array.data, array.type(), {0, 0, flat_layout(array).step}};
  return {array.data,
          array.type(),
          {array.steps[axes_[0]], array.steps[axes_[1]], array.steps[axes_[2]]}};
}

label_pass label_call::describe_pass(const label_table& table) const {
  label_pass pass{{1, 1, labels_.extents.size()},
                  on_pass_axes(labels_),
                  options_.background.has_value(),
                  background_bits_,
                  false,
                  0,
                  {},
                  table};
  for (int k = 0; k < max_rank && !as_one_row_; ++k) pass.extent[k] = labels_.extents[axes_[k]];
  return pass;
}

void label_call::run(const label_pass& pass) {
  if (labels_.extents.size() == 0) return;
  if constexpr (has_cuda) {
    if (work.on_gpu()) return run_pass_on_gpu(work, pass);
  }
  run_pass_on_cpu(work, pass);
}

index_t label_call::count_labels() {
  const index_t most = min(labels_.extents.size(), most_slots);
  for (index_t capacity = min<index_t>(1 << 12, most);; capacity = min(8 * capacity, most)) {
    table_memory memory(work, capacity, labels_.type(), 0);
    const label_table& table = memory.reset(false);
    run(describe_pass(table));
    if (const index_t found = work.fetch(table.found); found <= capacity) return found;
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
    pass.columns[pass.column_count++] = {on_pass_axes(columns_[sum]), which, sum};
  };
  for (int sum = 0; sum < std::ssize(columns_); ++sum) {
    const bool is_wide = columns_[sum].item_size == 8 && !columns_[sum].type().is_floating();
    add(sum, is_wide ? part::low_half : part::whole);
    if (is_wide) add(sum, part::high_half);
  }
  run(pass);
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
