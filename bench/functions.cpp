#include "functions.hpp"

#include "gridwright/stencil_function.hpp"

namespace gridwright::bench {

template <class T>
struct noise_function {
  GRIDWRIGHT_FUNCTION T operator()(T, const position& at) const {
    return static_cast<T>(offset + scale * noise(at.z, at.y, at.x, seed));
  }

  int seed;
  double offset;
  double scale;
};

struct identity {
  template <class T>
  GRIDWRIGHT_FUNCTION T operator()(T value) const {
    return value;
  }
};

template <class T>
struct cubic_function {
  GRIDWRIGHT_FUNCTION T operator()(const neighbourhood<T, 2>& c) const {
    T sum = 0;
    for (int y = -1; y <= 1; ++y) {
      for (int x = -1; x <= 1; ++x) {
        const T value = c(y, x);
        sum = std::fma(weights[y + 1][x + 1], std::fma(value * value, value, -value), sum);
      }
    }
    return sum;
  }

  T weights[3][3];
};

namespace {

/// As three axes, with the positions of the array's own.
template <class T>
view<T> as_volume(view<T> array) {
  if (array.rank() == 3) return array;
  return {
      array.data(), {1, array.extent(0), array.extent(1)}, {0, array.stride(0), array.stride(1)}};
}

}  // namespace

template <class T>
void fill_noise(const executor& where, view<T> array, int seed, double offset, double scale) {
  const view<T> volume = as_volume(array);
  apply_stencil(where, reach<0, 0, 0>{}, noise_function<T>{seed, offset, scale}, pointwise(volume),
                volume);
}

template <class T>
double total(const executor& where, view<const T> array) {
  return sum_stencil(where, reach<0, 0, 0>{}, identity{}, pointwise(as_volume(array)))[0];
}

template <class T>
void cubic_stencil(const executor& where, view<const T> input, const std::vector<T>& weights,
                   view<T> output, const boundaries& sides) {
  cubic_function<T> function{};
  for (int k = 0; k < 9; ++k) function.weights[k / 3][k % 3] = weights[k];
  apply_stencil(where, reach<1, 1>{}, function, input, output, {sides});
}

template void fill_noise(const executor&, view<float>, int, double, double);
template void fill_noise(const executor&, view<double>, int, double, double);
template double total(const executor&, view<const float>);
template double total(const executor&, view<const double>);
template void cubic_stencil(const executor&, view<const float>, const std::vector<float>&,
                            view<float>, const boundaries&);
template void cubic_stencil(const executor&, view<const double>, const std::vector<double>&,
                            view<double>, const boundaries&);

}  // namespace gridwright::bench
