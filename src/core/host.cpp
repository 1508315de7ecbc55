#include "core/host.hpp"

#include <hwy/targets.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail {
namespace {

/// The number that follows `key` in one of the kernel's text files; the first if there is no key.
std::optional<std::size_t> read_number(const std::string& path, std::string_view key = {}) {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) continue;
  std::size_t number = 0;
  if (file >> number) return number;
  return {};
}

simd_level detect_simd_level() {
  auto level = simd_level::baseline;
#ifdef GRIDWRIGHT_X86
  const std::int64_t supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX2) != 0) level = simd_level::avx2;
  if ((supported & HWY_AVX3) != 0) level = simd_level::avx512;
#endif
  const char* setting = std::getenv("GRIDWRIGHT_SIMD");
  const std::string_view cap = setting != nullptr ? setting : "";
  if (cap == "baseline") return simd_level::baseline;
  if (cap == "avx2") return std::min(level, simd_level::avx2);
  if (cap.empty() || cap == "avx512") return level;
  fail("GRIDWRIGHT_SIMD", "the value is '", cap, "', expected baseline, avx2 or avx512");
}

}  // namespace

simd_level active_simd_level() {
  static const simd_level level = detect_simd_level();
  return level;
}

std::size_t available_host_memory() {
  std::size_t available = std::numeric_limits<std::size_t>::max();
  if (const auto kibibytes = read_number("/proc/meminfo", "MemAvailable:")) {
    available = *kibibytes * 1024;
  }
  // Containers and batch schedulers set their limit on this process's group or on one above it.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    for (std::string group = line.substr(3) + '/'; !group.empty();) {
      group.resize(group.rfind('/'));
      const std::string folder = "/sys/fs/cgroup" + group;
      if (const auto limit = read_number(folder + "/memory.max")) {
        const std::size_t used = read_number(folder + "/memory.stat", "anon").value_or(0);
        available = std::min(available, *limit - std::min(used, *limit));
      }
    }
  }
  return available;
}

allocation allocate_host(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const auto aligned = [bytes](std::size_t alignment, std::size_t extra) {
    void* address = std::aligned_alloc(alignment, round_up(bytes + extra, alignment));
    if (address != nullptr) return static_cast<char*>(address);
    throw memory_error(message("allocating ", bytes, " bytes: the host is out of memory"));
  };
  if (bytes < 2 * huge_page) return {aligned(cache_line, 0), [](void* held) { std::free(held); }};

  // Sweeps across rows touch a new small page at every step, so large arrays ask for huge ones.
  // They start at different offsets, or their matching elements would compete for one cache set.
  static std::atomic<std::size_t> count{0};
  const std::size_t offset = count++ % 16 * 73 * cache_line;
  char* page = aligned(huge_page, offset);
  madvise(page, round_up(bytes + offset, huge_page), MADV_HUGEPAGE);
  return {
      page + offset, [](void* held) {
        std::free(static_cast<char*>(held) - reinterpret_cast<std::uintptr_t>(held) % huge_page);
      }};
}

void parallel_for_erased(int parts, index_t count, const void* body,
                         void (*call)(const void*, int, index_t, index_t)) {
  if (parts == 1) return call(body, 0, 0, count);
  std::exception_ptr thrown;
#pragma omp parallel num_threads(parts)
  for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) {
    try {
      call(body, part, count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical(gridwright_parallel_for)
      thrown = std::current_exception();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
}

std::size_t second_level_cache_bytes() {
  static const long bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 512L << 10);
  return bytes;
}

}  // namespace gridwright::detail
