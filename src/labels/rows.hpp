// From the table to rows in ascending order of label. Each step leaves the accumulators zero.
#pragma once

#include "labels/pass.hpp"

namespace gridwright::detail::labels {

/// How a run ended.
struct label_outcome {
  enum class kind { fine, too_many_labels, integer_overflow };

  kind what;
  int column;           ///< whose sum overflowed
  std::uint64_t label;  ///< its bits
};

struct label_status {
  index_t rows;
  label_outcome last;
  label_outcome first_failure;  ///< since the last check
};

/// Arrays with the table's capacity of rows.
struct label_rows {
  flat_numbers labels;
  index_t* counts;
  double* sums;
  std::int64_t* integer_sums;
  const std::uint8_t* is_integer;  ///< for each column
  label_status* status;
};

void round_rows(call_context& work, const label_table& table, const label_rows& rows);

/// A row of partial sums: the label's key, its count, and each column's limbs, with carries made.
GRIDWRIGHT_INLINE index_t partial_row_words(index_t columns) { return 2 + columns * all_limbs; }

/// The table must be exactly full.
void export_rows(call_context& work, const label_table& table, int label_bits, std::int64_t* words);

/// Sets every label to the background. Given a status, it does so only if the last run succeeded.
void clear_labels(const call_context& work, const flat_numbers& labels, std::uint64_t background,
                  const label_status* status);

}  // namespace gridwright::detail::labels
