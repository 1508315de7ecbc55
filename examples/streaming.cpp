// A host array goes through the GPU in slabs, with an eighth of its size there at a time.
#include <gridwright/stencil.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const gw::shape cells(2048, 1024);
  const auto wave = [](double, double y, double x) {
    return std::cos(2 * pi * y) * std::cos(2 * pi * x);
  };
  const std::vector<double> input = sample(cells, wave);
  std::vector<double> output(input.size());
  const std::vector<double> mean{0, 0.25, 0, 0.25, 0, 0.25, 0, 0.25, 0};

  const std::size_t cap = input.size() * sizeof(double) / 8;
  gw::correlate_streamed(where, {input.data(), cells}, {mean.data(), {3, 3}},
                         {output.data(), cells}, {.memory_cap = cap, .periodic = true});

  const double gain = (std::cos(2 * pi / 2048) + std::cos(2 * pi / 1024)) / 2;
  const auto exact = [&](double z, double y, double x) { return gain * wave(z, y, x); };
  return matches("streamed", where, {output.data(), cells}, exact, 1e-14) ? 0 : 1;
}
