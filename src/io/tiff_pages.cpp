#include "io/tiff_pages.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridwright::io {
namespace {

using detail::message;

// A handler that gives 1 keeps libtiff from printing.
int keep_error(TIFF*, void* kept, const char*, const char* format, va_list values) {
  char text[256];
  std::vsnprintf(text, sizeof text, format, values);
  *static_cast<std::string*>(kept) = text;
  return 1;
}

/// The fax and JPEG decoders only warn when they make up the values that a damaged block lacks.
int keep_warning_of_damage(TIFF* page, void* kept, const char* module, const char* format,
                           va_list values) {
  const std::string_view source = module != nullptr ? module : "";
  const bool is_damage = source.starts_with("Fax") || source == "JPEGLib" ||
                         std::string_view(format).starts_with("Improper JPEG");
  return is_damage ? keep_error(page, kept, module, format, values) : 1;
}

/// T is the type that libtiff gives this tag.
template <class T>
T tag(TIFF* page, std::uint32_t name) {
  T value{};
  TIFFGetFieldDefaulted(page, name, &value);
  return value;
}

std::string text_tag(TIFF* page, std::uint32_t name) {
  const char* text = tag<const char*>(page, name);
  return text != nullptr ? text : "";
}

/// The most bytes that a strip or tile can decode to.
double most_decoded(TIFF* page, double stored, index_t pitch) {
  // Zstandard's bound, and an allowance for the schemes whose blank blocks have none.
  const double of_any_scheme = 32768 * stored + (64 << 20);
  switch (tag<std::uint16_t>(page, TIFFTAG_COMPRESSION)) {
    case COMPRESSION_NONE:
      return stored;
    case COMPRESSION_PACKBITS:
      return 64 * stored;  // a run of 128 in 2 bytes
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
      return 1032 * stored;  // a match of 258 in 2 bits
    case COMPRESSION_LZW:
      return 4096 * stored;  // a code takes over a byte, and its string is shorter than the table
    case COMPRESSION_CCITTRLE:
    case COMPRESSION_CCITTRLEW:
    case COMPRESSION_CCITTFAX3:
    case COMPRESSION_CCITTFAX4:
      return std::min(8 * stored * static_cast<double>(pitch), of_any_scheme);  // a row in a bit
    default:
      return of_any_scheme;
  }
}

std::uint32_t block_count(TIFF* page) {
  return TIFFIsTiled(page) ? TIFFNumberOfTiles(page) : TIFFNumberOfStrips(page);
}

index_t row_bytes(index_t width, int bits) { return (width * bits + 7) / 8; }

/// Copies values from a decoded row. Those that fill no whole bytes are packed from the high bit.
void unpack(const std::byte* row, int bits, index_t first, index_t count, std::byte* values) {
  if (bits % 8 == 0) {
    std::copy_n(row + first * (bits / 8), count * (bits / 8), values);
    return;
  }
  for (index_t i = 0; i < count; ++i) {
    std::uint16_t value = 0;
    for (index_t bit = (first + i) * bits; bit < (first + i + 1) * bits; ++bit)
      value = value << 1 | (std::to_integer<int>(row[bit / 8]) >> (7 - bit % 8) & 1);
    if (bits < 8) {
      values[i] = static_cast<std::byte>(value);
    } else {
      std::memcpy(values + 2 * i, &value, 2);
    }
  }
}

}  // namespace

std::string page_format::text() const {
  return message("(", height, ", ", width, ") of ",
                 bits % 8 == 0 ? name_of(type()) : message(bits, "-bit values"));
}

tiff_pages::tiff_pages(const path& file) : name_(file), input_(file) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &last_error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_warning_of_damage, &last_error_);
  // libtiff's own tables are at most a few times the file's size, unless a header lies.
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * input_.size() + (256 << 20));
  // "m" keeps the file unmapped: a mapped file that shrinks would kill the process.
  tiff_ = {TIFFOpenExt(file.c_str(), "rm", options.get()), TIFFClose};
  if (!tiff_) throw damage();
  check_directory();
}

file_error tiff_pages::damage() const {
  return {name_, "is cut off or damaged" + (last_error_.empty() ? "" : ": " + last_error_)};
}

/// libtiff takes a page whose link to the next is cut off for the last.
void tiff_pages::check_directory() const {
  const bool wide = TIFFIsBigTIFF(tiff_.get()) != 0;
  const int count_bytes = wide ? 8 : 2, entry_bytes = wide ? 20 : 12, link_bytes = wide ? 8 : 4;
  const auto start = static_cast<index_t>(position());
  unsigned char count[8];
  input_.read(start, count_bytes, count);
  index_t entries = 0;
  for (int i = 0; i < count_bytes; ++i)
    entries = entries << 8 | count[is_big_endian() ? i : count_bytes - 1 - i];
  if (start + count_bytes + entries * entry_bytes + link_bytes > input_.size())
    throw file_error(name_, "is cut off in its list of pages");
}

bool tiff_pages::advance() {
  if (TIFFLastDirectory(tiff_.get())) return false;
  last_error_.clear();
  if (!TIFFReadDirectory(tiff_.get())) throw damage();
  check_directory();
  return true;
}

std::uint64_t tiff_pages::position() const { return TIFFCurrentDirOffset(tiff_.get()); }

void tiff_pages::go_to(std::uint64_t position) {
  last_error_.clear();
  if (position != this->position() && !TIFFSetSubDirectory(tiff_.get(), position)) throw damage();
}

page_format tiff_pages::checked_format() const {
  TIFF* page = tiff_.get();
  if (const int samples = tag<std::uint16_t>(page, TIFFTAG_SAMPLESPERPIXEL); samples != 1) {
    throw file_error(name_, message("is a colour image, with ", samples,
                                    " samples for each pixel; expected one grey value"));
  }
  if (tag<std::uint32_t>(page, TIFFTAG_IMAGEDEPTH) > 1)
    throw file_error(name_, "has pages that are several slices deep, expected a page for each");
  if (const int scheme = tag<std::uint16_t>(page, TIFFTAG_COMPRESSION);
      !TIFFIsCODECConfigured(scheme)) {
    throw file_error(name_, message("has compression ", scheme, ", which libtiff cannot decode"));
  }
  const int bits = tag<std::uint16_t>(page, TIFFTAG_BITSPERSAMPLE);
  const int sample = tag<std::uint16_t>(page, TIFFTAG_SAMPLEFORMAT);
  const bool is_unsigned = sample == SAMPLEFORMAT_UINT || sample == SAMPLEFORMAT_VOID;
  const bool is_signed = sample == SAMPLEFORMAT_INT, is_floating = sample == SAMPLEFORMAT_IEEEFP;
  const bool is_wide = bits == 32 || bits == 64;
  if (!(is_unsigned && (is_wide || (bits >= 1 && bits <= 16))) &&
      !(is_signed && (is_wide || bits == 8 || bits == 16)) && !(is_floating && is_wide)) {
    throw file_error(name_, message("holds ", bits, "-bit ",
                                    is_floating                ? "floats"
                                    : is_signed || is_unsigned ? "integers"
                                                               : "complex numbers",
                                    ", expected 8-, 16-, 32- or 64-bit integers, or 32- or 64-bit "
                                    "floats"));
  }
  const page_format format{tag<std::uint32_t>(page, TIFFTAG_IMAGELENGTH),
                           tag<std::uint32_t>(page, TIFFTAG_IMAGEWIDTH),
                           is_floating ? number_kind::floating
                           : is_signed ? number_kind::signed_integer
                                       : number_kind::unsigned_integer,
                           bits};
  check_blocks(format);
  return format;
}

void tiff_pages::check_blocks(const page_format& format) const {
  TIFF* page = tiff_.get();
  const auto size = static_cast<std::uint64_t>(input_.size());
  const auto refusal = [&] {
    return file_error(name_, message("is cut off or damaged: its ", size,
                                     " bytes do not hold all of a page ", format.text()));
  };
  const shape each = block_shape();
  // libtiff counts no blocks at all where its 32 bits overflow.
  if (block_count(page) !=
      detail::ceil_div(format.height, each[0]) * detail::ceil_div(format.width, each[1])) {
    throw refusal();
  }
  for (std::uint32_t block = 0, blocks = block_count(page); block < blocks; ++block) {
    const std::uint64_t offset = TIFFGetStrileOffset(page, block);
    const std::uint64_t bytes = TIFFGetStrileByteCount(page, block);
    if (bytes == 0 || offset == 0 || offset > size || bytes > size - offset) throw refusal();
    // The last strip may be short, but a tile is always whole.
    const index_t rows =
        TIFFIsTiled(page) ? each[0] : std::min(each[0], format.height - block * each[0]);
    const index_t pitch = row_bytes(each[1], format.bits);
    if (static_cast<double>(rows * pitch) > most_decoded(page, static_cast<double>(bytes), pitch))
      throw refusal();
  }
}

shape tiff_pages::block_shape() const {
  TIFF* page = tiff_.get();
  const auto extent = [&](std::uint32_t name) { return tag<std::uint32_t>(page, name); };
  const bool tiled = TIFFIsTiled(page) != 0;
  const std::uint64_t claimed[] = {
      tiled ? extent(TIFFTAG_TILELENGTH)
            : std::min(extent(TIFFTAG_ROWSPERSTRIP), extent(TIFFTAG_IMAGELENGTH)),
      extent(tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH)};
  return shape_from_header(name_, claimed);
}

bool tiff_pages::is_preview_of(const page_format& full) const {
  return is_marked_as_reduced() && tag<std::uint32_t>(tiff_.get(), TIFFTAG_IMAGEWIDTH) < full.width;
}

bool tiff_pages::is_marked_as_reduced() const {
  return (tag<std::uint32_t>(tiff_.get(), TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
}

bool tiff_pages::is_mask() const {
  return (tag<std::uint32_t>(tiff_.get(), TIFFTAG_SUBFILETYPE) & FILETYPE_MASK) != 0;
}

bool tiff_pages::hides_full_image() {
  TIFF* page = tiff_.get();
  std::uint16_t count = 0;
  const std::uint64_t* listed = nullptr;
  if (!TIFFGetField(page, TIFFTAG_SUBIFD, &count, &listed) || listed == nullptr) return false;
  const std::uint64_t home = position();
  const auto width = [&] { return tag<std::uint32_t>(page, TIFFTAG_IMAGEWIDTH); };
  const std::uint32_t own_width = width();
  const bool found =
      std::ranges::any_of(std::vector(listed, listed + count), [&](std::uint64_t child) {
        return child != 0 && TIFFSetSubDirectory(page, child) && width() >= own_width;
      });
  if (!TIFFSetSubDirectory(page, home)) throw damage();
  return found;
}

std::string tiff_pages::description() const {
  return text_tag(tiff_.get(), TIFFTAG_IMAGEDESCRIPTION);
}

std::string tiff_pages::software() const { return text_tag(tiff_.get(), TIFFTAG_SOFTWARE); }

std::optional<int> tiff_pages::short_tag(std::uint32_t name) const {
  std::uint16_t value = 0;
  if (!TIFFGetField(tiff_.get(), name, &value)) return {};
  return value;
}

/// How libtiff hands a tag over depends on whether its version knows that tag.
tag_values tiff_pages::values_of(std::uint32_t name) const {
  TIFF* page = tiff_.get();
  const TIFFField* field = TIFFFindField(page, name, TIFF_ANY);
  if (field == nullptr) return {};
  if (!TIFFFieldPassCount(field)) {
    const std::string text = TIFFFieldDataType(field) == TIFF_ASCII ? text_tag(page, name) : "";
    return {text.size(), text};
  }
  const auto fetch = [&](auto count) -> tag_values {
    const char* values = nullptr;
    if (!TIFFGetField(page, name, &count, &values) || values == nullptr) return {};
    return {count, std::string(values, std::size_t{count} * TIFFFieldSetGetSize(field))};
  };
  return TIFFFieldReadCount(field) == TIFF_VARIABLE2 ? fetch(std::uint32_t{})
                                                     : fetch(std::uint16_t{});
}

std::string tiff_pages::text_of(std::uint32_t name) const {
  const std::string bytes = values_of(name).bytes;
  return bytes.substr(0, bytes.find('\0'));
}

bool tiff_pages::is_big_endian() const { return TIFFIsBigEndian(tiff_.get()) != 0; }

std::optional<index_t> tiff_pages::packed_offset() const {
  TIFF* page = tiff_.get();
  if (tag<std::uint16_t>(page, TIFFTAG_COMPRESSION) != COMPRESSION_NONE || TIFFIsTiled(page) ||
      tag<std::uint16_t>(page, TIFFTAG_BITSPERSAMPLE) % 8 != 0) {
    return {};
  }
  for (std::uint32_t strip = 1; strip < block_count(page); ++strip) {
    if (TIFFGetStrileOffset(page, strip) !=
        TIFFGetStrileOffset(page, strip - 1) + TIFFGetStrileByteCount(page, strip - 1)) {
      return {};
    }
  }
  return TIFFGetStrileOffset(page, 0);
}

std::byte* tiff_pages::room_for(index_t bytes) {
  if (bytes > block_bytes_) {
    // Asking the system costs more than a small slice takes to read.
    if (bytes > 64 << 20 && static_cast<std::size_t>(bytes) > executor::cpu().available_memory()) {
      throw file_error(name_, message("has a strip or tile of ", bytes,
                                      " bytes, which is more than the free memory"));
    }
    block_ = detail::allocate(executor::cpu(), bytes, 1, memory::local);
    block_bytes_ = bytes;
  }
  return static_cast<std::byte*>(block_.get());
}

void tiff_pages::read(const page_format& format, const box& part, std::byte* values) {
  TIFF* page = tiff_.get();
  const bool tiled = TIFFIsTiled(page) != 0;
  const shape each = block_shape();
  const index_t height = each[0], width = each[1];
  const index_t pitch = row_bytes(width, format.bits);
  const int item = format.type().size;
  // Some writers pad the last strip. libtiff accepts that, but its other decoder, libdeflate, then
  // leaves the strip's end unwritten.
  if (const int scheme = tag<std::uint16_t>(page, TIFFTAG_COMPRESSION);
      scheme == COMPRESSION_DEFLATE || scheme == COMPRESSION_ADOBE_DEFLATE) {
    TIFFSetField(page, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
  }
  for (index_t top = part.begin[1] / height * height; top < part.end(1); top += height) {
    const index_t bottom = std::min(top + height, part.end(1));
    const index_t bytes = pitch * (tiled ? height : bottom - top);
    std::byte* block = room_for(bytes);
    for (index_t left = part.begin[2] / width * width; left < part.end(2); left += width) {
      last_error_.clear();
      const tmsize_t decoded =
          tiled ? TIFFReadEncodedTile(page, TIFFComputeTile(page, left, top, 0, 0), block, bytes)
                : TIFFReadEncodedStrip(page, TIFFComputeStrip(page, top, 0), block, bytes);
      if (decoded != bytes || !last_error_.empty()) throw damage();
      const index_t x = std::max(left, part.begin[2]);
      for (index_t y = std::max(top, part.begin[1]); y < bottom; ++y) {
        unpack(block + (y - top) * pitch, format.bits, x - left,
               std::min(left + width, part.end(2)) - x,
               values + ((y - part.begin[1]) * part.extents[2] + x - part.begin[2]) * item);
      }
    }
  }
}

}  // namespace gridwright::io
