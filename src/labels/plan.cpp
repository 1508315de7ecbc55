#include <utility>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "labels/call.hpp"

namespace gridwright::detail::labels {

class label_summer {
 public:
  /// `checked` is a call on the same arrays.
  label_summer(const label_call& checked, const number_view& labels, const label_fields& fields,
               index_t capacity, const label_options& options)
      : operation_(checked.work.operation()),
        where_(checked.work.where()),
        type_(labels.type()),
        integer_columns_(integer_columns(fields)),
        options_(options),
        space_(where_),
        table_(checked.work, capacity, type_, static_cast<int>(columns())),
        labels_(where_, capacity),
        counts_(where_, capacity),
        sums_(where_, capacity * columns()),
        integer_sums_(where_, capacity * columns()),
        status_(where_, 1) {
    is_integer_.assign(where_, integer_columns_);
    fill(where_, view(status_.data(), 1), {});
    table_.reset(true);
  }

  void run(const label_array& labels, const label_fields& fields) {
    label_call call(operation_, space_, labels, fields, options_);
    if (labels.array.type() != type_) {
      fail(operation_, "labels has type ", name_of(labels.array.type()), ", expected ",
           name_of(type_));
    }
    check_same_columns(operation_, integer_columns(fields), integer_columns_);
    const label_table& table = table_.reset(std::exchange(was_interrupted_, true));
    call.add_to(table);
    flat_numbers found(labels_.data(), labels_.size());
    found.type = type_;
    round_rows(call.work, table,
               {found, counts_.data(), sums_.data(), integer_sums_.data(), is_integer_.data(),
                status_.data()});
    was_interrupted_ = false;
    call.clear(status_.data());
  }

  /// Returns the last run's status.
  label_status check() {
    const label_status status = to_vector(where_, view(status_.data(), 1))[0];
    if (status.first_failure.what != label_outcome::kind::fine) {
      fill(where_, view(&status_.data()->first_failure, 1), {});
    }
    throw_unless_fine(status.first_failure);
    return status;
  }

  [[nodiscard]] label_plan::results results() const {
    const shape table(counts_.size(), columns());
    return {labels_.data(),
            {&status_.data()->rows, 1},
            {counts_.data(), counts_.size()},
            {sums_.data(), table},
            {integer_sums_.data(), table}};
  }

  wide_totals totals() {
    const label_status status = check();
    throw_unless_fine(status.last);
    const auto fetch = [&](const auto* data, index_t per_row) {
      return to_vector(where_, view(data, status.rows * per_row));
    };
    wide_totals found{columns(),
                      {},
                      fetch(counts_.data(), 1),
                      fetch(sums_.data(), columns()),
                      fetch(integer_sums_.data(), columns())};
    with_word(type_.size, [&]<class Word>(Word) {
      for (const Word bits : fetch(reinterpret_cast<const Word*>(labels_.data()), 1)) {
        found.labels.push_back(value_of_bits<std::int64_t>(type_, bits));
      }
    });
    return found;
  }

 private:
  [[nodiscard]] index_t columns() const { return std::ssize(integer_columns_); }

  void throw_unless_fine(const label_outcome& outcome) const {
    if (outcome.what == label_outcome::kind::too_many_labels) {
      fail<overflow_error>(operation_, "there are more labels than most_labels, which is ",
                           counts_.size());
    }
    if (outcome.what == label_outcome::kind::integer_overflow) {
      refuse_integer_sum(operation_, type_, outcome.label, outcome.column);
    }
  }

  const char* operation_;
  executor where_;
  number_type type_;
  std::vector<std::uint8_t> integer_columns_;
  label_options options_;
  workspace space_;
  table_memory table_;
  bool was_interrupted_ = false;
  scratch<std::uint64_t> labels_;
  scratch<index_t> counts_;
  scratch<double> sums_;
  scratch<std::int64_t> integer_sums_;
  scratch<std::uint8_t> is_integer_;
  scratch<label_status> status_;
};

wide_totals total_labels(const executor& where, const label_array& labels,
                         const label_fields& fields, const label_options& options) {
  label_call call("sum_by_label", where, labels, fields, options);
  // The labels are cleared only once the results are safely on the host.
  label_summer summer(call, labels.array, fields, call.count_labels(), {options.background});
  summer.run(labels, fields);
  wide_totals totals = summer.totals();
  call.clear(nullptr);
  if (options.clear_labels) call.work.where().synchronize();
  return totals;
}

label_plan::label_plan(const executor& where, const number_view& labels, const label_fields& fields,
                       index_t most_labels, const label_options& options) {
  const label_call call("sum_by_label", where, {labels, true}, fields, options);
  if (most_labels < 0 || most_labels > most_slots) {
    fail("sum_by_label", "most_labels is ", most_labels, ", expected 0 to ", most_slots);
  }
  summer_ = std::make_unique<label_summer>(call, labels, fields, most_labels, options);
}

label_plan::label_plan(label_plan&&) noexcept = default;
label_plan& label_plan::operator=(label_plan&&) noexcept = default;
label_plan::~label_plan() = default;

void label_plan::run(const label_array& labels, const label_fields& fields) {
  summer_->run(labels, fields);
}

void label_plan::check() { summer_->check(); }
label_plan::results label_plan::where_it_runs() const { return summer_->results(); }
wide_totals label_plan::totals() { return summer_->totals(); }

}  // namespace gridwright::detail::labels
