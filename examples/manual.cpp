// The manual's short examples, each between its set-up and a check against a closed form.
#include <gridwright/gridwright.hpp>

#include "example.hpp"

namespace {

constexpr int n = 64;
const gw::shape square(n, n);

double wave(double, double, double x) { return std::sin(2 * pi * x); }

/// What the second difference multiplies that wave by.
const double bend = 2 * std::cos(2 * pi / n) - 2;

auto scaled_wave(double factor) {
  return [=](double z, double y, double x) { return factor * wave(z, y, x); };
}

bool calls(const gw::executor& where) {
  const auto u = field(where, square, wave);
  gw::buffer<double> r(where, square);
  const double h = 0.5;
  gw::laplacian(where, u, r, {.spacing = h, .periodic = true});
  const bool once = matches("one call", where, r, scaled_wave(bend / h / h), 1e-13);
  gw::fill(where, r, 0);

  const gw::laplacian_plan plan(where, u, {.spacing = h, .periodic = true});
  plan.run(u, r);
  return once && matches("a plan", where, r, scaled_wave(bend / h / h), 1e-13);
}

bool weights(const gw::executor& where) {
  const auto u = field(where, square, wave);
  gw::buffer<double> r(where, square);
  const std::vector<double> five_points{0, 1, 0, 1, -4, 1, 0, 1, 0};
  gw::correlate(where, u, {five_points.data(), {3, 3}}, r, {.periodic = true});
  return matches("weights", where, r, scaled_wave(bend), 1e-14);
}

bool batches(const gw::executor& where) {
  gw::buffer<std::uint8_t> images(where, {2, 4, 4, 3});
  gw::fill_sequence(where, images);
  gw::buffer<float> edges(where, images.shape());  // (count, height, width, channels)
  gw::laplacian(where, images, edges, {.axes = {1, 2}});
  return gw::count(where, edges, 0) == edges.size();
}

bool functions(const gw::executor& where) {
  const auto u = field(where, square, wave), s = field(where, square, scaled_wave(3));
  gw::buffer<double> a(where, square), b(where, square);
  const double rate = 0.25;
  using around = gw::neighbourhood<double, 2>;
  const auto step = [=] GRIDWRIGHT_FUNCTION(const around& f, double source, gw::position at) {
    const double laplacian = f(0, 1) + f(0, -1) + f(1, 0) + f(-1, 0) - 4 * f(0, 0);
    return gw::values{f(0, 0) + rate * laplacian + source, static_cast<double>(at.x)};
  };
  gw::apply_stencil(where, gw::reach<1, 1>{}, step, gw::inputs(u, gw::pointwise(s)),
                    gw::outputs(a, b), {.periodic = true});
  const auto column = [](double, double, double x) { return n * x - 0.5; };
  return matches("a function", where, a, scaled_wave(4 + rate * bend), 1e-14) &&
         matches("its position", where, b, column, 0);
}

bool banded(const gw::executor& where) {
  auto u = field(where, square, wave);
  const auto change = field(where, square, wave);
  const std::vector<double> lower(n, -1), centre(n, 3), upper(n, -1);
  gw::banded_factor along_x(where, {lower, centre, upper}, u, {.axis = 1, .periodic = true});
  along_x.solve(change, u, {1.0, u});  // u += inverse(A) change
  along_x.check();
  return matches("a solve", where, u, scaled_wave(1 + 1 / (1 - bend)), 1e-14);
}

bool lattice(const gw::executor& where) {
  const gw::shape cube(16, 16, 16);
  const auto phi = field(where, cube, [](double z, double y, double x) { return x + 2 * y + z; });
  gw::buffer<double> gx(where, cube), gy(where, cube), gz(where, cube), r(where, cube);
  const gw::index_t inner = 12 * 12 * 12;
  const auto slopes = [&] { return gw::count(where, gy, 2.0 / 16, {.tolerance = 1e-14}); };
  gw::fill(where, gy, 0);
  gw::fill(where, r, 1);
  gw::lattice_gradient(where, phi, {gx, gy, gz}, {.scheme = gw::lattice_scheme::mixed});
  gw::lattice_laplacian(where, phi, r);
  const bool whole =
      slopes() == inner && gw::count(where, r, 0, {.tolerance = 1e-14}) == 14 * 14 * 14;

  gw::buffer<std::uint8_t> rock(where, cube);
  gw::fill(where, rock, 0);
  gw::fill(where, rock.view().slice(0, 0, 8), 255);
  gw::fill(where, gy, 0);
  const gw::site_list sites = gw::lattice_sites(where, rock, 255, {.halo = 2, .reach = 2});
  const gw::lattice_gradient_plan plan(where, phi, sites);
  plan.run(phi, {gx, gy, gz}, sites.interior());  // while the halos travel
  plan.run(phi, {gx, gy, gz}, sites.near_faces());
  return whole && slopes() == inner / 2;
}

bool selection(const gw::executor& where) {
  gw::buffer<double> a(where, 2001), three_values(where, 3), values(where, 1000);
  gw::buffer<int> indices(where, 1000);
  gw::fill_sequence(where, a, -1500);
  gw::workspace space(where);
  const double middle = gw::median(where, a);             // waits
  gw::quantile(space, a, {0.1, 0.5, 0.9}, three_values);  // stays on the device
  gw::topk(space, a, 1000, values, indices, {.magnitude = true});
  return middle == -500 &&
         gw::to_vector(where, three_values) == std::vector<double>{-1300, -500, 300} &&
         gw::to_vector(where, values)[0] == -1500 && gw::to_vector(where, indices)[999] == 999;
}

bool sums(const gw::executor& where) {
  auto labels = gw::to_buffer(where, std::vector{7, 0, 7, 7, 2});
  const auto force_x = gw::to_buffer(where, std::vector{1e16, 5.0, 1.0, -1e16, 0.5});
  const auto &force_y = force_x, &force_z = force_x, &torque_z = force_x;
  const gw::vector_view<const double> force{force_x, force_y, force_z};
  const gw::label_totals<int> totals = gw::sum_by_label(where, labels, {force, torque_z});

  const gw::index_t most_labels = 8;
  gw::sum_by_label_plan plan(where, labels, {force, torque_z}, most_labels, {.clear_labels = true});
  plan.run(labels, {force, torque_z});
  return totals.labels == std::vector{2, 7} && totals.sum(1, 3) == 1 &&
         plan.totals().sums == totals.sums && gw::count(where, labels, 0) == 5;
}

}  // namespace

int main() {
  const gw::executor where = gw::executor::best();
  const bool right = calls(where) && weights(where) && batches(where) && functions(where) &&
                     banded(where) && lattice(where) && selection(where) && sums(where);
  std::printf("The manual's examples are %s\n", right ? "right" : "WRONG");
  return right ? 0 : 1;
}
