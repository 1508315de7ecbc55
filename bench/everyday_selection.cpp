#include "everyday.hpp"

namespace gridwright::bench {

std::vector<everyday_kind> everyday_selection() { return {}; }

}  // namespace gridwright::bench
