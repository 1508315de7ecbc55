// Whole steps of two models, each written as one formula.
#include <cmath>

#include "gridwright/formula_plan.hpp"
#include "harness.hpp"

namespace gridwright::bench {
namespace {

using velocity = std::array<int, 3>;

std::vector<velocity> d3q19() {
  std::vector<velocity> all;
  for (int k = 0; k < 27; ++k) {
    const velocity e{k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1};
    if (e[0] * e[1] * e[2] == 0) all.push_back(e);
  }
  return all;
}

/// The BGK collision of the populations that have arrived at a cell, for numbers or expressions.
template <class Value>
std::vector<Value> collided(const std::vector<Value>& arrived, const Value& rate) {
  const std::vector<velocity> lattice = d3q19();
  const auto add = [](std::optional<Value>& sum, int sign, const Value& term) {
    if (sign != 0) sum = !sum ? (sign > 0 ? term : -term) : sign > 0 ? *sum + term : *sum - term;
  };
  std::optional<Value> mass, momentum[3];
  for (std::size_t i = 0; i < lattice.size(); ++i) {
    add(mass, 1, arrived[i]);
    for (int a = 0; a < 3; ++a) add(momentum[a], lattice[i][a], arrived[i]);
  }
  const Value density = mass.value_or(0), volume = 1 / density;
  std::vector<Value> u, after;
  for (const auto& each : momentum) u.push_back(each.value_or(0) * volume);
  const Value at_rest = 1 - 1.5 * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
  for (std::size_t i = 0; i < lattice.size(); ++i) {
    const velocity& e = lattice[i];
    const int length = e[0] * e[0] + e[1] * e[1] + e[2] * e[2];
    const double weight = length == 0 ? 1.0 / 3 : length == 1 ? 1.0 / 18 : 1.0 / 36;
    std::optional<Value> along;
    for (int a = 0; a < 3; ++a) add(along, e[a], u[a]);
    const Value shape = along ? at_rest + *along * (3 + 4.5 * *along) : at_rest;
    after.push_back(arrived[i] + rate * (weight * density * shape - arrived[i]));
  }
  return after;
}

template <class T>
row time_lattice_boltzmann(const executor& where, const char* name) {
  constexpr index_t side = 256;
  constexpr double rate = 1.3, mean = 0.05, spread = 0.01;
  const shape cube(side, side, side);
  const std::vector<velocity> lattice = d3q19();
  formula step(3);
  std::vector<expression> arrived;
  std::vector<buffer<T>> before, after;
  for (const auto& [z, y, x] : lattice) {
    arrived.push_back(step.field()(-z, -y, -x));
    fill_noise(where, before.emplace_back(where, cube).view(), static_cast<int>(after.size()), mean,
               spread);
    fill_noise(where, after.emplace_back(where, cube).view(), 0, NAN);
  }
  formula_plan<T> plan(where, collided(arrived, step.parameter()), before, after,
                       {boundary::wrap()});
  row found{name, median_seconds(where, [&] { plan.run(before, after, {rate}); }),
            copy_seconds(where, std::ssize(lattice) * cube.size() * index_t{sizeof(T)})};

  for (const auto& [z, y] : {std::pair<index_t, index_t>(0, side - 1), {side / 3, side / 2}}) {
    std::vector<std::vector<T>> rows;
    rows.reserve(after.size());
    for (const buffer<T>& each : after) {
      rows.push_back(to_vector(where, each.view().slice(0, z, z + 1).slice(1, y, y + 1)));
    }
    for (index_t x = 0; x < side; ++x) {
      std::vector<double> values;
      values.reserve(lattice.size());
      for (const velocity& e : lattice) {
        values.push_back(mean + spread * noise((z - e[0] + side) % side, (y - e[1] + side) % side,
                                               (x - e[2] + side) % side,
                                               static_cast<int>(values.size())));
      }
      values = collided(values, rate);
      for (std::size_t i = 0; i < values.size(); ++i) {
        require(std::abs(rows[i][x] - values[i]) < (sizeof(T) == 8 ? 1e-14 : 1e-6),
                "a lattice-Boltzmann step differs from a plain loop");
      }
    }
  }
  for (const buffer<T>& each : after) {
    require(std::isfinite(total<T>(where, each)),
            "a lattice-Boltzmann step left outputs unwritten");
  }
  return found;
}

/// The explicit Cahn-Hilliard step.
row time_nested(const executor& where) {
  constexpr index_t side = 8192;
  constexpr double dt = 0.01;
  const auto laplacian = [](const expression& f) {
    return f(0, 1) + f(0, -1) + f(1, 0) + f(-1, 0) - 4 * f;
  };
  formula step(2);
  const expression c = step.field();
  buffer<double> before(where, {side, side}), after(where, {side, side});
  fill_noise(where, before.view(), 0);
  fill_noise(where, after.view(), 0, NAN);
  formula_plan<double> plan(where, {c + step.parameter() * laplacian(pow(c, 3) - c - laplacian(c))},
                            before, after, {boundary::wrap()});
  row found{"", median_seconds(where, [&] { plan.run(before, after, {dt}); }),
            copy_seconds(where, side * side * index_t{sizeof(double)})};

  const auto around = [](const auto& f, index_t y, index_t x) {
    return f(y, x + 1) + f(y, x - 1) + f(y + 1, x) + f(y - 1, x) - 4 * f(y, x);
  };
  const auto start = [](index_t y, index_t x) {
    return noise(0, (y + side) % side, (x + side) % side, 0);
  };
  const auto potential = [&](index_t y, index_t x) {
    return std::pow(start(y, x), 3) - start(y, x) - around(start, y, x);
  };
  require(std::isfinite(total<double>(where, after)), "a nested stencil left outputs unwritten");
  for (const index_t y : {index_t{0}, side / 2 + 1, side - 1}) {
    const std::vector<double> line = to_vector(where, after.view().slice(0, y, y + 1));
    for (index_t x = 0; x < side; ++x) {
      require(std::abs(line[x] - start(y, x) - dt * around(potential, y, x)) < 1e-13,
              "a nested stencil differs from a plain loop");
    }
  }
  return found;
}

}  // namespace

std::vector<benchmark> formula_benchmarks() {
  return {{"stencil-nested",
           [](const executor& where, const reporter& report) { report(time_nested(where)); }},
          {"lattice-boltzmann", [](const executor& where, const reporter& report) {
             report(time_lattice_boltzmann<float>(where, "float"));
             report(time_lattice_boltzmann<double>(where, "double"));
           }}};
}

}  // namespace gridwright::bench
