#include "io/slices.hpp"

#include <functional>
#include <map>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "io/format.hpp"
#include "io/text.hpp"
#include "io/tiff_stack.hpp"

namespace gridwright::io {
namespace {

using detail::message;

/// A file's name, taken apart.
struct slice_name {
  explicit slice_name(path its_file) : file(std::move(its_file)) {
    const std::string stem = lower_case(file.stem().string());
    for (std::size_t at = 0; at < stem.size();) {
      const std::size_t end = std::min(stem.find_first_not_of(digits, at), stem.size());
      if (end == at) {
        pattern += stem[at++];
        continue;
      }
      const std::size_t first = std::min(stem.find_first_not_of('0', at), end - 1);
      numbers.emplace_back(end - first, stem.substr(first, end - first));
      decimals.push_back(pattern.ends_with("/.") ? end - at : 0);
      pattern += '/';
      at = end;
    }
  }

  [[nodiscard]] std::string quoted() const { return "'" + file.filename().string() + "'"; }
  [[nodiscard]] auto order() const { return std::tie(pattern, numbers); }

  path file;
  /// In lower case, with a slash for each number.
  std::string pattern;
  /// Each one's length and digits, without leading zeros, so that any length compares by value.
  std::vector<std::pair<std::size_t, std::string>> numbers;
  /// For each number, its digits if it follows another and a point, or else 0.
  std::vector<std::size_t> decimals;
};

std::vector<slice_name> list_slices(const path& folder) {
  std::vector<slice_name> slices;
  std::string other;
  std::error_code fault;
  for (const auto& entry : std::filesystem::directory_iterator(folder, fault)) {
    const std::string name = entry.path().filename().string();
    std::error_code unreadable;
    if (name.starts_with('.') || entry.is_directory(unreadable)) continue;
    if (format_by_name(name) == file_format::tiff) {
      slices.emplace_back(entry.path());
    } else {
      other = std::max(other, name);
    }
  }
  if (fault) throw file_error(folder, "cannot read: " + fault.message());
  for (const char* mark : {".zarray", ".zgroup", "zarr.json", "attributes.json"}) {
    if (slices.empty() && std::filesystem::exists(folder / mark, fault))
      throw file_error(folder, "is a Zarr or N5 store; save it as TIFF, .npy or HDF5");
  }
  if (slices.empty()) {
    throw file_error(folder, "is a folder with no .tif or .tiff slices" +
                                 (other.empty() ? "" : ", only files such as '" + other + "'"));
  }
  std::ranges::sort(slices, {}, &slice_name::order);
  return slices;
}

/// A preview or a second series would pass for slices, so numbered names must all be alike.
void check_one_series(const path& folder, const std::vector<slice_name>& slices) {
  std::map<std::string, index_t> uses;
  for (const slice_name& each : slices) uses[each.pattern] += each.numbers.empty() ? 0 : 1;
  const slice_name& usual = *std::ranges::max_element(
      slices, {}, [&](const slice_name& each) { return uses[each.pattern]; });
  for (std::size_t i = 0; i < slices.size(); ++i) {
    if (!usual.numbers.empty() && slices[i].pattern != usual.pattern) {
      throw file_error(folder, message("holds ", slices[i].quoted(), " among slices named like ",
                                       usual.quoted(), "; move it out, or rename it"));
    }
    if (i > 0 && slices[i].order() == slices[i - 1].order()) {
      throw file_error(folder, message("holds both ", slices[i - 1].quoted(), " and ",
                                       slices[i].quoted(), ", which name the same slice"));
    }
  }
}

/// Two numbers that vary are two axes, such as z and a channel. They get only a note if one of them
/// counts the files, as beside a time stamp, or if they are the halves of a decimal number.
std::string note_on_numbers(const path& folder, const std::vector<slice_name>& slices) {
  const auto differ = [&](const auto& part) {
    return std::ranges::adjacent_find(slices, std::not_equal_to(), part) != slices.end();
  };
  std::vector<std::size_t> varying;
  bool one_counts = false;
  for (std::size_t i = 0; i < slices[0].numbers.size(); ++i) {
    const auto number = [i](const slice_name& each) { return each.numbers[i]; };
    if (differ(number)) varying.push_back(i);
    one_counts |= std::ranges::adjacent_find(slices, std::greater_equal(), number) == slices.end();
  }
  if (varying.size() < 2) return {};
  const auto decimals = [&](const slice_name& each) { return each.decimals[varying[1]]; };
  const bool is_decimal = varying.size() == 2 && varying[1] == varying[0] + 1 &&
                          decimals(slices[0]) > 0 && !differ(decimals);
  const std::string found = message("has names in which ", varying.size(), " numbers vary, from ",
                                    slices[0].quoted(), " to ", slices.back().quoted());
  if (one_counts || is_decimal)
    return message(folder.string(), ' ', found, "; they were read in that order as one stack");
  throw file_error(folder,
                   found + ", expected one; give each channel, time or tile its own folder");
}

/// Names the widest gap in the numbers, unless they go up evenly.
std::string note_on_gaps(const path& folder, const std::vector<slice_name>& slices) {
  std::map<index_t, std::size_t> first_with_step;
  for (std::size_t i = 1; i < slices.size(); ++i) {
    const auto &from = slices[i - 1].numbers, &to = slices[i].numbers;
    const auto [low, high] = std::ranges::mismatch(from, to);
    if (low == from.end()) return {};
    const index_t step = number_from<index_t>(high->second).value_or(0) -
                         number_from<index_t>(low->second).value_or(0);
    first_with_step.emplace(step, i);
  }
  if (first_with_step.size() < 2) return {};
  const std::size_t gap = first_with_step.rbegin()->second;
  return message(folder.string(), " may lack slices between ", slices[gap - 1].quoted(), " and ",
                 slices[gap].quoted());
}

volume_pointer open_slice(const path& file) {
  if (format_of(file) != file_format::tiff) throw file_error(file, "is not a TIFF file");
  volume_pointer slice = open_tiff(file, tiff_role::slice);
  if (slice->extents.rank() == 2) return slice;
  throw file_error(file, message("is a stack of ", slice->extents[0],
                                 " slices, expected one in each file of a folder"));
}

class slice_folder : public volume_file {
 public:
  explicit slice_folder(const path& folder) {
    const std::vector<slice_name> slices = list_slices(folder);
    check_one_series(folder, slices);
    std::string on_names = note_on_numbers(folder, slices);
    if (on_names.empty()) on_names = note_on_gaps(folder, slices);
    for (const slice_name& each : slices) files.push_back(each.file);
    const volume_pointer first = open_slice(files[0]);
    type = first->type;
    extents = shape(files.size(), first->extents[0], first->extents[1]);
    // Slices are much alike, so the first that has notes speaks for all.
    notes = first->notes;
    for (index_t z = 1; z < extents[0]; ++z) {
      const volume_pointer slice = open_matching(z);
      if (notes.empty()) notes = slice->notes;
    }
    if (!on_names.empty()) notes.push_back(on_names);
  }

  void read(const box& part, std::byte* values, const progress& advanced) override {
    const box plane{{0, part.begin[1], part.begin[2]}, part.extents.with(0, 1)};
    for (index_t z = 0; z < part.extents[0]; ++z) {
      open_matching(part.begin[0] + z)
          ->read(plane, values + z * plane.extents.size() * type.size, [](double) {});
      advanced(static_cast<double>(z + 1) / static_cast<double>(part.extents[0]));
    }
  }

 private:
  volume_pointer open_matching(index_t z) {
    volume_pointer slice = open_slice(files[z]);
    const shape expected(extents[1], extents[2]);
    if (slice->extents == expected && slice->type == type) return slice;
    throw file_error(files[z],
                     message("slices are of unequal size or type: this is ", slice->extents, " of ",
                             name_of(slice->type), ", but '", files[0].filename().string(), "' is ",
                             expected, " of ", name_of(type)));
  }
};

}  // namespace

volume_pointer open_slices(const path& folder) { return std::make_unique<slice_folder>(folder); }

}  // namespace gridwright::io
