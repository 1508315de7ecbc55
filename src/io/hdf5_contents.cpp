#include "io/hdf5_contents.hpp"

#include <set>

#include "core/fail.hpp"
#include "io/hdf5_attributes.hpp"

namespace gridwright::io {
namespace {

using detail::message;
using handle = hdf5_handle;

/// Call it just after the opening has failed.
file_error cannot_open(const path& file, hid_t root, const std::string& name) {
  const std::string cause = hdf5_failure();
  std::string link;
  if (H5L_info_t info{};
      H5Lget_info(root, name.c_str(), &info, H5P_DEFAULT) >= 0 && info.type == H5L_TYPE_EXTERNAL) {
    std::string value(info.u.val_size, '\0');
    const char *other = nullptr, *object = nullptr;
    if (H5Lget_val(root, name.c_str(), value.data(), value.size(), H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other, &object) >= 0) {
      link = message(", a link to ", other, ':', object);
    }
  }
  return {file, message("cannot open '", name, "'", link, ": ", cause)};
}

class contents {
 public:
  contents(const path& file, hid_t root) : file_(file), root_(root) { add_group("", 0); }

  /// The datasets that may be the volume. Where there is none, the others.
  [[nodiscard]] std::vector<std::string> candidates() const {
    std::vector<std::string> names = datasets_;
    std::erase_if(names, [&](const std::string& name) { return auxiliary_.contains(name); });
    return names.empty() ? datasets_ : names;
  }

  /// The first thing that could not be opened or listed.
  std::optional<file_error> failure;

 private:
  /// A soft link leads to nothing that another link does not.
  void add_group(const std::string& prefix, int links_followed) {
    using link_list = std::vector<std::pair<std::string, H5L_type_t>>;
    link_list links;
    const auto list = [](hid_t, const char* name, const H5L_info_t* link, void* found) {
      if (link->type != H5L_TYPE_SOFT)
        static_cast<link_list*>(found)->emplace_back(name, link->type);
      return herr_t{0};
    };
    if (H5Lvisit_by_name(root_, ('/' + prefix).c_str(), H5_INDEX_NAME, H5_ITER_INC, list, &links,
                         H5P_DEFAULT) < 0) {
      failure = cannot_open(file_, root_, prefix + (links.empty() ? "/" : links.back().first));
    }
    for (const auto& [rest, kind] : links) {
      const std::string name = prefix + rest;
      const handle object = H5Oopen(root_, name.c_str(), H5P_DEFAULT);
      if (object < 0) {
        if (!failure) failure = cannot_open(file_, root_, name);
        datasets_.push_back(name);
      } else if (H5Iget_type(object) == H5I_DATASET) {
        add_dataset(name, object);
      } else if (H5Iget_type(object) == H5I_GROUP && kind == H5L_TYPE_EXTERNAL) {
        // Links can go round in a circle. One that is not followed still rivals the datasets.
        links_followed < 2 ? add_group(name + '/', links_followed + 1) : datasets_.push_back(name);
      }
    }
  }

  void add_dataset(const std::string& name, hid_t set) {
    if (is_bare_dimension(set)) return;
    datasets_.push_back(name);
    const int rank = H5Sget_simple_extent_ndims(handle(H5Dget_space(set)));
    if (rank == 0 || (rank == 1 && text_attribute(set, "CLASS") == "DIMENSION_SCALE"))
      auxiliary_.insert(name);
    // By the CF conventions, these name the variables that describe this one's grid.
    for (const char* role : {"coordinates", "bounds", "climatology", "grid_mapping"}) {
      for (const std::string& other : split(text_attribute(set, role), " :")) {
        const path whole = (path(name).parent_path() / other).lexically_normal().relative_path();
        if (whole != name) auxiliary_.insert(whole);
      }
    }
  }

  const path& file_;
  hid_t root_;
  std::vector<std::string> datasets_;
  std::set<std::string> auxiliary_;
};

}  // namespace

std::optional<handle> find_dataset(const path& file, hid_t root, const std::string& name) {
  if (H5Lexists(root, name.c_str(), H5P_DEFAULT) <= 0) return {};
  handle object = H5Oopen(root, name.c_str(), H5P_DEFAULT);
  if (object < 0) throw cannot_open(file, root, name);
  if (H5Iget_type(object) != H5I_DATASET) return {};
  return object;
}

std::string choose_dataset(const path& file, const std::string& wanted) {
  const handle root = open_hdf5_file(file);
  if (const auto set = find_dataset(file, root, wanted); set && !is_bare_dimension(*set))
    return wanted;
  const contents found(file, root);
  const std::vector<std::string> names = found.candidates();
  if (found.failure && (wanted.empty() || names.empty())) throw file_error(*found.failure);
  if (names.empty()) throw file_error(file, "holds no dataset that can be read");
  if (wanted.empty() && names.size() == 1) return names[0];
  constexpr std::size_t most_listed = 8;
  std::string list = names[0];
  for (std::size_t i = 1; i < std::min(names.size(), most_listed); ++i) list += ", " + names[i];
  if (names.size() > most_listed) list += message(" and ", names.size() - most_listed, " more");
  throw file_error(file,
                   wanted.empty()
                       ? message("holds ", list, "; name one, as in ", file.string(), ":", names[0])
                       : message("has no dataset '", wanted, "'; it holds ", list));
}

}  // namespace gridwright::io
