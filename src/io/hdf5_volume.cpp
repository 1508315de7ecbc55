#include "io/hdf5_volume.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "io/hdf5_library.hpp"

namespace gridwright::io {
namespace {

using detail::message;
using handle = hdf5_handle;

std::vector<std::string> datasets_in(hid_t file) {
  std::vector<std::string> names;
  const auto visit = [](hid_t root, const char* name, const H5L_info_t* link, void* found) {
    if (link->type == H5L_TYPE_HARD &&
        H5Iget_type(handle(H5Oopen(root, name, H5P_DEFAULT))) == H5I_DATASET) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    }
    return herr_t{0};
  };
  H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit, &names);
  return names;
}

hid_t open_dataset(const path& file, hid_t id, const std::string& wanted) {
  if (const hid_t set = wanted.empty() ? -1 : H5Dopen2(id, wanted.c_str(), H5P_DEFAULT); set >= 0)
    return set;
  const std::vector<std::string> names = datasets_in(id);
  if (names.empty()) throw file_error(file, "holds no dataset that can be read");
  if (wanted.empty() && names.size() == 1) return open_dataset(file, id, "/" + names[0]);
  constexpr std::size_t most_listed = 8;
  std::string list = names[0];
  for (std::size_t i = 1; i < std::min(names.size(), most_listed); ++i) list += ", " + names[i];
  if (names.size() > most_listed) list += message(" and ", names.size() - most_listed, " more");
  throw file_error(file,
                   wanted.empty()
                       ? message("holds ", list, "; name one, as in ", file.string(), ":", names[0])
                       : message("has no dataset '", wanted, "'; it holds ", list));
}

/// h5py stores booleans as an enumeration. Half precision is widened to float.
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

/// An external link leads to another file than the one that was opened.
path file_holding(hid_t set) {
  std::string name(std::max<ssize_t>(H5Fget_name(set, nullptr, 0), 0), '\0');
  H5Fget_name(set, name.data(), name.size() + 1);
  return name;
}

class hdf5_volume : public volume_file {
 public:
  hdf5_volume(const path& file, const std::string& dataset)
      : file_(open_hdf5_file(file)),
        set_(open_dataset(file, file_, dataset)),
        type_(memory_type(file, set_)),
        space_(H5Dget_space(set_)),
        layout_(H5Dget_create_plist(set_)),
        rank_(std::max(H5Sget_simple_extent_ndims(space_), 0)) {
    std::vector<hsize_t> dimensions(rank_);
    H5Sget_simple_extent_dims(space_, dimensions.data(), nullptr);
    const std::vector<std::uint64_t> claimed(dimensions.begin(), dimensions.end());
    axes_ = kept_axes(file, claimed);
    extents = shape_from_header(file, claimed);
    type = {H5Tget_class(type_) == H5T_FLOAT  ? number_kind::floating
            : H5Tget_sign(type_) == H5T_SGN_2 ? number_kind::signed_integer
                                              : number_kind::unsigned_integer,
            static_cast<int>(H5Tget_size(type_))};
    files = {file, file_holding(set_)};
  }

  void read(const box& part, std::byte* values, const progress& advanced) override {
    std::vector<hsize_t> start(rank_, 0), count(rank_, 1);
    const int first = 3 - extents.rank();
    for (int axis = first; axis < 3; ++axis) {
      start[axes_[axis - first]] = part.begin[axis];
      count[axes_[axis - first]] = part.extents[axis];
    }
    const index_t layer_bytes = part.extents.size() / part.extents[first] * type.size;
    const index_t depth = slab_depth(layer_bytes);
    for (index_t at = part.begin[first]; at < part.end(first);) {
      const index_t end = std::min((at / depth + 1) * depth, part.end(first));
      start[axes_[0]] = at;
      count[axes_[0]] = end - at;
      const handle slab = H5Screate_simple(rank_, count.data(), nullptr);
      if (H5Sselect_hyperslab(space_, H5S_SELECT_SET, start.data(), nullptr, count.data(),
                              nullptr) < 0 ||
          H5Dread(set_, type_, slab, space_, H5P_DEFAULT,
                  values + (at - part.begin[first]) * layer_bytes) < 0) {
        throw file_error(files[0], cause_of_failure());
      }
      at = end;
      advanced(static_cast<double>(at - part.begin[first]) /
               static_cast<double>(part.extents[first]));
    }
  }

 private:
  /// The layers to read at once: whole chunks, so that none is decoded twice.
  [[nodiscard]] index_t slab_depth(index_t layer_bytes) const {
    std::vector<hsize_t> chunk(rank_, 1);
    if (H5Pget_layout(layout_) == H5D_CHUNKED) H5Pget_chunk(layout_, rank_, chunk.data());
    const index_t each = std::max<index_t>(static_cast<index_t>(chunk[axes_[0]]), 1);
    return each * std::max<index_t>((16 << 20) / layer_bytes / each, 1);
  }

  [[nodiscard]] std::string cause_of_failure() const {
    for (int i = 0; i < H5Pget_nfilters(layout_); ++i) {
      char name[64] = {};
      const H5Z_filter_t filter =
          H5Pget_filter2(layout_, i, nullptr, nullptr, nullptr, sizeof name, name, nullptr);
      if (H5Zfilter_avail(filter) > 0) continue;
      return message("the dataset needs the filter '", name, "' (", filter,
                     "); save it with gzip, or point HDF5_PLUGIN_PATH at the plugin");
    }
    return "the dataset is cut off or damaged";
  }

  handle file_, set_, type_, space_, layout_;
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
