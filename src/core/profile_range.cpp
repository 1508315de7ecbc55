#include "gridwright/detail/profile_range.hpp"

// conda-forge has NVTX's headers in a package of their own.
#if GRIDWRIGHT_HAS_CUDA && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace gridwright::detail {

#ifdef NVTX_VERSION

namespace {

nvtxDomainHandle_t nvtx_domain() {
  static const nvtxDomainHandle_t domain = nvtxDomainCreateA("gridwright");
  return domain;
}

}  // namespace

profile_range::profile_range(const char* operation) {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = operation;
  nvtxDomainRangePushEx(nvtx_domain(), &event);
}

profile_range::~profile_range() { nvtxDomainRangePop(nvtx_domain()); }

#else

profile_range::profile_range(const char*) {}
profile_range::~profile_range() {}  // NOLINT(modernize-use-equals-default): as with NVTX

#endif

}  // namespace gridwright::detail
