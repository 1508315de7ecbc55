// A run's state as named numbers, which checkpoints and pickles store.
#pragma once

#include "gridwright/phase_field.hpp"

namespace gridwright::phase_field::detail {

/// Calls `visit(name, member)`. The state must have an entry for each of the named fields.
template <class Progress, class Visit>
void for_each_number(Progress& state, const std::vector<std::string>& fields, const Visit& visit) {
  visit("time", state.time);
  visit("start_time", state.start_time);
  visit("last_step", state.last_step);
  visit("next_step", state.next_step);
  visit("first_step", state.first_step);
  visit("start_energy", state.start_energy);
  visit("energy", state.energy);
  visit("energy_time", state.energy_time);
  visit("steps", state.steps);
  visit("next_survey", state.next_survey);
  visit("survey_interval", state.survey_interval);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    auto& own = state.fields[i];
    const auto of_field = [&](const char* name, auto& member) {
      visit((fields[i] + '.' + name).c_str(), member);
    };
    of_field("start_mean", own.start_mean);
    of_field("mean", own.mean);
    of_field("scale", own.scale);
    of_field("mobility", own.mobility);
    of_field("stiffness", own.stiffness);
    of_field("reaction", own.reaction);
  }
}

}  // namespace gridwright::phase_field::detail
