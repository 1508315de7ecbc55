#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "arrays.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "portable_loops.hpp"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#endif

namespace gridwright::bench {
namespace {

/// The standard library's sorts take seconds, so one run gives their time well enough.
double seconds_on_host(const std::function<void()>& call) {
  return seconds_once(executor::cpu(), call);
}

/// A peer's time, and what it found.
struct timed_maximum {
  peer time;
  float value = NAN;
  index_t position = 0;
};

/// Takes the maximum of each block, and then searches the best block alone for the position.
timed_maximum maximum_on_cpu(const executor& where, view<const float> values, maximum_form form) {
  static constexpr int block = 1 << 14, lanes = 32;
  require(values.size() % block == 0, "the plain maximum takes whole blocks");
  std::vector<float> maxima(values.size() / block);
  const auto reduce_block = [from = values.data(), to = maxima.data()](index_t which) {
    const float* own = from + which * block;
    float most[lanes];
    std::copy_n(own, lanes, most);
    for (int at = lanes; at < block; at += lanes) {
#pragma omp simd
      for (int k = 0; k < lanes; ++k) most[k] = most[k] > own[at + k] ? most[k] : own[at + k];
    }
    to[which] = *std::max_element(most, most + lanes);
  };
  timed_maximum found;
  const double seconds = median_seconds(where, [&] {
    for_each_vectorised(where, std::ssize(maxima), reduce_block);
    const auto best = std::max_element(maxima.begin(), maxima.end());
    found.value = *best;
    if (form != maximum_form::value_and_position) return;
    const float* first = values.data() + (best - maxima.begin()) * block;
    found.position = std::find(first, first + block, *best) - values.data();
  });
  found.time = {"plain-loop", seconds};
  return found;
}

/// Each thread sums its part, and then scans it from the total of the parts before.
template <class T>
void scan_on_cpu(const executor& where, const T* steps, T* sums, index_t count) {
  const index_t parts = where.threads();
  std::vector<T> totals(parts);
  for_each_vectorised(where, parts, [=, to = totals.data()](index_t part) {
    const index_t begin = count * part / parts, end = count * (part + 1) / parts;
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (index_t i = begin; i < end; ++i) sum += steps[i];
    to[part] = sum;
  });
  std::exclusive_scan(totals.begin(), totals.end(), totals.begin(), T{0});
  for_each_vectorised(where, parts, [=, before = totals.data()](index_t part) {
    const index_t begin = count * part / parts, end = count * (part + 1) / parts;
    T sum = before[part];
    for (index_t i = begin; i < end; ++i) sums[i] = sum += steps[i];
  });
}

#ifdef __CUDACC__

/// `call(scratch, bytes)` is a CUB algorithm, which sizes its scratch memory if given none.
double cub_seconds(const executor& where,
                   const std::function<cudaError_t(void*, std::size_t&)>& call) {
  std::size_t bytes = 0;
  detail::check_cuda(call(nullptr, bytes), "CUB");
  buffer<char> memory(where, bytes);
  return median_seconds(where, [&] { detail::check_cuda(call(memory.data(), bytes), "CUB"); });
}

timed_maximum maximum_on_gpu(const executor& where, view<const float> values, maximum_form form) {
  const auto count = static_cast<int>(values.size());
  buffer<float> most = to_buffer(where, std::vector<float>{NAN});
  if (form != maximum_form::value_and_position) {
    buffer<float> on_host(executor::cpu(), shape(1), memory::pinned);
    *on_host.data() = NAN;
    const double seconds = cub_seconds(where, [&](void* scratch, std::size_t& bytes) {
      cudaError_t status =
          cub::DeviceReduce::Max(scratch, bytes, values.data(), most.data(), count, where.stream());
      if (form == maximum_form::value || scratch == nullptr || status != cudaSuccess) return status;
      status = cudaMemcpyAsync(on_host.data(), most.data(), sizeof(float), cudaMemcpyDeviceToHost,
                               where.stream());
      return status == cudaSuccess ? cudaStreamSynchronize(where.stream()) : status;
    });
    return {{"cub-max", seconds},
            form == maximum_form::value ? to_vector(where, most)[0] : *on_host.data()};
  }
#if CUB_VERSION >= 200800  // It has two outputs from here on, and a pair before.
  buffer<index_t> position(where, 1);
  const double seconds = cub_seconds(where, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::ArgMax(scratch, bytes, values.data(), most.data(), position.data(),
                                     count, where.stream());
  });
  return {{"cub-argmax", seconds}, to_vector(where, most)[0], to_vector(where, position)[0]};
#else
  using pair = cub::KeyValuePair<int, float>;
  buffer<int> words(where, 2);
  auto* found = reinterpret_cast<pair*>(words.data());
  const double seconds = cub_seconds(where, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::ArgMax(scratch, bytes, values.data(), found, count, where.stream());
  });
  const std::vector<int> both = to_vector(where, words);
  return {{"cub-argmax", seconds}, std::bit_cast<float>(both[1]), both[0]};
#endif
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
  buffer<float> sorted = to_buffer(where, values);
  const double seconds =
      seconds_on_host([&] { std::sort(sorted.data(), sorted.data() + sorted.size()); });
  require(is_sorted_copy(where, values, sorted), "std::sort");
  return {"std-sort", seconds};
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
  const double seconds = seconds_on_host([&] {
    std::stable_sort(positions.data(), positions.data() + positions.size(),
                     [at = values.data()](unsigned a, unsigned b) { return at[a] < at[b]; });
  });
  require(is_stable_order(where, values, positions), "std::stable_sort");
  return {"std-stable-sort", seconds};
}

peer maximum_peer(const executor& where, view<const float> values, maximum_form form) {
  timed_maximum found;
  if (where.is_cpu()) found = maximum_on_cpu(where, values, form);
#ifdef __CUDACC__
  if (where.is_gpu()) found = maximum_on_gpu(where, values, form);
#endif
  require(rank_error(where, values, found.value, values.size() - 1) == 0, found.time.first);
  if (form == maximum_form::value_and_position) {
    const auto there = values.slice(0, found.position, found.position + 1);
    require(to_vector(where, there)[0] == found.value, found.time.first + "'s position");
  }
  return found.time;
}

peer partition_peer(view<const float> values) {
  std::vector<float> own = to_vector({}, values);
  const index_t middle = values.size() / 2;
  const double seconds =
      seconds_on_host([&] { std::nth_element(own.begin(), own.begin() + middle, own.end()); });
  require(rank_error(executor::cpu(), values, own[middle], middle) == 0, "std::nth_element");
  return {"std-nth-element", seconds};
}

template <class T>
peer scan_peer(const executor& where, view<const T> steps) {
  buffer<T> sums(where, steps.shape());
  peer result;
  if (where.is_cpu()) {
    result = {"plain-loop", median_seconds(where, [&] {
                scan_on_cpu(where, steps.data(), sums.data(), steps.size());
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
