#include "io/packed.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridwright::io {
namespace {

using detail::message;

box reversed(const box& part) {
  return {{part.begin[2], part.begin[1], part.begin[0]},
          {part.extents[2], part.extents[1], part.extents[0]}};
}

class packed_volume : public volume_file {
 public:
  packed_volume(const path& file, const packed_layout& layout) : input_(file), layout_(layout) {
    extents = layout.extents;
    type = layout.type.number.as_stored();
    holds_booleans = layout.type.number.is_boolean();
    files = {file};
    const index_t held = std::max<index_t>(input_.size() - layout.offset, 0) / type.size;
    if (held < extents.size()) {
      throw file_error(file, message("is cut off: it holds ", held, " values, expected ",
                                     extents.size(), " for shape ", extents));
    }
  }

  void read(const box& part, std::byte* values, const progress& advanced) override {
    detail::with_word(type.size, [&]<class Word>(Word) {
      Word* words = reinterpret_cast<Word*>(values);
      if (layout_.fortran_order) {
        read_transposed(part, words, advanced);
      } else {
        read_stored(box::around(extents).extents, part, values, advanced);
      }
      if (layout_.type.byte_order == std::endian::native) return;
      for (index_t i = 0; i < part.extents.size(); ++i)
        std::reverse(values + i * sizeof(Word), values + (i + 1) * sizeof(Word));
    });
  }

 private:
  /// `whole` and `part` have the file's own order of axes.
  void read_stored(const shape& whole, const box& part, std::byte* values,
                   const progress& advanced) const {
    // Rows and planes that are whole join into longer runs.
    index_t run = part.extents[2];
    if (run == whole[2]) run *= part.extents[1];
    if (run == whole[2] * whole[1]) run *= part.extents[0];
    constexpr index_t longest = 1 << 22;
    const index_t total = part.extents.size();
    for (index_t done = 0; done < total;) {
      const index_t row = done / part.extents[2];
      const index_t z = part.begin[0] + row / part.extents[1];
      const index_t y = part.begin[1] + row % part.extents[1];
      const index_t x = part.begin[2] + done % part.extents[2];
      const index_t count = std::min(run - done % run, longest);
      input_.read(layout_.offset + ((z * whole[1] + y) * whole[2] + x) * type.size,
                  count * type.size, values + done * type.size);
      done += count;
      advanced(static_cast<double>(done) / static_cast<double>(total));
    }
  }

  /// Takes several planes of one x at a time, so that a store fills much of a cache line.
  template <class Word>
  void read_transposed(const box& part, Word* values, const progress& advanced) const {
    const shape whole = reversed(box::around(extents)).extents;
    const index_t nz = part.extents[0], ny = part.extents[1], nx = part.extents[2];
    const index_t batch = std::clamp<index_t>(nx / 8, 1, 32);
    std::vector<Word> planes(batch * ny * nz);
    for (index_t first = 0; first < nx; first += batch) {
      const index_t count = std::min(batch, nx - first);
      box stored = reversed(part);
      stored.begin[0] += first;
      stored.extents = stored.extents.with(0, count);
      read_stored(whole, stored, reinterpret_cast<std::byte*>(planes.data()), [](double) {});
      for (index_t y = 0; y < ny; ++y) {
        for (index_t z = 0; z < nz; ++z) {
          Word* row = values + (z * ny + y) * nx + first;
          for (index_t x = 0; x < count; ++x) row[x] = planes[(x * ny + y) * nz + z];
        }
      }
      advanced(static_cast<double>(first + count) / static_cast<double>(nx));
    }
  }

  input_file input_;
  packed_layout layout_;
};

}  // namespace

volume_pointer open_packed(const path& file, const packed_layout& layout) {
  return std::make_unique<packed_volume>(file, layout);
}

volume_pointer open_raw(const path& file, const shape& extents, const stored_type& type) {
  const index_t held = input_file(file).size();
  const index_t needed = extents.size() * type.number.size;
  if (held != needed) {
    throw file_error(file, message("holds ", held, " bytes, but shape ", extents, " of ",
                                   name_of(type.number), " takes ", needed));
  }
  return open_packed(file, {extents, type});
}

}  // namespace gridwright::io
