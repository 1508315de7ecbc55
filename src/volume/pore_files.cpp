#include "volume/pore_files.hpp"

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "gridwright/algorithms/reduce.hpp"
#include "io/hdf5_file.hpp"
#include "io/picture.hpp"
#include "io/xdmf.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {
namespace {

constexpr const char *table_name = "pores.csv", *labels_name = "labels.h5";
constexpr const char *xdmf_name = "labels.xdmf", *slice_name = "labels.png";
constexpr const char *histogram_name = "histogram.png", *profiles_name = "porosity.png";
constexpr index_t labels_format = 1;

}  // namespace

pore_files::pore_files(io::path folder, const input_set& inputs, double spacing)
    : folder_(std::move(folder)), part_(inputs.part()), spacing_(spacing) {
  std::error_code fault;
  is_new_ = std::filesystem::create_directories(folder_, fault);
  if (fault) throw io::file_error(folder_, "cannot make the folder: " + fault.message());
  for (const char* name :
       {table_name, labels_name, xdmf_name, slice_name, histogram_name, profiles_name})
    inputs.check_output(folder_ / name);
}

pore_files::~pore_files() {
  drafts_.clear();
  std::error_code not_empty;
  if (is_new_) std::filesystem::remove(folder_, not_empty);
}

void pore_files::draft_table(std::span<const region> pores, std::span<const double> sums) {
  drafts_.emplace_back(folder_ / table_name, [&](const io::path& file) {
    std::ofstream csv(file);
    write_table(csv, pores, sums);
    csv.close();
    if (!csv)
      throw io::file_error(folder_ / table_name,
                           std::string("cannot write: ") + std::strerror(errno));
  });
}

void pore_files::write_table(std::ostream& csv, std::span<const region> pores,
                             std::span<const double> sums) const {
  csv << "label,voxels,volume,centroid_z,centroid_y,centroid_x,begin_z,begin_y,begin_x,end_z,end_y,"
         "end_x,mean_grey,min_grey,max_grey,faces\n";
  for (std::size_t i = 0; i < pores.size(); ++i) {
    const region& own = pores[i];
    const auto voxels = static_cast<double>(own.count);
    std::array<double, 3> centroid{};
    std::vector<std::string> faces;
    for (int axis = 0; axis < 3; ++axis) {
      centroid[axis] = static_cast<double>(own.position_sums[axis]) / voxels * spacing_;
      if (own.begin[axis] == 0) faces.push_back(fmt::format("{}_low", "zyx"[axis]));
      if (own.end[axis] == part_.extents[axis])
        faces.push_back(fmt::format("{}_high", "zyx"[axis]));
    }
    csv << fmt::format("{},{},{},{},{},{},{},{},{},{}\n", i + 1, own.count,
                       voxels * std::pow(spacing_, 3), fmt::join(centroid, ","),
                       fmt::join(own.begin, ","), fmt::join(own.end, ","), sums[i] / voxels,
                       own.least, own.most, fmt::join(faces, " "));
  }
}

void pore_files::draft_labels(const executor& where, view<const std::uint32_t> labels) {
  const shape& extents = part_.extents;
  const shape plane{extents[1], extents[2]};
  const index_t depth = std::clamp<index_t>((1 << 24) / plane.size(), 1, extents[0]);
  const io::part_source<std::uint32_t> slabs = [&](const io::part_visitor<std::uint32_t>& visit) {
    if (where.is_cpu()) return visit({}, labels);
    for (index_t z = 0; z < extents[0]; z += depth) {
      const auto slab = labels.slice(0, z, std::min(z + depth, extents[0]));
      visit({z, 0, 0}, {to_vector(where, slab).data(), slab.shape()});
    }
  };
  drafts_.push_back(io::hdf5_file::draft(folder_ / labels_name, [&](io::hdf5_file& file) {
    file.write("labels", extents, slabs);
    file.set("format_version", labels_format);
    file.set("spacing", spacing_);
    file.set("crop", text_of(part_));
  }));
  io::xdmf_grid grid;
  for (int axis = 0; axis < 3; ++axis) {
    grid.cells.push_back(extents[axis]);
    grid.origin.push_back(-spacing_ / 2);
    grid.spacing.push_back(spacing_);
  }
  const std::string attribute =
      grid.attribute("labels", R"(NumberType="UInt" Precision="4")", labels_name);
  drafts_.emplace_back(folder_ / xdmf_name,
                       io::xdmf_document(fmt::format(
                           "   <Grid Name=\"pores\" GridType=\"Uniform\">\n{}{}   </Grid>\n",
                           grid.mesh(), attribute)));

  const index_t middle = extents[0] / 2;
  std::vector<double> shown;
  for (const std::uint32_t label : to_vector(where, labels.slice(0, middle, middle + 1)))
    shown.push_back(label > 0 ? label : detail::not_a_number<double>());
  drafts_.push_back(io::draft_picture<double>(
      folder_ / slice_name, {shown.data(), plane},
      io::picture_shape(plane, static_cast<double>(plane[0]) / static_cast<double>(plane[1])),
      {.title = fmt::format("z = {}", part_.begin[0] + middle), .has_labels = true}));
}

void pore_files::draft_histogram(const executor& where, const detail::number_view& grey,
                                 double least, double most, const std::vector<double>& marks) {
  // Bins of integers each take as many values, or the curve would be a comb.
  const bool is_whole = !grey.type().is_floating() || least == most;
  const double span = most - least + (is_whole ? 1 : 0);
  const double width = is_whole ? std::ceil(span / 256) : span / 256;
  std::vector<double> edges(static_cast<std::size_t>(std::ceil(span / width)) + 1);
  for (std::size_t i = 0; i < edges.size(); ++i)
    edges[i] = least - (is_whole ? 0.5 : 0) + static_cast<double>(i) * width;
  edges.back() = std::max(edges.back(), most);
  buffer<index_t> counts(where, std::ssize(edges) - 1);
  detail::image::count_in_bins(where, grey, edges, counts);
  const std::vector<index_t> found = to_vector(where, counts);
  drafts_.push_back(io::draft_chart(folder_ / histogram_name, {{"", {found.begin(), found.end()}}},
                                    {edges.front(), edges.back(), marks}));
}

void pore_files::draft_profiles(const executor& where, view<const std::uint32_t> labels) {
  std::vector<io::curve> curves;
  for (int axis = 0; axis < 3; ++axis) {
    const index_t slices = part_.extents[axis], area = part_.extents.size() / slices;
    buffer<index_t> solids(where, slices);
    count(where, labels, 0, solids, {.axes = {axis == 0 ? 1 : 0, axis == 2 ? 1 : 2}});
    curves.push_back({std::string(1, "zyx"[axis])});
    for (const index_t each : to_vector(where, solids))
      curves.back().values.push_back(static_cast<double>(area - each) / static_cast<double>(area));
  }
  drafts_.push_back(io::draft_chart(folder_ / profiles_name, curves, {0, 1}));
}

void pore_files::publish() { io::publish(std::exchange(drafts_, {})); }

}  // namespace gridwright::volume
