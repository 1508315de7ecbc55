#include "io/hdf5_dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/fail.hpp"
#include "io/hdf5_attributes.hpp"
#include "io/hdf5_contents.hpp"

namespace gridwright::io {
namespace {

namespace fs = std::filesystem;
using detail::message;
using handle = hdf5_handle;
using topic = hdf5_survey::topic;

constexpr int deepest_nesting = 16;
/// How many numbered sources may be absent in a row. At HDF5's default, one ends the dataset.
constexpr hsize_t widest_gap = 100;

double count_of(const hdf5_extents& extents) {
  double count = 1;
  for (const hsize_t extent : extents) count *= static_cast<double>(extent);
  return count;
}

}  // namespace

void hdf5_survey::note(topic about, const std::string& text) {
  ++notes_.try_emplace(about, text, 0).first->second.second;
}

std::vector<std::string> hdf5_survey::notes() const {
  std::vector<std::string> lines;
  for (const auto& [about, entry] : notes_) {
    const auto& [text, count] = entry;
    lines.push_back(count > 1 ? message(text, " (and ", count - 1, " more like it)") : text);
  }
  return lines;
}

std::unique_ptr<hdf5_dataset> hdf5_dataset::open(const path& file, const std::string& name,
                                                 int depth) {
  if (depth > deepest_nesting)
    throw file_error(file, message("the virtual dataset '", name, "' takes values from itself"));
  const auto lock = lock_hdf5_file(file);
  const handle root = open_hdf5_file(file);
  std::optional<handle> set = find_dataset(file, root, name);
  if (!set) return nullptr;
  return std::unique_ptr<hdf5_dataset>(new hdf5_dataset(file, name, depth, root, *std::move(set)));
}

hdf5_dataset::hdf5_dataset(const path& file, const std::string& name, int depth, hid_t root,
                           handle set)
    : name_(file.string() + ':' + name),
      depth_(depth),
      holder_(hdf5_text(H5Fget_name, hid_t{set})),
      lock_(lock_hdf5_file(holder_)),
      set_(std::move(set)),
      layout_(H5Dget_create_plist(set_)) {
  if (layout_ < 0) throw failure_to_read();
  const handle access = H5Pcreate(H5P_DATASET_ACCESS);
  // A dataset takes new properties, and lets go of its sources, only once it has been closed.
  const auto reopen = [&] {
    set_ = -1;
    set_ = H5Dopen2(root, name.c_str(), access);
  };
  const bool is_virtual = H5Pget_layout(layout_) == H5D_VIRTUAL;
  if (is_virtual) H5Pset_virtual_printf_gap(access, widest_gap);
  const bool is_external = H5Pget_external_count(layout_) > 0;
  if (is_external) find_raw_files(access);
  if (is_virtual || is_external) reopen();
  const handle space = H5Dget_space(set_);
  if (space < 0) throw failure_to_read();
  extents_ = extents_of(space);
  if (!is_virtual) return;

  reopen();
  mappings_ = hdf5_mapping::list(layout_, extents_);
  // HDF5's extents leave out the sources that it could not open.
  for (const hdf5_mapping& mapping : mappings_) {
    if (!mapping.is_unlimited()) continue;
    if (const hdf5_dataset* source = source_of(mapping)) mapping.extend(extents_, source->extents_);
  }
}

/// HDF5 looks for external storage in the working folder alone, and reads zeros past a file's end.
void hdf5_dataset::find_raw_files(hid_t access) {
  const path beside = holder_.parent_path() / "";
  const std::vector<path> prefixes = hdf5_prefixes("HDF5_EXTFILE_PREFIX", beside);
  path folder = prefixes.empty() ? "" : prefixes[0];
  auto unplaced = static_cast<hsize_t>(H5Sget_simple_extent_npoints(handle(H5Dget_space(set_)))) *
                  H5Tget_size(handle(H5Dget_type(set_)));
  for (int i = 0; i < H5Pget_external_count(layout_) && unplaced > 0; ++i) {
    char name[4096] = {};
    off_t offset = 0;
    hsize_t bytes = 0;
    H5Pget_external(layout_, i, sizeof name - 1, name, &offset, &bytes);
    std::error_code absent;
    if (i == 0 && prefixes.empty() && fs::exists(beside / name, absent)) {
      if (!fs::exists(name, absent)) {
        folder = beside;
        H5Pset_efile_prefix(access, folder.c_str());
      } else if (!fs::equivalent(name, beside / name, absent)) {
        note_on_raw_files_ = message(name_, " was read from ", name, " in the working folder, not ",
                                     (beside / name).string(), "; HDF5_EXTFILE_PREFIX can choose");
      }
    }
    const path& file = raw_files_.emplace_back(folder / name);
    bytes = std::min(bytes, unplaced);
    unplaced -= bytes;
    if (const hsize_t held = fs::file_size(file, absent); absent || held < offset + bytes) {
      throw file_error(name_, message("keeps its values in ", file.string(), ", which ",
                                      absent ? "cannot be read: " + absent.message()
                                             : message("is cut off: it holds ", held,
                                                       " bytes, expected ", offset + bytes)));
    }
  }
}

hdf5_dataset* hdf5_dataset::source_of(const hdf5_mapping& mapping) {
  const std::optional<path> file = locate_source(holder_, mapping.file);
  if (!file) return nullptr;
  if (!source_ || source_->name_ != file->string() + ':' + mapping.dataset)
    source_ = open(*file, mapping.dataset, depth_ + 1);
  return source_.get();
}

selection_pair hdf5_dataset::fitted(const hdf5_mapping& mapping, const hdf5_dataset& source) const {
  if (auto pair = mapping.fit(extents_, source.extents_)) return *std::move(pair);
  throw file_error(name_, fmt::format("takes values from {}, whose shape ({}) is not the one that "
                                      "was mapped; make the virtual dataset again",
                                      source.name_, fmt::join(source.extents_, ", ")));
}

void hdf5_dataset::survey(hdf5_survey& found) {
  if (!found.datasets.insert(name_).second) return;
  found.files.insert(holder_);
  found.files.insert(raw_files_.begin(), raw_files_.end());
  if (!note_on_raw_files_.empty()) found.note(topic::two_files, note_on_raw_files_);
  if (const std::string marks = marks_on_values(set_); !marks.empty()) {
    found.note(topic::marks,
               message(name_, " has ", marks, "; that was not applied, and values are as stored"));
  }
  H5Pget_layout(layout_) == H5D_VIRTUAL ? survey_sources(found) : survey_storage(found);
}

void hdf5_dataset::survey_storage(hdf5_survey& found) const {
  if (!raw_files_.empty() || count_of(extents_) == 0) return;
  if (H5Pget_layout(layout_) != H5D_CHUNKED) {
    if (H5Dget_storage_size(set_) == 0)
      found.note(topic::unwritten, name_ + " was never written, and reads as the fill value");
    return;
  }
  hdf5_extents chunks = extents_;
  H5Pget_chunk(layout_, static_cast<int>(chunks.size()), chunks.data());
  for (std::size_t axis = 0; axis < chunks.size(); ++axis)
    chunks[axis] = (extents_[axis] - 1) / chunks[axis] + 1;
  hsize_t written = 0;
  if (H5Dget_num_chunks(set_, handle(H5Dget_space(set_)), &written) < 0) return;
  if (const double lacking = count_of(chunks) - static_cast<double>(written); lacking > 0) {
    found.note(topic::unwritten,
               fmt::format("{} has {:.0f} of its {:.0f} chunks never written, which read as the "
                           "fill value",
                           name_, lacking, count_of(chunks)));
  }
}

void hdf5_dataset::survey_sources(hdf5_survey& found) {
  double mapped = 0;
  for (const hdf5_mapping& mapping : mappings_) {
    const hsize_t size = mapping.size(extents_);
    mapped += static_cast<double>(size);
    const auto note = [&](topic about, const auto&... source) {
      found.note(about, message(name_, " takes values from ", source...,
                                "; the fill value stands in for what is missing"));
    };
    const std::optional<path> file = locate_source(holder_, mapping.file);
    if (!file) {
      const std::string expected = holder_.parent_path() / mapping.file;
      if (size > 0) note(topic::absent_source, expected, ", which is not there");
      continue;
    }
    found.files.insert(*file);
    try {
      hdf5_dataset* source = source_of(mapping);
      if (source == nullptr) {
        note(topic::absent_source, file->string(), ", which has no dataset '", mapping.dataset,
             "'");
        continue;
      }
      if (static_cast<hsize_t>(H5Sget_select_npoints(fitted(mapping, *source).target)) < size)
        note(topic::short_source, source->name_, ", which is smaller than was mapped");
      source->survey(found);
    } catch (const file_error&) {
      // It is an error once its values are read, unless it has kept them out of the extents.
      if (size == 0) throw;
    }
  }
  if (mapped < count_of(extents_)) {
    found.note(topic::unmapped,
               name_ + " has values that no source is mapped to, which read as the fill value");
  }
}

void hdf5_dataset::read(hid_t type, hid_t memory, hid_t selection, void* values) {
  if (H5Pget_layout(layout_) == H5D_VIRTUAL) return read_sources(type, memory, selection, values);
  if (H5Dread(set_, type, memory, selection, H5P_DEFAULT, values) < 0) throw failure_to_read();
}

void hdf5_dataset::read_sources(hid_t type, hid_t memory, hid_t selection, void* values) {
  std::uint64_t fill = 0;
  H5Pget_fill_value(layout_, type, &fill);
  if (H5Dfill(&fill, type, values, type, memory) < 0) throw failure_to_read();
  hdf5_extents first = extents_, last = extents_;
  H5Sget_select_bounds(selection, first.data(), last.data());
  for (const hdf5_mapping& mapping : mappings_) {
    hdf5_dataset* source = mapping.touches(first, last) ? source_of(mapping) : nullptr;
    if (source == nullptr) continue;
    const selection_pair pair = fitted(mapping, *source);
    if (H5Sget_select_npoints(pair.target) == 0) continue;
    const handle in_memory = H5Sselect_project_intersection(selection, memory, pair.target);
    if (in_memory < 0) throw failure_to_read();
    if (H5Sget_select_npoints(in_memory) == 0) continue;
    const handle in_source = H5Sselect_project_intersection(pair.target, pair.source, selection);
    if (in_source < 0) throw failure_to_read();
    source->read(type, in_memory, in_source, values);
  }
}

file_error hdf5_dataset::failure_to_read() const {
  const std::string cause = hdf5_failure();
  for (int i = 0; i < H5Pget_nfilters(layout_); ++i) {
    char name[64] = {};
    const H5Z_filter_t filter =
        H5Pget_filter2(layout_, i, nullptr, nullptr, nullptr, sizeof name, name, nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    return {name_, message("the dataset needs the filter '", name, "' (", filter,
                           "); save it with gzip, or point HDF5_PLUGIN_PATH at the plugin")};
  }
  return {name_, "the dataset is cut off or damaged: " + cause};
}

}  // namespace gridwright::io
