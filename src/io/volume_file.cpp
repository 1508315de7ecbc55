#include "io/volume_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gridwright::io {

box box::around(const shape& extents) {
  std::array<index_t, 3> all{1, 1, 1};
  for (int axis = 0; axis < extents.rank(); ++axis) all[3 - extents.rank() + axis] = extents[axis];
  return {{}, shape(all)};
}

std::vector<int> kept_axes(const path& file, std::span<const std::uint64_t> claimed) {
  const auto refusal = [&](const char* cause) {
    return file_error(file, fmt::format("has shape ({}), {}", fmt::join(claimed, ", "), cause));
  };
  std::vector<int> kept;
  index_t spare = std::ssize(claimed) - max_rank;
  double values = 1;
  for (int axis = 0; axis < std::ssize(claimed); ++axis) {
    if (claimed[axis] == 0) throw refusal("which holds no values");
    values *= static_cast<double>(claimed[axis]);
    if (claimed[axis] != 1 || spare-- <= 0) kept.push_back(axis);
  }
  if (kept.empty() || kept.size() > max_rank) throw refusal("expected one to three axes");
  if (values >= 0x1p58) throw refusal("which is more than any file or memory holds");
  return kept;
}

shape shape_from_header(const path& file, std::span<const std::uint64_t> claimed) {
  std::vector<index_t> extents;
  for (const int axis : kept_axes(file, claimed))
    extents.push_back(static_cast<index_t>(claimed[axis]));
  return shape(extents);
}

}  // namespace gridwright::io
