// Force and torque on immersed boxes, from a force density whose integrals are known.
#include <cstdio>
#include <gridwright/labels.hpp>

#include "example.hpp"

struct body {
  int label;
  double centre[3];  // x, y, z
  double half[3];
};

int main() {
  const gw::executor where = gw::executor::best();
  const gw::shape cells(64, 64, 64);
  const double h = 1.0 / 64, gravity = -9.5, swirl = 3;
  const body bodies[] = {{-3, {16 * h, 16 * h, 20 * h}, {8 * h, 4 * h, 6 * h}},
                         {7, {44 * h, 20 * h, 40 * h}, {5 * h, 9 * h, 3 * h}},
                         {1000000, {30 * h, 48 * h, 30 * h}, {12 * h, 7 * h, 10 * h}}};
  const auto body_at = [&](double z, double y, double x) -> const body* {
    for (const body& each : bodies) {
      if (std::abs(x - each.centre[0]) < each.half[0] &&
          std::abs(y - each.centre[1]) < each.half[1] &&
          std::abs(z - each.centre[2]) < each.half[2]) {
        return &each;
      }
    }
    return nullptr;
  };
  // A cell's share of `density(dx, dy)`, with the offsets from its body's centre.
  const auto share = [&](auto density) {
    return field(where, cells, [&](double z, double y, double x) {
      const body* own = body_at(z, y, x);
      return own ? h * h * h * density(x - own->centre[0], y - own->centre[1]) : 0;
    });
  };
  // The force is a swirl about z and a weight along it. The torque is r x f, with r in the plane.
  const auto force_x = share([&](double, double dy) { return -swirl * dy; });
  const auto force_y = share([&](double dx, double) { return swirl * dx; });
  const auto force_z = share([&](double, double) { return gravity; });
  const auto torque_z = share([&](double dx, double dy) { return swirl * (dx * dx + dy * dy); });
  const std::vector<double> marks = sample(cells, [&](double z, double y, double x) {
    return body_at(z, y, x) ? body_at(z, y, x)->label : 0;
  });
  const std::vector<int> whole(marks.begin(), marks.end());
  const auto labels = gw::to_buffer(where, gw::view(whole.data(), cells));

  const gw::vector_view<const double> force{force_x, force_y, force_z};
  const gw::label_totals<int> totals = gw::sum_by_label(where, labels, {force, torque_z});

  bool right = totals.rows() == 3;
  for (gw::index_t row = 0; right && row < 3; ++row) {
    const auto [a, b, c] = bodies[row].half;
    const double volume = 8 * a * b * c;
    // The polar moment of a box, less what the midpoint rule leaves out of it.
    const double torque = swirl * volume * ((a * a + b * b) / 3 - h * h / 6);
    std::printf("body %d: force (%g, %g, %g), torque %g about z\n", totals.labels[row],
                totals.sum(row, 0), totals.sum(row, 1), totals.sum(row, 2), totals.sum(row, 3));
    right = totals.labels[row] == bodies[row].label && totals.sum(row, 0) == 0 &&
            totals.sum(row, 1) == 0 && totals.sum(row, 2) == gravity * volume &&
            std::abs(totals.sum(row, 3) / torque - 1) < 1e-14;
  }
  return right ? 0 : 1;
}
