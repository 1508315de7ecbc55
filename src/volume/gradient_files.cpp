#include "volume/gradient_files.hpp"

#include <cmath>

#include "io/format.hpp"
#include "io/hdf5_file.hpp"
#include "io/picture.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {
namespace {

constexpr index_t format_version = 1;

}  // namespace

io::path picture_of(const io::path& out) { return io::path(out).replace_extension(".png"); }

void check_outputs(const io::path& out, const input_set& inputs) {
  if (!out.has_filename()) refuse("--out", out, "the name of a file, such as gradient.h5");
  for (const io::path& file : {out, picture_of(out)}) inputs.check_output(file);
  if (io::format_by_name(out).value_or(io::file_format::hdf5) != io::file_format::hdf5 ||
      io::extension_of(out) == ".png") {
    refuse("--out", out, "a name for an HDF5 file, such as gradient.h5");
  }
}

template <class T>
gradient_files<T>::gradient_files(gradient_request given, const io::box& part, double spacing,
                                  double porosity)
    : given_(std::move(given)),
      part_(part),
      spacing_(spacing),
      porosity_(porosity),
      lengths_(part.extents[1] * part.extents[2]) {}

template <class T>
void gradient_files<T>::hide_solids(view<const T> pore_mask) {
  const T* slice = &pore_mask(middle());
  for (std::size_t i = 0; i < lengths_.size(); ++i) {
    if (slice[i] == 0) lengths_[i] = detail::not_a_number<double>();
  }
}

template <class T>
void gradient_files<T>::write(const executor& where, const vector_view<T>& gradient) {
  buffer<T> staged;
  if (where.is_gpu()) staged = buffer<T>(executor::cpu(), part_.extents);
  io::hdf5_file::create(given_.out, [&](io::hdf5_file& file) {
    for (auto [name, component] :
         {std::pair{"gradient_x", gradient.x}, std::pair{"gradient_y", gradient.y},
          std::pair{"gradient_z", gradient.z}}) {
      if (where.is_gpu()) {
        copy(where, component, staged);
        component = staged.view();
      }
      file.write<T>(name, component);
      const T* slice = &component(middle());
      for (std::size_t i = 0; i < lengths_.size(); ++i)
        lengths_[i] = std::hypot(lengths_[i], slice[i]);
    }
    file.set("format_version", format_version);
    file.set("gradient_of", given_.field ? "field" : "mask");
    file.set("taken_at", given_.everywhere ? "everywhere" : "pores");
    file.set("porosity", porosity_);
    file.set("spacing", spacing_);
    file.set("solid", given_.solid);
    file.set("scheme", io::lower_case(given_.scheme));
    file.set("boundary", std::string(parse_boundary(given_.boundary).name));
    file.set("crop", text_of(part_));
    // Drawn before the rename, so that a full disk leaves an earlier pair of files as it was.
    draw();
  });
}

template <class T>
void gradient_files<T>::draw() const {
  double most = 0;
  for (const double length : lengths_) {
    if (std::isfinite(length)) most = std::max(most, length);
  }
  const index_t height = part_.extents[1], width = part_.extents[2];
  const shape plane{height, width};
  io::file_draft picture = io::draft_picture<double>(
      picture_of(given_.out), {lengths_.data(), plane},
      io::picture_shape(plane, static_cast<double>(height) / static_cast<double>(width)),
      {.title = "z = " + std::to_string(part_.begin[0] + middle()),
       .least = 0,
       .most = most > 0 ? most : 1});
  io::publish(std::move(picture));
}

template class gradient_files<float>;
template class gradient_files<double>;

}  // namespace gridwright::volume
