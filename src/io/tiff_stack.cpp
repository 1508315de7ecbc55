#include "io/tiff_stack.hpp"

#include "core/fail.hpp"
#include "io/packed.hpp"
#include "io/text.hpp"
#include "io/tiff_pages.hpp"

namespace gridwright::io {
namespace {

using detail::message;

/// What stands between `key` and the next of `ends`.
std::string_view text_after(std::string_view text, std::string_view key, std::string_view ends) {
  const std::size_t found = text.find(key);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(found + key.size());
  return text.substr(0, text.find_first_of(ends));
}

/// How many slices the first page's description promises, in ImageJ's or tifffile's manner. Throws
/// if it, or OME's, says that the pages run along more than one axis.
std::uint64_t slices_described(const path& file, const std::string& text, const page_format& page) {
  const auto count = [&](const char* key) {
    return number_from<std::uint64_t>(text_after(text, key, "\r\n\"")).value_or(1);
  };
  const auto check_one_axis = [&](std::uint64_t channels, std::uint64_t slices,
                                  std::uint64_t frames) {
    if ((channels > 1) + (slices > 1) + (frames > 1) <= 1) return;
    throw file_error(file, message("is a hyperstack (channels ", channels, ", slices ", slices,
                                   ", frames ", frames, "), expected one channel at one time"));
  };
  if (text.starts_with("ImageJ=")) {
    check_one_axis(count("\nchannels="), count("\nslices="), count("\nframes="));
    return count("\nimages=");
  }
  if (text.find("<OME") != std::string::npos)
    check_one_axis(count("SizeC=\""), count("SizeZ=\""), count("SizeT=\""));
  const std::string_view extents = text_after(text, "\"shape\": [", "]");
  if (!text.starts_with('{') || extents.empty()) return 1;
  std::vector<std::uint64_t> claimed;
  for (const std::string& word : split(extents, ", "))
    claimed.push_back(number_from<std::uint64_t>(word).value_or(1));
  return shape_from_header(file, claimed).size() / page.height / page.width;
}

shape stack_shape(const path& file, std::uint64_t slices, const page_format& page) {
  const std::uint64_t claimed[] = {slices, static_cast<std::uint64_t>(page.height),
                                   static_cast<std::uint64_t>(page.width)};
  return shape_from_header(file, std::span(claimed).last(slices == 1 ? 2 : 3));
}

class tiff_stack : public volume_file {
 public:
  explicit tiff_stack(const path& file) : pages_(file), format_(pages_.checked_format()) {
    type = format_.type();
    files = {file};
    extents = stack_shape(file, 1, format_);
    described_ = slices_described(file, pages_.description(), format_);
    do {
      if (pages_.is_preview_of(format_)) continue;
      if (const page_format found = pages_.checked_format(); found != format_) {
        throw file_error(
            file, message("has slices of unequal size or type: slice ", positions_.size(), " is ",
                          found.text(), ", but the first is ", format_.text()));
      }
      positions_.push_back(pages_.position());
    } while (pages_.advance());
    extents = stack_shape(file, positions_.size(), format_);
  }

  [[nodiscard]] bool lists_every_slice() const { return positions_.size() >= described_; }

  /// Past 4 GB, ImageJ lists only the first slice, and the others follow its values.
  packed_layout unlisted_layout() {
    pages_.go_to(positions_[0]);
    const std::optional<index_t> offset = pages_.packed_offset();
    if (positions_.size() > 1 || !offset) {
      throw file_error(files[0], message("is cut off: it holds ", positions_.size(),
                                         " slices, but its description says ", described_));
    }
    return {stack_shape(files[0], described_, format_),
            {type, pages_.is_big_endian() ? std::endian::big : std::endian::little},
            *offset};
  }

  void read(const box& part, std::byte* values, const progress& advanced) override {
    const index_t slice_bytes = part.extents[1] * part.extents[2] * type.size;
    for (index_t z = 0; z < part.extents[0]; ++z) {
      pages_.go_to(positions_[part.begin[0] + z]);
      pages_.read(format_, part, values + z * slice_bytes);
      advanced(static_cast<double>(z + 1) / static_cast<double>(part.extents[0]));
    }
  }

 private:
  tiff_pages pages_;
  page_format format_;
  std::uint64_t described_ = 1;
  std::vector<std::uint64_t> positions_;
};

}  // namespace

volume_pointer open_tiff(const path& file) {
  auto stack = std::make_unique<tiff_stack>(file);
  if (stack->lists_every_slice()) return stack;
  return open_packed(file, stack->unlisted_layout());
}

}  // namespace gridwright::io
