// A checked call on labels and fields, and the table that it fills.
#pragma once

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/labels.hpp"
#include "labels/rows.hpp"

namespace gridwright::detail::labels {

/// Slots are counted in 32 bits.
inline constexpr index_t most_slots = INT32_MAX;

inline std::uint64_t sign_bit(const number_type& label) {
  return label.is_signed_integer() ? std::uint64_t{1} << (8 * label.size - 1) : 0;
}

/// Throws if the table would not fit in the host's memory. Linux overcommits, so the allocation
/// itself would succeed, and the process would be killed on using it.
void check_host_room(const char* operation, index_t labels, index_t columns);

/// Owns a `label_table`'s memory.
class table_memory {
 public:
  table_memory(const call_context& work, index_t capacity, const number_type& label, int columns);

  /// Forgets the labels and their counts. The accumulators need zeroing at first, and after a run
  /// that did not round and clear them.
  const label_table& reset(bool with_accumulators);

  /// The same for a table that serves one run, and may have far more room than it needs.
  const label_table& reset_for_one_run();

 private:
  executor where_;
  scratch<std::int64_t> index_;
  scratch<std::int64_t> limbs_;
  label_table table_;
};

class label_call {
 public:
  label_call(const char* operation, const context& where, const label_array& labels,
             const label_fields& fields, const label_options& options);

  void add_to(const label_table& table);

  /// Adds the cells to a new table with room for all their labels, and waits. The table that it
  /// returns lies in `memory`, and its capacity is the number of labels.
  label_table add_to_new(std::optional<table_memory>& memory);

  /// Sets every label to the background, if the options ask for it. Given a status, it does so only
  /// if that shows no failure in the last run.
  void clear(const label_status* status);

  call_context work;

 private:
  /// Reads the labels alone, and waits. There are more than so many.
  index_t count_labels(index_t too_few);
  [[nodiscard]] label_pass describe_pass(const label_table& table) const;
  /// 0 is the labels, and the columns follow.
  [[nodiscard]] grid_array on_pass_axes(int which) const;
  void run(const label_pass& pass);

  number_view labels_;
  std::span<const number_view> columns_;
  label_options options_;
  std::uint64_t background_bits_ = 0;
  /// The order of the sum is free, so passes take the axes as the labels lie in memory.
  std::vector<raw_view> arranged_;
};

/// 1 for a column of integers, and 0 for one of floats.
std::vector<std::uint8_t> integer_columns(const label_fields& fields);

void check_same_columns(const char* operation, std::span<const std::uint8_t> found,
                        std::span<const std::uint8_t> expected);

[[noreturn]] void refuse_integer_sum(const char* operation, const number_type& type,
                                     std::uint64_t label_bits, index_t column);

}  // namespace gridwright::detail::labels
