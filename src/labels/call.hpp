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

  /// Reads the labels alone, and waits.
  index_t count_labels();

  void add_to(const label_table& table);

  /// Sets every label to the background, if the options ask for it. Given a status, it does so only
  /// if that shows no failure in the last run.
  void clear(const label_status* status);

  call_context work;

 private:
  [[nodiscard]] label_pass describe_pass(const label_table& table) const;
  [[nodiscard]] grid_array on_pass_axes(const number_view& array) const;
  void run(const label_pass& pass);

  number_view labels_;
  std::span<const number_view> columns_;
  label_options options_;
  std::uint64_t background_bits_ = 0;
  /// The order of the sum is free, so passes take the axes as the labels lie in memory.
  std::array<int, max_rank> axes_{};
  bool as_one_row_ = false;
};

/// 1 for a column of integers, and 0 for one of floats.
std::vector<std::uint8_t> integer_columns(const label_fields& fields);

void check_same_columns(const char* operation, std::span<const std::uint8_t> found,
                        std::span<const std::uint8_t> expected);

[[noreturn]] void refuse_integer_sum(const char* operation, const number_type& type,
                                     std::uint64_t label_bits, index_t column);

}  // namespace gridwright::detail::labels
