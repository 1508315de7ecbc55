// A Cahn-Hilliard step from a free energy that is given as text, between walls that let no mass by.
#include <gridwright/formula_plan.hpp>

#include "example.hpp"

int main(int count, char** words) try {
  const char* text = count > 1 ? words[1] : "(c^2 - 1)^2 / 4";
  const gw::executor where = gw::executor::best();
  gw::buffer<double> now = field(where, {48, 64}, [](double, double y, double x) {
    return 0.1 * std::cos(8 * pi * x) * std::cos(5 * pi * y) + 0.2 * x;
  });
  gw::buffer<double> next(where, now.shape());

  gw::formula model;
  const gw::expression c = model.field(), dt = model.parameter();
  const gw::expression energy = model.parse(text, {{"c", c}});
  const auto laplacian = [](const gw::expression& f) {
    return f(0, 1) + f(0, -1) + f(1, 0) + f(-1, 0) - 4 * f;
  };
  const gw::expression potential = gw::differentiate(energy, c) - laplacian(c);
  gw::formula_plan<double> step(where, {c + dt * laplacian(potential)}, now, next);
  step.run(now, next, {0.01});

  const gw::expression across = (pow(c(0, 1) - c, 2) + pow(c(1, 0) - c, 2)) / 2;
  gw::sum_formula_plan<double> measure(where, {c, energy + across}, now);
  const auto measured = [&] {
    measure.run(now, {0});
    return measure.totals();
  };
  const std::vector<double> before = measured();
  for (int i = 0; i < 2000; ++i) {
    step.run(now, next, {0.01});
    std::swap(now, next);
  }
  const std::vector<double> after = measured();
  std::printf("on %s: the mass went from %.12g to %.12g, and the energy from %.6g to %.6g\n",
              where.description().c_str(), before[0], after[0], before[1], after[1]);
  return std::abs(after[0] - before[0]) < 1e-10 && after[1] < before[1] ? 0 : 1;
} catch (const gw::error& fault) {
  std::fprintf(stderr, "%s\n", fault.what());
  return 1;
}
