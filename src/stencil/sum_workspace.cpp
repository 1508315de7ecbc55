#include "core/checks.hpp"
#include "core/gpu.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright::detail::stencil {

sum_workspace::sum_workspace(const executor& where, const raw_view& like)
    : where_(place("sum_stencil", where, {"input", like}, max_axes)),
      parts_(where_, sum_target::most_parts * max_fields + 1),
      total_(where_, max_fields, where_.is_gpu() ? memory::pinned : memory::local),
      target_{parts_.data(), reinterpret_cast<unsigned*>(parts_.data() + parts_.size() - 1),
              total_.data(), false} {
  if (where_.is_gpu()) gpu::fill_bytes(where_, target_.arrived, 0, sizeof(unsigned));
}

void sum_workspace::clear() const {
  if (where_.is_gpu()) {
    gpu::fill_bytes(where_, target_.total, 0, max_fields * sizeof(double));
  } else {
    std::fill_n(target_.total, max_fields, 0.0);
  }
}

}  // namespace gridwright::detail::stencil
