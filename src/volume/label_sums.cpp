#include <fmt/format.h>

#include <cmath>
#include <set>

#include "gridwright/labels.hpp"
#include "volume/inputs.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {
namespace {

constexpr io::number_type whole_type = detail::type_of<std::int64_t>();

std::optional<index_t> parse_background(const std::string& text) {
  const auto label = io::number_from<index_t>(text);
  if (!label && io::lower_case(text) != "none")
    refuse("--background", text, "a whole number of up to 63 bits, or none");
  return label;
}

/// ImageJ keeps more than 65,535 labels as floats.
io::any_array read_labels(const input_set& inputs) {
  io::any_array stored = inputs.read(0);
  if (!inputs.type(0).is_floating()) return stored;
  const io::box& part = inputs.part();
  io::any_array labels(executor::cpu(), part.extents, whole_type);
  const detail::flat_numbers from(stored.view());
  for (index_t i = 0; i < part.extents.size(); ++i) {
    const auto value = from.get<double>(i);
    if (value != std::trunc(value) || std::abs(value) >= 0x1p63) {
      const index_t row = i / part.extents[2];
      throw io::file_error(
          inputs[0].name,
          fmt::format("holds {} at ({}, {}, {}), expected whole numbers: the labels come first",
                      value, part.begin[0] + row / part.extents[1],
                      part.begin[1] + row % part.extents[1], part.begin[2] + i % part.extents[2]));
    }
    static_cast<std::int64_t*>(labels.view().data)[i] = static_cast<std::int64_t>(value);
  }
  return labels;
}

/// The prefix keeps a spreadsheet from taking a name for a formula, a number or a date, and no
/// character is left that would end the cell.
std::string column_name(const input& field) {
  const io::path source = field.dataset.empty() ? field.file : io::path(field.dataset);
  const io::path last = (source.has_filename() ? source : source.parent_path()).filename();
  std::error_code unreadable;
  const bool has_extension =
      field.dataset.empty() && !std::filesystem::is_directory(field.file, unreadable);
  std::string name = "sum_" + (has_extension ? last.stem() : last).string();
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return letter <= ' ' || letter == ',' || letter == ';' || letter == '"' || letter == '#';
      },
      '_');
  return name;
}

std::string header(const input_set& inputs, std::size_t fields) {
  std::string line = "label,count";
  std::set<std::string> taken;
  for (std::size_t i = 1; i <= fields; ++i) {
    std::string name = column_name(inputs[i]);
    while (!taken.insert(name).second) name += "_" + std::to_string(i);
    line += "," + name;
  }
  return line + "\n";
}

std::string table(const input_set& inputs, const detail::labels::wide_totals& totals) {
  std::string csv = header(inputs, totals.columns);
  const bool is_unsigned = inputs.type(0).kind == io::number_kind::unsigned_integer;
  for (index_t row = 0; row < totals.rows(); ++row) {
    const std::int64_t label = totals.labels[row];
    csv += is_unsigned ? fmt::to_string(static_cast<std::uint64_t>(label)) : fmt::to_string(label);
    csv += fmt::format(",{}", totals.counts[row]);
    for (index_t column = 0; column < totals.columns; ++column) {
      csv += inputs.type(column + 1).is_floating()
                 ? fmt::format(",{}", totals.sum(row, column))
                 : fmt::format(",{}", totals.integer_sum(row, column));
    }
    csv += '\n';
  }
  return csv;
}

}  // namespace

outcome sum_labels(const executor& where, const label_request& given, const progress& show) {
  const label_options options{.background = parse_background(given.background)};
  std::vector<std::string> names{given.labels};
  names.insert(names.end(), given.fields.begin(), given.fields.end());
  const input_set inputs(names, given.inputs, show);
  int resident = 0, staged = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool widened = i == 0 && inputs.type(0).is_floating();
    const int bytes = inputs.type(i).size + (widened ? whole_type.size : 0);
    resident += bytes;
    staged = std::max(staged, bytes);
  }
  inputs.check_memory(where, resident, staged);

  const io::any_array labels = moved_to(where, read_labels(inputs));
  std::vector<io::any_array> held;
  label_fields fields;
  for (std::size_t i = 1; i < names.size(); ++i)
    fields.add(held.emplace_back(moved_to(where, inputs.read(i))).view());
  show("Summing on " + where.description(), {});
  return {
      table(inputs, detail::labels::total_labels(where, {labels.view(), false}, fields, options)),
      inputs.notes(where)};
}

}  // namespace gridwright::volume
