#include "core/checks.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright::detail {

sum_workspace::sum_workspace(const executor& where, const raw_view& like)
    : where_(place("sum_stencil", where, {"input", like})),
      total_(allocate(where_, max_fields, sizeof(double),
                      where_.is_gpu() ? memory::pinned : memory::local)) {
  constexpr std::size_t parts = std::size_t{sum_target::most_parts} * max_fields;
  constexpr std::size_t bytes = (parts + 1) * sizeof(double);
  parts_ = where_.is_gpu() ? gpu::allocate_scratch(where_, bytes) : allocate_host(bytes);
  auto* first = static_cast<double*>(parts_.get());
  target_ = {first, reinterpret_cast<unsigned*>(first + parts), static_cast<double*>(total_.get())};
  if (where_.is_gpu()) gpu::fill_bytes(where_, target_.arrived, 0, sizeof(unsigned));
}

void sum_workspace::clear() const {
  if (where_.is_gpu()) {
    gpu::fill_bytes(where_, target_.total, 0, max_fields * sizeof(double));
  } else {
    std::fill_n(target_.total, max_fields, 0.0);
  }
}

}  // namespace gridwright::detail
