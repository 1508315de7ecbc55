#include "gridwright/algorithms/fill.hpp"

#include <cmath>

#include "algorithms/move.hpp"
#include "core/checks.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {

struct number_sequence_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    if (!output.type.is_floating()) return output.set_bits(i, start + step * i);
    output.set_real(i, std::fma(value_of_bits<double>(output.type, step), static_cast<double>(i),
                                value_of_bits<double>(output.type, start)));
  }

  flat_numbers output;
  std::uint64_t start = 0;  ///< the bits of these two
  std::uint64_t step = 0;
};

namespace {

void fill_listed(const call_context& work, const position_list& at, const raw_view& output,
                 const void* value) {
  // The value may be an element of the output itself.
  const std::string bytes(static_cast<const char*>(value), output.item_size);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return fill_on_gpu(work, at, output, bytes.data());
  }
  fill_on_cpu(work, at, output, bytes.data());
}

}  // namespace

void fill_items(const context& where, const raw_view& output, const void* value) {
  const call_context work("fill", where, {{"output", output}}, max_axes);
  check_output(work, output);
  fill_listed(work, {{}, output.extents.size()}, output, value);
}

void fill_items_at(const context& where, const raw_view& output, const number_view& indices,
                   const void* value) {
  call_context work("fill_at", where, {{"output", output}, {"indices", indices}}, max_axes);
  check_output(work, output);
  check_apart("fill_at", {"output", output}, {"indices", indices});
  if (indices.extents.size() == 0) return;
  fill_listed(work, checked_positions(work, indices, output.extents.size()), output, value);
  work.report_faults();
}

void fill_number_sequence(const context& where, const number_view& output, const void* start,
                          const void* step) {
  const call_context work("fill_sequence", where, {{"output", output}}, max_axes);
  check_output(work, output);
  number_sequence_writer writer{flat_numbers(output)};
  std::memcpy(&writer.start, start, output.item_size);
  std::memcpy(&writer.step, step, output.item_size);
  for_each(work, output.extents.size(), writer);
}

}  // namespace gridwright::detail::algorithms
