#include "labels/results.hpp"

#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright::detail::labels {
namespace {

constexpr index_t status_words = sizeof(label_status) / sizeof(std::int64_t);

}  // namespace

label_results::label_results(const call_context& work, const number_type& label,
                             const label_fields& fields, index_t capacity)
    : operation_(work.operation()),
      where_(work.where()),
      type_(label),
      integer_columns_(labels::integer_columns(fields)),
      capacity_(capacity),
      words_(where_, head_words() + 2 * capacity * (1 + columns())) {
  std::vector<std::int64_t> head(head_words());
  std::ranges::copy(integer_columns_, reinterpret_cast<std::uint8_t*>(head.data() + status_words));
  upload_bytes(where_, words_.data(), head.data(), head.size() * sizeof(std::int64_t));
}

index_t label_results::head_words() const {
  return round_up<index_t>(status_words + ceil_div<index_t>(columns(), 8), 2);
}

label_rows label_results::rows_in(std::int64_t* words) const {
  std::int64_t* labels = words + head_words();
  std::int64_t* sums = labels + 2 * capacity_;
  label_rows rows{{labels, capacity_},
                  labels + capacity_,
                  reinterpret_cast<double*>(sums),
                  sums + capacity_ * columns(),
                  reinterpret_cast<const std::uint8_t*>(words + status_words),
                  reinterpret_cast<label_status*>(words)};
  rows.labels.type = type_;
  return rows;
}

void label_results::round(call_context& work, const label_table& table) {
  round_rows(work, table, rows_in(words_.data()));
}

label_status label_results::check() {
  const label_status found = to_vector(where_, view(status(), 1))[0];
  throw_if_failed(found);
  return found;
}

wide_totals label_results::totals() {
  // A small block comes whole. Of a large one, which may be mostly unused, each array's rows come.
  constexpr index_t most_fetched_whole = 1 << 17;
  const bool comes_whole = where_.is_gpu() && words_.size() <= most_fetched_whole;
  std::vector<std::int64_t> whole;
  if (comes_whole) whole = to_vector(where_, view(words_.data(), words_.size()));
  const label_rows rows = rows_in(comes_whole ? whole.data() : words_.data());
  const auto fetch = [&](const auto* data, index_t count) {
    if (where_.is_gpu() && !comes_whole) return to_vector(where_, view(data, count));
    return std::vector(data, data + count);
  };
  const label_status status = fetch(rows.status, 1)[0];
  throw_if_failed(status);
  throw_unless_fine(status.last);
  const bool has_integers = std::ranges::count(integer_columns_, 1) > 0;
  const index_t sums = status.rows * columns();
  wide_totals found{
      columns(),
      {},
      fetch(rows.counts, status.rows),
      fetch(rows.sums, sums),
      has_integers ? fetch(rows.integer_sums, sums) : std::vector<std::int64_t>(sums)};
  found.labels.reserve(status.rows);
  with_word(type_.size, [&]<class Word>(Word) {
    for (const Word bits : fetch(static_cast<const Word*>(rows.labels.data), status.rows)) {
      found.labels.push_back(value_of_bits<std::int64_t>(type_, bits));
    }
  });
  return found;
}

label_plan::results label_results::views() const {
  const label_rows rows = rows_in(words_.data());
  const shape table(capacity_, columns());
  return {rows.labels.data,
          {&rows.status->rows, 1},
          {rows.counts, capacity_},
          {rows.sums, table},
          {rows.integer_sums, table}};
}

void label_results::throw_if_failed(const label_status& status) {
  if (status.first_failure.what == label_outcome::kind::fine) return;
  fill(where_, view(&rows_in(words_.data()).status->first_failure, 1), {});
  throw_unless_fine(status.first_failure);
}

void label_results::throw_unless_fine(const label_outcome& outcome) const {
  if (outcome.what == label_outcome::kind::too_many_labels) {
    fail<overflow_error>(operation_, "there are more labels than most_labels, which is ",
                         capacity_);
  }
  if (outcome.what == label_outcome::kind::integer_overflow) {
    refuse_integer_sum(operation_, type_, outcome.label, outcome.column);
  }
}

}  // namespace gridwright::detail::labels
