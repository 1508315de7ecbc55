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

#if defined(__x86_64__)
constexpr std::uint64_t flush_bits = 0x8040;  // MXCSR: for results, and for operands.
std::uint64_t float_control() { return _mm_getcsr(); }
void set_float_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr std::uint64_t flush_bits = 1 << 24;  // FPCR.FZ
std::uint64_t float_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_float_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" ::"r"(bits)); }
#else
constexpr std::uint64_t flush_bits = 0;
std::uint64_t float_control() { return 0; }
void set_float_control(std::uint64_t) {}
#endif

/// Whether a `subnormal_scope` has changed this thread's mode, and what that was before.
thread_local bool flushes_subnormals = false;
thread_local std::uint64_t usual_control = 0;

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
  const bool flushes = flushes_subnormals;
  // A thread that OpenMP starts now would keep this one's mode for good.
  const std::uint64_t own_control = float_control();
  if (flushes) set_float_control(usual_control), flushes_subnormals = false;
#pragma omp parallel num_threads(parts)
  for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) {
    try {
      const subnormal_scope subnormals(flushes);
      call(body, part, count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical(gridwright_parallel_for)
      thrown = std::current_exception();
    }
  }
  if (flushes) set_float_control(own_control), flushes_subnormals = true;
  if (thrown) std::rethrow_exception(thrown);
}

subnormal_scope::subnormal_scope(bool flushes) : changed_(flushes && !flushes_subnormals) {
  if (!changed_) return;
  usual_control = float_control();
  set_float_control(usual_control | flush_bits);
  flushes_subnormals = true;
}

subnormal_scope::~subnormal_scope() {
  if (!changed_) return;
  set_float_control(usual_control);
  flushes_subnormals = false;
}

std::size_t second_level_cache_bytes() {
  static const long bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 512L << 10);
  return bytes;
}

}  // namespace gridwright::detail
