#include <utility>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "labels/results.hpp"

namespace gridwright::detail::labels {

class label_summer {
 public:
  /// `checked` is a call on the same arrays.
  label_summer(const label_call& checked, const number_view& labels, const label_fields& fields,
               index_t capacity, const label_options& options)
      : results(checked.work, labels.type(), fields, capacity),
        operation_(checked.work.operation()),
        options_(options),
        space_(checked.work.where()),
        table_(checked.work, capacity, labels.type(),
               static_cast<int>(results.integer_columns().size())) {
    table_.reset(true);
  }

  void run(const label_array& labels, const label_fields& fields) {
    label_call call(operation_, space_, labels, fields, options_);
    if (labels.array.type() != results.label_type()) {
      fail(operation_, "labels has type ", name_of(labels.array.type()), ", expected ",
           name_of(results.label_type()));
    }
    check_same_columns(operation_, integer_columns(fields), results.integer_columns());
    const label_table& table = table_.reset(std::exchange(was_interrupted_, true));
    call.add_to(table);
    results.round(call.work, table);
    was_interrupted_ = false;
    call.clear(results.status());
  }

  label_results results;

 private:
  const char* operation_;
  label_options options_;
  workspace space_;
  table_memory table_;
  bool was_interrupted_ = false;
};

namespace {

/// Returns `take(results)`. The labels are cleared only once that has succeeded.
template <class Take>
auto sum_once(const executor& where, const label_array& labels, const label_fields& fields,
              const label_options& options, const Take& take) {
  label_call call("sum_by_label", where, labels, fields, options);
  std::optional<table_memory> memory;
  const label_table table = call.add_to_new(memory);
  label_results results(call.work, labels.array.type(), fields, table.capacity);
  results.round(call.work, table);
  auto taken = take(results);
  call.clear(nullptr);
  if (options.clear_labels) call.work.where().synchronize();
  return taken;
}

}  // namespace

wide_totals total_labels(const executor& where, const label_array& labels,
                         const label_fields& fields, const label_options& options) {
  return sum_once(where, labels, fields, options,
                  [](label_results& results) { return results.totals(); });
}

label_results total_labels_in_place(const executor& where, const label_array& labels,
                                    const label_fields& fields, const label_options& options) {
  return sum_once(where, labels, fields, options, [](label_results& results) {
    // With room for every label, only an integer sum can fail.
    if (std::ranges::count(results.integer_columns(), 1) > 0) results.check();
    return std::move(results);
  });
}

label_plan::label_plan(const executor& where, const number_view& labels, const label_fields& fields,
                       index_t most_labels, const label_options& options) {
  const label_call call("sum_by_label", where, {labels, true}, fields, options);
  if (most_labels < 0 || most_labels > most_slots) {
    fail("sum_by_label", "most_labels is ", most_labels, ", expected 0 to ", most_slots);
  }
  if (call.work.where().is_cpu())
    check_host_room("sum_by_label", most_labels, std::ssize(access::internals(fields)));
  summer_ = std::make_unique<label_summer>(call, labels, fields, most_labels, options);
}

label_plan::label_plan(label_plan&&) noexcept = default;
label_plan& label_plan::operator=(label_plan&&) noexcept = default;
label_plan::~label_plan() = default;

void label_plan::run(const label_array& labels, const label_fields& fields) {
  summer_->run(labels, fields);
}

void label_plan::check() { summer_->results.check(); }
label_plan::results label_plan::where_it_runs() const { return summer_->results.views(); }
wide_totals label_plan::totals() { return summer_->results.totals(); }

}  // namespace gridwright::detail::labels
