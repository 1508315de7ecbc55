// Arrays as the compiled library takes them: named, and with their type as a run-time value.
#pragma once

#include <concepts>

#include "gridwright/buffer.hpp"
#include "gridwright/half.hpp"

namespace gridwright::detail {

/// An array with the name that messages give it.
struct argument {
  const char* name;
  raw_view array;
  int number = -1;  ///< which of several with that name
};

template <class T>
concept half_number = std::same_as<T, float16> || std::same_as<T, bfloat16>;

/// The types with precompiled kernels: floats of 16 to 64 bits, and integers of 8 to 64.
template <class T>
concept number = (std::integral<T> && sizeof(T) <= 8) || std::same_as<T, float> ||
                 std::same_as<T, double> || half_number<T>;

template <class Array>
concept number_array = number<value_of<Array>>;

template <class Array>
concept integer_array = number_array<Array> && std::integral<value_of<Array>>;

/// A boolean is a byte that counts as 1 unless it is 0. Pillow's masks, for one, hold 255.
enum class number_kind { unsigned_integer, signed_integer, floating, boolean, brain_floating };

struct number_type {
  number_kind kind = number_kind::unsigned_integer;
  int size = 1;

  [[nodiscard]] GRIDWRIGHT_INLINE bool is_floating() const {
    return kind == number_kind::floating || kind == number_kind::brain_floating;
  }
  [[nodiscard]] GRIDWRIGHT_INLINE bool is_half() const { return is_floating() && size == 2; }
  [[nodiscard]] GRIDWRIGHT_INLINE bool is_signed_integer() const {
    return kind == number_kind::signed_integer;
  }
  [[nodiscard]] GRIDWRIGHT_INLINE bool is_boolean() const { return kind == number_kind::boolean; }
  [[nodiscard]] GRIDWRIGHT_INLINE bool has_sign() const {
    return is_floating() || is_signed_integer();
  }

  /// What a stored element of this type counts as.
  template <class Stored>
  [[nodiscard]] GRIDWRIGHT_INLINE Stored read(Stored stored) const {
    if constexpr (std::same_as<Stored, std::uint8_t>) {
      return min<Stored>(stored, is_boolean() ? 1 : 255);
    } else {
      return stored;
    }
  }

  /// The same, but a boolean is a plain byte.
  [[nodiscard]] number_type as_stored() const {
    return {is_boolean() ? number_kind::unsigned_integer : kind, size};
  }

  friend bool operator==(const number_type&, const number_type&) = default;
};

template <number T>
constexpr number_type type_of() {
  return {std::same_as<T, bfloat16>                            ? number_kind::brain_floating
          : std::floating_point<T> || std::same_as<T, float16> ? number_kind::floating
          : std::same_as<T, bool>                              ? number_kind::boolean
          : std::is_signed_v<T>                                ? number_kind::signed_integer
                                                               : number_kind::unsigned_integer,
          sizeof(T)};
}

struct number_view : raw_view {
  number_view() = default;

  template <class T>
  number_view(const view<T>& typed)
      : raw_view(typed), kind(type_of<std::remove_const_t<T>>().kind) {}

  number_view(const raw_view& array, number_kind its_kind) : raw_view(array), kind(its_kind) {}

  [[nodiscard]] number_type type() const { return {kind, static_cast<int>(item_size)}; }

  number_kind kind = number_kind::unsigned_integer;
};

template <class Array>
view<const value_of<Array>> to_read(const Array& array) {
  return array;
}

template <class Array>
view<value_of<Array>> to_write(Array& array) {
  return array;
}

}  // namespace gridwright::detail
