#include "io/hdf5_file.hpp"

#include <cerrno>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "io/hdf5_library.hpp"
#include "io/volume_file.hpp"

namespace gridwright::io {
namespace {

using handle = hdf5_handle;

template <class T>
hid_t type_of() {
  if (std::is_same_v<T, std::uint8_t>) return H5T_NATIVE_UINT8;
  if (std::is_same_v<T, std::uint32_t>) return H5T_NATIVE_UINT32;
  return std::is_same_v<T, float> ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

std::vector<hsize_t> dimensions_of(const shape& extents) {
  std::vector<hsize_t> dimensions(extents.rank());
  for (int axis = 0; axis < extents.rank(); ++axis) dimensions[axis] = extents[axis];
  return dimensions;
}

herr_t select_part(hid_t space, const corner& begin, const shape& extents) {
  const std::vector<hsize_t> start(begin.begin(), begin.end());
  return H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr,
                             dimensions_of(extents).data(), nullptr);
}

hid_t text_type() {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

}  // namespace

hdf5_file::hdf5_file(const path& file)
    : name_(file), writing_(false), lock_(lock_hdf5_file(file)), id_(open_hdf5_file(file)) {}

hdf5_file::hdf5_file(path name, const path& temporary) : name_(std::move(name)), writing_(true) {
  prepare_hdf5();
  // HDF5 2 crashes as it closes a file in which it could not write a dataset's buffered values.
  const handle access = check(H5Pcreate(H5P_FILE_ACCESS), "the file");
  check(H5Pset_sieve_buf_size(access, 0), "the file");
  id_ = check(H5Fcreate(temporary.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access), "the file");
}

hdf5_file::~hdf5_file() {
  if (id_ >= 0) H5Fclose(id_);
}

void hdf5_file::create(const path& target, const std::function<void(hdf5_file&)>& fill) {
  publish(draft(target, fill));
}

file_draft hdf5_file::draft(const path& target, const std::function<void(hdf5_file&)>& fill) {
  return {target, [&](const path& temporary) {
            hdf5_file file(target, temporary);
            fill(file);
            file.check(H5Fclose(std::exchange(file.id_, -1)), "the file");
          }};
}

std::int64_t hdf5_file::check(std::int64_t result, const char* name) const {
  if (result >= 0) return result;
  if (!writing_) throw file_error(name_, detail::message("'", name, "' is missing or damaged"));
  throw file_error(name_,
                   detail::message("cannot write: ", errno != 0 ? std::strerror(errno) : name));
}

template <class T>
void hdf5_file::write(const char* name, const shape& whole, const part_source<T>& parts) {
  const handle space = space_of(dimensions_of(whole));
  const handle set = check(
      H5Dcreate2(id_, name, type_of<T>(), space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), name);
  parts([&](const corner& begin, view<const T> part) {
    const handle memory = space_of(dimensions_of(part.shape()));
    check(select_part(space, begin, part.shape()), name);
    check(H5Dwrite(set, type_of<T>(), memory, space, H5P_DEFAULT, part.data()), name);
  });
  // Closing the dataset would lose any error in writing what describes it.
  check(H5Dflush(set), name);
}

template <class T>
void hdf5_file::write_stack(const char* name, const shape& each,
                            std::span<const std::string> sources) {
  std::vector<hsize_t> count = dimensions_of(each);
  const handle source_space = space_of(count);
  count.insert(count.begin(), sources.size());
  const handle space = space_of(count);
  const handle layout = H5Pcreate(H5P_DATASET_CREATE);
  // A source that has been deleted must not read as zeros.
  const T missing = detail::not_a_number<T>();
  check(H5Pset_fill_value(layout, type_of<T>(), &missing), name);
  std::vector<hsize_t> start(count.size());
  count[0] = 1;
  for (const std::string& source : sources) {
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr),
          name);
    check(H5Pset_virtual(layout, space, source.c_str(), name, source_space), name);
    ++start[0];
  }
  const handle set =
      check(H5Dcreate2(id_, name, type_of<T>(), space, H5P_DEFAULT, layout, H5P_DEFAULT), name);
}

void hdf5_file::link(const char* name, const char* to) {
  check(H5Lcreate_hard(id_, to, id_, name, H5P_DEFAULT, H5P_DEFAULT), name);
}

void hdf5_file::set_raw(const char* name, hid_t type, const void* value) {
  const handle space = H5Screate(H5S_SCALAR);
  const handle attribute =
      check(H5Acreate2(id_, name, type, space, H5P_DEFAULT, H5P_DEFAULT), name);
  check(H5Awrite(attribute, type, value), name);
}

void hdf5_file::set(const char* name, double value) { set_raw(name, H5T_NATIVE_DOUBLE, &value); }
void hdf5_file::set(const char* name, index_t value) { set_raw(name, H5T_NATIVE_INT64, &value); }

void hdf5_file::set(const char* name, const std::string& value) {
  const char* text = value.c_str();
  set_raw(name, handle(text_type()), &text);
}

bool hdf5_file::has(const char* name) const {
  return H5Lexists(id_, name, H5P_DEFAULT) > 0 || H5Aexists(id_, name) > 0;
}

shape hdf5_file::shape_of(const char* name) const {
  const handle set = check(H5Dopen2(id_, name, H5P_DEFAULT), name);
  const handle space = check(H5Dget_space(set), name);
  std::vector<hsize_t> dimensions(check(H5Sget_simple_extent_ndims(space), name));
  check(!dimensions.empty() && dimensions.size() <= max_rank ? 0 : -1, name);
  H5Sget_simple_extent_dims(space, dimensions.data(), nullptr);
  return shape_from_header(name_, std::vector<std::uint64_t>(dimensions.begin(), dimensions.end()));
}

template <class T>
void hdf5_file::read(const char* name, const shape& whole, const corner& begin,
                     view<T> part) const {
  if (shape_of(name) != whole) {
    throw file_error(
        name_, detail::message("'", name, "' has shape ", shape_of(name), ", expected ", whole));
  }
  const handle set = check(H5Dopen2(id_, name, H5P_DEFAULT), name);
  const handle space = space_of(dimensions_of(whole));
  const handle memory = space_of(dimensions_of(part.shape()));
  check(select_part(space, begin, part.shape()), name);
  check(H5Dread(set, type_of<T>(), memory, space, H5P_DEFAULT, part.data()), name);
}

void hdf5_file::get_raw(const char* name, hid_t type, void* value) const {
  const handle attribute = check(H5Aopen(id_, name, H5P_DEFAULT), name);
  check(H5Sget_simple_extent_npoints(handle(H5Aget_space(attribute))) == 1 ? 0 : -1, name);
  check(H5Aread(attribute, type, value), name);
}

void hdf5_file::get(const char* name, double& value) const {
  get_raw(name, H5T_NATIVE_DOUBLE, &value);
}
void hdf5_file::get(const char* name, index_t& value) const {
  get_raw(name, H5T_NATIVE_INT64, &value);
}

void hdf5_file::get(const char* name, std::string& value) const {
  char* text = nullptr;
  get_raw(name, handle(text_type()), &text);
  value = text != nullptr ? text : "";
  H5free_memory(text);
}

template void hdf5_file::write(const char*, const shape&, const part_source<float>&);
template void hdf5_file::write(const char*, const shape&, const part_source<double>&);
template void hdf5_file::write(const char*, const shape&, const part_source<std::uint8_t>&);
template void hdf5_file::write(const char*, const shape&, const part_source<std::uint32_t>&);
template void hdf5_file::write_stack<float>(const char*, const shape&,
                                            std::span<const std::string>);
template void hdf5_file::write_stack<double>(const char*, const shape&,
                                             std::span<const std::string>);
template void hdf5_file::read(const char*, const shape&, const corner&, view<float>) const;
template void hdf5_file::read(const char*, const shape&, const corner&, view<double>) const;
template void hdf5_file::read(const char*, const shape&, const corner&, view<std::uint8_t>) const;

}  // namespace gridwright::io
