// Arrays whose number type is a run-time value, so that one kernel serves all twelve.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/flat.hpp"

namespace gridwright::detail {

/// Calls `body(U{})` with the unsigned integer of that many bytes.
template <class Body>
decltype(auto) with_word(index_t size, const Body& body) {
  if (size == 1) return body(std::uint8_t{});
  if (size == 2) return body(std::uint16_t{});
  if (size == 4) return body(std::uint32_t{});
  return body(std::uint64_t{});
}

/// Calls `body(T{})` with the C++ type. A boolean's is a byte, which `type.read` makes 0 or 1.
/// This is for code that never meets a half type, such as a file's reader.
template <class Body>
decltype(auto) with_type(const number_type& type, const Body& body) {
  if (type.is_half()) throw std::logic_error("gridwright: a half type where none is taken");
  if (type.is_floating()) return type.size == 4 ? body(float{}) : body(double{});
  return with_word(type.size, [&](auto word) {
    return type.is_signed_integer() ? body(std::make_signed_t<decltype(word)>{}) : body(word);
  });
}

/// The same, with `float16` and `bfloat16`.
template <class Body>
decltype(auto) with_any_type(const number_type& type, const Body& body) {
  if (!type.is_half()) return with_type(type, body);
  return type.kind == number_kind::floating ? body(float16{}) : body(bfloat16{});
}

/// NumPy's name, such as "uint16".
inline std::string name_of(const number_type& type) {
  if (type.is_boolean()) return "bool";
  if (type.kind == number_kind::brain_floating) return "bfloat16";
  const char* kind = type.is_floating() ? "float" : type.is_signed_integer() ? "int" : "uint";
  return kind + std::to_string(8 * type.size);
}

/// The number that some bits of this type stand for, converted to T.
template <class T>
GRIDWRIGHT_INLINE T value_of_bits(const number_type& type, std::uint64_t bits) {
  if constexpr (std::floating_point<T>) {
    if (type.is_floating() && type.size == 8) return static_cast<T>(bits_as<double>(bits));
    if (type.is_half()) {
      const auto half = static_cast<std::uint16_t>(bits);
      if (type.kind == number_kind::floating) return static_cast<float>(bits_as<float16>(half));
      return static_cast<float>(bits_as<bfloat16>(half));
    }
    if (type.is_floating()) return bits_as<float>(static_cast<std::uint32_t>(bits));
  }
  if (!type.is_signed_integer()) return static_cast<T>(bits);
  const int spare = 64 - 8 * type.size;
  return static_cast<T>(static_cast<std::int64_t>(bits << spare) >> spare);
}

/// The bits of a floating type's positive infinity, or 0 for another type.
constexpr std::uint64_t infinity_bits(const number_type& type) {
  if (type.kind == number_kind::brain_floating) return 0x7f80;
  if (type.kind != number_kind::floating) return 0;
  return type.size == 2 ? 0x7c00 : type.size == 4 ? 0x7f800000 : std::uint64_t{0x7ff} << 52;
}

/// The bits of a value, rounded to a floating type.
template <std::floating_point Real>
GRIDWRIGHT_INLINE std::uint64_t bits_of_real(const number_type& type, Real value) {
  if (type.size == 8) return bits_as<std::uint64_t>(static_cast<double>(value));
  if (type.size == 4) return bits_as<std::uint32_t>(static_cast<float>(value));
  return type.kind == number_kind::floating ? float16(value).bits : bfloat16(value).bits;
}

/// Without data, it stands for an output that is not wanted.
struct flat_numbers {
  flat_numbers() = default;
  explicit flat_numbers(const number_view& array)
      : data(array.data), layout(array), type(array.type()) {}

  template <number T>
  flat_numbers(const T* packed, index_t count)
      : data(const_cast<T*>(packed)), layout(count), type(type_of<T>()) {}

  GRIDWRIGHT_INLINE explicit operator bool() const { return data != nullptr; }

  /// Whether it is a plain array of this size of item, from which 16 bytes can be moved at once.
  [[nodiscard]] bool is_aligned_array_of(int size) const {
    return data != nullptr && type.size == size && layout.is_packed() &&
           reinterpret_cast<std::uintptr_t>(data) % 16 == 0;
  }

  /// An element's bits, with zeros above them.
  template <class Word = std::uint64_t>
  [[nodiscard]] GRIDWRIGHT_INLINE Word bits_at_offset(index_t offset) const {
    if constexpr (sizeof(Word) == 8) {
      if (type.size == 8) return static_cast<const std::uint64_t*>(data)[offset];
    }
    if (type.size == 4) return static_cast<const std::uint32_t*>(data)[offset];
    if (type.size == 2) return static_cast<const std::uint16_t*>(data)[offset];
    return type.read(static_cast<const std::uint8_t*>(data)[offset]);
  }

  GRIDWRIGHT_INLINE void set_bits_at_offset(index_t offset, std::uint64_t bits) const {
    if (type.size == 8) {
      static_cast<std::uint64_t*>(data)[offset] = bits;
    } else if (type.size == 4) {
      static_cast<std::uint32_t*>(data)[offset] = static_cast<std::uint32_t>(bits);
    } else if (type.size == 2) {
      static_cast<std::uint16_t*>(data)[offset] = static_cast<std::uint16_t>(bits);
    } else {
      static_cast<std::uint8_t*>(data)[offset] = static_cast<std::uint8_t>(bits);
    }
  }

  template <class Word = std::uint64_t>
  [[nodiscard]] GRIDWRIGHT_INLINE Word bits(index_t position) const {
    return bits_at_offset<Word>(layout.offset(position));
  }

  /// An integer is stored by passing it as the bits.
  GRIDWRIGHT_INLINE void set_bits(index_t position, std::uint64_t bits) const {
    set_bits_at_offset(layout.offset(position), bits);
  }

  template <class T>
  [[nodiscard]] GRIDWRIGHT_INLINE T get(index_t position) const {
    return value_of_bits<T>(type, bits(position));
  }

  /// For an array of a floating type.
  GRIDWRIGHT_INLINE void set_real(index_t position, double value) const {
    set_bits(position, bits_of_real(type, value));
  }

  void* data = nullptr;
  flat_layout layout;
  number_type type;
};

}  // namespace gridwright::detail
