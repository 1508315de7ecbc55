#include "banded/backend_gpu.cuh"

namespace gridwright::detail::banded {

template std::unique_ptr<banded_backend<float>> banded_on_gpu(const executor&,
                                                              const banded_problem<float>&, bool);

}  // namespace gridwright::detail::banded
