#include "stencil/shaped_taps.cuh"

namespace gridwright::detail::stencil {

template stencil_runner<double> shaped_taps_on_gpu(const tap_list<double>&, int);

}  // namespace gridwright::detail::stencil
