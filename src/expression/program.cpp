#include "expression/program.hpp"

#include <algorithm>

#include "core/axes.hpp"
#include "core/gpu.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::detail::formulas {
namespace {

using kind = boundary::kind;

constexpr const char* operation_name = "stencil";

/// An input's own walls. Those whose values vary hold 0; see `schedule.cpp`. An array of such
/// values, `of_wall`, is folded as its field is, with no signs or amounts. Without parameters,
/// all hold 0.
boundaries boundaries_of(const graph& source, const wall_set& around, bool of_wall, int rank,
                         const per_axis<double>& spacing, std::span<const double> parameters) {
  boundaries sides;
  for (int axis = 0; axis < rank; ++axis) {
    const auto side = [&](const wall& own) -> boundary {
      if (own.amount == no_node) return {own.mode};
      if (of_wall) return boundary::reflect();
      if (!source.facts(own.amount).is_uniform() || std::ssize(parameters) < source.parameter_count)
        return {own.mode};
      const bool rescales = own.mode == kind::gradient && around.spacing[axis] > 0;
      return {own.mode, source.value_of(own.amount, parameters) *
                            (rescales ? around.spacing[axis] / spacing[axis] : 1)};
    };
    sides = sides.with(axis, side(around.sides[axis][0]), side(around.sides[axis][1]));
  }
  return sides;
}

/// A wall's value or gradient is meant for the fields, and would turn a mask into numbers.
boundaries boundaries_of_mask(boundaries sides, int rank) {
  const auto side = [](const boundary& own) {
    return own.mode == kind::value || own.mode == kind::gradient ? boundary::reflect() : own;
  };
  for (int axis = 0; axis < rank; ++axis) {
    sides = sides.with(axis, side(sides.low(axis)), side(sides.high(axis)));
  }
  return sides;
}

}  // namespace

std::vector<shape> shapes_of(array_span arrays) {
  std::vector<shape> shapes;
  for (const number_view& each : arrays) shapes.push_back(each.extents);
  return shapes;
}

void check_count(const char* what, std::size_t found, std::size_t expected) {
  if (found == expected) return;
  fail(operation_name, "there are ", found, " ", what, ", expected ", expected);
}

argument check_as_planned(const char* operation, const char* name, array_span all, array_span like,
                          std::size_t i) {
  const argument own = stencil::one_of(name, all, i);
  check_shape(operation, own, like[i].extents);
  if (all[i].type() != like[i].type())
    fail(operation, own, " has another type than the plan was made for");
  return own;
}

template <class T>
program<T>::program(const executor& where, formula_results results, array_span inputs,
                    array_span outputs, const stencil_options& options, bool is_for_loop)
    : where_(where),
      formula_(std::move(results), shapes_of(inputs), shapes_of(outputs), options.axes),
      options_(options),
      like_inputs_(inputs.begin(), inputs.end()),
      like_outputs_(outputs.begin(), outputs.end()) {
  const call_shapes& shapes = formula_.shapes;
  const int rank = shapes.grid.size();
  stencil::check_spacing(operation_name, options.spacing, rank);
  stencil::check_boundaries(operation_name, edges_of(options), rank, false);
  if (options.memory_cap > 0)
    fail(operation_name, "memory_cap is set, but a formula is not streamed");
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].type() == outputs[0].type() && !outputs[k].type().is_boolean()) continue;
    fail(operation_name, "output ", k, " holds booleans or has another type than the first, ",
         "expected one number type for all");
  }
  if (!is_for_loop) check_arrays(inputs, outputs);
  const stencil::stencil_input lead{shapes.broadcast(inputs[shapes.lead])};
  swapped_ = contiguous_axis(stencil::lay_out_stencil<T>(
      {operation_name, where_, rank, {}, {&lead, 1}, {}, boundaries(), options.spacing},
      shapes.grid));
  const std::vector<bool> none_wide(formula_.results.source.parameter_count);
  const variant& made = variants_.emplace(none_wide, make_variant(none_wide)).first->second;
  if (!outputs.empty()) return;
  double* next = sums_.emplace(where_, lead.array).target().total;
  totals_.resize(formula_.groups.size());
  for (const placed_pass& now : made.layout.passes) {
    if (now.work.kind != pass_kind::results) continue;
    for (const int target : now.work.targets) totals_[target] = next++;
  }
}

template <class T>
void program<T>::check_arrays(array_span inputs, array_span outputs) {
  check_count("inputs", inputs.size(), like_inputs_.size());
  check_count("outputs", outputs.size(), like_outputs_.size());
  placement arrays(operation_name, where_, max_axes);
  const auto check = [&](const char* name, array_span all, array_span like) {
    for (std::size_t i = 0; i < all.size(); ++i)
      arrays.add(check_as_planned(operation_name, name, all, like, i));
  };
  check("input", inputs, like_inputs_);
  check("output", outputs, like_outputs_);
  const bool has_one_pass = std::ranges::max(formula_.groups) == 0;
  const std::vector<address_range> read(inputs.begin(), inputs.end()),
      written(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const argument output = stencil::one_of("output", outputs, i);
    check_writable(operation_name, output);
    for (std::size_t j = 0; j < i; ++j) {
      if (written[i].meets(written[j]))
        check_apart(operation_name, output, stencil::one_of("output", outputs, j));
    }
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (!written[i].meets(read[j])) continue;
      (has_one_pass && !has_bit(formula_.uses.shifted, j) ? check_apart_or_same : check_apart)(
          operation_name, output, stencil::one_of("input", inputs, j));
    }
  }
  where_ = arrays.settle();
}

template <class T>
std::uint64_t program<T>::single_numbers() const {
  std::uint64_t found = 0;
  for (int i = 0; i < std::ssize(like_inputs_); ++i) {
    const number_view& own = like_inputs_[i];
    if (formula_.results.source.is_flat_field(i) && own.extents.size() == 1 &&
        own.type() == type_of<T>() && (where_.is_cpu() || !locate(own.data).on_host()))
      found |= std::uint64_t{1} << i;
  }
  return found;
}

template <class T>
auto program<T>::make_variant(const std::vector<bool>& wide_parameters) const -> variant {
  constexpr bool in_float = std::same_as<T, float>;
  const graph& source = formula_.results.source;
  const call_shapes& shapes = formula_.shapes;
  const int rank = shapes.grid.size();
  variant made{
      {formula_,
       schedule(source, {formula_.results.nodes, formula_.groups, rank,
                         shapes.is_staggered() || has_ghosts(formula_.results.beyond), options_,
                         wide_nodes(source, in_float, wide_parameters), single_numbers()}),
       edges_of(options_), memory_order(shapes.broadcast(like_inputs_[shapes.lead])),
       128 / sizeof(T)}};
  made.reserve(where_);
  for (const placed_pass& now : made.layout.passes) {
    const auto like = problem_of(now, made, like_inputs_, like_outputs_, {});
    const kernel_request request = request_for(now.work, wide_parameters, like);
    if constexpr (has_cuda) {
      if (where_.is_gpu()) made.kernels.push_back(kernel_on_gpu<T>(request, like));
    }
    if (where_.is_cpu()) made.kernels.push_back(kernel_on_cpu<T>(request));
  }
  return made;
}

template <class T>
kernel_request program<T>::request_for(const pass& work, const std::vector<bool>& wide_parameters,
                                       const stencil::stencil_problem<T>& like) const {
  return {work,
          formula_.shapes.grid.size(),
          swapped_,
          std::same_as<T, float>,
          wide_parameters,
          like.input_types,
          like.output_count > 0 ? std::optional(like.output_type) : std::nullopt};
}

template <class T>
number_view program<T>::stored_view(const variant& made, int array) const {
  const stored_array& own = made.layout.stored.at(array);
  return view<T>(made.buffers[own.buffer].data() + own.origin, own.extents, own.steps);
}

template <class T>
stencil::stencil_input program<T>::input_of(const placed_pass& now, const pass_input& input,
                                            const variant& made, array_span inputs,
                                            std::span<const double> parameters) const {
  const graph& source = formula_.results.source;
  const call_shapes& shapes = formula_.shapes;
  const bool is_stored = input.array >= std::ssize(inputs);
  stencil::stencil_input own{
      is_stored ? stored_view(made, input.array)
      : now.work.kind == pass_kind::wall
          ? shapes.on_face(inputs[input.array], input.array, now.work.axis, now.extents)
      : takes_broadcast_ ? inputs[input.array]
                         : shapes.broadcast(inputs[input.array])};
  if (input.walls >= 0) {
    const bool of_wall = is_stored && made.layout.stored.at(input.array).kind == pass_kind::wall;
    own.own_boundary = boundaries_of(source, source.walls(input.walls), of_wall, shapes.grid.size(),
                                     options_.spacing, parameters);
  } else if (is_stored || has_bit(formula_.results.padded, input.array)) {
    own.own_boundary = boundary::wrap();  // It holds its ghosts, which no rule must change.
  } else if (source.is_flat_field(input.array)) {
    own.own_boundary = boundaries_of_flat(edges_of(options_), shapes.grid.size());
  } else if (!has_bit(formula_.uses.as_number, input.array)) {
    own.own_boundary = boundaries_of_mask(edges_of(options_), shapes.grid.size());
  }
  return own;
}

template <class T>
stencil::stencil_problem<T> program<T>::problem_of(const placed_pass& now, const variant& made,
                                                   array_span inputs, array_span outputs,
                                                   std::span<const double> parameters) const {
  const pass& work = now.work;
  const axis_list& grid = formula_.shapes.grid;
  std::vector<stencil::stencil_input> read;
  read.reserve(work.inputs.size());
  for (const pass_input& input : work.inputs)
    read.push_back(input_of(now, input, made, inputs, parameters));
  std::vector<number_view> written;
  for (const int target : work.targets) {
    if (work.kind != pass_kind::results) {
      written.push_back(stored_view(made, target));
    } else if (!outputs.empty()) {
      written.push_back(outputs[target]);
    }
  }
  stencil::stencil_problem<T> problem = stencil::lay_out_stencil<T>({operation_name,
                                                                     where_,
                                                                     grid.size(),
                                                                     {},
                                                                     read,
                                                                     written,
                                                                     edges_of(options_),
                                                                     options_.spacing},
                                                                    grid);
  problem.region = now.region;
  for (std::size_t i = 0; i < work.inputs.size(); ++i) {
    const pass_input& input = work.inputs[i];
    stencil::field<T>& own = problem.inputs[i];
    for (int axis = 0; axis < grid.size(); ++axis) {
      const int k = stencil::kernel_axis(axis, grid.size());
      own.reach.below[k] = -input.lowest[axis];
      own.reach.above[k] = input.highest[axis];
      own.rule[k].ghosts_present =
          input.walls < 0 &&
          (input.array >= std::ssize(inputs) || has_bit(formula_.results.padded, input.array));
      problem.reach.below[k] = max(problem.reach.below[k], own.reach.below[k]);
      problem.reach.above[k] = max(problem.reach.above[k], own.reach.above[k]);
    }
  }
  return swapped_ == 2 ? std::move(problem) : with_swap(std::move(problem), swapped_);
}

template <class T>
std::vector<bool> program<T>::wide_among(std::span<const double> parameters) const {
  // A formula whose results are all constants has lost its count of parameters.
  std::vector<bool> is_wide(formula_.results.source.parameter_count);
  if (!is_wide.empty()) check_count("parameters", parameters.size(), is_wide.size());
  for (std::size_t i = 0; i < is_wide.size(); ++i)
    is_wide[i] = std::same_as<T, float> && is_beyond_float(parameters[i]);
  return is_wide;
}

template <class T>
auto program<T>::variant_for(const std::vector<bool>& wide_parameters) -> const variant& {
  const auto found = variants_.find(wide_parameters);
  if (found != variants_.end()) return found->second;
  return variants_.emplace(wide_parameters, make_variant(wide_parameters)).first->second;
}

template <class T>
std::vector<slot> program<T>::slots_of(const variant& made, const pass& work, array_span inputs,
                                       std::span<const double> parameters) const {
  std::vector<slot> slots;
  for (const double value : parameters.first(formula_.results.source.parameter_count)) {
    const bool is_wide = std::same_as<T, double> || is_beyond_float(value);
    slots.push_back(is_wide ? slot{.wide = value} : slot{.narrow = static_cast<float>(value)});
  }
  for (const auto& [axis, start, past_array] : work.origins) {
    if (axis < 0) {
      slots.push_back({.index = reinterpret_cast<std::intptr_t>(inputs[start].data)});
      continue;
    }
    const int along = formula_.shapes.grid[axis];
    const index_t past =
        past_array < 0 ? 0 : made.layout.extents_of_array(formula_, past_array)[along];
    slots.push_back({.index = start - past});
  }
  slots.emplace_back();  // A function object is never empty.
  return slots;
}

template <class T>
void program<T>::run(array_span inputs, array_span outputs, std::span<const double> parameters) {
  const profile_range traced(operation_name);
  check_arrays(inputs, outputs);
  run_passes(inputs, outputs, parameters);
}

template <class T>
void program<T>::run_passes(array_span inputs, array_span outputs,
                            std::span<const double> parameters) {
  const variant& made = variant_for(wide_among(parameters));
  made.reserve(where_);
  const std::vector<placed_pass>& passes = made.layout.passes;
  const bool is_empty = formula_.shapes.least.size() == 0;
  const auto has_no_cells = [](const placed_pass& now) { return now.region.size() == 0; };
  if (sums_ && (is_empty || std::ranges::any_of(passes, has_no_cells))) sums_->clear();
  // Every pass is checked before any writes.
  std::vector<stencil::stencil_problem<T>> problems;
  problems.reserve(passes.size());
  for (const placed_pass& now : passes)
    problems.push_back(problem_of(now, made, inputs, outputs, parameters));

  for (std::size_t i = 0; i < passes.size() && !is_empty; ++i) {
    const pass& work = passes[i].work;
    const std::vector<slot> slots = slots_of(made, work, inputs, parameters);
    std::optional<stencil::sum_target> sums;
    if (sums_ && work.kind == pass_kind::results) {
      sums.emplace(sums_->target()).total = totals_[work.targets[0]];
    }
    stencil::for_each_launch<T>(problems[i], [&](const stencil::stencil_problem<T>& part) {
      made.kernels[i](part, slots.data(), sums ? &*sums : nullptr);
      if (sums) sums->adds = true;
    });
  }
}

template class program<float>;
template class program<double>;

}  // namespace gridwright::detail::formulas
