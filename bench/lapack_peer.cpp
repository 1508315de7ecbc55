#include <dlfcn.h>

#include "banded_peers.hpp"
#include "core/host.hpp"

namespace gridwright::bench {

void* find_function(std::initializer_list<const char*> libraries, const char* name) {
  for (const char* library : libraries) {
    if (void* loaded = dlopen(library, RTLD_NOW)) return dlsym(loaded, name);
  }
  return nullptr;
}

namespace {

template <class... Parameters>
auto lapack(const char* name) {
  return reinterpret_cast<void (*)(Parameters...)>(find_function({"liblapack.so.3"}, name));
}

using size = const int*;

/// Moves a few neighbouring lines at a time, so that interleaved ones use whole cache lines.
class line_group {
 public:
  static constexpr int most = 8;

  line_group(const banded_workload& work, index_t first, index_t last)
      : length_(work.b.extent(work.axis)), along_(work.b.stride(work.axis)) {
    count = static_cast<int>(std::min<index_t>(most, last - first));
    if (along_ == 1) count = 1;
    for (int i = 0; i < count; ++i)
      start_[i] = (first + i) / along_ * along_ * length_ + (first + i) % along_;
  }

  void gather(const double* array, double* lines) const {
    if (along_ == 1) return void(std::copy_n(array + start_[0], length_, lines));
    for (index_t row = 0; row < length_; ++row) {
      for (int i = 0; i < count; ++i) lines[i * length_ + row] = array[start_[i] + row * along_];
    }
  }

  void scatter(const double* lines, double* array) const {
    if (along_ == 1) return void(std::copy_n(lines, length_, array + start_[0]));
    for (index_t row = 0; row < length_; ++row) {
      for (int i = 0; i < count; ++i) array[start_[i] + row * along_] = lines[i * length_ + row];
    }
  }

  int count;

 private:
  index_t length_;
  index_t along_;
  index_t start_[most] = {};
};

constexpr int band_rows = 7;

/// LAPACK's band storage, from five diagonals that lie `step` apart.
void pack(const double* diagonals, index_t step, int n, double* packed) {
  for (int j = 0; j < n; ++j) {
    for (int d = std::max(-2, j - n + 1); d <= std::min(2, j); ++d) {
      packed[j * band_rows + 4 - d] = diagonals[(2 + d) * step + j - d];
    }
  }
}

template <class Gtsv>
double time_in_place(const executor& where, const banded_workload& work, Gtsv gtsv) {
  const int n = static_cast<int>(work.b.extent(work.axis));
  const int one = 1;
  buffer<double> copies[3] = {
      {where, work.b.shape()}, {where, work.b.shape()}, {where, work.b.shape()}};
  const auto restore = [&] {
    for (int d = 0; d < 3; ++d) copy(where, work.diagonals[d], copies[d]);
    copy(where, work.b, work.x);
  };
  const auto solve_lines = [&](int, index_t first, index_t last) {
    int info = 0;
    for (index_t at = first * n; at < last * n; at += n) {
      gtsv(&n, &one, copies[0].data() + at + 1, copies[1].data() + at, copies[2].data() + at,
           work.x.data() + at, &n, &info);
    }
  };
  return median_seconds(where, restore, [&] {
    detail::parallel_for(where.threads(), work.b.size() / n, solve_lines);
  });
}

}  // namespace

std::optional<double> time_lapack(const executor& where, const banded_workload& work) {
  const auto gtsv = lapack<size, size, double*, double*, double*, double*, size, int*>("dgtsv_");
  const auto gbtrf = lapack<size, size, size, size, double*, size, int*, int*>("dgbtrf_");
  const auto gbtrs = lapack<const char*, size, size, size, size, const double*, size, const int*,
                            double*, size, int*, std::size_t>("dgbtrs_");
  if (gtsv == nullptr) return {};
  if (work.diagonals.size() == 3 && work.b.stride(work.axis) == 1)
    return time_in_place(where, work, gtsv);
  const int n = static_cast<int>(work.b.extent(work.axis));
  const int one = 1;
  const int two = 2;
  const bool shared = work.diagonals[0].rank() == 1;
  const index_t step = index_t{n} * line_group::most;
  std::vector<double> shared_factors(index_t{n} * band_rows);
  std::vector<int> shared_pivots(n);
  if (shared) {
    std::vector<double> all;
    for (const auto& each : work.diagonals) all.insert(all.end(), each.data(), each.data() + n);
    pack(all.data(), n, n, shared_factors.data());
    int info = 0;
    gbtrf(&n, &n, &two, &two, shared_factors.data(), &band_rows, shared_pivots.data(), &info);
  }
  const auto solve_lines = [&](int, index_t first, index_t last) {
    std::vector<double> lines(6 * step);
    std::vector<double> factors(shared_factors.size());
    std::vector<int> pivots(n);
    double* x = &lines[5 * step];
    int info = 0;
    while (first < last) {
      const line_group group(work, first, last);
      group.gather(work.b.data(), x);
      if (shared)
        gbtrs("N", &n, &two, &two, &group.count, shared_factors.data(), &band_rows,
              shared_pivots.data(), x, &n, &info, 1);
      for (std::size_t d = 0; d < work.diagonals.size() && !shared; ++d)
        group.gather(work.diagonals[d].data(), &lines[d * step]);
      for (index_t at = 0; at < index_t{group.count} * n && !shared; at += n) {
        if (work.diagonals.size() == 3) {
          gtsv(&n, &one, &lines[at + 1], &lines[step + at], &lines[2 * step + at], x + at, &n,
               &info);
          continue;
        }
        pack(&lines[at], step, n, factors.data());
        gbtrf(&n, &n, &two, &two, factors.data(), &band_rows, pivots.data(), &info);
        gbtrs("N", &n, &two, &two, &one, factors.data(), &band_rows, pivots.data(), x + at, &n,
              &info, 1);
      }
      group.scatter(x, work.x.data());
      first += group.count;
    }
  };
  return median_seconds(
      where, [&] { detail::parallel_for(where.threads(), work.b.size() / n, solve_lines); });
}

}  // namespace gridwright::bench
