// What a run starts from: its case, an earlier run's output, or its own checkpoint.
#pragma once

#include <functional>

#include "run/checkpoint.hpp"

namespace gridwright::run {

/// A process's part of the grid.
struct grid_block {
  io::corner begin;
  shape extents;
};

/// A block's arrays, on the host.
template <class T>
struct start_arrays {
  std::vector<buffer<T>> fields;
  std::vector<buffer<T>> previous;  ///< only with a state
  buffer<std::uint8_t> mask;
  double time = 0;
  std::optional<solver_state> state;
};

/// Is given what the user should know of a start that is not refused.
using note_taker = std::function<void(const std::string&)>;
inline void ignore_note(const std::string&) {}

/// Formulas are computed where the run will be.
template <class T>
start_arrays<T> new_start(const executor& where, const simulation_case& given,
                          const grid_block& block, const note_taker& noted = ignore_note);

template <class T>
start_arrays<T> saved_start(const io::path& folder, const simulation_case& given,
                            const solver_state& state, const grid_block& block);

// These are on the host, and are empty if the case has no mask.
buffer<std::uint8_t> new_mask(const executor& where, const simulation_case& given,
                              const grid_block& block, const note_taker& noted = ignore_note);
buffer<std::uint8_t> saved_mask(const io::path& folder, const simulation_case& given,
                                const grid_block& block);

/// `quartic(settings, arrays...)` and `general(settings, start)` call a solver's constructor.
template <class T, class Quartic, class General>
any_solver<T> make_solver(const simulation_case& given, const start_arrays<T>& start,
                          const Quartic& quartic, const General& general) {
  if (const auto* settings = std::get_if<phase_field::settings>(&given.settings)) {
    phase_field::initial_state<T> own{{start.fields.begin(), start.fields.end()},
                                      start.mask,
                                      start.time,
                                      {start.previous.begin(), start.previous.end()}};
    if (start.state) own.state = std::get<phase_field::progress>(*start.state);
    return general(*settings, own);
  }
  const auto& settings = std::get<cahn_hilliard::settings>(given.settings);
  const view<const T> field = start.fields[0];
  if (start.state) {
    return quartic(settings, field, start.previous[0].view(),
                   std::get<cahn_hilliard::progress>(*start.state));
  }
  if (start.time == 0) return quartic(settings, field);
  cahn_hilliard::progress state = quartic(settings, field).state();
  state.time = state.energy_time = start.time;
  return quartic(settings, field, field, state);
}

}  // namespace gridwright::run
