#include "io/npy.hpp"

#include <regex>

#include "io/packed.hpp"
#include "io/text.hpp"

namespace gridwright::io {
namespace {

constexpr index_t longest_header = 4096;

struct npy_header {
  std::string text;  ///< a Python dictionary, without its spaces
  index_t end;
};

npy_header read_header(const path& file) {
  const std::string start = input_file(file).start(12 + longest_header);
  if (!start.starts_with("\x93NUMPY")) {
    throw file_error(file, start.starts_with("PK")
                               ? "is a .npz archive, expected one array from numpy.save"
                               : "is not a .npy file");
  }
  // The length follows the version, in two bytes for version 1 and in four since.
  const index_t begin = start.size() > 6 && start[6] == 1 ? 10 : 12;
  index_t length = 0;
  for (index_t i = std::min(begin, std::ssize(start)) - 1; i >= 8; --i)
    length = length << 8 | static_cast<unsigned char>(start[i]);
  if (begin + length > std::ssize(start))
    throw file_error(file, "has a cut-off or oversized header");
  npy_header header{start.substr(begin, length), begin + length};
  std::erase(header.text, ' ');
  return header;
}

/// From NumPy's code, such as "<f8".
stored_type type_from(const std::string& code) {
  const number_kind kind = code[1] == 'f'   ? number_kind::floating
                           : code[1] == 'i' ? number_kind::signed_integer
                           : code[1] == 'b' ? number_kind::boolean
                                            : number_kind::unsigned_integer;
  return {{kind, code[2] - '0'},
          code[0] == '>'   ? std::endian::big
          : code[0] == '<' ? std::endian::little
                           : std::endian::native};
}

}  // namespace

volume_pointer open_npy(const path& file) {
  const npy_header header = read_header(file);
  static const std::regex type_entry(R"(['"]descr['"]:['"]([<>|=](?:b1|[iu][1248]|f[48]))['"])");
  static const std::regex order_entry(R"(['"]fortran_order['"]:(True|False))");
  static const std::regex shape_entry(R"(['"]shape['"]:\(([0-9L,]{0,200})\))");
  const auto find = [&](const std::regex& entry, const char* complaint) {
    std::smatch match;
    if (!std::regex_search(header.text, match, entry)) throw file_error(file, complaint);
    return match[1].str();
  };
  const stored_type type =
      type_from(find(type_entry, "holds neither integers nor 32- or 64-bit floats"));
  const std::string order = find(order_entry, "has no order in its header");
  std::vector<std::uint64_t> claimed;
  // Python 2 wrote an L after each extent.
  for (const std::string& word : split(find(shape_entry, "has no shape in its header"), "L,")) {
    const auto extent = number_from<std::uint64_t>(word);
    if (!extent) throw file_error(file, "claims an extent of " + word + ", which no file holds");
    claimed.push_back(*extent);
  }
  return open_packed(file, {shape_from_header(file, claimed), type, header.end, order == "True"});
}

}  // namespace gridwright::io
