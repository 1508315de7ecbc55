#include "expression/adjoint_program.hpp"

#include <algorithm>
#include <bit>

#include "core/axes.hpp"
#include "expression/broadcast_sum.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright::detail::formulas {
namespace {

constexpr const char* adjoint_operation = "stencil's gradient";

std::vector<number_view> all_of(const adjoint_arrays& arrays) {
  std::vector<number_view> all;
  for (const array_span each : {arrays.fields, arrays.cotangents, arrays.gradients})
    all.insert(all.end(), each.begin(), each.end());
  return all;
}

number_view stretched(number_view array, const shape& extents) {
  array.extents = extents;
  array.steps = {};
  return array;
}

void set_to_zero(const executor& where, const raw_view& array) {
  const std::uint64_t zero = 0;
  algorithms::fill_items(where, array, &zero);
}

}  // namespace

template <class T>
adjoint_program<T>::adjoint_program(const executor& where, formula_results results,
                                    const adjoint_arrays& like, std::uint64_t wanted,
                                    const stencil_options& options, formula_use use)
    : where_(where),
      use_(use),
      wanted_(wanted),
      forward_(std::move(results), shapes_of(like.fields),
               shapes_of(use == formula_use::summed ? array_span() : like.cotangents),
               options.axes),
      adjoint_(forward_, wanted, edges_of(options), use == formula_use::looped),
      like_(all_of(like)) {
  check_count("gradients", like.gradients.size(), std::popcount(wanted));
  for (int i = 0; i < std::ssize(like.fields); ++i) {
    if (has_bit(wanted, i))
      check_shape(adjoint_operation, {"gradient", like.gradients[gradient_of(i)], i},
                  like.fields[i].extents);
  }
  if (forward_.shapes.least.size() == 0) return;
  zero_.assign(where_, std::array<T, 1>{});
  lay_out_sums(like);
  reserve();
  std::map<int, std::vector<node_id>> values;
  for (const adjoint_sum& each : adjoint_.sums) values[each.round].push_back(each.value);
  for (const auto& [round, nodes] : values) {
    formula_results own = forward_.results;
    own.source = adjoint_.source;
    own.nodes = nodes;
    own.beyond = adjoint_.beyond;
    own.known_numbers = forward_.uses.as_number;
    own.padded = adjoint_.running_sums;
    rounds_.try_emplace(round, where_, std::move(own), inputs_of(like), outputs_of(round, like),
                        stencil_options{adjoint_.sides, options.spacing, 0, forward_.shapes.grid},
                        true);
  }
}

template <class T>
void adjoint_program<T>::lay_out_sums(const adjoint_arrays& like) {
  const call_shapes& shapes = forward_.shapes;
  const axis_list order = memory_order(shapes.broadcast(like.fields[shapes.lead]));
  for (const adjoint_sum& own : adjoint_.sums) {
    stencil::separable_operator extension{adjoint_operation, where_,    own.extents,
                                          shapes.grid,       own.sides, {{1, {}}}};
    std::ranges::fill(extension.terms[0].along, stencil::shift_table(1, 0));
    stencil::box region{{}, {1, 1, 1}};
    for (int axis = 0; axis < shapes.grid.size(); ++axis) {
      const int k = stencil::kernel_axis(axis, shapes.grid.size());
      const index_t size = own.extents[shapes.grid[axis]];
      extension.terms[0].along[k] = stencil::shift_table(size, 0);
      region.begin[k] = -(extension.beyond.below[k] = adjoint_.beyond.below[axis]);
      region.end[k] = size + (extension.beyond.above[k] = adjoint_.beyond.above[axis]);
    }
    sum_array& made =
        sums_.emplace_back(sum_array{{own.extents, shapes.grid, region, order, 128 / sizeof(T)},
                                     stencil::transposed_edges(extension)});
    if (own.source < 0 || own.source >= std::ssize(like.fields) || !has_bit(wanted_, own.source) ||
        has_ghosts(adjoint_.beyond))
      continue;
    const number_view& gradient = like.gradients[gradient_of(own.source)];
    if (gradient.extents == own.extents && gradient.type() == type_of<T>())
      made.gradient = gradient_of(own.source);
  }
}

template <class T>
void adjoint_program<T>::reserve() {
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (sums_[i].gradient < 0) sums_[i].memory[0].reserve(where_, sums_[i].layout.size);
    if (evolves(i)) sums_[i].memory[1].reserve(where_, sums_[i].layout.size);
  }
}

template <class T>
int adjoint_program<T>::gradient_of(int input) const {
  return std::popcount(wanted_ & ((std::uint64_t{1} << input) - 1));
}

template <class T>
std::size_t adjoint_program<T>::sum_of_field(int field) const {
  return std::ranges::find(adjoint_.sums, field, &adjoint_sum::source) - adjoint_.sums.begin();
}

template <class T>
bool adjoint_program<T>::evolves(std::size_t sum) const {
  const int source = adjoint_.sums[sum].source;
  return use_ == formula_use::looped && source >= 0 && source < std::ssize(forward_.groups);
}

template <class T>
bool adjoint_program<T>::reads_any_of(std::size_t count) const {
  return std::ranges::any_of(adjoint_.sums, [&](const adjoint_sum& each) {
    return std::countr_zero(adjoint_.source.facts(each.value).fields) < static_cast<int>(count);
  });
}

template <class T>
bool adjoint_program<T>::accumulates(std::size_t sum) const {
  return use_ == formula_use::looped && adjoint_.sums[sum].source >= 0 && !evolves(sum);
}

/// The last step back writes the first of the two arrays.
template <class T>
number_view adjoint_program<T>::sum_view(std::size_t sum, const adjoint_arrays& arrays,
                                         bool is_earlier) const {
  const sum_array& own = sums_[sum];
  const index_t which = evolves(sum) ? (steps_left_ + int{is_earlier}) % 2 : 0;
  if (which == 0 && own.gradient >= 0) return arrays.gradients[own.gradient];
  return view<T>(own.memory[which].data() + own.layout.origin, adjoint_.sums[sum].extents,
                 own.layout.steps);
}

/// An input or its gradient, with all the extents that the formula reads it at.
template <class T>
number_view adjoint_program<T>::spread(const number_view& array, const adjoint_field& field) const {
  return field.what == adjoint_field::kind::face
             ? forward_.shapes.on_face(array, field.number, field.wall_axis, field.extents)
             : forward_.shapes.broadcast(array);
}

template <class T>
std::vector<number_view> adjoint_program<T>::inputs_of(const adjoint_arrays& arrays) const {
  using kind = adjoint_field::kind;
  const number_view zero = view<T>(zero_.data(), 1);
  const auto cotangent = [&](const adjoint_field& own) {
    if (use_ == formula_use::stored) return arrays.cotangents[own.number];
    if (use_ == formula_use::summed) return stretched(arrays.cotangents[own.number], own.extents);
    return sum_view(sum_of_field(own.number), arrays, true);
  };
  std::vector<number_view> found;
  found.reserve(adjoint_.fields.size());
  for (const adjoint_field& own : adjoint_.fields) {
    found.push_back(own.what == kind::zeros       ? stretched(zero, own.extents)
                    : own.what == kind::sum       ? sum_view(own.number, arrays)
                    : own.what == kind::cotangent ? cotangent(own)
                    : own.what == kind::face      ? spread(arrays.fields[own.number], own)
                    : has_bit(forward_.uses.only_for_walls, own.number)
                        ? zero
                        : arrays.fields[own.number]);
  }
  return found;
}

template <class T>
std::vector<number_view> adjoint_program<T>::outputs_of(int round,
                                                        const adjoint_arrays& arrays) const {
  std::vector<number_view> found;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (adjoint_.sums[i].round == round) found.push_back(sum_view(i, arrays));
  }
  return found;
}

template <class T>
void adjoint_program<T>::begin(const adjoint_arrays& arrays, index_t steps) {
  const std::vector<number_view> all = all_of(arrays);
  check_count("arrays", all.size(), like_.size());
  placement places(adjoint_operation, where_, max_axes);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const argument own = check_as_planned(adjoint_operation, "array", all, like_, i);
    places.add(own);
    if (i + arrays.gradients.size() < all.size()) continue;
    check_writable(adjoint_operation, own);
    for (std::size_t j = 0; j < i; ++j) {
      const int result = static_cast<int>(j) - static_cast<int>(arrays.fields.size());
      const bool replaces = use_ == formula_use::looped && result >= 0 &&
                            result < std::ssize(arrays.cotangents) && has_bit(wanted_, result) &&
                            i + arrays.gradients.size() == all.size() + gradient_of(result);
      (replaces ? check_apart_or_same : check_apart)(adjoint_operation, own,
                                                     stencil::one_of("array", all, j));
    }
  }
  steps_left_ = steps;
  reserve();
  for (std::size_t i = 0; i < sums_.size() && use_ == formula_use::looped; ++i) {
    const sum_array& own = sums_[i];
    if (accumulates(i)) {
      set_to_zero(where_, own.gradient >= 0 ? sum_view(i, arrays)
                                            : view<T>(own.memory[0].data(), own.layout.size));
    }
    if (!evolves(i)) continue;
    const number_view &given = arrays.cotangents[adjoint_.sums[i].source],
                      first = sum_view(i, arrays);
    if (!same_elements(given, first)) sum_to_broadcast(where_, given, first, false, partial_sums_);
  }
}

template <class T>
void adjoint_program<T>::step_back(const adjoint_arrays& arrays,
                                   std::span<const double> parameters) {
  --steps_left_;
  for (auto& [round, work] : rounds_) {
    work.run_passes(inputs_of(arrays), outputs_of(round, arrays), parameters);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (adjoint_.sums[i].round == round && (steps_left_ == 0 || !accumulates(i)))
        sums_[i].fold(sum_view(i, arrays), sum_view(i, arrays));
    }
  }
}

template <class T>
void adjoint_program<T>::finish(const adjoint_arrays& arrays) {
  std::vector<bool> is_set(arrays.gradients.size());
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (adjoint_.sums[i].source < 0) continue;
    const adjoint_field& field = adjoint_.fields[adjoint_.sums[i].source];
    if (!has_bit(wanted_, field.number)) continue;
    const int number = gradient_of(field.number);
    if (sums_[i].gradient < 0) {
      sum_to_broadcast(where_, sum_view(i, arrays), spread(arrays.gradients[number], field),
                       is_set[number], partial_sums_);
    }
    is_set[number] = true;
  }
  for (std::size_t i = 0; i < is_set.size(); ++i) {
    if (!is_set[i]) set_to_zero(where_, arrays.gradients[i]);
  }
}

template <class T>
adjoint_loop<T>::adjoint_loop(const executor& where, const formula_results& results,
                              const adjoint_arrays& like, std::uint64_t wanted,
                              std::vector<int> counting, const iterate_options& options)
    : where_(where),
      counting_(std::move(counting)),
      progress_(options.progress),
      backward_(where, results, like, wanted, {edges_of(options), options.spacing, 0, options.axes},
                formula_use::looped) {
  if (backward_.reads_any_of(like.cotangents.size()))
    forward_.emplace(where, results, like.fields, counting_, options);
}

// Each checkpoint takes a slot from the fields that follow it, so the segments shrink by a step at
// a time. Then s slots serve (s + 1)(s + 2) / 2 steps, and none is taken more than twice.
template <class T>
void adjoint_loop<T>::run(const adjoint_arrays& arrays, index_t steps,
                          std::span<const double> parameters) {
  const profile_range traced(adjoint_operation);
  if (steps < 0) fail("iterate", "steps is ", steps, ", expected 0 or more");
  backward_.begin(arrays, steps);
  const std::size_t evolving = arrays.cotangents.size();
  index_t slots = 0;
  while (forward_ && (slots + 1) * (slots + 2) / 2 < steps) ++slots;
  std::vector<number_view> kept;
  for (index_t i = 0; i < slots; ++i)
    kept.insert(kept.end(), arrays.fields.begin(), arrays.fields.begin() + evolving);
  kept = slots_.like(where_, kept);

  // Place 0 is the loop's input, and the slots follow.
  const auto slot = [&](index_t place) {
    return array_span(kept).subspan((place - 1) * evolving, evolving);
  };
  const auto fields_in = [&](index_t place) {
    std::vector<number_view> fields(arrays.fields.begin(), arrays.fields.end());
    if (forward_ && place > 0) std::ranges::copy(slot(place), fields.begin());
    return fields;
  };
  const auto parameters_at = [&](index_t step) {
    std::vector<double> values(parameters.begin(), parameters.end());
    for (const int each : counting_) values.at(each) += static_cast<double>(step);
    return values;
  };
  const auto advance = [&](index_t place, index_t step, index_t count) {
    forward_->iterate(fields_in(place), slot(place + 1), count, parameters_at(step));
  };
  std::vector<index_t> starts{0};
  for (index_t length = slots + 1; forward_ && starts.back() + length < steps; --length) {
    advance(std::ssize(starts) - 1, starts.back(), length);
    starts.push_back(starts.back() + length);
  }
  for (index_t end = steps; !starts.empty(); end = starts.back(), starts.pop_back()) {
    const index_t first = starts.back(), place = std::ssize(starts) - 1;
    for (index_t step = first; forward_ && step + 1 < end; ++step)
      advance(place + step - first, step, 1);
    for (index_t step = end - 1; step >= first; --step) {
      backward_.step_back({fields_in(place + step - first), arrays.cotangents, arrays.gradients},
                          parameters_at(step));
      if (progress_) progress_(steps - step);
    }
  }
  backward_.finish(arrays);
}

template class adjoint_program<float>;
template class adjoint_program<double>;
template class adjoint_loop<float>;
template class adjoint_loop<double>;

}  // namespace gridwright::detail::formulas
