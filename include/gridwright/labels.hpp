// Exact sums of fields by an integer label.
//
// A floating sum is the exact sum, rounded once to double, so it has the same bits on any device
// and in any order. Infinities and NaN follow IEEE, and a sum of zero is +0. An integer sum is
// exact, or an `overflow_error` if it does not fit in a signed 64-bit integer.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gridwright/detail/access.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/error.hpp"

namespace gridwright {

/// Fields of the labels' shape and any number types, as in `{mass, force}`. A scalar field gives
/// one column of sums, and a `vector_view` one for each component that it has, x first. Like a
/// view, it does not own them.
class label_fields {
 public:
  class field {
   public:
    template <detail::number_array Array>
    field(const Array& scalar) : columns_{detail::to_read(scalar)} {}

    template <class T>
    field(const vector_view<T>& vector) {
      const view<T> components[] = {vector.x, vector.y, vector.z};
      for (const view<T>& component : components) {
        if (component.shape() != shape() || component.data()) columns_.emplace_back(component);
      }
    }

    field(const detail::number_view& column) : columns_{column} {}

   private:
    friend class label_fields;

    std::vector<detail::number_view> columns_;
  };

  label_fields(std::initializer_list<field> fields = {}) {
    for (const field& each : fields) add(each);
  }

  template <std::convertible_to<field> Only>
  label_fields(const Only& only) {
    add(only);
  }

  void add(const field& another) {
    columns_.insert(columns_.end(), another.columns_.begin(), another.columns_.end());
  }

 private:
  friend struct detail::access;

  [[nodiscard]] std::span<const detail::number_view> internals() const { return columns_; }

  std::vector<detail::number_view> columns_;
};

struct label_options {
  /// Cells with this label are skipped. With `std::nullopt`, none is.
  std::optional<index_t> background = 0;
  /// After summing, overwrites every element of the labels with the background, or with 0 if there
  /// is none. A call that fails clears nothing.
  bool clear_labels = false;
};

/// A row for each label that is present, in ascending order, on the host.
template <class Label>
struct label_totals {
  [[nodiscard]] index_t rows() const { return std::ssize(labels); }
  [[nodiscard]] double sum(index_t row, index_t column) const {
    return sums[row * columns + column];
  }
  [[nodiscard]] std::int64_t integer_sum(index_t row, index_t column) const {
    return integer_sums[row * columns + column];
  }

  index_t columns = 0;
  std::vector<Label> labels;
  std::vector<index_t> counts;
  /// The sums, row after row. Those of integer columns are here too, rounded once to double.
  std::vector<double> sums;
  /// The exact sums of integer columns, in the same layout, with 0 in floating columns.
  std::vector<std::int64_t> integer_sums;
};

namespace detail::labels {

struct label_array {
  template <class Labels>
  static label_array of(Labels& labels) {
    return {to_read(labels), std::is_constructible_v<view<value_of<Labels>>, Labels&>};
  }

  number_view array;
  bool is_writable;
};

/// Labels are widened to 64 bits inside the library.
using wide_totals = label_totals<std::int64_t>;

template <class Label>
label_totals<Label> narrowed(wide_totals wide) {
  return {wide.columns, std::vector<Label>(wide.labels.begin(), wide.labels.end()),
          std::move(wide.counts), std::move(wide.sums), std::move(wide.integer_sums)};
}

wide_totals total_labels(const executor& where, const label_array& labels,
                         const label_fields& fields, const label_options& options);

// Partial sums are lists of words. An empty one stands for no cells, of any columns.
using partial_words = std::vector<std::int64_t>;
partial_words partial_sums(const executor& where, const label_array& labels,
                           const label_fields& fields, const label_options& options);
void check_partial_sums(std::span<const std::int64_t> words, const number_type& label);
partial_words merge_partial_sums(const partial_words& one, const partial_words& other);
wide_totals round_partial_sums(const partial_words& words);

class label_summer;

/// `sum_by_label_plan`, with the label's type as a run-time value.
class label_plan {
 public:
  label_plan(const executor& where, const number_view& labels, const label_fields& fields,
             index_t most_labels, const label_options& options);
  label_plan(label_plan&&) noexcept;
  label_plan& operator=(label_plan&&) noexcept;
  ~label_plan();

  struct results {
    const void* labels;
    view<const index_t> rows;
    view<const index_t> counts;
    view<const double> sums;
    view<const std::int64_t> integer_sums;
  };

  void run(const label_array& labels, const label_fields& fields);
  void check();
  [[nodiscard]] results where_it_runs() const;
  [[nodiscard]] wide_totals totals();

 private:
  std::unique_ptr<label_summer> summer_;
};

}  // namespace detail::labels

/// Sums each field over the cells of each label. Memory grows with the labels present. It waits.
template <detail::integer_array Labels>
label_totals<detail::value_of<Labels>> sum_by_label(const executor& where, Labels&& labels,
                                                    const label_fields& fields,
                                                    const label_options& options = {}) {
  return detail::labels::narrowed<detail::value_of<Labels>>(detail::labels::total_labels(
      where, detail::labels::label_array::of(labels), fields, options));
}

/// `sum_by_label` for a time loop, with room for `most_labels` distinct labels. The constructor
/// takes only the types and the place in memory from its labels and fields, so those of a run may
/// have any shape. One object serves one host thread at a time.
template <std::integral Label>
class sum_by_label_plan {
 public:
  sum_by_label_plan(const executor& where, view<const Label> labels, const label_fields& fields,
                    index_t most_labels, const label_options& options = {})
      : plan_(where, labels, fields, most_labels, options) {}

  /// It does not wait. On a GPU only the first run allocates, for the sort of the labels.
  template <detail::integer_array Labels>
  void run(Labels&& labels, const label_fields& fields) {
    static_assert(std::same_as<detail::value_of<Labels>, Label>);
    plan_.run(detail::labels::label_array::of(labels), fields);
  }

  /// Waits, and throws `overflow_error` if a run since the last check met more than `most_labels`
  /// labels, or an integer sum that does not fit. Such a run leaves no rows, and clears nothing.
  void check() { plan_.check(); }

  /// Calls `check`, and copies the last run's rows to the host.
  [[nodiscard]] label_totals<Label> totals() {
    return detail::labels::narrowed<Label>(plan_.totals());
  }

  // The last run's results, where it ran. `rows` has one element: how many of the `most_labels`
  // rows of the others are set. The sums have two axes, (row, column).
  [[nodiscard]] view<const index_t> rows() const { return plan_.where_it_runs().rows; }
  [[nodiscard]] view<const Label> labels() const {
    return {static_cast<const Label*>(plan_.where_it_runs().labels), counts().shape()};
  }
  [[nodiscard]] view<const index_t> counts() const { return plan_.where_it_runs().counts; }
  [[nodiscard]] view<const double> sums() const { return plan_.where_it_runs().sums; }
  [[nodiscard]] view<const std::int64_t> integer_sums() const {
    return plan_.where_it_runs().integer_sums;
  }

 private:
  detail::labels::label_plan plan_;
};

template <class Labels>
sum_by_label_plan(const executor&, const Labels&, const label_fields&, index_t,
                  const label_options& = {}) -> sum_by_label_plan<detail::value_of<Labels>>;

/// Sums that are not yet rounded, on the host. Those of parts of a grid merge, in any order, to the
/// very bits that one call on the whole would give.
template <std::integral Label>
class label_partials {
 public:
  /// The sums of no cells, to merge others into.
  label_partials() = default;

  /// From the `words` of another, such as one in another process. Throws if they are not valid
  /// partial sums for this label type.
  explicit label_partials(std::vector<std::int64_t> words) : words_(std::move(words)) {
    detail::labels::check_partial_sums(words_, detail::type_of<Label>());
  }

  /// Adds another part's sums exactly. Throws unless both have the same integer and floating
  /// columns, or one has no rows.
  void merge(const label_partials& other) {
    words_ = detail::labels::merge_partial_sums(words_, other.words_);
  }

  [[nodiscard]] label_totals<Label> totals() const {
    return detail::labels::narrowed<Label>(detail::labels::round_partial_sums(words_));
  }

  /// For sending between processes of one version of the library. It is no format for files.
  [[nodiscard]] const std::vector<std::int64_t>& words() const { return words_; }

 private:
  std::vector<std::int64_t> words_;
};

/// As `sum_by_label`, but the sums are not rounded, so that they can be merged with others.
template <detail::integer_array Labels>
label_partials<detail::value_of<Labels>> partial_sums_by_label(const executor& where,
                                                               Labels&& labels,
                                                               const label_fields& fields,
                                                               const label_options& options = {}) {
  return label_partials<detail::value_of<Labels>>(detail::labels::partial_sums(
      where, detail::labels::label_array::of(labels), fields, options));
}

}  // namespace gridwright
