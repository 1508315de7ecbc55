#include "io/tiff_ome.hpp"

#include <pugixml.hpp>

#include "core/fail.hpp"

namespace gridwright::io {
namespace {

using detail::message;
using pugi::xml_node;

/// Whatever its namespace's prefix.
bool is_named(xml_node element, std::string_view name) {
  const std::string_view whole = element.name();
  return whole.substr(whole.find(':') + 1) == name;
}

std::vector<xml_node> children(xml_node parent, std::string_view name) {
  std::vector<xml_node> found;
  for (const xml_node each : parent) {
    if (is_named(each, name)) found.push_back(each);
  }
  return found;
}

/// The TiffData elements that map this file's pages. Those of other files name them.
std::vector<xml_node> blocks_in(const path& file, xml_node root, xml_node pixels) {
  const std::string_view own = root.attribute("UUID").value();
  std::vector<xml_node> blocks = children(pixels, "TiffData");
  std::erase_if(blocks, [&](xml_node block) {
    return std::ranges::any_of(children(block, "UUID"), [&](xml_node other) {
      return own.empty() ? file.filename() != other.attribute("FileName").value()
                         : own != other.child_value();
    });
  });
  return blocks;
}

/// Each page's place along the image's one axis. Empty unless the blocks place every page.
std::vector<std::uint64_t> places_of_pages(const std::vector<xml_node>& blocks,
                                           std::uint64_t pages) {
  std::vector<std::uint64_t> places(pages);
  std::uint64_t next_page = 0;
  std::map<std::uint64_t, xml_node> by_page;
  for (const xml_node block : blocks) by_page[block.attribute("IFD").as_uint()] = block;
  for (const auto& [page, block] : by_page) {
    if (page != next_page) return {};
    std::uint64_t place = 0;
    for (const char* key : {"FirstZ", "FirstC", "FirstT"}) place += block.attribute(key).as_uint();
    const std::uint64_t count =
        block.attribute("PlaneCount").as_uint(block.attribute("IFD") ? 1 : pages);
    while (next_page < std::min(page + count, pages)) places[next_page++] = place++;
  }
  return next_page == pages ? places : std::vector<std::uint64_t>();
}

}  // namespace

bool describe_ome(const path& file, const std::string& description, std::uint64_t pages,
                  stack_description& found) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_string(description.c_str(), pugi::parse_default | pugi::parse_trim_pcdata);
  const xml_node root = document.document_element();
  if (!is_named(root, "OME")) return false;
  const auto note = [&](const auto&... cause) {
    found.notes.push_back(message(cause..., "; all its pages were read as slices"));
  };
  if (!parsed) note("has damaged OME metadata (", parsed.description(), ")");
  for (const xml_node other : children(root, "BinaryOnly")) {
    note("leaves its OME metadata to '", other.attribute("MetadataFile").value(),
         "', which may tell of channels or times");
  }
  if (root.find_node([](xml_node each) {
        return is_named(each, "ModuloAlongZ") || is_named(each, "ModuloAlongC") ||
               is_named(each, "ModuloAlongT");
      })) {
    note("folds a further axis into its planes, by OME's Modulo");
  }

  // The files of a set each describe all its images.
  std::vector<xml_node> all, here;
  for (const xml_node image : children(root, "Image")) {
    for (const xml_node pixels : children(image, "Pixels")) {
      if (children(pixels, "MetadataOnly").empty()) all.push_back(pixels);
      if (!blocks_in(file, root, pixels).empty()) here.push_back(pixels);
    }
  }
  const std::vector<xml_node>& images = here.empty() ? all : here;
  if (images.empty()) return true;
  const auto size = [&](const char* axis) -> std::uint64_t {
    return std::clamp(images[0].attribute(axis).as_uint(), 1U, 1U << 31);
  };
  found.set_axes(file, size("SizeC"), size("SizeZ"), size("SizeT"));
  found.planes = size("SizeC") * size("SizeZ") * size("SizeT");
  // Further images may be thumbnails, which are not among the pages.
  if (images.size() > 1 && pages > found.planes) {
    throw file_error(file, message("holds ", images.size(),
                                   " OME images, expected one; save each in its own file"));
  }
  if (images.size() > 1) {
    found.notes.push_back(message("describes ", images.size(), " OME images; one was read"));
  }
  found.places = places_of_pages(blocks_in(file, root, images[0]), pages);
  return true;
}

}  // namespace gridwright::io
