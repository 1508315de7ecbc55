// What the writer of a TIFF file says that its pages are.
#pragma once

#include <map>
#include <set>

#include "io/tiff_pages.hpp"

namespace gridwright::io {

/// Notes go after the file's name, as in "holds 3 channels".
struct stack_description {
  /// Throws if the planes run along more than one axis, and notes one that is not z.
  void set_axes(const path& file, std::uint64_t channels, std::uint64_t slices,
                std::uint64_t frames);

  /// How many planes there should be, or 0 if the writer does not say.
  std::uint64_t planes = 0;
  /// The writer may list only the first, and let the others follow its values.
  bool may_be_unlisted = false;
  /// For each page, its place in the stack. Empty if they are in order.
  std::vector<std::uint64_t> places;
  std::vector<std::string> notes;
};

/// Follows the pages of ImageJ, tifffile, OME, Micro-Manager, MetaMorph, Zeiss LSM and ScanImage.
class dialect_reader {
 public:
  /// The file is at its first page.
  dialect_reader(path file, const tiff_pages& pages, const page_format& format);

  /// Call it at each page that is a plane, the first too.
  void add_page(const tiff_pages& pages);

  /// Throws unless the pages can be taken for one stack.
  [[nodiscard]] stack_description finish();

 private:
  void add_array(const std::string& description);
  void add_coordinates(const std::string& metadata);
  void describe_imagej();
  void describe_scanimage();
  void describe_coordinates();

  path file_;
  index_t page_size_;
  std::string description_, software_;
  /// The name of a dialect whose account of its pages is not read.
  const char* unread_dialect_ = nullptr;
  stack_description found_;
  std::uint64_t pages_ = 0;
  /// tifffile's series so far, and the page at which the next may begin.
  std::uint64_t arrays_ = 0, next_array_ = 0;
  /// Micro-Manager's indices, by their axis.
  std::map<std::string, std::set<std::string>> coordinates_;
};

}  // namespace gridwright::io
