// Fills, gathers, compaction, and the algorithms on a user's type. nvcc compiles it if it is there.
#include "gridwright/algorithms.hpp"
#include "order_truth.hpp"

namespace gridwright::testing {

struct triple {
  GRIDWRIGHT_FUNCTION bool operator==(const triple& other) const {
    return x == other.x && y == other.y && z == other.z;
  }
  GRIDWRIGHT_FUNCTION bool operator<(const triple& other) const { return x < other.x; }
  GRIDWRIGHT_FUNCTION triple operator+(const triple& other) const {
    return {x + other.x, y + other.y, z + other.z};
  }
  GRIDWRIGHT_FUNCTION triple operator*(index_t times) const {
    const auto factor = static_cast<float>(times);
    return {x * factor, y * factor, z * factor};
  }

  float x, y, z;
};

struct higher_y {
  GRIDWRIGHT_FUNCTION bool operator()(const triple& a, const triple& b) const { return a.y > b.y; }
};

struct same_z {
  GRIDWRIGHT_FUNCTION bool operator()(const triple& a, const triple& b) const { return a.z == b.z; }
};

struct is_odd {
  GRIDWRIGHT_FUNCTION bool operator()(int value) const { return value % 2 != 0; }
};

namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Particles);

std::vector<triple> random_triples(dice& random, index_t count) {
  const auto coordinate = [&] { return static_cast<float>(random.between(-20, 20)); };
  std::vector<triple> all(count);
  for (triple& each : all) each = {coordinate(), coordinate(), coordinate()};
  return all;
}

template <class T>
std::vector<T> pick(const std::vector<T>& values, const std::vector<index_t>& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const index_t at : positions) picked.push_back(values[at]);
  return picked;
}

template <class T>
void check_fills(const executor& where, dice& random, const T& first, const T& second) {
  for (const shape& extents : {shape(1), shape(3, 5, 7), shape(sizeof(T) > 16 ? 300 : 70001)}) {
    std::vector<T> truth(extents.size(), first);
    test_array<T> array(where, extents, second, &random);
    fill(where, array.view(), first);
    EXPECT_TRUE(same_bits(array.read(), truth));
    std::vector<int> listed(extents.size() / 2);
    for (int& at : listed) truth[at = random.between(0, extents.size() - 1)] = second;
    fill_at(where, array.view(), to_buffer(where, listed), second);
    EXPECT_TRUE(same_bits(array.read(), truth));
  }
}

TEST_P(Particles, FillsItemsOfAnySize) {
  dice random(8);
  for (int trial = 0; trial < 4; ++trial) {
    check_fills<char>(where, random, 1, 2);
    check_fills<double>(where, random, -0.0, 2.5);
    check_fills<triple>(where, random, {1, 2, 3}, {4, 5, 6});
    std::array<char, 301> large{};
    std::iota(large.begin(), large.end(), 0);
    check_fills(where, random, large, {9});
  }
}

TEST_P(Particles, FillsSequences) {
  buffer<std::int8_t> bytes(where, 3);
  fill_sequence(where, bytes, 126, 1);
  EXPECT_EQ(to_vector(where, bytes), (std::vector<std::int8_t>{126, 127, -128}));
  buffer<float> reals(where, {2, 2});
  fill_sequence(where, reals, 1, -0.25);
  EXPECT_EQ(to_vector(where, reals), (std::vector<float>{1, 0.75, 0.5, 0.25}));
  buffer<triple> points(where, 3);
  fill_sequence(where, points, {1, 2, 3}, {1, 0, -1});
  EXPECT_TRUE(same_bits<triple>(to_vector(where, points), {{1, 2, 3}, {2, 2, 2}, {3, 2, 1}}));
}

TEST_P(Particles, AnIndexOutOfRangeWritesNothing) {
  const std::vector<double> before{1, 2, 3};
  auto values = to_buffer(where, before);
  const auto negative = to_buffer(where, std::vector{0, -1, 2});
  const auto past = to_buffer(where, std::vector<std::uint64_t>{0, 1, ~0ULL});
  expect_refusal([&] { fill_at(where, values, negative, 9); },
                 "fill_at: indices[1] is -1, expected one within [0, 3)");
  expect_refusal([&] { gather(where, past, in_place(values)); },
                 "indices[2] is 18446744073709551615");
  workspace space(where);
  fill_at(space, values, to_buffer(where, std::vector{1, 3}), 9);
  gather(space, negative, {in_place(values)});
  EXPECT_EQ(to_vector(where, values), before);
  expect_refusal([&] { space.check(); }, "fill_at: indices[1] is 3");
  fill_at(space, values, to_buffer(where, std::vector{2}), 9);
  EXPECT_NO_THROW(space.check());
  EXPECT_EQ(to_vector(where, values), (std::vector<double>{1, 2, 9}));
}

TEST_P(Particles, GathersSeveralArrays) {
  dice random(9);
  for (const index_t count : {1, 37, 1025, 40001}) {
    const auto points = random_triples(random, count);
    const auto tags = awkward_values<std::int16_t>(random, count);
    std::vector<index_t> listed(count);
    for (index_t& at : listed) at = random.between(0, count - 1);
    test_array<triple> source(where, count, points, &random),
        target(where, count, triple{}, &random);
    test_array<std::int16_t> own(where, count, tags, &random);
    test_array<index_t> indices(where, count, listed, &random);
    gather(where, indices.view(), {{source.view(), target.view()}, in_place(own.view())});
    EXPECT_TRUE(same_bits(target.read(), pick(points, listed)));
    EXPECT_TRUE(same_bits(own.read(), pick(tags, listed)));
  }
}

TEST_P(Particles, CompactsStably) {
  dice random(10);
  for (const index_t size : {0, 1, 33, 4097, 150001}) {
    const auto points = random_triples(random, size);
    std::vector<std::uint8_t> alive(size);
    std::vector<index_t> kept;
    for (index_t i = 0; i < size; ++i) {
      alive[i] = random.one_in(3) ? 0 : random.between(1, 255);
      if (alive[i] != 0) kept.push_back(i);
    }
    test_array<std::uint8_t> flags(where, size, alive, &random);
    test_array<triple> own(where, size, points, &random);
    buffer<index_t> ids(where, size), kept_ids(where, kept.size());
    fill_sequence(where, ids);
    EXPECT_EQ(compact(where, flags.view(), {in_place(own.view()), {ids, kept_ids}}),
              std::ssize(kept));
    EXPECT_TRUE(same_bits(to_vector(where, kept_ids), kept));
    auto truth = points;
    std::ranges::copy(pick(points, kept), truth.begin());
    EXPECT_TRUE(same_bits(own.read(), truth));
  }
}

TEST_P(Particles, CompactionNeedsRoom) {
  auto flags = to_buffer(where, std::vector<index_t>{index_t{1} << 40, 0, -1, 1});
  auto two = to_buffer(where, std::vector<index_t>{7, 7});
  expect_refusal([&] { compact(where, flags, {flags, two}); }, "at least the 3 that are kept");
  EXPECT_EQ(to_vector(where, two), (std::vector<index_t>{7, 7}));
  expect_refusal([&] { compact(where, flags, in_place(two)); },
                 "source 0 has 2 elements, expected 4");
  workspace space(where);
  expect_refusal([&] { compact(space, flags, {{flags, two}}); }, "at least the 3");
  compact(space, flags, in_place(flags), two.view().slice(0, 0, 1));
  EXPECT_EQ(to_vector(where, two), (std::vector<index_t>{3, 7}));
  EXPECT_EQ(to_vector(where, flags), (std::vector<index_t>{index_t{1} << 40, -1, 1, 1}));
}

TEST_P(Particles, CountsAndFindsExtremesOfAUsersType) {
  dice random(11);
  for (const index_t size : {1, 500, 90001}) {
    const auto points = random_triples(random, size);
    test_array<triple> array(where, size, points, &random);
    const triple& last = points.back();
    EXPECT_EQ(count(where, array.view(), last), std::count(points.begin(), points.end(), last));
    EXPECT_EQ(count(where, array.view(), last, same_z{}),
              std::ranges::count(points, last.z, &triple::z));
    const auto found = extremes(where, array.view());
    EXPECT_EQ(found.argmin, std::min_element(points.begin(), points.end()) - points.begin());
    EXPECT_EQ(found.argmax, std::max_element(points.begin(), points.end()) - points.begin());
    EXPECT_EQ(found.maximum, points[found.argmax]);
    EXPECT_EQ(minimum(where, array.view(), higher_y{}), std::ranges::min(points, higher_y{}));
  }
  EXPECT_EQ(count_if(where, to_buffer(where, std::vector{1, 2, -3, 5}), is_odd{}), 3);
}

TEST_P(Particles, SortsAUsersTypeStably) {
  dice random(12);
  const executor threaded = where.is_gpu() ? where : executor::cpu(5);
  for (const index_t size : {0, 1, 500, 50001}) {
    const auto points = random_triples(random, size);
    const auto order = stable_order(points, higher_y{});
    test_array<triple> input(where, size, points, &random), output(where, size, triple{}, &random);
    sort(threaded, input.view(), output.view());
    EXPECT_TRUE(same_bits(output.read(), pick(points, stable_order(points, std::less{}))));
    test_array<int> positions(where, size, 0, &random);
    argsort(threaded, input.view(), positions.view(), higher_y{});
    EXPECT_TRUE(same_bits(positions.read(), std::vector<int>(order.begin(), order.end())));
    buffer<index_t> ids(where, size);
    fill_sequence(where, ids);
    sort_by_key(threaded, input.view(), input.view(), in_place(ids), higher_y{});
    EXPECT_TRUE(same_bits(input.read(), pick(points, order)));
    EXPECT_TRUE(same_bits(to_vector(where, ids), order));
  }
}

bool throws_at_last(int a, int b) {
  if (a == 99999 || b == 99999) throw std::range_error("from the user");
  return a < b;
}

TEST(ParticlesOnHost, AHostFunctionMayThrow) {
  std::vector<int> values(100000);
  fill_sequence({}, values);
  const auto before = values;
  const auto less = host_only([](int a, int b) { return throws_at_last(b, a); });
  expect_refusal<std::range_error>([&] { sort(executor::cpu(3), values, values, less); }, "user");
  expect_refusal<std::range_error>([&] { maximum(executor::cpu(3), values, less); }, "user");
  EXPECT_EQ(values, before);
  EXPECT_EQ(argmax({}, std::span(values).first(9), throws_at_last), 8);
}

}  // namespace
}  // namespace gridwright::testing
