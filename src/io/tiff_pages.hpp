// The pages of a TIFF file, through libtiff.
#pragma once

#include <optional>

#include "io/volume_file.hpp"

struct tiff;

namespace gridwright::io {

struct page_format {
  /// The type that holds a value. Values of fewer bits are widened to it.
  [[nodiscard]] number_type type() const { return {kind, bits <= 8 ? 1 : (bits + 7) / 8}; }
  /// Such as "(112, 128) of uint8".
  [[nodiscard]] std::string text() const;

  friend bool operator==(const page_format&, const page_format&) = default;

  index_t height;
  index_t width;
  number_kind kind;
  int bits;
};

/// A tag's values, as libtiff holds them in memory.
struct tag_values {
  [[nodiscard]] std::string entry(std::size_t i) const {
    return bytes.substr(i * (bytes.size() / count), bytes.size() / count);
  }

  std::size_t count = 0;
  std::string bytes;
};

/// SCIFIO writes its descriptions in ImageJ's manner.
inline bool is_imagej(std::string_view description) {
  return description.starts_with("ImageJ=") || description.starts_with("SCIFIO=");
}

/// An open file, at one of its pages: at first the first.
class tiff_pages {
 public:
  explicit tiff_pages(const path& file);
  tiff_pages(const tiff_pages&) = delete;
  tiff_pages& operator=(const tiff_pages&) = delete;

  /// Gives false after the last page.
  bool advance();
  [[nodiscard]] std::uint64_t position() const;
  void go_to(std::uint64_t position);

  /// Throws unless the page holds one number for each pixel, and lies within the file.
  [[nodiscard]] page_format checked_format() const;
  /// A thumbnail, or a level of a pyramid.
  [[nodiscard]] bool is_preview_of(const page_format& full) const;
  [[nodiscard]] bool is_marked_as_reduced() const;
  /// It tells which pixels of another page are valid.
  [[nodiscard]] bool is_mask() const;
  /// Whether its SubIFDs hold an image that is no smaller than it. It stays at the page.
  [[nodiscard]] bool hides_full_image();
  [[nodiscard]] std::string description() const;
  [[nodiscard]] std::string software() const;
  /// For a tag of the TIFF standard that holds one 16-bit number.
  [[nodiscard]] std::optional<int> short_tag(std::uint32_t name) const;
  /// For a writer's own tag. Both are empty if the page lacks it.
  [[nodiscard]] tag_values values_of(std::uint32_t name) const;
  [[nodiscard]] std::string text_of(std::uint32_t name) const;
  [[nodiscard]] bool is_big_endian() const;
  /// Where the values start, if they are uncompressed whole bytes in one run.
  [[nodiscard]] std::optional<index_t> packed_offset() const;

  /// Reads the box's rows and columns. It decodes only the strips or tiles that they touch.
  void read(const page_format& format, const box& part, std::byte* values);

 private:
  [[nodiscard]] file_error damage() const;
  void check_directory() const;
  void check_blocks(const page_format& format) const;
  /// The rows and columns of a strip or tile.
  [[nodiscard]] shape block_shape() const;
  std::byte* room_for(index_t bytes);

  path name_;
  input_file input_;
  std::string last_error_;
  std::unique_ptr<tiff, void (*)(tiff*)> tiff_{nullptr, nullptr};
  detail::allocation block_{nullptr, nullptr};
  index_t block_bytes_ = 0;
};

}  // namespace gridwright::io
