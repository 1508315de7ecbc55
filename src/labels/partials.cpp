// Partial sums are a header, and then rows in ascending order of label. The header is a mark, the
// label's kind and size, the number of columns, and a word for each that is 1 if it holds integers.
#include <algorithm>

#include "core/fail.hpp"
#include "labels/call.hpp"

namespace gridwright::detail::labels {
namespace {

constexpr const char* operation = "label_partials";
constexpr std::int64_t mark = 0x6777'6c70'0000'0001;
constexpr index_t fixed_words = 4;

/// Reads words that are not empty, and have been checked.
class partial_reader {
 public:
  explicit partial_reader(std::span<const std::int64_t> words) : words_(words) {}

  [[nodiscard]] number_type label_type() const {
    return {static_cast<number_kind>(words_[1]), static_cast<int>(words_[2])};
  }
  [[nodiscard]] index_t columns() const { return words_[3]; }
  [[nodiscard]] bool is_integer(index_t column) const { return words_[fixed_words + column] != 0; }
  [[nodiscard]] std::span<const std::int64_t> header() const {
    return words_.first(fixed_words + columns());
  }
  [[nodiscard]] std::vector<std::uint8_t> integer_columns() const {
    return {header().begin() + fixed_words, header().end()};
  }
  [[nodiscard]] index_t width() const { return partial_row_words(columns()); }
  [[nodiscard]] index_t rows() const {
    return (std::ssize(words_) - std::ssize(header())) / width();
  }
  [[nodiscard]] std::span<const std::int64_t> row(index_t which) const {
    return words_.subspan(header().size() + which * width(), width());
  }
  [[nodiscard]] std::uint64_t key(index_t which) const { return row(which)[0]; }

 private:
  std::span<const std::int64_t> words_;
};

/// Counts and the last limb stay below 2^60, so that a merge cannot overflow.
bool is_sound(std::span<const std::int64_t> row) {
  constexpr std::int64_t most = std::int64_t{1} << 60;
  if (row[1] < 1 || row[1] >= most) return false;
  for (std::size_t i = 2; i < row.size(); ++i) {
    const auto limb = static_cast<int>((i - 2) % all_limbs);
    const std::int64_t low = limb == number_limbs - 1 ? -most : 0;
    if (row[i] < low || row[i] >= (limb < number_limbs - 1 ? std::int64_t{1} << 32 : most))
      return false;
  }
  return true;
}

}  // namespace

partial_words partial_sums(const executor& where, const label_array& labels,
                           const label_fields& fields, const label_options& options) {
  label_call call("partial_sums_by_label", where, labels, fields, options);
  const number_type type = labels.array.type().as_stored();
  std::optional<table_memory> memory;
  const label_table table = call.add_to_new(memory);
  const index_t columns = table.columns, rows = table.capacity;

  partial_words words{mark, static_cast<std::int64_t>(type.kind), type.size, columns};
  for (const std::uint8_t flag : integer_columns(fields)) words.push_back(flag);
  const index_t count = rows * partial_row_words(columns);
  check_host_room(call.work.operation(), rows, columns);
  words.resize(words.size() + count);
  std::int64_t* on_host = words.data() + fixed_words + columns;
  std::int64_t* exported = call.work.on_gpu() ? call.work.allocate<std::int64_t>(count) : on_host;
  export_rows(call.work, table, 8 * type.size, exported);
  if (call.work.on_gpu()) call.work.fetch(on_host, exported, count * sizeof(std::int64_t));
  call.clear(nullptr);
  call.work.where().synchronize();
  return words;
}

void check_partial_sums(std::span<const std::int64_t> words, const number_type& label) {
  if (words.empty()) return;
  const index_t size = std::ssize(words);
  if (size < fixed_words || words[0] != mark || words[3] < 0 || words[3] > size - fixed_words) {
    fail(operation, "words has an unknown header, expected partial sums of this version");
  }
  if (words[1] != static_cast<std::int64_t>(label.as_stored().kind) || words[2] != label.size) {
    fail(operation, "words is for labels of another type, expected ", name_of(label));
  }
  const partial_reader sums(words);
  if (std::ssize(sums.header()) + sums.rows() * sums.width() != size) {
    fail(operation, "words ends within a row, expected whole rows");
  }
  for (index_t row = 0; row < sums.rows(); ++row) {
    if (!is_sound(sums.row(row)) || (row > 0 && sums.key(row) <= sums.key(row - 1))) {
      fail(operation, "row ", row, " of words is damaged, expected what words() gave");
    }
  }
}

partial_words merge_partial_sums(const partial_words& one, const partial_words& other) {
  if (one.empty() || other.empty()) return one.empty() ? other : one;
  const partial_reader a(one), b(other);
  // An empty vector field cannot show its components, so a part with no rows may lack columns.
  if (a.rows() == 0 || b.rows() == 0) {
    return std::pair(a.rows(), a.columns()) < std::pair(b.rows(), b.columns()) ? other : one;
  }
  check_same_columns(operation, b.integer_columns(), a.integer_columns());
  partial_words merged(a.header().begin(), a.header().end());
  for (index_t i = 0, j = 0; i < a.rows() || j < b.rows();) {
    const bool from_a = j == b.rows() || (i < a.rows() && a.key(i) <= b.key(j));
    const bool from_both = from_a && j < b.rows() && a.key(i) == b.key(j);
    const auto first = from_a ? a.row(i++) : b.row(j++);
    merged.insert(merged.end(), first.begin(), first.end());
    if (!from_both) continue;
    const auto sum = std::span(merged).last(a.width());
    const auto second = b.row(j++);
    for (index_t k = 1; k < a.width(); ++k) sum[k] += second[k];
    for (index_t column = 0; column < a.columns(); ++column) {
      accumulator(&sum[2 + column * all_limbs]).carry();
    }
    if (!is_sound(sum)) fail<overflow_error>(operation, "a label has 2^60 cells or more");
  }
  return merged;
}

wide_totals round_partial_sums(const partial_words& words) {
  if (words.empty()) return {};
  const partial_reader sums(words);
  const number_type type = sums.label_type();
  wide_totals totals{sums.columns()};
  for (index_t row = 0; row < sums.rows(); ++row) {
    const std::uint64_t label = sums.key(row) ^ sign_bit(type);
    totals.labels.push_back(value_of_bits<std::int64_t>(type, label));
    totals.counts.push_back(sums.row(row)[1]);
    for (index_t column = 0; column < sums.columns(); ++column) {
      std::int64_t limbs[all_limbs];
      std::ranges::copy(sums.row(row).subspan(2 + column * all_limbs, all_limbs), limbs);
      const rounded_sum sum = accumulator(limbs).round_and_clear();
      if (sums.is_integer(column) && !sum.fits_integer)
        refuse_integer_sum(operation, type, label, column);
      totals.sums.push_back(sum.real);
      totals.integer_sums.push_back(sums.is_integer(column) ? sum.integer : 0);
    }
  }
  return totals;
}

}  // namespace gridwright::detail::labels
