#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright::detail::stencil {

sum_workspace::sum_workspace(const executor& where, const raw_view& like, int runs)
    : where_(place("sum_stencil", where, {"input", like}, max_axes)),
      parts_(where_, sum_target::most_parts * max_fields + 1),
      total_(where_, index_t{max(runs, 1)} * max_fields,
             where_.is_gpu() ? memory::pinned : memory::local),
      target_{parts_.data(), reinterpret_cast<unsigned*>(parts_.data() + parts_.size() - 1),
              total_.data(), false} {
  if (where_.is_gpu()) gpu::fill_bytes(where_, target_.arrived, 0, sizeof(unsigned));
}

void sum_workspace::select(int run) {
  const index_t runs = total_.size() / max_fields;
  if (run < 0 || run >= runs)
    fail("sum_stencil", "the slot is ", run, ", expected 0 to ", runs - 1);
  target_.total = total_.data() + index_t{run} * max_fields;
}

std::vector<std::vector<double>> sum_workspace::all_totals(int count) const {
  std::vector<std::vector<double>> found;
  for (index_t at = 0; at < total_.size(); at += max_fields)
    found.emplace_back(total_.data() + at, total_.data() + at + count);
  return found;
}

void sum_workspace::clear() const {
  if (where_.is_gpu()) {
    gpu::fill_bytes(where_, target_.total, 0, max_fields * sizeof(double));
  } else {
    std::fill_n(target_.total, max_fields, 0.0);
  }
}

}  // namespace gridwright::detail::stencil
