#include "io/hdf5_volume.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "io/hdf5_contents.hpp"
#include "io/hdf5_dataset.hpp"

namespace gridwright::io {
namespace {

using detail::message;
using handle = hdf5_handle;

std::unique_ptr<hdf5_dataset> open_dataset(const path& file, const std::string& wanted) {
  const auto lock = lock_hdf5_file(file);
  const std::string name = choose_dataset(file, wanted);
  if (auto set = hdf5_dataset::open(file, name)) return set;
  throw file_error(file, message("'", name, "' is not a dataset; name one within it"));
}

/// h5py stores booleans as this enumeration, with whatever bytes the array held.
bool is_boolean(hid_t type) {
  return H5Tget_class(type) == H5T_ENUM && H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
         H5Tget_member_index(type, "FALSE") >= 0 && H5Tget_member_index(type, "TRUE") >= 0;
}

/// Half precision is widened to float.
hid_t memory_type(const path& file, hid_t set) {
  const handle stored = H5Dget_type(set);
  const H5T_class_t family = H5Tget_class(stored);
  const std::size_t size = H5Tget_size(stored);
  if (family == H5T_FLOAT && size <= 8)
    return H5Tcopy(size <= 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
  if ((family == H5T_INTEGER || family == H5T_ENUM) && size <= 8) {
    if (const hid_t native = H5Tget_native_type(stored, H5T_DIR_ASCEND); native >= 0) return native;
  }
  throw file_error(file, "the dataset holds neither integers nor floats of up to 64 bits");
}

class hdf5_volume : public volume_file {
 public:
  hdf5_volume(const path& file, const std::string& dataset)
      : set_(open_dataset(file, dataset)),
        type_(memory_type(set_->name(), set_->id())),
        layout_(set_->layout()),
        rank_(static_cast<int>(set_->extents().size())) {
    hdf5_survey found;
    found.files.insert(file);
    set_->survey(found);
    files.assign(found.files.begin(), found.files.end());
    notes = found.notes();
    const std::vector<std::uint64_t> claimed(set_->extents().begin(), set_->extents().end());
    axes_ = kept_axes(file, claimed);
    extents = shape_from_header(file, claimed);
    type = {H5Tget_class(type_) == H5T_FLOAT  ? number_kind::floating
            : H5Tget_sign(type_) == H5T_SGN_2 ? number_kind::signed_integer
                                              : number_kind::unsigned_integer,
            static_cast<int>(H5Tget_size(type_))};
    holds_booleans = is_boolean(type_);
  }

  void read(const box& part, std::byte* values, const progress& advanced) override {
    const triple chunk = chunk_shape();
    const triple step = block_shape(part, chunk);
    const auto first = [&](int axis) { return part.begin[axis] / chunk[axis] * chunk[axis]; };
    index_t done = 0;
    for (index_t z = first(0); z < part.end(0); z += step[0]) {
      for (index_t y = first(1); y < part.end(1); y += step[1]) {
        for (index_t x = first(2); x < part.end(2); x += step[2]) {
          done += read_overlap({{z, y, x}, shape(step)}, part, values);
          advanced(static_cast<double>(done) / static_cast<double>(part.extents.size()));
        }
      }
    }
    if (notes.empty()) note_fill_values(values, part.extents.size());
  }

 private:
  using triple = std::array<index_t, 3>;

  /// Along (z, y, x). Without chunks, each value counts as one.
  [[nodiscard]] triple chunk_shape() const {
    std::vector<hsize_t> stored(rank_, 1);
    if (H5Pget_layout(layout_) == H5D_CHUNKED) H5Pget_chunk(layout_, rank_, stored.data());
    triple chunk{1, 1, 1};
    for (int axis = 0; axis < extents.rank(); ++axis) {
      chunk[3 - extents.rank() + axis] =
          static_cast<index_t>(std::clamp<hsize_t>(stored[axes_[axis]], 1, extents[axis]));
    }
    return chunk;
  }

  /// What to read at once: whole chunks, so that none is decoded twice, and not too many, because
  /// HDF5 keeps some kilobytes for each chunk of a read.
  [[nodiscard]] triple block_shape(const box& part, const triple& chunk) const {
    index_t room = std::max<index_t>((16 << 20) / type.size / shape(chunk).size(), 1);
    if (H5Pget_layout(layout_) == H5D_CHUNKED) room = std::min<index_t>(room, 1024);
    triple block{};
    for (int axis = 2; axis >= 0; --axis) {
      const index_t touched =
          (part.end(axis) - 1) / chunk[axis] - part.begin[axis] / chunk[axis] + 1;
      const index_t taken = std::min(touched, room);
      block[axis] = taken * chunk[axis];
      room /= taken;
    }
    return block;
  }

  /// Reads the values of the part that lie in the block, and gives their count.
  index_t read_overlap(const box& block, const box& part, std::byte* values) const {
    std::vector<hsize_t> in_file(rank_, 0), in_part(rank_, 0), count(rank_, 1), held(rank_, 1);
    for (int kept = 0; kept < extents.rank(); ++kept) {
      const int axis = 3 - extents.rank() + kept, stored = axes_[kept];
      const index_t begin = std::max(block.begin[axis], part.begin[axis]);
      in_file[stored] = begin;
      in_part[stored] = begin - part.begin[axis];
      count[stored] = std::min(block.end(axis), part.end(axis)) - begin;
      held[stored] = part.extents[axis];
    }
    const auto select = [&](const hdf5_extents& whole, const hdf5_extents& start) {
      handle space = H5Screate_simple(rank_, whole.data(), nullptr);
      H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
      return space;
    };
    const handle memory = select(held, in_part);
    set_->read(type_, memory, select(set_->extents(), in_file), values);
    return H5Sget_select_npoints(memory);
  }

  /// Within storage that exists, only the writer's fill value shows what was never written. Zero,
  /// and any value of a byte, are too common to tell.
  void note_fill_values(const std::byte* values, index_t count) {
    detail::with_type(type, [&]<class T>(T fill) {
      if (sizeof(T) == 1 || H5Pget_fill_value(layout_, type_, &fill) < 0 || fill == 0) return;
      const T* first = reinterpret_cast<const T*>(values);
      if (const index_t found = std::count(first, first + count, fill); found > 0) {
        notes.push_back(
            fmt::format("{} holds its fill value, {}, in {} voxels, which may never "
                        "have been written",
                        set_->name(), fill, found));
      }
    });
  }

  std::unique_ptr<hdf5_dataset> set_;
  handle type_;
  hid_t layout_;
  int rank_;
  std::vector<int> axes_;
};

}  // namespace

bool is_hdf5(const path& file) {
  prepare_hdf5();
  return H5Fis_hdf5(file.c_str()) > 0;
}

volume_pointer open_hdf5(const path& file, const std::string& dataset) {
  return std::make_unique<hdf5_volume>(file, dataset);
}

}  // namespace gridwright::io
