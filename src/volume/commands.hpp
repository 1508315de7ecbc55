// The work of the subcommands that read volumes. Options are text as the user typed it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gridwright/executor.hpp"

namespace gridwright::volume {

/// What applies to every input of a command. Each is empty if it was left out.
struct input_options {
  std::string shape;
  std::string dtype;
  std::string crop;
};

/// Told what is being done and, if that is known, how much of it.
using progress = std::function<void(const std::string& stage, std::optional<double> fraction)>;

struct outcome {
  std::string csv;
  /// Lines for the user, beside the result.
  std::vector<std::string> notes;
};

struct quantile_request {
  std::string volume;
  std::string fractions;
  std::string method = "linear";
  bool skip_nan = false;
  input_options inputs;
};

outcome find_quantiles(const executor& where, const quantile_request& given, const progress& show);

struct label_request {
  std::string labels;
  std::vector<std::string> fields;
  std::string background = "0";
  input_options inputs;
};

outcome sum_labels(const executor& where, const label_request& given, const progress& show);

struct gradient_request {
  std::string volume;
  std::string solid;
  std::string out;
  std::optional<std::string> field;
  std::string scheme = "mixed";
  std::string boundary = "reflect";
  std::string spacing = "1";
  std::string precision = "double";
  bool everywhere = false;
  input_options inputs;
};

/// Writes `out` and a picture beside it. The table gives the porosity.
outcome write_gradient(const executor& where, const gradient_request& given, const progress& show);

struct pore_request {
  std::string scan;
  std::optional<std::string> pore;
  std::optional<std::string> solid;
  std::optional<std::string> out;
  std::string denoise = "none";
  std::string connectivity = "6";
  std::string tortuosity;
  std::string spacing = "1";
  input_options inputs;
};

outcome measure_pores(const executor& where, const pore_request& given, const progress& show);

}  // namespace gridwright::volume
