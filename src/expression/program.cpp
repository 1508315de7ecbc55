#include "expression/program.hpp"

#include <algorithm>
#include <ranges>

#include "core/axes.hpp"
#include "core/gpu.hpp"
#include "gridwright/formula_plan.hpp"
#include "stencil/prepare.hpp"

namespace gridwright {
namespace detail::formulas {
namespace {

using stencil::box;
using stencil::kernel_axis;
using kind = boundary::kind;

constexpr const char* operation_name = "stencil";

std::vector<shape> shapes_of(array_span arrays) {
  std::vector<shape> shapes;
  for (const number_view& each : arrays) shapes.push_back(each.extents);
  return shapes;
}

void check_count(const char* what, std::size_t found, std::size_t expected) {
  if (found != expected)
    fail(operation_name, "there are ", found, " ", what, ", expected ", expected);
}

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

}  // namespace

formula_results::formula_results(const std::vector<expression>& given) {
  if (given.empty() || given.size() > stencil::max_fields) {
    fail(operation_name, "there are ", given.size(), " results, expected 1 to ",
         stencil::max_fields);
  }
  // Threads may make plans of one formula, so its graph is only read.
  const std::shared_ptr<graph> owner = graph_of(given);
  source = *owner;
  for (const expression& each : given) {
    const bool is_constant = !access::internals(each).owner;
    nodes.push_back(source.as_number(node_in(is_constant ? source : *owner, each)));
  }
}

template <class T>
program<T>::program(const executor& where, formula_results results, array_span inputs,
                    array_span outputs, const stencil_options& options)
    : where_(where),
      results_(std::move(results)),
      options_(options),
      uses_(results_.source, results_.nodes),
      like_inputs_(inputs.begin(), inputs.end()),
      like_outputs_(outputs.begin(), outputs.end()),
      shapes_(shapes_of(inputs.first(min<std::size_t>(inputs.size(), stencil::max_fields))),
              shapes_of(outputs), uses_.only_for_walls, results_.source.rank, options.axes) {
  graph& source = results_.source;
  // Constants alone have no formula to count their fields.
  if (source.field_count == 0)
    source.field_count = min<int>(std::ssize(inputs), stencil::max_fields);
  check_count("inputs", inputs.size(), source.field_count);
  if (!outputs.empty()) check_count("outputs", outputs.size(), results_.nodes.size());
  const int rank = shapes_.grid.size();
  stencil::check_spacing(operation_name, options.spacing, rank);
  stencil::check_boundaries(operation_name, options.boundary, rank, false);
  if (options.memory_cap > 0)
    fail(operation_name, "memory_cap is set, but a formula is not streamed");
  for (const node_id id : source.reachable(results_.nodes)) {
    if (source[id].what != operation::bounded) continue;
    if (const int named = source.walls(source[id].number).least_rank; named > rank) {
      fail("with_boundary", "boundary names axis ", named - 1, ", expected 0 to ", rank - 1);
    }
  }
  std::vector<shape> distinct;
  for (std::size_t k = 0; k < results_.nodes.size(); ++k) {
    const shape& own = outputs.empty() ? shapes_.least : outputs[k].extents;
    groups_.push_back(static_cast<int>(std::ranges::find(distinct, own) - distinct.begin()));
    if (groups_.back() == std::ssize(distinct)) distinct.push_back(own);
    if (!outputs.empty() &&
        (outputs[k].type() != outputs[0].type() || outputs[k].type().is_boolean())) {
      fail(operation_name, "output ", k, " holds booleans or has another type than the first, ",
           "expected one number type for all");
    }
  }
  check_arrays(inputs, outputs);
  const stencil::stencil_input lead{shapes_.broadcast(inputs[shapes_.lead])};
  swapped_ = contiguous_axis(stencil::lay_out_stencil<T>(
      {operation_name, where_, rank, {}, {&lead, 1}, {}, boundaries(), options.spacing},
      shapes_.grid));
  if (outputs.empty()) sums_.emplace(where_, lead.array);
  const std::vector<bool> none_wide(source.parameter_count);
  variants_.emplace(none_wide, make_variant(none_wide));
}

template <class T>
void program<T>::check_arrays(array_span inputs, array_span outputs) {
  check_count("inputs", inputs.size(), like_inputs_.size());
  check_count("outputs", outputs.size(), like_outputs_.size());
  placement arrays(operation_name, where_, max_axes);
  const auto named = [](const char* name, array_span all, std::size_t i) {
    return argument{name, all[i], all.size() > 1 ? static_cast<int>(i) : -1};
  };
  const auto check = [&](const char* name, array_span all, array_span like) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      const argument own = named(name, all, i);
      check_shape(operation_name, own, like[i].extents);
      if (all[i].type() != like[i].type()) {
        fail(operation_name, own, " has another type than the plan was made for");
      }
      arrays.add(own);
    }
  };
  check("input", inputs, like_inputs_);
  check("output", outputs, like_outputs_);
  const bool has_one_pass = std::ranges::max(groups_) == 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const argument output = named("output", outputs, i);
    check_writable(operation_name, output);
    for (std::size_t j = 0; j < i; ++j)
      check_apart(operation_name, output, named("output", outputs, j));
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      (has_one_pass && !has_bit(uses_.shifted, j) ? check_apart_or_same : check_apart)(
          operation_name, output, named("input", inputs, j));
    }
  }
  where_ = arrays.settle();
}

template <class T>
auto program<T>::make_variant(const std::vector<bool>& wide_parameters) const -> variant {
  constexpr bool in_float = std::same_as<T, float>;
  const graph& source = results_.source;
  const int rank = shapes_.grid.size();
  variant made;
  for (pass& work : schedule(source, {results_.nodes, groups_, rank, shapes_.is_staggered(),
                                      options_, wide_nodes(source, in_float, wide_parameters)})) {
    // The kernels need an input, and follow the first one's layout.
    if (work.inputs.empty()) work.inputs.push_back({shapes_.lead});
    made.steps.push_back({std::move(work)});
  }
  // A wall has the extents of its owner, which a pass of the same round may store.
  for (const bool of_walls : {false, true}) {
    for (step& now : made.steps) {
      if ((now.work.kind == pass_kind::wall) != of_walls) continue;
      now.extents = extents_of(now.work, made);
      if (now.work.kind == pass_kind::results) continue;
      for (const int target : now.work.targets) {
        made.stored[target] = {now.work.kind, view<T>(nullptr, now.extents), {}, {}};
      }
    }
  }
  for (step& now : std::views::reverse(made.steps)) {
    now.region = region_of(now, made);
    check_reach_of_walls(now, made);
    for (const pass_input& input : now.work.inputs) {
      if (input.array < source.field_count) continue;
      box& needed = made.stored.at(input.array).needed;
      for (int axis = 0; axis < rank; ++axis) {
        const int k = kernel_axis(axis, rank);
        needed.begin[k] = min(needed.begin[k], now.region.begin[k] + min(input.lowest[axis], 0));
        needed.end[k] = max(needed.end[k], now.region.end[k] + max(input.highest[axis], 0));
      }
    }
  }
  for (step& now : made.steps) {
    kernel_request request{now.work, rank, swapped_, in_float, wide_parameters, {}, type_of<T>()};
    for (const pass_input& input : now.work.inputs) {
      const bool is_given = input.array < source.field_count;
      request.input_types.push_back(is_given ? like_inputs_[input.array].type() : type_of<T>());
    }
    if (now.work.kind != pass_kind::results) {
      for (const int target : now.work.targets) allocate(made.stored.at(target), now);
    } else {
      request.output_type = sums_ ? std::nullopt : std::optional(like_outputs_[0].type());
    }
    [[maybe_unused]] const auto like = problem_of(now, made, like_inputs_, like_outputs_, {});
    if constexpr (has_cuda) {
      if (where_.is_gpu()) now.code = kernel_on_gpu<T>(request, like);
    }
    if (where_.is_cpu()) now.code = kernel_on_cpu<T>(request);
  }
  return made;
}

template <class T>
shape program<T>::extents_of_array(int array, const variant& made) const {
  if (array >= results_.source.field_count) return made.stored.at(array).array.extents;
  return shapes_.extents_of(like_inputs_[array].extents, shapes_.greatest);
}

template <class T>
shape program<T>::extents_of(const pass& work, const variant& made) const {
  if (work.kind == pass_kind::results) {
    return sums_ ? shapes_.least : like_outputs_[work.targets[0]].extents;
  }
  if (work.kind == pass_kind::wall) return extents_of_array(work.owner, made);
  if (work.kind == pass_kind::shared || !shapes_.is_staggered()) return shapes_.greatest;
  if (work.owner >= 0 && !has_bit(uses_.only_for_walls, work.owner)) {
    return extents_of_array(work.owner, made);
  }
  const std::uint64_t read = results_.source.facts(work.roots[0]).fields & ~uses_.only_for_walls;
  shape found = shapes_.greatest;
  for (const bool checks : {false, true}) {
    for (std::size_t i = 0; i < like_inputs_.size(); ++i) {
      if (!has_bit(read, i)) continue;
      const shape own = shapes_.extents_of(like_inputs_[i].extents, found);
      if (checks && own != found) {
        fail("with_boundary", "the expression reads arrays of shapes ", own, " and ", found,
             ", expected like to name the field whose shape it has");
      }
      found = own;
    }
  }
  return found;
}

template <class T>
box program<T>::region_of(const step& now, const variant& made) const {
  const pass& work = now.work;
  const int rank = shapes_.grid.size();
  box region{{0, 0, 0}, {1, 1, 1}};
  for (int axis = 0; axis < rank; ++axis) {
    const int k = kernel_axis(axis, rank);
    index_t &begin = region.begin[k], &end = region.end[k];
    end = now.extents[shapes_.grid[axis]];
    if (work.kind == pass_kind::shared) {
      for (const int target : work.targets) {
        begin = min(begin, made.stored.at(target).needed.begin[k]);
        end = max(end, made.stored.at(target).needed.end[k]);
      }
    } else if (work.kind == pass_kind::wall && axis == work.axis) {
      begin = work.is_high ? end - 1 : 0;
      end = begin + 1;
    } else if (work.kind == pass_kind::results) {
      const index_t cells = shapes_.least[shapes_.grid[axis]];
      for (const node_id root : work.roots) {
        const node_facts& facts = results_.source.facts(root);
        if (options_.boundary.low(axis).mode == kind::interior) {
          begin = max<index_t>(begin, -facts.lowest[axis]);
        }
        if (options_.boundary.high(axis).mode == kind::interior) {
          end = min(end, cells - facts.highest[axis]);
        }
      }
      end = max(begin, end);
    }
  }
  return region;
}

/// A position that crossed two walls of one axis would meet a varying value twice.
template <class T>
void program<T>::check_reach_of_walls(const step& now, const variant& made) const {
  const int rank = shapes_.grid.size();
  for (const pass_input& input : now.work.inputs) {
    if (input.walls < 0 || shapes_.least.size() == 0) continue;
    const wall_set& around = results_.source.walls(input.walls);
    const auto varies = [this](const wall& own) {
      return own.amount != no_node && !results_.source.facts(own.amount).is_uniform();
    };
    if (std::ranges::none_of(around.sides | std::views::join, varies)) continue;
    for (int axis = 0; axis < rank; ++axis) {
      const int k = kernel_axis(axis, rank);
      const index_t size = extents_of_array(input.array, made)[shapes_.grid[axis]];
      const index_t reach = max(-now.region.begin[k] - input.lowest[axis],
                                now.region.end[k] + input.highest[axis] - size);
      const auto& [low, high] = around.sides[axis];
      if (low.amount == no_node && high.amount == no_node) continue;
      const bool mirrors = low.mode == kind::mirror || high.mode == kind::mirror;
      if (reach > size - (mirrors && size > 1 ? 1 : 0)) {
        fail("with_boundary", "the stencil reaches ", reach, " cells beyond axis ", axis,
             ", which has ", size, "; that is too far for walls whose values vary");
      }
    }
  }
}

/// It has the lead input's order of axes, and long rows start on cache lines.
template <class T>
void program<T>::allocate(stored_array& stored, const step& writer) const {
  constexpr index_t aligned = 128 / sizeof(T);
  const int rank = shapes_.grid.size();
  const axis_list order = memory_order(shapes_.broadcast(like_inputs_[shapes_.lead]));
  index_t size = 1, origin = 0;
  for (int place = order.size() - 1; place >= 0; --place) {
    const int axis = order[place];
    index_t begin = 0, end = writer.extents[axis];
    if (const auto* own = std::ranges::find(shapes_.grid, axis); own != shapes_.grid.end()) {
      const int k = kernel_axis(static_cast<int>(own - shapes_.grid.begin()), rank);
      begin = writer.region.begin[k];
      end = writer.region.end[k];
    }
    if (size == 1 && end - begin > 8 * aligned) {
      begin = -round_up(-begin, aligned);
      end = round_up(end, aligned);
    }
    const bool is_layer =
        writer.work.kind == pass_kind::wall && axis == shapes_.grid[writer.work.axis];
    stored.array.steps[axis] = is_layer ? 0 : size;
    origin -= begin * stored.array.steps[axis];
    size *= end - begin;
  }
  stored.memory = scratch<T>(where_, size);
  stored.array.data = size == 0 ? nullptr : stored.memory.data() + origin;
}

template <class T>
void program<T>::run(array_span inputs, array_span outputs, std::span<const double> parameters) {
  const profile_range traced(operation_name);
  // A formula whose results are all constants has lost its count of parameters.
  const auto count = static_cast<std::size_t>(results_.source.parameter_count);
  if (count > 0) check_count("parameters", parameters.size(), count);
  check_arrays(inputs, outputs);
  std::vector<bool> wide_parameters(count);
  std::vector<slot> slots(count);
  for (std::size_t i = 0; i < count; ++i) {
    wide_parameters[i] = std::same_as<T, float> && is_beyond_float(parameters[i]);
    slots[i] = std::same_as<T, double> || wide_parameters[i]
                   ? slot{.wide = parameters[i]}
                   : slot{.narrow = static_cast<float>(parameters[i])};
  }
  auto found = variants_.find(wide_parameters);
  if (found == variants_.end()) {
    found = variants_.emplace(wide_parameters, make_variant(wide_parameters)).first;
  }
  const variant& made = found->second;
  if (sums_ && made.steps.back().region.size() * shapes_.least.size() == 0) sums_->clear();
  if (shapes_.least.size() == 0) return;
  for (const step& now : made.steps) {
    run_step(now, made, problem_of(now, made, inputs, outputs, parameters), slots);
  }
}

template <class T>
stencil::stencil_problem<T> program<T>::problem_of(const step& now, const variant& made,
                                                   array_span inputs, array_span outputs,
                                                   std::span<const double> parameters) const {
  const graph& source = results_.source;
  const pass& work = now.work;
  const int rank = shapes_.grid.size();
  const auto is_of_kind = [&](const pass_input& input, pass_kind which) {
    return input.array >= source.field_count && made.stored.at(input.array).kind == which;
  };
  std::vector<stencil::stencil_input> read;
  read.reserve(work.inputs.size());
  for (const pass_input& input : work.inputs) {
    stencil::stencil_input& own = read.emplace_back();
    own.array = input.array >= source.field_count ? made.stored.at(input.array).array
                : work.kind == pass_kind::wall
                    ? shapes_.on_face(inputs[input.array], input.array, work.axis, now.extents)
                    : shapes_.broadcast(inputs[input.array]);
    if (is_of_kind(input, pass_kind::shared)) own.own_boundary = boundary::wrap();
    if (input.walls < 0) continue;
    own.own_boundary =
        boundaries_of(source, source.walls(input.walls), is_of_kind(input, pass_kind::wall), rank,
                      options_.spacing, parameters);
  }
  std::vector<number_view> written;
  for (const int target : work.targets) {
    if (work.kind != pass_kind::results) {
      written.push_back(made.stored.at(target).array);
    } else if (!sums_) {
      written.push_back(outputs[target]);
    }
  }

  stencil::stencil_problem<T> problem = stencil::lay_out_stencil<T>(
      {operation_name, where_, rank, {}, read, written, options_.boundary, options_.spacing},
      shapes_.grid);
  problem.region = now.region;
  for (std::size_t i = 0; i < work.inputs.size(); ++i) {
    stencil::field<T>& own = problem.inputs[i];
    for (int axis = 0; axis < rank; ++axis) {
      const int k = kernel_axis(axis, rank);
      own.reach.below[k] = -work.inputs[i].lowest[axis];
      own.reach.above[k] = work.inputs[i].highest[axis];
      own.rule[k].ghosts_present = is_of_kind(work.inputs[i], pass_kind::shared);
      problem.reach.below[k] = max(problem.reach.below[k], own.reach.below[k]);
      problem.reach.above[k] = max(problem.reach.above[k], own.reach.above[k]);
    }
  }
  return swapped_ == 2 ? std::move(problem) : with_swap(std::move(problem), swapped_);
}

template <class T>
void program<T>::run_step(const step& now, const variant& made,
                          const stencil::stencil_problem<T>& problem, std::vector<slot>& slots) {
  const pass& work = now.work;
  slots.resize(results_.source.parameter_count);
  for (const auto& [axis, start, past_array] : work.origins) {
    const index_t extent =
        past_array < 0 ? 0 : extents_of_array(past_array, made)[shapes_.grid[axis]];
    slots.push_back({.index = start - extent});
  }
  slots.emplace_back();  // A function object is never empty.
  std::optional<stencil::sum_target> sums;
  if (sums_ && work.kind == pass_kind::results) sums = sums_->target();
  stencil::for_each_launch<T>(problem, [&](const stencil::stencil_problem<T>& part) {
    now.code(part, slots.data(), sums ? &*sums : nullptr);
    if (sums) sums->adds = true;
  });
}

template class program<float>;
template class program<double>;

}  // namespace detail::formulas

template <class T>
formula_plan<T>::formula_plan(const executor& where, const std::vector<expression>& results,
                              const input_arrays& inputs, const output_arrays& outputs,
                              const stencil_options& options) {
  const detail::formulas::array_span written = detail::access::internals(outputs);
  detail::formulas::check_count("outputs", written.size(), results.size());
  program_ = std::make_unique<detail::formulas::program<T>>(
      where, detail::formulas::formula_results(results), detail::access::internals(inputs), written,
      options);
}

template <class T>
formula_plan<T>::formula_plan(formula_plan&&) noexcept = default;
template <class T>
formula_plan<T>& formula_plan<T>::operator=(formula_plan&&) noexcept = default;
template <class T>
formula_plan<T>::~formula_plan() = default;

template <class T>
void formula_plan<T>::run(const input_arrays& inputs, const output_arrays& outputs,
                          const std::vector<double>& parameters) {
  program_->run(detail::access::internals(inputs), detail::access::internals(outputs), parameters);
}

template <class T>
sum_formula_plan<T>::sum_formula_plan(const executor& where, const std::vector<expression>& results,
                                      const input_arrays& inputs, const stencil_options& options)
    : program_(std::make_unique<detail::formulas::program<T>>(
          where, detail::formulas::formula_results(results), detail::access::internals(inputs),
          detail::formulas::array_span(), options)) {}

template <class T>
sum_formula_plan<T>::sum_formula_plan(sum_formula_plan&&) noexcept = default;
template <class T>
sum_formula_plan<T>& sum_formula_plan<T>::operator=(sum_formula_plan&&) noexcept = default;
template <class T>
sum_formula_plan<T>::~sum_formula_plan() = default;

template <class T>
void sum_formula_plan<T>::run(const input_arrays& inputs, const std::vector<double>& parameters) {
  program_->run(detail::access::internals(inputs), {}, parameters);
}

template <class T>
std::vector<double> sum_formula_plan<T>::totals() const {
  program_->where().synchronize();
  return {program_->totals().begin(), program_->totals().end()};
}

template class formula_plan<float>;
template class formula_plan<double>;
template class sum_formula_plan<float>;
template class sum_formula_plan<double>;

}  // namespace gridwright
