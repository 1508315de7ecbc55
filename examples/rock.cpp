// From a noisy grey scan of a block with two straight bores, to its pores and their tortuosity.
#include <cmath>
#include <cstdio>
#include <gridwright/gridwright.hpp>
#include <vector>
namespace gw = gridwright;

int main() {
  const gw::shape extents{32, 24, 40};
  std::vector<std::uint8_t> scan(extents.size());
  for (gw::index_t i = 0; i < extents.size(); ++i) {
    const gw::index_t y = i / 40 % 24, x = i % 40;
    const bool is_bore = y >= 8 && y < 16 && x % 20 >= 6 && x % 20 < 14;
    const bool is_speck = y == 2 && i % 7 == 0;
    scan[i] = is_bore || is_speck ? 30 : 180;
  }
  const auto where = gw::executor::best();
  const auto grey = gw::to_buffer(where, gw::view(scan.data(), extents));
  gw::buffer<std::uint8_t> clean(where, extents);
  gw::buffer<int> labels(where, extents);

  gw::median_filter(where, grey, {3, 3, 3}, clean);
  const auto pores = gw::phase::between(0, gw::threshold_otsu(where, clean));
  const gw::index_t count = gw::label_components(where, clean, labels, {.phase = pores});
  gw::buffer<gw::region> table(where, count);
  gw::measure_regions(where, labels, clean, table);
  const double factor = gw::tortuosity(where, clean, {.phase = pores}).factor;

  const gw::region first = gw::to_vector(where, table).front();
  std::printf("%d pores, of tortuosity %g\n", static_cast<int>(count), factor);
  // The median rounds off each bore's four corners.
  return count == 2 && first.count == 1920 && std::abs(factor - 1) < 1e-6 ? 0 : 1;
}
