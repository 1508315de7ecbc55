#include "everyday.hpp"

namespace gridwright::bench {

std::vector<everyday_kind> everyday_reductions() { return {}; }

}  // namespace gridwright::bench
