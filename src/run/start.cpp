#include "run/start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/host.hpp"
#include "core/random.hpp"
#include "io/npy.hpp"
#include "volume/inputs.hpp"

namespace gridwright::run {
namespace {

/// NIST PFHub benchmark 1 (Jokisaari et al., doi 10.1016/j.commatsci.2016.09.022).
double pfhub_start(double x, double y) {
  const double product = std::cos(0.13 * x) * std::cos(0.087 * y);
  return 0.5 + 0.01 * (std::cos(0.105 * x) * std::cos(0.11 * y) + product * product +
                       std::cos(0.025 * x - 0.15 * y) * std::cos(0.07 * x - 0.02 * y));
}

/// In [-1, 1), from the seed and the cell alone, so that a case starts the same everywhere.
double noise_at(std::uint64_t seed, std::uint64_t cell) {
  return static_cast<double>(detail::random_bits(seed, cell) >> 11) * 0x1p-52 - 1;
}

using cell_place = std::array<index_t, max_rank>;

/// Calls `visit(value, its place in the whole grid)`, on so many threads.
template <class T, class Visit>
void for_each_cell(view<T> field, const cell_place& corner, int threads, const Visit& visit) {
  const shape& extents = field.shape();
  detail::parallel_for(threads, extents[0], [&](int, index_t first, index_t last) {
    for (index_t i = first; i < last; ++i) {
      for (index_t j = 0; j < extents[1]; ++j) {
        for (index_t k = 0; k < extents[2]; ++k)
          visit(field(i, j, k), cell_place{corner[0] + i, corner[1] + j, corner[2] + k});
      }
    }
  });
}

/// A block within a part of a volume.
io::box box_of(const grid_block& block, const io::box& part) {
  io::box own = io::box::around(block.extents);
  const int rank = block.extents.rank();
  std::copy_n(block.begin.begin(), rank, own.begin.end() - rank);
  std::ranges::transform(own.begin, part.begin, own.begin.begin(), std::plus());
  return own;
}

template <class T>
void read_start(const io::path& file, const shape& cells, const grid_block& block, view<T> field) {
  const io::volume_pointer stored = io::open_npy(file);
  if (stored->extents != cells) {
    throw io::file_error(file,
                         detail::message("has shape ", stored->extents, ", expected ", cells));
  }
  io::read_part(*stored, box_of(block, io::box::around(cells))).convert_to(field.data());
}

buffer<std::uint8_t> read_mask(const io::path& file, const shape& cells, const grid_block& block) {
  buffer<std::uint8_t> mask(executor::cpu(), block.extents);
  io::hdf5_file(file).read("mask", cells, block.begin, mask.view());
  return mask;
}

/// For a block's cell, by its number in C order. Without a mask, none is.
bool is_outside(const buffer<std::uint8_t>& mask, index_t cell) {
  return mask.size() > 0 && mask.data()[cell] == 0;
}

/// Outside the mask a file may hold anything.
template <class T>
void check_finite(const io::path& file, const grid_block& block, view<T> field,
                  const buffer<std::uint8_t>& mask) {
  for_each_cell(field, block.begin, 1, [&](const T& value, const cell_place& at) {
    if (std::isfinite(value) || is_outside(mask, &value - field.data())) return;
    throw io::file_error(
        file,
        detail::message("holds ", std::isnan(value) ? "NaN" : "an infinite value", " at ",
                        shape(std::span(at).first(field.rank())), ", expected finite values"));
  });
}

/// Sets a preset or a mean, or adds noise to what is there.
template <class T>
void finish_start(const executor& where, const grid_geometry& grid, const start_rule& start,
                  const cell_place& corner, view<T> field) {
  const bool is_filled = start.formula || !start.file.empty();
  if (is_filled && start.noise == 0) return;
  const shape& cells = grid.cells;
  const int last = cells.rank() - 1;
  const int threads = detail::useful_threads(where, field.extent(0), field.size() / 16);
  for_each_cell(field, corner, threads, [&](T& value, const cell_place& at) {
    const auto centre = [&](int axis) {
      return (static_cast<double>(at[axis]) + 0.5) * grid.length[axis] /
             static_cast<double>(cells[axis]);
    };
    const index_t cell = (at[0] * cells[1] + at[1]) * cells[2] + at[2];
    value = static_cast<T>(start.preset.empty() ? (is_filled ? value : start.mean) +
                                                      start.noise * noise_at(start.seed, cell)
                                                : pfhub_start(centre(last), centre(last - 1)));
  });
}

/// Computes formulas where the run will be, into arrays on the host.
template <class T>
void sample_on_host(const executor& where, const simulation_case& given,
                    const std::vector<expression>& formulas, const std::vector<view<T>>& targets,
                    double time, const io::corner& begin) {
  if (formulas.empty()) return;
  const auto& model = std::get<phase_field::settings>(given.settings);
  if (where.is_cpu()) return phase_field::sample(where, model, formulas, targets, time, begin);
  std::vector<buffer<T>> there;
  while (there.size() < targets.size()) there.emplace_back(where, targets[0].shape());
  phase_field::sample<T>(where, model, formulas, {there.begin(), there.end()}, time, begin);
  for (std::size_t i = 0; i < targets.size(); ++i) copy(where, there[i], targets[i]);
}

/// The file of the output that a case names.
io::path earlier_file(const simulation_case& given) {
  io::path named = given.folder / given.earlier->path;
  if (!std::filesystem::is_directory(named)) return named;
  const io::path name = named / "fields.h5";
  if (!is_there(name)) throw io::file_error(named, "holds no fields.h5, expected a run's folder");
  const io::hdf5_file index(name);
  check_version(index, name);
  std::vector<double> times(std::min<index_t>(index.shape_of("time")[0], 1 << 20));
  index.read<double>("time", {times.data(), times.size()});
  const double wanted = given.earlier->time.value_or(times.back());
  const auto nearest =
      std::ranges::min_element(times, {}, [=](double time) { return std::abs(time - wanted); });
  if (!same_time(*nearest, wanted))
    throw io::file_error(
        named, fmt::format("has no output at t = {}; the nearest is at {}", wanted, *nearest));
  return named / output_name(nearest - times.begin());
}

/// An earlier run's fields are 0 outside its mask, which is no start for those cells.
void check_within_earlier(const io::path& output, const shape& cells, const grid_block& block,
                          const buffer<std::uint8_t>& mask) {
  const io::path name = output.parent_path() / ".." / mask_name;
  if (!is_there(name)) return;
  buffer<std::uint8_t> earlier = read_mask(name, cells, block);
  for_each_cell(
      earlier.view(), block.begin, 1, [&](const std::uint8_t& exists, const cell_place& at) {
        if (exists != 0 || is_outside(mask, &exists - earlier.data())) return;
        throw io::file_error(output, detail::message("has no values outside its run's mask, as at ",
                                                     shape(std::span(at).first(cells.rank())),
                                                     "; expected a mask within that one"));
      });
}

/// Sets the time and the fields that the output has, and says which those are.
template <class T>
std::vector<bool> read_earlier(const simulation_case& given, const grid_block& block,
                               start_arrays<T>& start) {
  const io::path name = earlier_file(given);
  const io::hdf5_file file(name);
  check_version(file, name);
  if (file.has("case"))
    throw io::file_error(name,
                         "is no single output, expected a run's folder or a file in its fields/");
  file.get("time", start.time);
  if (!(start.time >= 0) || !same_time(start.time, given.earlier->time.value_or(start.time)))
    throw io::file_error(name, fmt::format("is at t = {}, expected start.time", start.time));
  if (given.end < start.time && !same_time(given.end, start.time))
    throw io::file_error(name, fmt::format("is at t = {}, but time.end is {}; set a later one",
                                           start.time, given.end));
  std::vector<std::string> names = given.field_names();
  if (names.size() == 1 && !file.has(names[0].c_str()) && file.has("concentration"))
    names[0] = "concentration";
  const auto is_stored = [&](const std::string& field) { return file.has(field.c_str()); };
  std::vector<bool> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    found.push_back(is_stored(names[i]));
    if (found[i]) {
      file.read(names[i].c_str(), given.grid().cells, block.begin, start.fields[i].view());
      check_finite(name, block, start.fields[i].view(), start.mask);
    } else if (!given.starts[i].is_given || std::ranges::none_of(names, is_stored)) {
      throw io::file_error(name, "has no field named '" + names[i] + "'");
    }
  }
  check_within_earlier(name, given.grid().cells, block, start.mask);
  return found;
}

}  // namespace

buffer<std::uint8_t> new_mask(const executor& where, const simulation_case& given,
                              const grid_block& block, const note_taker& noted) {
  if (!given.mask) return {};
  const mask_rule& rule = *given.mask;
  buffer<std::uint8_t> mask(executor::cpu(), block.extents);
  if (rule.formula) {
    sample_on_host<std::uint8_t>(where, given, {*rule.formula}, {mask}, 0, block.begin);
    return mask;
  }
  const std::string name = given.folder / rule.file;
  const volume::input_set scan({name}, {rule.shape, rule.dtype, rule.crop},
                               [](const auto&, auto) {});
  if (const shape cells = given.grid().cells;
      scan.part().extents != io::box::around(cells).extents) {
    throw io::file_error(
        name, detail::message("gives a mask of shape ", scan.part().extents,
                              ", expected grid.shape, ", cells, "; grid.mask_crop takes a part"));
  }
  io::read_part(*scan[0].volume, box_of(block, scan.part())).visit([&](auto voxels) {
    std::ranges::transform(voxels, mask.data(), [&](auto voxel) {
      const auto value = static_cast<double>(voxel);
      return rule.values.empty() ? value != 0 : std::ranges::count(rule.values, value) > 0;
    });
  });
  for (const std::string& note : scan[0].volume->notes) noted(io::one_line(note));
  return mask;
}

buffer<std::uint8_t> saved_mask(const io::path& folder, const simulation_case& given,
                                const grid_block& block) {
  if (!given.mask) return {};
  return read_mask(folder / mask_name, given.grid().cells, block);
}

template <class T>
start_arrays<T> new_start(const executor& where, const simulation_case& given,
                          const grid_block& block, const note_taker& noted) {
  for (const std::string& note : given.notes) noted(note);
  start_arrays<T> start{.mask = new_mask(where, given, block, noted)};
  const std::size_t count = given.starts.size();
  while (start.fields.size() < count) start.fields.emplace_back(executor::cpu(), block.extents);
  const std::vector<bool> is_taken =
      given.earlier ? read_earlier(given, block, start) : std::vector<bool>(count);
  std::vector<expression> formulas;
  std::vector<view<T>> targets;
  for (std::size_t i = 0; i < count; ++i) {
    if (given.earlier && !is_taken[i]) {
      noted("the earlier run has no field named '" + given.field_names()[i] +
            "', so that one starts as the case says");
    }
    if (is_taken[i] || !given.starts[i].formula) continue;
    formulas.push_back(*given.starts[i].formula);
    targets.push_back(start.fields[i]);
  }
  sample_on_host(where, given, formulas, targets, start.time, block.begin);
  for (std::size_t i = 0; i < count; ++i) {
    const start_rule& rule = given.starts[i];
    const view<T> field = start.fields[i];
    if (is_taken[i]) continue;
    if (!rule.file.empty()) {
      read_start(given.folder / rule.file, given.grid().cells, block, field);
      check_finite(given.folder / rule.file, block, field, start.mask);
    }
    const bool is_whole = block.extents == given.grid().cells;
    finish_start(where.is_cpu() ? where : executor::cpu(is_whole ? 0 : 1), given.grid(), rule,
                 block.begin, field);
  }
  return start;
}

template <class T>
start_arrays<T> saved_start(const io::path& folder, const simulation_case& given,
                            const solver_state& state, const grid_block& block) {
  start_arrays<T> start{.mask = saved_mask(folder, given, block), .state = state};
  const int count = static_cast<int>(given.starts.size());
  for (int i = 0; i < 2 * count; ++i) {
    buffer<T>& array =
        (i < count ? start.fields : start.previous).emplace_back(executor::cpu(), block.extents);
    read_saved_array(folder, given, i, block.begin, array.view());
  }
  return start;
}

template start_arrays<float> new_start(const executor&, const simulation_case&, const grid_block&,
                                       const note_taker&);
template start_arrays<double> new_start(const executor&, const simulation_case&, const grid_block&,
                                        const note_taker&);
template start_arrays<float> saved_start(const io::path&, const simulation_case&,
                                         const solver_state&, const grid_block&);
template start_arrays<double> saved_start(const io::path&, const simulation_case&,
                                          const solver_state&, const grid_block&);

}  // namespace gridwright::run
