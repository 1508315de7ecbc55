// A run's checkpoint: all that it needs in order to go on with the same bits.
#pragma once

#include "gridwright/buffer.hpp"
#include "io/hdf5_file.hpp"
#include "run/any_solver.hpp"
#include "run/case.hpp"

namespace gridwright::run {

inline constexpr index_t format_version = 1;
inline constexpr const char* checkpoint_name = "checkpoint.h5";
inline constexpr const char* mask_name = "mask.h5";

/// An output's file, within the run's folder.
std::string output_name(std::size_t number);

/// All of a checkpoint but its arrays.
struct run_record {
  solver_state state;
  std::vector<double> output_times;
  std::vector<double> energy_rows;  ///< time and free energy, in turn
  std::vector<double> mean_rows;    ///< time, the last step and each field's mean, in turn
  /// Of a run that is resumed: the times of all its finished outputs, even those after the
  /// checkpoint.
  std::vector<double> finished_times = {};
};

/// Writes the format's version, the command and the case.
void describe(io::hdf5_file& file, const simulation_case& given);

/// Throws unless the file has a format that this release reads.
void check_version(const io::hdf5_file& file, const io::path& name);

/// The arrays are numbered as `any_solver::array` has them. Before the first step, the previous
/// ones are not read.
template <class T>
void write_checkpoint(io::hdf5_file& file, const simulation_case& given, const run_record& record,
                      std::span<const io::part_source<T>> arrays);

/// These read a folder's checkpoint. The first throws unless the case can go on from it.
run_record read_saved_record(const io::path& folder, const simulation_case& given);

template <class T>
void read_saved_array(const io::path& folder, const simulation_case& given, int number,
                      const io::corner& begin, view<T> part);

bool is_there(const io::path& file);

}  // namespace gridwright::run
