#include "io/hdf5_attributes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>

namespace gridwright::io {
namespace {

using handle = hdf5_handle;

/// What a mark holds if it changes nothing, by its name in lower case without separators. A missing
/// value that is stored as NaN shows itself.
const std::map<std::string, double> neutral_marks = {
    {"scalefactor", 1},   {"scalingfactor", 1},    {"scale", 1},
    {"slope", 1},         {"rescaleslope", 1},     {"sclslope", 1},
    {"gain", 1},          {"addoffset", 0},        {"offset", 0},
    {"intercept", 0},     {"rescaleintercept", 0}, {"sclinter", 0},
    {"fillvalue", NAN},   {"missingvalue", NAN},   {"nodata", NAN},
    {"nodatavalue", NAN}, {"undetect", NAN},       {"validrange", NAN},
    {"validmin", NAN},    {"validmax", NAN}};

/// None unless the attribute holds a few numbers, or one as text.
std::vector<double> numbers_in(hid_t object, const char* name) {
  if (const auto number = number_from<double>(text_attribute(object, name))) return {*number};
  const handle attribute = H5Aopen(object, name, H5P_DEFAULT);
  const hssize_t count = H5Sget_simple_extent_npoints(handle(H5Aget_space(attribute)));
  if (count < 1 || count > 16) return {};
  std::vector<double> numbers(count);
  if (H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()) < 0) return {};
  return numbers;
}

void add_marks(hid_t object, std::vector<std::string>& marks) {
  std::vector<std::string> names;
  const auto list = [](hid_t, const char* name, const H5A_info_t*, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return herr_t{0};
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, list, &names);
  for (const std::string& name : names) {
    const std::string key = fmt::to_string(fmt::join(split(lower_case(name), "_- "), ""));
    const auto mark = neutral_marks.find(key);
    if (mark == neutral_marks.end()) continue;
    const std::vector<double> numbers = numbers_in(object, name.c_str());
    // With a number for each axis, these give the voxels' size and place.
    if (numbers.size() > 1 && (key == "scale" || key == "offset")) continue;
    const auto is_neutral = [&](double each) { return each == mark->second || std::isnan(each); };
    if (!std::ranges::all_of(numbers, is_neutral))
      marks.push_back(fmt::format("{} = {:.10g}", name, fmt::join(numbers, " ")));
  }
}

}  // namespace

std::string text_attribute(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return {};
  const handle attribute = H5Aopen(object, name, H5P_DEFAULT);
  const handle type = H5Aget_type(attribute);
  if (H5Tget_class(type) != H5T_STRING ||
      H5Sget_simple_extent_npoints(handle(H5Aget_space(attribute))) != 1) {
    return {};
  }
  if (H5Tis_variable_str(type) <= 0) {
    std::string text(H5Tget_size(type), '\0');
    H5Aread(attribute, type, text.data());
    return text.substr(0, text.find('\0'));
  }
  char* held = nullptr;
  H5Aread(attribute, type, static_cast<void*>(&held));
  std::string text = held != nullptr ? held : "";
  H5free_memory(held);
  return text;
}

std::string marks_on_values(hid_t set) {
  std::vector<std::string> marks;
  add_marks(set, marks);
  // Some formats mark the dataset's group. Weather radars' ODIM marks a group "what" within that.
  std::string folder(std::max<ssize_t>(H5Iget_name(set, nullptr, 0), 0), '\0');
  H5Iget_name(set, folder.data(), folder.size() + 1);
  folder.resize(folder.rfind('/') + 1);
  for (const std::string& name : {folder, folder + "what"}) {
    if (const handle group = H5Gopen2(set, name.c_str(), H5P_DEFAULT); group >= 0)
      add_marks(group, marks);
  }
  if (lower_case(text_attribute(set, "_Unsigned")) == "true" &&
      H5Tget_sign(handle(H5Dget_type(set))) == H5T_SGN_2) {
    marks.emplace_back("_Unsigned = true");
  }
  return fmt::to_string(fmt::join(marks, ", "));
}

bool is_bare_dimension(hid_t set) {
  return text_attribute(set, "NAME").starts_with("This is a netCDF dimension but not a netCDF var");
}

}  // namespace gridwright::io
