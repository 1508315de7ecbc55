#pragma once
#include <cstdlib>
#include <string>
namespace gridwright::detail {
inline int tune(const char* name, int usual) {
  const char* v = std::getenv((std::string("GW_") + name).c_str());
  return v ? std::atoi(v) : usual;
}
}  // namespace gridwright::detail
