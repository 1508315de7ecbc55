#include "phase_field/equations.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "gridwright/formula_plan.hpp"

namespace gridwright::phase_field {
namespace detail {
namespace {

// A formula keeps every operation as it is written, so these leave out what changes nothing.

expression plus(const expression& a, const expression& b) {
  return is_zero(a) ? b : is_zero(b) ? a : a + b;
}

expression times(const expression& a, const expression& b) {
  return is_zero(a) || is_zero(b) ? 0 : constant_of(a) == 1 ? b : a * b;
}

/// The second, if the first is NaN.
expression greater_of(const expression& a, const expression& b) { return where(a > b, a, b); }

}  // namespace

equations::equations(const settings& given, const window& place, bool has_mask)
    : given_(given), place_(place), formula_(given.cells.rank()), coordinates_(max_rank, 0) {
  if (has_mask) mask_ = formula_.field();
  const int rank = given.cells.rank();
  for (int axis = 0; axis < rank; ++axis) {
    expression own = index(axis);
    if (const index_t count = given.cells[axis]; given.periodic[axis])
      own = where(own < 0, own + count, where(own >= count, own - count, own));
    coordinates_[rank - 1 - axis] = (own + 0.5) * spacing(given, axis) + given.origin[axis];
  }
  coordinates_.push_back(formula_.parameter());
}

expressions equations::level() {
  expressions fields;
  while (fields.size() < given_.fields.size()) fields.push_back(formula_.field());
  return fields;
}

expression equations::at(const expression& value, const expressions& u) const {
  return substitute(value, u, coordinates_);
}

expression equations::index(int axis) const {
  return plus(formula_.index(axis), place_.origin[axis]);
}

expression equations::shifted(const expression& value, int axis, int side) const {
  std::array<int, max_rank> offsets{};
  offsets[axis] = side;
  return value.shifted(std::span(offsets).first(given_.cells.rank()));
}

expression equations::touches(int axis, bool is_high) const {
  return is_high ? index(axis) >= given_.cells[axis] - 1 : index(axis) <= 0;
}

expression equations::across(int axis, int side, const expression& value, bool mirrored) const {
  const expression open = mask_ ? where(shifted(*mask_, axis, side), value, 0) : value;
  return mirrored || given_.periodic[axis] ? open : where(touches(axis, side > 0), 0, open);
}

expression equations::inside(const expression& value, const expression& other) const {
  return mask_ ? where(*mask_, value, other) : value;
}

expression equations::counted(const expression& value) const {
  expression own = inside(value);
  for (int axis = 0; axis < given_.cells.rank(); ++axis) {
    const index_t begin = place_.own_begin[axis], count = place_.own_extents[axis];
    if (count < given_.cells[axis])
      own = where(index(axis) >= begin && index(axis) < begin + count, own, 0);
  }
  return own;
}

expression equations::as_result(const expression& value) const {
  return constant_of(value) ? where(coordinates_.back() < 0, value, value) : value;
}

expression equations::variable(int field) const {
  return given_.variables[given_.variables.fields()[field]];
}

/// A held value lies half a cell away, and the gradient up to it is a wall's energy like any other.
template <class Part>
expression equations::local(const expressions& u, bool has_held, const Part& part) const {
  expression sum = at(part(given_.energy), u);
  for (const wall& side : given_.walls) {
    const int axis = side.axis;
    const double h = spacing(given_, axis);
    expression energy = side.energy;
    for (int field = 0; has_held && field < std::ssize(u); ++field) {
      if (const expression* value = held_value(given_, axis, side.is_high, field))
        energy = plus(energy, given_.fields[field].kappa / h * pow(variable(field) - *value, 2));
    }
    expressions on_wall = coordinates_;
    on_wall[given_.cells.rank() - 1 - axis] =
        given_.origin[axis] + (side.is_high ? given_.length[axis] : 0);
    const expression own = times(1 / h, substitute(part(energy), u, on_wall));
    if (!is_zero(own)) sum = plus(sum, where(touches(axis, side.is_high), own, 0));
  }
  return sum;
}

expression equations::squared_gradient(const expression& u) const {
  expression sum = 0;
  for (int axis = 0; axis < given_.cells.rank(); ++axis) {
    const expression slope =
        (1 / spacing(given_, axis)) * across(axis, 1, shifted(u, axis, 1) - u, true);
    sum = plus(sum, slope * slope);
  }
  return sum;
}

expression equations::density(const expressions& u) const {
  expression sum = local(u, true, [](const expression& energy) { return energy; });
  for (std::size_t i = 0; i < u.size(); ++i)
    sum = plus(sum, times(given_.fields[i].kappa / 2, squared_gradient(u[i])));
  return sum;
}

expression equations::potential(int field, const expressions& u) const {
  const expression& own = u[field];
  expression sum = local(
      u, true, [&](const expression& energy) { return differentiate(energy, variable(field)); });
  for (int axis = 0; axis < given_.cells.rank(); ++axis) {
    const auto rise = [&](int side) {
      return across(axis, side, shifted(own, axis, side) - own, true);
    };
    const double h = spacing(given_, axis);
    sum = plus(sum, times(-given_.fields[field].kappa / (h * h), rise(-1) + rise(1)));
  }
  return sum;
}

expression equations::mobility(int field, const expressions& u) const {
  const expression value = at(given_.fields[field].mobility, u);
  return where(value < 0, 0, value);
}

expression equations::mobility_beside(int field, expressions u, int axis, int side) const {
  expressions place = coordinates_;
  for (expressions* all : {&u, &place}) {
    for (expression& each : *all) each = shifted(each, axis, side);
  }
  const expression value = substitute(given_.fields[field].mobility, u, place);
  return where(value < 0, 0, value);
}

expression equations::rate(int field, const expressions& u, bool may_store_mobility) const {
  const phase_field::field& own = given_.fields[field];
  const expression mu = potential(field, u), m = mobility(field, u);
  expression sum = at(own.source, u);
  if (!own.conserved) return plus(sum, times(-m, mu));
  const std::optional<double> uniform = constant_of(m);
  for (int axis = 0; axis < given_.cells.rank(); ++axis) {
    const bool mirrored = given_.walls.empty() && !names(given_, coordinate_of(given_, axis));
    // The two cells of a face round its flux alike, which conserves the field.
    const auto flux = [&](int side) {
      const expression rise = shifted(mu, axis, side) - mu;
      const expression beside =
          may_store_mobility ? shifted(m, axis, side) : mobility_beside(field, u, axis, side);
      return across(axis, side, uniform ? rise : (beside + m) * rise, mirrored);
    };
    const double h = spacing(given_, axis);
    sum = plus(sum, times(uniform.value_or(0.5) / (h * h), flux(-1) + flux(1)));
  }
  return sum;
}

/// Any weights give a bound if each is the other's reciprocal. These do not depend on the units of
/// the fields.
double equations::coupling_weight(int field, int other) const {
  const double own = given_.fields[field].kappa, others = given_.fields[other].kappa;
  return own > 0 && others > 0 ? std::sqrt(own / others) : 1;
}

expression equations::stiffness(int field, const expressions& u) const {
  // The steps take the held values' part exactly.
  const auto curvature = [&](int other) {
    return local(u, false, [&](const expression& energy) {
      return differentiate(differentiate(energy, variable(field)), variable(other));
    });
  };
  const expression own = curvature(field);
  // Between two wells the curvature is about half of what the field will meet in them.
  expression bound = greater_of(-2 * own, own);
  for (int other = 0; other < std::ssize(u); ++other) {
    if (other != field)
      bound = plus(bound, times(coupling_weight(field, other), abs(curvature(other))));
  }
  const expression m = mobility(field, u);
  expression greatest = m;
  for (int face = 0; face < 2 * given_.cells.rank(); ++face) {
    const int axis = face / 2, side = face % 2 * 2 - 1;
    if (given_.fields[field].conserved && !constant_of(m))
      greatest = greater_of(
          across(axis, side, (mobility_beside(field, u, axis, side) + m) / 2, false), greatest);
  }
  return times(greatest, bound);
}

expression equations::reaction(int field, const expressions& u) const {
  // It is NaN if the source is not finite.
  const expression source = at(given_.fields[field].source, u);
  expression bound = source - source;  // NOLINT(misc-redundant-expression)
  for (int other = 0; other < std::ssize(u); ++other) {
    const expression slope = at(differentiate(given_.fields[field].source, variable(other)), u);
    bound = plus(bound, times(coupling_weight(field, other), abs(slope)));
  }
  return bound;
}

}  // namespace detail

template <class T>
void sample(const executor& where, const settings& given, const std::vector<expression>& formulas,
            const std::vector<view<T>>& outputs, double time,
            const std::array<index_t, max_rank>& corner) {
  using gridwright::detail::fail;
  check(given);
  if (formulas.size() != outputs.size())
    fail("sample", "there are ", outputs.size(), " outputs, expected ", formulas.size());
  if (formulas.empty()) return;
  detail::equations grid(given, {corner}, false);
  // The plan takes its shape from its inputs, which it does not read.
  const detail::expressions unused = grid.level();
  detail::expressions results;
  for (const expression& each : formulas) {
    if (detail::depends_on_fields(given, each))
      fail("sample", "a formula names a field, expected one of the place and the time");
    results.push_back(grid.as_result(grid.at(each, unused)));
  }
  const std::vector<view<T>> like(unused.size(), outputs[0]);
  formula_plan<double>(where, results, like, outputs).run(like, outputs, {time});
}

template void sample(const executor&, const settings&, const std::vector<expression>&,
                     const std::vector<view<float>>&, double, const std::array<index_t, max_rank>&);
template void sample(const executor&, const settings&, const std::vector<expression>&,
                     const std::vector<view<double>>&, double,
                     const std::array<index_t, max_rank>&);
template void sample(const executor&, const settings&, const std::vector<expression>&,
                     const std::vector<view<std::uint8_t>>&, double,
                     const std::array<index_t, max_rank>&);

}  // namespace gridwright::phase_field
