#include "everyday.hpp"

namespace gridwright::bench {

std::vector<everyday_kind> everyday_stencils() { return {}; }

}  // namespace gridwright::bench
