#include "io/tiff_stack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/fail.hpp"
#include "io/packed.hpp"
#include "io/tiff_dialects.hpp"
#include "io/tiff_marks.hpp"

namespace gridwright::io {
namespace {

using detail::message;

shape stack_shape(const path& file, std::uint64_t slices, const page_format& page) {
  const std::uint64_t claimed[] = {slices, static_cast<std::uint64_t>(page.height),
                                   static_cast<std::uint64_t>(page.width)};
  return shape_from_header(file, std::span(claimed).last(slices == 1 ? 2 : 3));
}

class tiff_stack : public volume_file {
 public:
  tiff_stack(const path& file, tiff_role role) : pages_(file), format_(pages_.checked_format()) {
    type = format_.type();
    files = {file};
    extents = stack_shape(file, 1, format_);
    list_pages();
    extents = stack_shape(file, positions_.size(), format_);
    check_first_page();
    put_in_order();
    for (const std::string& each : described_.notes) add_note(each);
    if (described_.planes != 0 && described_.planes != positions_.size() && lists_every_slice() &&
        role == tiff_role::volume) {
      add_note("has ", positions_.size(), " pages, but describes ", described_.planes,
               " planes; the pages were read as slices");
    }
  }

  [[nodiscard]] bool lists_every_slice() const {
    return !described_.may_be_unlisted || positions_.size() >= described_.planes;
  }

  /// MetaMorph lists only the first slice, and the others follow its values. So does ImageJ past
  /// 4 GB.
  packed_layout unlisted_layout() {
    pages_.go_to(positions_[0]);
    const std::optional<index_t> offset = pages_.packed_offset();
    if (positions_.size() > 1 || !offset) {
      throw file_error(
          files[0], message("is cut off", positions_.size() > 1 ? "" : ", or compressed as a whole",
                            ": it holds ", positions_.size(), " slices, but its description says ",
                            described_.planes));
    }
    return {stack_shape(files[0], described_.planes, format_),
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
  void add_note(const auto&... parts) {
    notes.push_back(message(files[0].string(), ' ', parts...));
  }

  void list_pages() {
    dialect_reader dialect(files[0], pages_, format_);
    std::vector<std::string> marks;
    const bool is_of_masks = pages_.is_mask();
    index_t masks = 0;
    do {
      if (pages_.is_preview_of(format_)) continue;
      if (pages_.is_mask() && !is_of_masks) {
        ++masks;
        continue;
      }
      if (const page_format found = pages_.checked_format(); found != format_) {
        throw file_error(files[0],
                         message("has slices of unequal size or type: slice ", positions_.size(),
                                 " is ", found.text(), ", but the first is ", format_.text()));
      }
      positions_.push_back(pages_.position());
      reduced_ += pages_.is_marked_as_reduced() ? 1 : 0;
      dialect.add_page(pages_);
      if (marks.empty()) marks = marks_on_values(pages_);
    } while (pages_.advance());
    described_ = dialect.finish();
    if (masks > 0) marks.emplace_back("a transparency mask");
    if (!marks.empty()) {
      add_note("has ", fmt::to_string(fmt::join(marks, ", ")),
               "; that was not applied, and values are as stored");
    }
  }

  void check_first_page() {
    pages_.go_to(positions_[0]);
    if (pages_.hides_full_image()) {
      if (pages_.is_marked_as_reduced()) {
        throw file_error(files[0],
                         "has a preview for a page, and its image in a SubIFD; save it as a plain "
                         "TIFF stack");
      }
      add_note("has further images of full size in SubIFDs, which were not read");
    }
    if (reduced_ > 0)
      add_note("marks ", reduced_, " of its pages as previews; they were read as slices");
  }

  void put_in_order() {
    std::multimap<std::uint64_t, std::uint64_t> by_place;
    for (std::size_t i = 0; i < described_.places.size(); ++i)
      by_place.emplace(described_.places[i], positions_[i]);
    auto next = positions_.begin();
    for (const auto& [place, position] : by_place) *next++ = position;
  }

  tiff_pages pages_;
  page_format format_;
  stack_description described_;
  std::vector<std::uint64_t> positions_;
  index_t reduced_ = 0;
};

}  // namespace

volume_pointer open_tiff(const path& file, tiff_role role) {
  auto stack = std::make_unique<tiff_stack>(file, role);
  if (stack->lists_every_slice()) return stack;
  volume_pointer packed = open_packed(file, stack->unlisted_layout());
  packed->notes = stack->notes;
  return packed;
}

}  // namespace gridwright::io
