#include "stencil/shaped_taps.cuh"

namespace gridwright::detail::stencil {

template stencil_runner<float> shaped_taps_on_gpu(const tap_list<float>&, int);

}  // namespace gridwright::detail::stencil
