// The rows that a run gives, where it ran.
#pragma once

#include "labels/call.hpp"

namespace gridwright::detail::labels {

/// They lie in one block of memory, so that one transfer brings them to the host.
class label_results {
 public:
  /// With room for so many rows.
  label_results(const call_context& work, const number_type& label, const label_fields& fields,
                index_t capacity);

  /// Queues the rounding of a table's sums into the rows.
  void round(call_context& work, const label_table& table);

  /// Waits, and throws if a run since the last check has failed. Returns the last run's status.
  label_status check();

  /// Waits, and throws also if the last run failed.
  wide_totals totals();

  [[nodiscard]] label_plan::results views() const;
  [[nodiscard]] const label_status* status() const { return rows_in(words_.data()).status; }
  [[nodiscard]] const std::vector<std::uint8_t>& integer_columns() const {
    return integer_columns_;
  }
  [[nodiscard]] const number_type& label_type() const { return type_; }

 private:
  [[nodiscard]] index_t columns() const { return std::ssize(integer_columns_); }
  [[nodiscard]] index_t head_words() const;
  [[nodiscard]] label_rows rows_in(std::int64_t* words) const;
  void throw_if_failed(const label_status& status);
  void throw_unless_fine(const label_outcome& outcome) const;

  const char* operation_;
  executor where_;
  number_type type_;
  std::vector<std::uint8_t> integer_columns_;
  index_t capacity_;
  scratch<std::int64_t> words_;
};

/// The sums of `total_labels`, left where the call ran, with just as many rows as labels. They
/// are ready in the order of the stream.
label_results total_labels_in_place(const executor& where, const label_array& labels,
                                    const label_fields& fields, const label_options& options);

}  // namespace gridwright::detail::labels
