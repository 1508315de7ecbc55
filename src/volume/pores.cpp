#include <fmt/format.h>

#include <cmath>

#include "gridwright/algorithms/reduce.hpp"
#include "gridwright/labels.hpp"
#include "volume/options.hpp"
#include "volume/pore_files.hpp"

namespace gridwright::volume {
namespace {

/// Beside the scan, for each voxel: its label, and the forest of runs
constexpr double labelling_bytes = 6.6;
/// For each voxel of a block that conducts
constexpr double diffusion_bytes = 22;

/// A value, or LOW:HIGH.
class value_range {
 public:
  explicit value_range(const pore_request& given) : is_solid_(given.solid.has_value()) {
    if (given.pore.has_value() == is_solid_)
      throw argument_error("expected one of --pore and --solid, such as --pore :otsu");
    const std::string text = given.pore.value_or(given.solid.value_or(""));
    std::string own = io::lower_case(text);
    std::erase(own, ' ');
    const std::size_t colon = own.find(':');
    const std::string ends[] = {own.substr(0, colon), own.substr(colon + 1)};
    const char* option = is_solid_ ? "--solid" : "--pore";
    if (own.empty() || (ends[0] == "otsu" && ends[1] == "otsu"))
      refuse(option, text, ":otsu for the darker class, otsu: for the rest, or numbers");
    for (int i = 0; i < 2; ++i) {
      const std::string& end = ends[i];
      is_otsu_[i] = end == "otsu";
      if (end.empty() || is_otsu_[i]) continue;
      ends_[i] = io::number_from<double>(end == "true"    ? "1"
                                         : end == "false" ? "0"
                                                          : end)
                     .value_or(NAN);
      if (std::isnan(ends_[i]))
        refuse(option, text, "a number or LOW:HIGH, whose ends may be left out or be otsu");
    }
    if (ends_[0] > ends_[1]) refuse(option, text, "a range whose low end comes first");
  }

  [[nodiscard]] bool needs_threshold() const { return is_otsu_[0] || is_otsu_[1]; }

  [[nodiscard]] phase pores(const io::number_type& type, double threshold) const {
    std::array<double, 2> own = ends_;
    // 0.1 is to mean the float that prints so.
    for (double& end : own) end = type == detail::type_of<float>() ? static_cast<float>(end) : end;
    return {is_otsu_[0] ? std::nextafter(threshold, INFINITY) : own[0],
            is_otsu_[1] ? threshold : own[1], is_solid_};
  }

 private:
  bool is_solid_;
  std::array<double, 2> ends_{-INFINITY, INFINITY};
  std::array<bool, 2> is_otsu_{};
};

std::array<bool, 3> parse_axes(const std::string& text) {
  std::array<bool, 3> wanted{};
  for (const char letter : io::lower_case(text)) {
    if (letter == ',' || letter == ' ') continue;
    const std::size_t axis = std::string_view("zyx").find(letter);
    if (axis == std::string_view::npos)
      refuse("--tortuosity", text, "some of the letters z, y and x");
    wanted.at(axis) = true;
  }
  return wanted;
}

class pore_survey {
 public:
  /// Checks all that it can, and reads nothing but the scan's header.
  pore_survey(const executor& where, const pore_request& given, const progress& show)
      : where_(where),
        show_(show),
        range_(given),
        denoises_(choose<bool>("--denoise", given.denoise, {{"none", false}, {"median", true}})),
        axes_across_(
            choose<int>("--connectivity", given.connectivity, {{"6", 1}, {"18", 2}, {"26", 3}})),
        diffusion_axes_(parse_axes(given.tortuosity)),
        spacing_(parse_spacing(given.spacing)),
        inputs_({given.scan}, given.inputs, show),
        voxels_(static_cast<double>(inputs_.part().extents.size())) {
    const double stored = inputs_.type(0).size;
    inputs_.check_memory(where, stored + std::max(labelling_bytes, denoises_ ? stored : 0), stored);
    if (given.out) files_.emplace(*given.out, inputs_, spacing_);
  }

  outcome run() {
    const io::any_array grey = read();
    result_ = {"measure,value\n", inputs_.notes(where_)};
    choose_phase(grey.view());
    const std::array<double, 3> percolating = find_pores(grey.view());
    show_("Measuring the surface", {});
    const double area = detail::image::area(where_, grey.view(), phase_);
    report("surface_area", area * spacing_ * spacing_);
    report("specific_surface", area / voxels_ / spacing_);
    for (int axis = 0; axis < 3; ++axis) {
      if (diffusion_axes_[axis]) diffuse(grey.view(), axis, percolating[axis]);
    }
    if (files_) files_->publish();
    return result_;
  }

 private:
  template <class Value>
  void report(const std::string& measure, Value value) {
    result_.csv += fmt::format("{},{}\n", measure, value);
  }

  [[nodiscard]] io::any_array read() const {
    io::any_array scan = moved_to(where_, inputs_.read(0));
    if (!denoises_) return scan;
    show_("Denoising", {});
    io::any_array filtered(where_, scan.view().extents, scan.view().type());
    detail::image::filter_by_rank(where_, scan.view(), {3, 3, 3}, 13, filtered.view(), {});
    where_.synchronize();
    return filtered;
  }

  void choose_phase(const detail::number_view& grey) {
    show_("Thresholding", {});
    std::tie(least_, most_) = detail::image::range_of("pores", where_, grey);
    if (!std::isfinite(most_ - least_))
      throw io::file_error(inputs_[0].name, "holds NaN or an infinity, expected finite values");
    const double threshold =
        range_.needs_threshold() ? detail::image::otsu_threshold(where_, grey, 256) : 0;
    phase_ = range_.pores(grey.type(), threshold);
    if (range_.needs_threshold()) {
      report("threshold", threshold);
      result_.notes.push_back(
          fmt::format("Otsu's threshold is {}: the darker class ends there", threshold));
    }
    if (files_) files_->draft_histogram(where_, grey, least_, most_, {phase_.low, phase_.high});
  }

  void check_room_for(index_t pores) const {
    const double bytes = static_cast<double>(pores) * (sizeof(region) + sizeof(double));
    for (const executor& side : {where_, executor::cpu()}) {
      if (bytes <= static_cast<double>(side.available_memory())) continue;
      throw memory_error(
          fmt::format("the table of {} pores needs {:.3g} GB, which is not free; --denoise median "
                      "removes specks, and --crop takes a part",
                      pores, bytes / 1e9));
    }
  }

  /// Gives the percolating porosity along each axis.
  std::array<double, 3> find_pores(const detail::number_view& grey) {
    show_("Labelling on " + where_.description(), {});
    buffer<std::uint32_t> labels(where_, grey.extents);
    const index_t count = detail::image::label(where_, grey, labels.view(), nullptr,
                                               {phase_, connectivity::across(axes_across_)});
    check_room_for(count);
    buffer<region> table(where_, count);
    detail::image::measure(where_, labels.view(), files_ ? &grey : nullptr, table);
    if (where_.is_gpu()) {
      buffer<region> fetched(executor::cpu(), count);
      copy(where_, table, fetched);
      where_.synchronize();
      table = std::move(fetched);
    }
    const std::span<const region> pores(table.data(), count);
    double all = 0;
    std::array<double, 3> percolating{};
    for (const region& own : pores) {
      all += static_cast<double>(own.count);
      for (int axis = 0; axis < 3; ++axis) {
        if (own.end[axis] - own.begin[axis] == grey.extents[axis])
          percolating[axis] += static_cast<double>(own.count);
      }
    }
    report("porosity", all / voxels_);
    report("pores", count);
    for (int axis = 0; axis < 3; ++axis)
      report(fmt::format("percolating_porosity_{}", "zyx"[axis]), percolating[axis] /= voxels_);
    if (all == 0 || all == voxels_) {
      result_.notes.push_back(
          fmt::format("Note: the range leaves no {}; the scan's values run from {} to {}",
                      all == 0 ? "pore" : "solid", least_, most_));
    }
    if (files_) {
      show_("Writing the labels", {});
      files_->draft_table(pores, sums_of(pores, labels.view(), grey));
      files_->draft_labels(where_, labels);
      files_->draft_profiles(where_, labels);
    }
    return percolating;
  }

  /// A region's own sum is for integers, and wide ones may wrap round.
  [[nodiscard]] std::vector<double> sums_of(std::span<const region> pores,
                                            const detail::number_view& labels,
                                            const detail::number_view& grey) const {
    std::vector<double> sums;
    if (!grey.type().is_floating() && std::max(most_, -least_) * voxels_ < 0x1p62) {
      for (const region& own : pores) sums.push_back(static_cast<double>(own.sum));
      return sums;
    }
    label_fields fields;
    fields.add(grey);
    const auto totals = detail::labels::total_labels(where_, {labels, false}, fields, {});
    for (index_t row = 0; row < totals.rows(); ++row) sums.push_back(totals.sum(row, 0));
    return sums;
  }

  void diffuse(const detail::number_view& grey, int axis, double percolating) {
    // A block counts whole, and about half of one conducts.
    inputs_.check_memory(where_, std::max(3.0, diffusion_bytes * std::min(2 * percolating, 1.0)),
                         0);
    const char name = "zyx"[axis];
    tortuosity_options options{phase_, axis};
    options.progress = [&](index_t iteration) {
      show_(fmt::format("Diffusing along {}, iteration {}", name, iteration), {});
    };
    const tortuosity_result found = detail::image::solve_diffusion(where_, grey, options);
    report(fmt::format("tortuosity_{}", name), found.factor);
    report(fmt::format("relative_diffusivity_{}", name), found.relative_diffusivity);
    report(fmt::format("flux_error_{}", name), found.flux_error);
    if (std::isinf(found.factor))
      result_.notes.push_back(
          fmt::format("Note: no path through the faces of pore voxels spans {}", name));
    if (found.flux_error > options.tolerance)
      result_.notes.push_back(
          fmt::format("Note: the flux along {} balances only to {:.2g}", name, found.flux_error));
  }

  executor where_;
  const progress& show_;
  value_range range_;
  bool denoises_;
  int axes_across_;
  std::array<bool, 3> diffusion_axes_;
  double spacing_;
  input_set inputs_;
  double voxels_;
  std::optional<pore_files> files_;
  phase phase_;
  double least_ = 0, most_ = 0;
  outcome result_;
};

}  // namespace

outcome measure_pores(const executor& where, const pore_request& given, const progress& show) {
  outcome result = pore_survey(where, given, show).run();
  if (given.out)
    result.notes.push_back("Wrote the table, labels and pictures in " + io::one_line(*given.out));
  return result;
}

}  // namespace gridwright::volume
