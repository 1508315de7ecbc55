#include <cusparse.h>

#include "banded_peers.hpp"
#include "core/fail.hpp"

namespace gridwright::bench {
namespace {

const std::string library = detail::message("libcusparse.so.", CUSPARSE_VER_MAJOR);

void* find(const char* name) {
  return find_function({library.c_str(), (GRIDWRIGHT_CUDA_LIBRARIES "/" + library).c_str()}, name);
}

// The header's declaration gives each function's type.
#define CUSPARSE(name, ...)                                                                   \
  require(reinterpret_cast<decltype(&cusparse##name)>(find("cusparse" #name))(__VA_ARGS__) == \
              CUSPARSE_STATUS_SUCCESS,                                                        \
          "cusparse" #name " failed")

}  // namespace

std::optional<double> time_cusparse(const executor& where, const banded_workload& work) {
  if (find("cusparseCreate") == nullptr) return {};
  cusparseHandle_t handle = nullptr;
  CUSPARSE(Create, &handle);
  CUSPARSE(SetStream, handle, where.stream());
  const int n = static_cast<int>(work.b.extent(work.axis));
  const int count = static_cast<int>(work.b.size() / n);
  std::vector<buffer<double>> copies;
  std::vector<double*> d;
  for (const auto& diagonal : work.diagonals)
    d.push_back(copies.emplace_back(where, diagonal.shape()).data());
  double* x = work.x.data();
  const auto restore = [&] {
    for (std::size_t i = 0; i < copies.size(); ++i) copy(where, work.diagonals[i], copies[i]);
    copy(where, work.b, work.x);
  };

  // Algorithm 0 is the fastest of each: Thomas for three diagonals, and QR, the only one, for five.
  std::size_t bytes = 0;
  if (d.size() == 5) {
    CUSPARSE(DgpsvInterleavedBatch_bufferSizeExt, handle, 0, n, d[0], d[1], d[2], d[3], d[4], x,
             count, &bytes);
  } else if (work.axis == 0) {
    CUSPARSE(DgtsvInterleavedBatch_bufferSizeExt, handle, 0, n, d[0], d[1], d[2], x, count, &bytes);
  } else {
    CUSPARSE(Dgtsv2StridedBatch_bufferSizeExt, handle, n, d[0], d[1], d[2], x, count, n, &bytes);
  }
  buffer<char> scratch(where, bytes);
  const auto penta = reinterpret_cast<decltype(&cusparseDgpsvInterleavedBatch)>(
      find("cusparseDgpsvInterleavedBatch"));
  const auto interleaved = reinterpret_cast<decltype(&cusparseDgtsvInterleavedBatch)>(
      find("cusparseDgtsvInterleavedBatch"));
  const auto contiguous =
      reinterpret_cast<decltype(&cusparseDgtsv2StridedBatch)>(find("cusparseDgtsv2StridedBatch"));
  const double seconds = median_seconds(where, restore, [&] {
    const cusparseStatus_t status =
        d.size() == 5 ? penta(handle, 0, n, d[0], d[1], d[2], d[3], d[4], x, count, scratch.data())
        : work.axis == 0 ? interleaved(handle, 0, n, d[0], d[1], d[2], x, count, scratch.data())
                         : contiguous(handle, n, d[0], d[1], d[2], x, count, n, scratch.data());
    require(status == CUSPARSE_STATUS_SUCCESS, "cuSPARSE failed");
  });
  CUSPARSE(Destroy, handle);
  return seconds;
}

}  // namespace gridwright::bench
