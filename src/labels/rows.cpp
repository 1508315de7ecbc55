#include "labels/rows.hpp"

#include "algorithms/sort.hpp"
#include "gridwright/detail/for_each.hpp"

namespace gridwright::detail::labels {

// The rows are ordered by the array algorithms' sort.
using namespace algorithms;

/// An accumulator takes about as long as so many plain elements.
constexpr index_t accumulator_cost = 256;

GRIDWRIGHT_INLINE index_t slot_of_row(const label_table& table, const std::uint32_t* sorted,
                                      index_t row) {
  if (!table.has_no_gaps) return sorted[row];
  return table.slot_of((~table.totals->least_key_complement + row) ^ table.sign);
}

struct carrier {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t slot = i / table.columns;
    if (slot < table.totals->found) table.sum(slot, static_cast<int>(i % table.columns)).carry();
  }

  label_table table;
};

/// Takes a column of a row. A row with no column still has one call.
struct row_rounder {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t row = i / max(table.columns, 1);
    const auto column = static_cast<int>(i % max(table.columns, 1));
    if (row >= table.totals->found) return;
    const index_t slot = slot_of_row(table, slots, row);
    if (column == 0) {
      rows.labels.set_bits(row, ~table.keys[slot] ^ table.sign);
      rows.counts[row] = table.counts[slot];
    }
    if (table.columns == 0) return;
    const rounded_sum sum = table.sum(slot, column).round_and_clear();
    rows.sums[i] = sum.real;
    rows.integer_sums[i] = rows.is_integer[column] != 0 ? sum.integer : 0;
    if (rows.is_integer[column] != 0 && !sum.fits_integer) atomic_claim(overflowed, i + 1);
  }

  label_table table;
  const std::uint32_t* slots;
  label_rows rows;
  std::uint64_t* overflowed;  ///< one more than the place of a sum that does not fit
};

struct status_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t) const {
    using kind = label_outcome::kind;
    label_status& status = *rows.status;
    status.last = {table.totals->found > table.capacity ? kind::too_many_labels : kind::fine, 0, 0};
    if (status.last.what == kind::fine && *overflowed != 0) {
      const auto place = static_cast<index_t>(*overflowed - 1);
      status.last = {kind::integer_overflow, static_cast<int>(place % table.columns),
                     rows.labels.bits(place / table.columns)};
    }
    status.rows = status.last.what == kind::fine ? table.totals->found : 0;
    if (status.first_failure.what == kind::fine) status.first_failure = status.last;
  }

  label_table table;
  label_rows rows;
  const std::uint64_t* overflowed;
};

struct row_exporter {
  GRIDWRIGHT_FUNCTION void operator()(index_t row) const {
    const index_t slot = slot_of_row(table, slots, row);
    std::int64_t* to = words + row * partial_row_words(table.columns);
    *to++ = static_cast<std::int64_t>(~table.keys[slot]);
    *to++ = table.counts[slot];
    for (int column = 0; column < table.columns; ++column) {
      const accumulator sum = table.sum(slot, column);
      sum.carry();
      for (int limb = 0; limb < all_limbs; ++limb) *to++ = sum[limb], sum[limb] = 0;
    }
  }

  label_table table;
  const std::uint32_t* slots;
  std::int64_t* words;
};

struct label_clearer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t offset = labels.layout.offset(i);
    if (labels.bits_at_offset(offset) == background) return;
    if (status && status->last.what != label_outcome::kind::fine) return;
    labels.set_bits_at_offset(offset, background);
  }

  flat_numbers labels;
  std::uint64_t background;
  const label_status* status;
};

namespace {

/// The CPU knows how many slots are in use. A GPU's host must allow for all.
index_t slots_to_visit(const call_context& work, const label_table& table) {
  return work.on_gpu() ? table.capacity : min(table.capacity, table.totals->found);
}

const std::uint32_t* slots_by_label(call_context& work, const label_table& table, int label_bits) {
  if (table.has_no_gaps) return nullptr;
  const index_t count = slots_to_visit(work, table);
  auto* slots = work.allocate<std::uint32_t>(count);
  key_source<std::uint64_t> keys(table.keys, count);
  keys.order.reverse = last_key<std::uint64_t>;
  keys.order.width = label_bits;
  sort_lines(work, sort_task<std::uint64_t>{keys, {1, count}, {}, {}, {slots, count}});
  return slots;
}

}  // namespace

void carry_all(const call_context& work, const label_table& table) {
  for_each(work, slots_to_visit(work, table) * table.columns, carrier{table}, accumulator_cost);
}

void round_rows(call_context& work, const label_table& table, const label_rows& rows) {
  const std::uint32_t* slots = slots_by_label(work, table, 8 * rows.labels.type.size);
  auto* overflowed = work.allocate_zeroed<std::uint64_t>(1);
  for_each(work, slots_to_visit(work, table) * max(table.columns, 1),
           row_rounder{table, slots, rows, overflowed}, accumulator_cost);
  for_each(work, 1, status_writer{table, rows, overflowed});
}

void export_rows(call_context& work, const label_table& table, int label_bits,
                 std::int64_t* words) {
  for_each(work, table.capacity,
           row_exporter{table, slots_by_label(work, table, label_bits), words}, accumulator_cost);
}

void clear_labels(const call_context& work, const flat_numbers& labels, std::uint64_t background,
                  const label_status* status) {
  for_each(work, labels.layout.size, label_clearer{labels, background, status});
}

}  // namespace gridwright::detail::labels
