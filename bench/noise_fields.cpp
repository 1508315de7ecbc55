// Fills and sums of strided arrays, for making data and checking results.
#include <numeric>

#include "harness.hpp"
#include "portable_loops.hpp"
#include "stencil/stored.hpp"

namespace gridwright::bench {

/// Shares out an array of two or three axes. A group of workers takes some whole rows: a warp on a
/// GPU, and one worker on the CPU.
template <class T>
class row_shares {
 public:
  row_shares(const executor& where, view<T> array)
      : data_(array.data()), lanes_(where.is_gpu() ? 32 : 1) {
    for (int axis = 0, skipped = 3 - array.rank(); axis < array.rank(); ++axis) {
      extent_[skipped + axis] = array.extent(axis);
      stride_[skipped + axis] = array.stride(axis);
    }
    groups_ = std::min<index_t>(extent_[0] * extent_[1], 8192);
  }

  [[nodiscard]] index_t workers() const { return groups_ * lanes_; }
  [[nodiscard]] index_t cost() const { return extent_[2]; }

  /// Calls `visit(element, z, y, x)` on a worker's share.
  template <class Visit>
  GRIDWRIGHT_INLINE void visit_share(index_t worker, const Visit& visit) const {
    const index_t rows = extent_[0] * extent_[1], group = worker / lanes_;
    for (index_t row = rows * group / groups_; row < rows * (group + 1) / groups_; ++row) {
      const index_t z = row / extent_[1], y = row % extent_[1];
      T* first = data_ + z * stride_[0] + y * stride_[1];
      for (index_t x = worker % lanes_; x < extent_[2]; x += lanes_)
        visit(first[x * stride_[2]], z, y, x);
    }
  }

 private:
  T* data_;
  index_t lanes_;
  index_t groups_;
  index_t extent_[3] = {1, 1, 1};
  index_t stride_[3] = {};
};

template <class T>
struct noise_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t worker) const {
    shares.visit_share(worker, [&](T& element, index_t z, index_t y, index_t x) {
      element = static_cast<T>(offset + scale * noise(z, y, x, seed));
    });
  }

  row_shares<T> shares;
  int seed;
  double offset;
  double scale;
};

struct stored_noise_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    detail::stencil::store_stored(data, type, i, offset + scale * noise(0, 0, i, seed));
  }

  void* data;
  detail::number_type type;
  int seed;
  double offset;
  double scale;
};

void fill_stored_noise(const executor& where, void* data, const detail::number_type& type,
                       index_t count, int seed) {
  const double scale = type.is_floating() ? 1 : type.size == 1 ? 127 : 32767;
  for_each_index(where, count,
                 stored_noise_writer{data, type, seed, type.has_sign() ? 0 : scale, scale});
}

template <class T>
struct share_adder {
  GRIDWRIGHT_FUNCTION void operator()(index_t worker) const {
    double sum = 0;
    shares.visit_share(worker, [&](T element, index_t, index_t, index_t) { sum += element; });
    sums[worker] = sum;
  }

  row_shares<const T> shares;
  double* sums;
};

template <class T>
void fill_noise(const executor& where, view<T> array, int seed, double offset, double scale) {
  const row_shares<T> shares(where, array);
  for_each_index(where, shares.workers(), noise_writer<T>{shares, seed, offset, scale},
                 shares.cost());
}

template <class T>
double total(const executor& where, view<const T> array) {
  const row_shares<const T> shares(where, array);
  buffer<double> sums(where, shares.workers());
  for_each_index(where, shares.workers(), share_adder<T>{shares, sums.data()}, shares.cost());
  const std::vector<double> on_host = to_vector(where, sums);
  return std::accumulate(on_host.begin(), on_host.end(), 0.0);
}

template void fill_noise(const executor&, view<float>, int, double, double);
template void fill_noise(const executor&, view<double>, int, double, double);
template double total(const executor&, view<const float>);
template double total(const executor&, view<const double>);

}  // namespace gridwright::bench
