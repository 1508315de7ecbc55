#include <algorithm>
#include <numeric>

#include "arrays.hpp"
#include "gridwright/algorithms/fill.hpp"

#ifdef __CUDACC__
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#endif

namespace gridwright::bench {
namespace {

/// The standard library's sorts take seconds, so one run gives their time well enough.
template <class T, class Call>
double seconds_on_copy(std::vector<T> copy, const Call& call) {
  return seconds_once(executor::cpu(), [&] { call(copy); });
}

#ifdef __CUDACC__

template <class Call>
double cub_seconds(const executor& where, const Call& call) {
  std::size_t bytes = 0;
  detail::check_cuda(call(nullptr, bytes), "CUB");
  buffer<char> memory(where, bytes);
  return median_seconds(where, [&] { detail::check_cuda(call(memory.data(), bytes), "CUB"); });
}

#endif

}  // namespace

peer sort_peer(const executor& where, view<const float> values) {
#ifdef __CUDACC__
  if (where.is_gpu()) {
    buffer<float> sorted(where, values.shape());
    const double seconds = cub_seconds(where, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, values.data(), sorted.data(),
                                            static_cast<int>(values.size()), 0, 32, where.stream());
    });
    require(is_sorted_copy(where, values, sorted), "CUB's sort");
    return {"cub-sort", seconds};
  }
#endif
  return {"std-sort", seconds_on_copy(to_vector(where, values),
                                      [](auto& copy) { std::sort(copy.begin(), copy.end()); })};
}

peer argsort_peer(const executor& where, view<const float> values) {
  buffer<unsigned> positions(where, values.shape());
  fill_sequence(where, positions);
#ifdef __CUDACC__
  if (where.is_gpu()) {
    buffer<float> sorted(where, values.shape());
    buffer<unsigned> order(where, values.shape());
    const double seconds = cub_seconds(where, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(
          memory, bytes, values.data(), sorted.data(), positions.data(), order.data(),
          static_cast<int>(values.size()), 0, 32, where.stream());
    });
    require(is_stable_order(where, values, order), "CUB's sort of pairs");
    return {"cub-pairs", seconds};
  }
#endif
  return {"std-stable-sort", seconds_on_copy(to_vector(where, positions), [&](auto& copy) {
            std::stable_sort(
                copy.begin(), copy.end(),
                [at = values.data()](unsigned a, unsigned b) { return at[a] < at[b]; });
          })};
}

peer maximum_peer(const executor& where, view<const float> values) {
  const float* first = values.data();
  const float* last = first + values.size();
  const float* found = first;
  peer result;
  if (where.is_cpu()) {
    result = {"std-max-element",
              median_seconds(where, [&] { found = std::max_element(first, last); })};
  }
#ifdef __CUDACC__
  if (where.is_gpu()) {
    result = {"thrust", median_seconds(where, [&] {
                found = thrust::max_element(thrust::cuda::par.on(where.stream()), first, last);
              })};
  }
#endif
  const float value = to_vector(where, view(found, 1))[0];
  require(rank_error(where, values, value, values.size() - 1) == 0, result.first);
  return result;
}

peer partition_peer(view<const float> values) {
  return {"std-nth-element", seconds_on_copy(to_vector({}, values), [](auto& copy) {
            std::nth_element(copy.begin(), copy.begin() + copy.size() / 2, copy.end());
          })};
}

template <class T>
peer scan_peer(const executor& where, view<const T> steps) {
  buffer<T> sums(where, steps.shape());
  peer result;
  if (where.is_cpu()) {
    result = {"std-partial-sum", median_seconds(where, [&] {
                std::partial_sum(steps.data(), steps.data() + steps.size(), sums.data());
              })};
  }
#ifdef __CUDACC__
  if (where.is_gpu()) {
    result = {"cub-scan", cub_seconds(where, [&](void* memory, std::size_t& bytes) {
                return cub::DeviceScan::InclusiveSum(memory, bytes, steps.data(), sums.data(),
                                                     static_cast<int>(steps.size()),
                                                     where.stream());
              })};
  }
#endif
  require(is_running_sum<T>(where, steps, sums), result.first);
  return result;
}

template peer scan_peer(const executor&, view<const int>);
template peer scan_peer(const executor&, view<const float>);

}  // namespace gridwright::bench
