#include "functions.hpp"

#include "gridwright/stencil_function.hpp"

namespace gridwright::bench {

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

template <class T>
void cubic_stencil(const executor& where, view<const T> input, const std::vector<T>& weights,
                   view<T> output, const boundaries& sides) {
  cubic_function<T> function{};
  for (int k = 0; k < 9; ++k) function.weights[k / 3][k % 3] = weights[k];
  apply_stencil(where, reach<1, 1>{}, function, input, output, {sides});
}

template void cubic_stencil(const executor&, view<const float>, const std::vector<float>&,
                            view<float>, const boundaries&);
template void cubic_stencil(const executor&, view<const double>, const std::vector<double>&,
                            view<double>, const boundaries&);

}  // namespace gridwright::bench
