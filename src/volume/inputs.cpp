#include "volume/inputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/fail.hpp"
#include "io/format.hpp"
#include "io/hdf5_volume.hpp"
#include "io/npy.hpp"
#include "io/slices.hpp"
#include "io/tiff_stack.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {
namespace {

using detail::message;
using io::file_format;

/// Files' and datasets' names may hold colons, so the file is the longest start that exists.
input locate(const std::string& name) {
  if (name.empty()) throw argument_error("the name of an input is empty");
  std::error_code absent;
  if (std::filesystem::exists(name, absent)) return {name, name};
  for (std::size_t end = name.size(); end-- > 0;) {
    if (name[end] != ':' && name[end] != '/') continue;
    if (std::filesystem::is_regular_file(name.substr(0, end), absent))
      return {name, name.substr(0, end), name.substr(end + 1)};
  }
  return {name, name};
}

/// Hands out --shape and --dtype to the raw files.
class raw_options {
 public:
  raw_options(const input_options& given, index_t raw_files) : types_(parse_dtypes(given.dtype)) {
    if (!given.shape.empty()) extents_ = parse_shape(given.shape);
    if (types_.size() > 1 && std::ssize(types_) != raw_files)
      refuse("--dtype", given.dtype,
             message("one type, or one for each of ", raw_files, " raw files"));
  }

  io::volume_pointer open_next(const io::path& file) {
    if (!extents_ || types_.empty()) {
      throw io::file_error(
          file, "is not TIFF, .npy or HDF5; to read it as raw, give --shape Z,Y,X and --dtype");
    }
    return io::open_raw(file, *extents_, types_[next_++ % types_.size()]);
  }

  /// With no raw file, they can only be meant for a file that has a header.
  void check_agree_with(const input& first) const {
    const io::volume_file& found = *first.volume;
    if ((extents_ && io::box::around(*extents_) != io::box::around(found.extents)) ||
        (!types_.empty() && types_[0].number.as_stored() != found.type)) {
      throw io::file_error(first.name, message("holds ", found.extents, " of ", name_of(found.type),
                                               "; --shape and --dtype are for raw files"));
    }
  }

 private:
  std::optional<shape> extents_;
  std::vector<io::stored_type> types_;
  std::size_t next_ = 0;
};

io::volume_pointer open(const input& source, file_format format, raw_options& raw) {
  if (format == file_format::hdf5) return io::open_hdf5(source.file, source.dataset);
  if (!source.dataset.empty())
    throw io::file_error(source.file, "is not HDF5, so has no dataset '" + source.dataset + "'");
  if (format == file_format::slices) return io::open_slices(source.file);
  if (format == file_format::tiff) return io::open_tiff(source.file);
  return format == file_format::npy ? io::open_npy(source.file) : raw.open_next(source.file);
}

}  // namespace

input_set::input_set(const std::vector<std::string>& names, const input_options& options,
                     progress show)
    : show_(std::move(show)) {
  const crop ranges(options.crop);
  std::vector<file_format> formats;
  for (const std::string& name : names) {
    inputs_.push_back(locate(name));
    formats.push_back(io::format_of(inputs_.back().file));
  }
  const index_t raw_files = std::ranges::count(formats, file_format::raw);
  raw_options raw(options, raw_files);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    input& each = inputs_[i];
    show_("Opening " + each.name, {});
    each.volume = open(each, formats[i], raw);
    const io::box part = ranges.within(each.name, each.volume->extents);
    if (i == 0) part_ = part;
    if (part == part_) continue;
    throw io::file_error(
        each.name, message("has shape ", each.volume->extents, ", but ", names[0], " has ",
                           inputs_[0].volume->extents, "; --crop can name a box that both hold"));
  }
  if (raw_files == 0) raw.check_agree_with(inputs_[0]);
}

void input_set::check_memory(const executor& where, double resident, double staged) const {
  const auto check = [&](const executor& side, double bytes_per_voxel) {
    const double needed = bytes_per_voxel * static_cast<double>(part_.extents.size());
    const auto available = static_cast<double>(side.available_memory());
    if (needed <= available) return;
    throw memory_error(fmt::format(
        "{}: shape {} needs {:.3g} GB of the {}'s memory, but {:.3g} GB is free; --crop takes a "
        "part",
        io::one_line(inputs_[0].name), message(part_.extents), needed / 1e9,
        side.is_gpu() ? "GPU" : "host", available / 1e9));
  };
  check(where, resident);
  if (where.is_gpu()) check(executor::cpu(), staged);
}

void input_set::check_not_among(const io::path& output) const {
  for (const input& each : inputs_) {
    for (const io::path& file : each.volume->files) {
      std::error_code absent;
      if (std::filesystem::equivalent(file, output, absent))
        throw io::file_error(output, "is an input, and would be replaced; choose another --out");
    }
  }
}

void input_set::check_output(const io::path& file) const {
  for (const io::path& each : {file, io::temporary_for(file), io::guard_for(file)}) {
    check_not_among(each);
    std::error_code absent;
    const auto found = std::filesystem::status(each, absent);
    if (exists(found) && !is_regular_file(found))
      throw io::file_error(each, "is in the way: it is not a regular file");
  }
  if (access((file.parent_path() / ".").c_str(), W_OK) != 0)
    throw io::file_error(file, std::string("cannot write in its folder: ") + std::strerror(errno));
}

io::any_array input_set::read(std::size_t i) const {
  const std::string stage = "Reading " + inputs_[i].name;
  return io::read_part(*inputs_[i].volume, part_, [&](double done) { show_(stage, done); });
}

std::vector<std::string> input_set::notes(const executor& where) const {
  std::vector<std::string> lines;
  for (const input& each : inputs_) {
    for (const std::string& note : each.volume->notes)
      lines.push_back("Note: " + io::one_line(note));
  }
  lines.push_back(message("Worked on (z, y, x) = ", part_.extents, " on ", where.description()));
  return lines;
}

io::any_array moved_to(const executor& where, io::any_array values) {
  if (!where.is_gpu()) return values;
  io::any_array resident(where, values.view().extents, values.view().type());
  detail::copy_raw(where, values.view(), resident.view());
  return resident;
}

}  // namespace gridwright::volume
