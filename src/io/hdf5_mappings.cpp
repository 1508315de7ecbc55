#include "io/hdf5_mappings.hpp"

#include <numeric>

namespace gridwright::io {
namespace {

using handle = hdf5_handle;

hsize_t product(const hdf5_extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), hsize_t{1}, std::multiplies());
}

/// Combines a selection with the box from the origin to these extents.
void select_box(hid_t space, H5S_seloper_t how, const hdf5_extents& extents) {
  const hdf5_extents origin(extents.size(), 0), once(extents.size(), 1);
  H5Sselect_hyperslab(space, how, origin.data(), nullptr, once.data(), extents.data());
}

/// A hyperslab that goes on without end along one axis. A slice is one index of that axis.
struct unlimited_slab {
  static std::optional<unlimited_slab> of(hid_t space) {
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0)
      return {};
    const hdf5_extents each(extents_of(space).size());
    unlimited_slab slab{each, each, each, each};
    H5Sget_regular_hyperslab(space, slab.start.data(), slab.stride.data(), slab.count.data(),
                             slab.block.data());
    for (; slab.axis < std::ssize(each); ++slab.axis) {
      if (slab.block[slab.axis] == H5S_UNLIMITED)
        slab.block[slab.axis] = slab.stride[slab.axis] = 1;
      else if (slab.count[slab.axis] != H5S_UNLIMITED)
        continue;
      return slab;
    }
    return {};
  }

  [[nodiscard]] hsize_t slices_before(hsize_t end) const {
    const hsize_t span = end - std::min(end, start[axis]);
    return span / stride[axis] * block[axis] + std::min(span % stride[axis], block[axis]);
  }

  /// The index after the last of so many slices.
  [[nodiscard]] hsize_t end_of(hsize_t slices) const {
    if (slices-- == 0) return 0;
    return start[axis] + slices / block[axis] * stride[axis] + slices % block[axis] + 1;
  }

  /// So many slices, from the start of a block on.
  [[nodiscard]] handle select(const hdf5_extents& extents, hsize_t first_block,
                              hsize_t slices) const {
    handle space = space_of(extents);
    H5Sselect_none(space);
    const auto add = [&](hsize_t from, hsize_t blocks, hsize_t length) {
      if (blocks * length == 0) return;
      unlimited_slab part = *this;
      part.start[axis] += from * stride[axis];
      part.count[axis] = blocks;
      part.block[axis] = length;
      H5Sselect_hyperslab(space, H5S_SELECT_OR, part.start.data(), part.stride.data(),
                          part.count.data(), part.block.data());
    };
    add(first_block, slices / block[axis], block[axis]);
    add(first_block + slices / block[axis], 1, slices % block[axis]);
    return space;
  }

  hdf5_extents start, stride, count, block;
  int axis = 0;
};

/// In a source's name, %b stands for the number of the block, and %% for a percent sign.
std::string expand(std::string_view pattern, hsize_t block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escape = pattern[i] == '%' && i + 1 < pattern.size();
    name += is_escape && pattern[++i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

hdf5_extents without_ones(hdf5_extents extents) {
  std::erase(extents, 1);
  return extents;
}

/// A mapping of a whole source does not record its shape. One that has since grown or shrunk along
/// its first axis still shows it.
std::optional<hdf5_extents> whole_source(hid_t target, hdf5_extents held) {
  const auto mapped = static_cast<hsize_t>(H5Sget_select_npoints(target));
  if (mapped == product(held)) return held;
  hdf5_extents first = extents_of(target), box = first;
  if (held.empty() || H5Sget_select_bounds(target, first.data(), box.data()) < 0) return {};
  for (std::size_t axis = 0; axis < box.size(); ++axis) box[axis] += 1 - first[axis];
  held[0] = 1;
  held[0] = mapped / std::max<hsize_t>(product(held), 1);
  if (product(held) != mapped || without_ones(held) != without_ones(box)) return {};
  return held;
}

}  // namespace

std::vector<hdf5_mapping> hdf5_mapping::list(hid_t layout, const hdf5_extents& extents) {
  std::vector<hdf5_mapping> mappings;
  std::size_t count = 0;
  H5Pget_virtual_count(layout, &count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::string file = hdf5_text(H5Pget_virtual_filename, layout, i);
    const std::string dataset = hdf5_text(H5Pget_virtual_dsetname, layout, i);
    const handle source = H5Pget_virtual_srcspace(layout, i);
    const auto add = [&](handle target, hsize_t block, int unlimited_axis) {
      hdf5_mapping& added = mappings.emplace_back();
      added.file = expand(file, block);
      added.dataset = expand(dataset, block);
      added.unlimited_axis_ = unlimited_axis;
      added.first_.assign(extents.size(), 0);
      added.last_.assign(extents.size(), H5S_UNLIMITED);
      if (unlimited_axis < 0) {
        H5Sextent_copy(target, space_of(extents));
        H5Sget_select_bounds(target, added.first_.data(), added.last_.data());
      }
      added.stored_ = {std::move(target), H5Scopy(source)};
    };
    handle target = H5Pget_virtual_vspace(layout, i);
    const auto slab = unlimited_slab::of(target);
    if (!slab || unlimited_slab::of(source)) {
      add(std::move(target), 0, slab ? slab->axis : -1);
      continue;
    }
    const hsize_t length = slab->block[slab->axis];
    const hsize_t blocks = (slab->slices_before(extents[slab->axis]) + length - 1) / length;
    for (hsize_t block = 0; block < blocks; ++block)
      add(slab->select(extents, block, length), block, -1);
    if (expand(file, 0) != expand(file, 1)) add(slab->select(extents, 0, 0), blocks, -1);
  }
  return mappings;
}

void hdf5_mapping::extend(hdf5_extents& extents, const hdf5_extents& held) const {
  const auto target = unlimited_slab::of(stored_.target);
  const auto source = unlimited_slab::of(stored_.source);
  if (!target || !source || source->start.size() != held.size()) return;
  hsize_t& extent = extents[target->axis];
  extent = std::max(extent, target->end_of(source->slices_before(held[source->axis])));
}

handle hdf5_mapping::target_within(const hdf5_extents& extents) const {
  if (const auto slab = unlimited_slab::of(stored_.target))
    return slab->select(extents, 0, slab->slices_before(extents[slab->axis]));
  handle target = H5Scopy(stored_.target);
  H5Sextent_copy(target, space_of(extents));
  return target;
}

hsize_t hdf5_mapping::size(const hdf5_extents& extents) const {
  return H5Sget_select_npoints(target_within(extents));
}

bool hdf5_mapping::touches(const hdf5_extents& first, const hdf5_extents& last) const {
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    if (first[axis] > last_[axis] || last[axis] < first_[axis]) return false;
  }
  return true;
}

std::optional<selection_pair> hdf5_mapping::fit(const hdf5_extents& extents,
                                                const hdf5_extents& held) const {
  selection_pair pair{target_within(extents), space_of(held)};
  if (H5Sget_select_npoints(pair.target) == 0) return pair;
  if (H5Sget_select_type(stored_.source) == H5S_SEL_ALL) {
    const auto whole = whole_source(pair.target, held);
    if (!whole) return {};
    if (*whole == held) return pair;
    select_box(pair.source, H5S_SELECT_SET, *whole);
  } else if (extents_of(stored_.source).size() != held.size()) {
    return {};
  } else if (const auto target = unlimited_slab::of(stored_.target),
             source = unlimited_slab::of(stored_.source);
             target && source) {
    pair.source = source->select(held, 0, target->slices_before(extents[target->axis]));
  } else {
    pair.source = H5Scopy(stored_.source);
    H5Sextent_copy(pair.source, space_of(held));
  }
  if (H5Sselect_valid(pair.source) > 0) return pair;
  const handle present = space_of(held);
  select_box(present, H5S_SELECT_SET, held);
  pair.target = H5Sselect_project_intersection(pair.source, pair.target, present);
  select_box(pair.source, H5S_SELECT_AND, held);
  return pair;
}

std::optional<path> locate_source(const path& holder, const std::string& name) {
  if (name == ".") return holder;
  std::error_code absent;
  path rest = name;
  std::vector<path> places;
  if (rest.is_absolute()) places.push_back(std::exchange(rest, rest.filename()));
  for (const path& prefix : hdf5_prefixes("HDF5_VDS_PREFIX", holder.parent_path()))
    places.push_back(prefix / rest);
  places.insert(places.end(), {holder.parent_path() / rest, rest});
  for (const path& place : places) {
    if (std::filesystem::exists(place, absent)) return place;
  }
  const path beside_real = std::filesystem::canonical(holder, absent).parent_path() / rest;
  if (std::filesystem::exists(beside_real, absent)) return beside_real;
  return {};
}

}  // namespace gridwright::io
