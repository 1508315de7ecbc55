#include "banded/backend_gpu.cuh"

namespace gridwright::detail::banded {

template std::unique_ptr<banded_backend<double>> banded_on_gpu(const executor&,
                                                               const banded_problem<double>&, bool);

}  // namespace gridwright::detail::banded
