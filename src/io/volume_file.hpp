// What every reader of volumes gives.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gridwright/detail/argument.hpp"
#include "io/files.hpp"

namespace gridwright::io {

using detail::number_kind;
using detail::number_type;

/// A part of a volume, along (z, y, x).
struct box {
  /// All of a volume. The axes that it lacks are the slowest, with an extent of 1.
  static box around(const shape& extents);

  [[nodiscard]] index_t end(int axis) const { return begin[axis] + extents[axis]; }

  friend bool operator==(const box&, const box&) = default;

  std::array<index_t, 3> begin;
  shape extents;
};

/// Told the fraction that is done.
using progress = std::function<void(double)>;

/// A volume whose header has been read and held against the size of its file.
class volume_file {
 public:
  virtual ~volume_file() = default;

  /// Fills host memory with a part, in C order and the host's byte order.
  virtual void read(const box& part, std::byte* values, const progress& advanced) = 0;

  shape extents;
  number_type type;
  /// The type is then a byte, and `read_part` makes every byte but 0 a 1.
  bool holds_booleans = false;
  /// Where the values are.
  std::vector<path> files;
  /// What is no error, but the user should hear of. Reading may add to them.
  std::vector<std::string> notes;
};

using volume_pointer = std::unique_ptr<volume_file>;

/// Which of a header's axes a volume keeps: axes of length 1 go, slowest first, until three are
/// left. Throws if more are, or if the array is empty or too large to count.
std::vector<int> kept_axes(const path& file, std::span<const std::uint64_t> claimed);

/// The extents along those axes.
shape shape_from_header(const path& file, std::span<const std::uint64_t> claimed);

}  // namespace gridwright::io
