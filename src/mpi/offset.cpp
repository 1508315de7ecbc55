#include "mpi/offset.hpp"

#include "gridwright/detail/for_each.hpp"

namespace gridwright::detail::distributed {

struct offset_adder {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t place = array.layout.offset(i);
    array.set_bits_at_offset(place, add_bits(array.type, bits, array.bits_at_offset(place)));
  }

  flat_numbers array;
  std::uint64_t bits;
};

void add_offset(const call_context& work, const flat_numbers& array, std::uint64_t bits) {
  for_each(work, array.layout.size, offset_adder{array, bits});
}

}  // namespace gridwright::detail::distributed
