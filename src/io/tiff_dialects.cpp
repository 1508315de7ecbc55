#include "io/tiff_dialects.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "io/tiff_ome.hpp"

namespace gridwright::io {
namespace {

using detail::message;
using nlohmann::json;

enum private_tag : std::uint32_t {
  stk_planes = 33629,
  stk_wavelengths = 33630,
  lsm_header = 34412,
  micro_manager_metadata = 51123,
};

/// Not an object unless the text is one in JSON. Python writes NaN there, which JSON lacks.
json parse_json(std::string text) {
  if (!text.starts_with('{')) return {};
  for (const std::string_view word : {"NaN", "Infinity"}) {
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;)
      text.replace(at, word.size(), "0");
  }
  return json::parse(text, nullptr, false);
}

std::uint64_t count_in(const std::string& text, std::string_view key) {
  return number_from<std::uint64_t>(value_of(text, key)).value_or(1);
}

/// One tag holds an entry for each plane, and the first entry starts with the step along z.
void describe_stk(const path& file, const tiff_pages& pages, stack_description& found) {
  const tag_values planes = pages.values_of(stk_planes);
  found.planes = planes.count;
  found.may_be_unlisted = true;
  if (planes.entry(0).find_first_not_of('\0') == std::string::npos)
    found.set_axes(file, 1, 1, planes.count);
  const tag_values wavelengths = pages.values_of(stk_wavelengths);
  for (std::size_t i = 1; i < wavelengths.count; ++i) {
    if (wavelengths.entry(i) == wavelengths.entry(0)) continue;
    found.notes.emplace_back("holds planes of several wavelengths, which were all read as slices");
    break;
  }
}

/// After 8 bytes, the header has the extents x, y, z, channels and times, as little-endian int32.
void describe_lsm(const path& file, const std::string& header, stack_description& found) {
  const auto extent = [&](std::size_t offset) {
    std::uint64_t value = 0;
    for (std::size_t i = offset + 4; i-- > offset && i < header.size();)
      value = value << 8 | static_cast<unsigned char>(header[i]);
    return std::max<std::uint64_t>(value, 1);
  };
  found.set_axes(file, extent(20), extent(16), extent(24));
  found.planes = extent(16) * extent(20) * extent(24);
}

const char* unread_dialect(const tiff_pages& pages, std::string_view description,
                           std::string_view software) {
  const auto has = [&](std::uint32_t tag) { return pages.values_of(tag).count > 0; };
  if (has(34361) || has(34362)) return "Olympus FluoView";
  if (has(33560) || has(33471)) return "Olympus SIS";
  if (has(4864)) return "Andor";
  if (has(65420)) return "Hamamatsu NDPI";
  if (software.starts_with("MetaSeries")) return "MetaSeries";
  if (software.starts_with("PerkinElmer-QPI")) return "PerkinElmer QPI";
  if (software.starts_with("ISS Vista")) return "ISS Vista";
  if (description.starts_with("Aperio ")) return "Aperio";
  if (description.find("</scn>") != std::string::npos) return "Leica SCN";
  if (software.starts_with("SI.") || description.starts_with("state.") ||
      description.find("scanimage.SI") != std::string::npos) {
    return "ScanImage";
  }
  return nullptr;
}

}  // namespace

void stack_description::set_axes(const path& file, std::uint64_t channels, std::uint64_t slices,
                                 std::uint64_t frames) {
  if ((channels > 1) + (slices > 1) + (frames > 1) > 1) {
    throw file_error(
        file, message("is a hyperstack (channels ", channels, ", slices ", slices, ", frames ",
                      frames, "), expected one channel at one time; save that on its own"));
  }
  if (channels > 1 || frames > 1) {
    notes.push_back(message("says that its planes are ", std::max(channels, frames),
                            channels > 1 ? " channels" : " times", "; they were read as slices"));
  }
}

dialect_reader::dialect_reader(path file, const tiff_pages& pages, const page_format& format)
    : file_(std::move(file)),
      page_size_(format.height * format.width),
      description_(pages.description()),
      software_(pages.software()),
      unread_dialect_(unread_dialect(pages, description_, software_)) {
  if (pages.values_of(stk_planes).count > 0) describe_stk(file_, pages, found_);
  if (const tag_values header = pages.values_of(lsm_header); header.count > 0)
    describe_lsm(file_, header.bytes, found_);
}

void dialect_reader::add_page(const tiff_pages& pages) {
  // Some tools copy the first page's description to all, so one within an array begins no other.
  if (pages_ >= next_array_) add_array(pages.description());
  add_coordinates(pages.text_of(micro_manager_metadata));
  ++pages_;
}

/// tifffile gives each array's shape on its first page: in JSON, or formerly as "shape=(2, 3)".
void dialect_reader::add_array(const std::string& description) {
  std::vector<std::uint64_t> claimed;
  const json entries = parse_json(description);
  if (description.starts_with("shape=(")) {
    for (const std::string& word : split(description.substr(7), "), "))
      claimed.push_back(number_from<std::uint64_t>(word).value_or(1));
  } else if (entries.contains("shape") && entries["shape"].is_array()) {
    for (const json& extent : entries["shape"])
      claimed.push_back(extent.is_number_unsigned() ? extent.get<std::uint64_t>() : 1);
  }
  if (claimed.empty()) return;
  const std::uint64_t planes = shape_from_header(file_, claimed).size() / page_size_;
  const bool is_truncated = entries.contains("truncated") && entries["truncated"] == true;
  next_array_ = pages_ + (is_truncated ? 1 : planes);
  // A stack that was saved slice by slice is an array on each page.
  if (planes <= 1 && found_.planes == 0) return;
  if (pages_ > 0) {
    if (is_truncated || found_.planes > pages_)
      throw file_error(file_, "holds several series, expected one; save each in its own file");
    if (arrays_++ == 0) found_.notes.emplace_back("holds several series, read as one stack");
  } else if (entries.contains("axes") && entries["axes"].is_string()) {
    const auto& axes = entries["axes"].get_ref<const std::string&>();
    // The last two are a page's own, whatever their names.
    const auto extent = [&](char axis) {
      const std::size_t place = axes.find(axis);
      return place < axes.size() && place + 2 < claimed.size() ? claimed[place] : 1;
    };
    found_.set_axes(file_, extent('C'), extent('Z'), extent('T'));
    // Q and I stand for an axis of unknown meaning.
    for (const char axis : axes) {
      if (std::isalpha(static_cast<unsigned char>(axis)) == 0 || extent(axis) < 2 ||
          std::string_view("CZTQI").find(axis) != std::string_view::npos)
        continue;
      found_.notes.push_back(
          message("says that its planes lie along an axis '", axis, "'; they were read as slices"));
      break;
    }
  }
  found_.planes = pages_ + planes;
  found_.may_be_unlisted = true;
}

/// Micro-Manager gives each page's place along each axis, whatever their order.
void dialect_reader::add_coordinates(const std::string& metadata) {
  const json entries = parse_json(metadata);
  const auto add = [&](const std::string& axis, const json& index) {
    if (index.is_primitive()) coordinates_[axis].insert(index.dump());
  };
  for (const auto& [key, axis] :
       {std::pair{"ChannelIndex", "channel"}, std::pair{"SliceIndex", "z"},
        std::pair{"FrameIndex", "time"}, std::pair{"PositionIndex", "position"}}) {
    if (entries.contains(key) && !entries.contains("Axes")) add(axis, entries[key]);
  }
  if (!entries.contains("Axes") || !entries["Axes"].is_object()) return;
  for (const auto& each : entries["Axes"].items()) add(each.key(), each.value());
}

void dialect_reader::describe_coordinates() {
  std::erase_if(coordinates_, [](const auto& axis) { return axis.second.size() < 2; });
  std::string axes;
  for (const auto& [axis, indices] : coordinates_)
    axes += message(axes.empty() ? "" : ", ", axis, ' ', indices.size());
  if (coordinates_.size() > 1) {
    throw file_error(file_, message("is a hyperstack (", axes,
                                    "), expected one channel at one time; save that on its own"));
  }
  if (!coordinates_.empty() && !coordinates_.contains("z") && found_.notes.empty()) {
    found_.notes.push_back(message("says that its planes differ in ", coordinates_.begin()->first,
                                   "; they were read as slices"));
  }
}

void dialect_reader::describe_imagej() {
  found_.set_axes(file_, count_in(description_, "channels"), count_in(description_, "slices"),
                  count_in(description_, "frames"));
  if (const std::uint64_t images = count_in(description_, "images"); images > 1)
    found_.planes = images;
  found_.may_be_unlisted = true;
}

/// The saved channels take turns. Later versions list them, and the first ones count them.
void dialect_reader::describe_scanimage() {
  const std::string settings = software_ + '\n' + description_;
  std::uint64_t channels = count_in(settings, "state.acq.numberOfChannelsSave");
  for (const char* key : {"SI.hChannels.channelSave", "scanimage.SI.hChannels.channelSave",
                          "scanimage.SI5.channelsSave", "scanimage.SI4.channelsSave"}) {
    channels = std::max<std::uint64_t>(channels, split(value_of(settings, key), "[;, ]").size());
  }
  if (channels > 1) found_.set_axes(file_, channels, pages_ / channels, 1);
}

stack_description dialect_reader::finish() {
  if (is_imagej(description_)) describe_imagej();
  const bool is_ome = describe_ome(file_, description_, pages_, found_);
  describe_coordinates();
  if (unread_dialect_ != nullptr && pages_ > 1 && !is_ome) {
    describe_scanimage();
    found_.notes.push_back(message("was written by ", unread_dialect_,
                                   ", whose pages may be channels, times or positions; they were "
                                   "all read as slices"));
  }
  return found_;
}

}  // namespace gridwright::io
