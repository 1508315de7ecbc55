// A volume in memory.
#pragma once

#include "core/numbers.hpp"
#include "io/volume_file.hpp"

namespace gridwright::io {

/// A packed array whose type is a run-time value.
class any_array {
 public:
  any_array(const executor& where, const shape& extents, const number_type& type)
      : memory_(detail::allocate(where, extents.size(), type.size, memory::local)) {
    view_.data = memory_.get();
    view_.item_size = type.size;
    view_.extents = extents;
    view_.steps = detail::packed_strides(extents);
    view_.kind = type.kind;
  }

  [[nodiscard]] const detail::number_view& view() const { return view_; }

  /// Calls `body` with a span of the values, in their own type. They must be on the host.
  template <class Body>
  void visit(const Body& body) const {
    detail::with_type(view_.type(), [&]<class T>(T) {
      body(std::span(static_cast<const T*>(view_.data), view_.extents.size()));
    });
  }

  /// Fills as many values of a floating type, from the host.
  template <std::floating_point T>
  void convert_to(T* target) const {
    visit([&](auto values) {
      for (const auto value : values) *target++ = static_cast<T>(value);
    });
  }

 private:
  detail::allocation memory_;
  detail::number_view view_;
};

/// A part of a volume, on the host, with three axes.
inline any_array read_part(
    volume_file& volume, const box& part, const progress& advanced = [](double) {}) {
  any_array values(executor::cpu(), part.extents, volume.type);
  volume.read(part, static_cast<std::byte*>(values.view().data), advanced);
  if (volume.holds_booleans) {
    const std::span bytes(static_cast<std::uint8_t*>(values.view().data), part.extents.size());
    for (std::uint8_t& each : bytes) each = each != 0 ? 1 : 0;
  }
  return values;
}

}  // namespace gridwright::io
