#include "io/npy.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <regex>

#include "core/fail.hpp"

namespace gridwright::io {
namespace {

using detail::message;

struct npy_header {
  std::string type;  ///< such as "f8"
  bool swapped;
  bool fortran_order;
  std::string extents;  ///< such as "(3, 4)"
};

npy_header read_header(const path& file, std::istream& stream) {
  unsigned char start[12] = {};
  stream.read(reinterpret_cast<char*>(start), 8);
  if (std::memcmp(start, "\x93NUMPY", 6) != 0) {
    throw file_error(file, start[0] == 'P' && start[1] == 'K'
                               ? "is a .npz archive, expected one array from numpy.save"
                               : "is not a .npy file");
  }
  stream.read(reinterpret_cast<char*>(start) + 8, start[6] == 1 ? 2 : 4);
  const std::size_t length =
      start[8] | start[9] << 8 | start[10] << 16 | std::size_t{start[11]} << 24;
  std::string text(std::min<std::size_t>(length, 4096), '\0');
  if (text.size() < length || !stream.read(text.data(), std::ssize(text))) {
    throw file_error(file, "has a cut-off or oversized header");
  }
  std::erase(text, ' ');
  const auto find = [&](const char* key, const std::string& value, const char* complaint) {
    std::smatch match;
    if (!std::regex_search(text, match, std::regex(message("['\"]", key, "['\"]:", value)))) {
      throw file_error(file, complaint);
    }
    return match[1].str();
  };
  const std::string type = find("descr", "['\"]([<>|=](?:b1|[iu][1248]|f[48]))['\"]",
                                "holds neither integers nor 32- or 64-bit floats");
  const char foreign = std::endian::native == std::endian::little ? '>' : '<';
  const std::string extents =
      find("shape", "\\(([0-9L,]{0,200}?),?\\)", "has no shape in its header");
  return {type.substr(1), type[0] == foreign,
          find("fortran_order", "(True|False)", "has no order in its header") == "True",
          "(" +
              std::regex_replace(std::regex_replace(extents, std::regex("L"), ""), std::regex(","),
                                 ", ") +
              ")"};
}

template <class Stored, class T>
void read_values(const path& file, std::istream& stream, const npy_header& header, view<T> array) {
  // The file's fastest axis is the array's last, or in Fortran order its first.
  const int rank = array.rank();
  index_t extent[3] = {1, 1, 1};
  index_t stride[3] = {};
  for (int i = 0; i < rank; ++i) {
    const int axis = header.fortran_order ? i : rank - 1 - i;
    extent[i] = array.extent(axis);
    stride[i] = array.stride(axis);
  }
  std::vector<std::array<char, sizeof(Stored)>> row(extent[0]);
  for (index_t line = 0; line < extent[1] * extent[2]; ++line) {
    if (!stream.read(row[0].data(), extent[0] * index_t{sizeof(Stored)})) {
      throw file_error(file, message("is cut off: it holds ",
                                     line * extent[0] + stream.gcount() / sizeof(Stored),
                                     " values, expected ", array.size()));
    }
    T* to = array.data() + line % extent[1] * stride[1] + line / extent[1] * stride[2];
    for (index_t i = 0; i < extent[0]; ++i) {
      if (header.swapped) std::ranges::reverse(row[i]);
      to[i * stride[0]] = static_cast<T>(std::bit_cast<Stored>(row[i]));
    }
  }
}

}  // namespace

template <class T>
void read_npy(const path& file, view<T> array) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw file_error(file, message("cannot read: ", std::strerror(errno)));
  const npy_header header = read_header(file, stream);
  if (header.extents != message(array.shape())) {
    throw file_error(file, message("has shape ", header.extents, ", expected ", array.shape()));
  }
  const auto read_if = [&](const char* type, auto stored) {
    if (header.type == type) read_values<decltype(stored)>(file, stream, header, array);
  };
  read_if("f8", double{});
  read_if("f4", float{});
  read_if("b1", std::uint8_t{});
  read_if("u1", std::uint8_t{});
  read_if("u2", std::uint16_t{});
  read_if("u4", std::uint32_t{});
  read_if("u8", std::uint64_t{});
  read_if("i1", std::int8_t{});
  read_if("i2", std::int16_t{});
  read_if("i4", std::int32_t{});
  read_if("i8", std::int64_t{});
}

template void read_npy(const path&, view<float>);
template void read_npy(const path&, view<double>);

}  // namespace gridwright::io
