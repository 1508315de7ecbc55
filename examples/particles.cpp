// Orders particles by 64-bit Morton code, and compacts the live ones with a scan.
#include <cstdio>
#include <gridwright/algorithms.hpp>
#include <random>

namespace gw = gridwright;

struct point {
  float x, y, z;
};

/// Interleaves 21 bits of each coordinate, which lies in [0, 1).
std::uint64_t morton_code(const point& at) {
  std::uint64_t code = 0;
  for (int bit = 20; bit >= 0; --bit) {
    for (const float coordinate : {at.z, at.y, at.x}) {
      code = code << 1 | (static_cast<std::uint64_t>(coordinate * (1 << 21)) >> bit & 1);
    }
  }
  return code;
}

bool is_alive(const point& at) { return at.x + at.y < 1; }

int main() {
  const gw::executor where = gw::executor::best();
  const gw::index_t count = 100000;
  std::mt19937 engine(1);
  const auto coordinate = [&] { return static_cast<float>(engine() >> 8) * 0x1p-24F; };
  std::vector<point> start(count);
  std::vector<std::uint64_t> start_codes(count);
  std::vector<std::uint8_t> start_alive(count);
  for (gw::index_t i = 0; i < count; ++i) {
    start[i] = {coordinate(), coordinate(), coordinate()};
    start_codes[i] = morton_code(start[i]);
    start_alive[i] = is_alive(start[i]) ? 1 : 0;
  }
  auto positions = gw::to_buffer(where, start);
  auto codes = gw::to_buffer(where, start_codes);
  auto alive = gw::to_buffer(where, start_alive);
  gw::buffer<int> ids(where, count), new_places(where, count);

  gw::workspace space(where);
  gw::fill_sequence(space, ids);
  gw::sort_by_key(space, codes, codes,
                  {gw::in_place(positions), gw::in_place(ids), gw::in_place(alive)});
  // The scan says where each live particle goes, which is what a list of contacts needs to know.
  gw::exclusive_scan(space, alive, new_places);
  const gw::index_t left = gw::compact(
      space, alive, {gw::in_place(positions), gw::in_place(ids), gw::in_place(new_places)});
  space.check();

  const std::vector<point> found = gw::to_vector(where, positions);
  const std::vector<int> found_ids = gw::to_vector(where, ids);
  const std::vector<int> places = gw::to_vector(where, new_places);
  bool right = left == std::ranges::count_if(start, is_alive);
  for (gw::index_t i = 0; i < left; ++i) {
    right = right && is_alive(found[i]) && places[i] == i &&
            morton_code(found[i]) == start_codes[found_ids[i]] &&
            (i == 0 || morton_code(found[i - 1]) <= morton_code(found[i]));
  }
  std::printf("particles on %s: %lld of %lld are left, %s\n", where.description().c_str(),
              static_cast<long long>(left), static_cast<long long>(count),
              right ? "in Morton order" : "WRONGLY");
  return right ? 0 : 1;
}
