// A task copies a strip of lines into the cache, so a pass may write where it has read.
#include <algorithm>

#include "image/distance.hpp"

namespace gridwright::detail::image {
namespace {

template <class Square>
class strip_solver {
 public:
  static constexpr int lanes = 16;

  strip_solver(const distance_task& task, Square* squares, int axis, int width)
      : task_(task),
        squares_(squares),
        axis_(axis),
        length_(task.output.extents[axis]),
        width_(width),
        margin_(std::min(farthest_search, length_ - 1)),
        given_(index_t{length_ + 2 * margin_} * width, unreached<Square>()),
        found_(index_t{length_} * width),
        stack_(length_) {}

  /// `other` is the place along the one of z and y that the lines do not follow.
  void solve(int other, int first) {
    const mask& bits = task_.bits;
    const int count = std::min(width_, bits.nx - first);
    Square* lines = given_.data() + index_t{margin_} * width_;
    const auto stored = [&](int z, int y) {
      return squares_ + (index_t{z} * bits.ny + y) * bits.nx + first;
    };
    for (int i = 0; i < length_; ++i) {
      Square* to = lines + index_t{i} * width_;
      if (axis_ == 0) {
        if (i + 4 < length_) prefetch_row(stored(i + 4, other), count);
        std::copy_n(stored(i, other), count, to);
      }
      for (int x = 0; x < count && axis_ == 1; x += 32) {
        const int column = (first + x) / 32;
        task_.row_squares<Square, 32>(bits.row(other, i) + column, column, 0, to + x);
      }
      std::fill(to + count, to + round_up(count, lanes), 0);
    }
    for (int x = 0; x < count; x += lanes) {
      if (!search(lines + x, found_.data() + x))
        take_envelopes(lines, x, std::min(x + lanes, count));
    }
    for (int i = 0; i < length_; ++i) {
      const Square* from = found_.data() + index_t{i} * width_;
      const int z = axis_ == 0 ? i : other, y = axis_ == 0 ? other : i;
      if (axis_ == 1 && bits.nz > 1) {
        std::copy_n(from, count, stored(z, y));
      } else if (task_.output.type.size == 4) {
        finish<float>(from, count, z, y, first);
      } else {
        finish<double>(from, count, z, y, first);
      }
    }
  }

 private:
  static void prefetch_row(const Square* row, int count) {
    for (int x = 0; x < count; x += cache_line / sizeof(Square)) prefetch(row + x);
  }

  /// Whether every search has ended.
  bool search(const Square* lines, Square* found) const {
    const index_t width = width_;
    const auto weight = task_.weight<Square>(axis_);
    for (int i = 0; i < length_; ++i, lines += width, found += width) {
      Square best[lanes];
      std::copy_n(lines, lanes, best);
      for (int k = 1;; k += 2) {
        const Square near = weight * static_cast<Square>(k * k);
        int goes_on = 0;
#pragma omp simd reduction(| : goes_on)
        for (int x = 0; x < lanes; ++x) goes_on |= near < best[x] ? 1 : 0;
        if (goes_on == 0 || k >= length_) break;
        if (k > margin_) return false;
        const index_t one = k * width, two = std::min(k + 1, margin_) * width;
        const Square far = weight * static_cast<Square>((k + 1) * (k + 1));
#pragma omp simd
        for (int x = 0; x < lanes; ++x) {
          best[x] = min(best[x], min<Square>(min(lines[x - one], lines[x + one]) + near,
                                             min(lines[x - two], lines[x + two]) + far));
        }
      }
      std::copy_n(best, lanes, found);
    }
    return true;
  }

  void take_envelopes(const Square* lines, int begin, int end) {
    for (int x = begin; x < end; ++x) {
      lower_envelope(lines + x, width_, length_, task_.weights[axis_], stack_.data(), 1,
                     [&](int i, Square square) { found_[index_t{i} * width_ + x] = square; });
    }
  }

  template <class T>
  void finish(const Square* from, int count, int z, int y, int first) const {
    T* to = task_.output.at<T>(z, y, first);
    // If one voxel reaches a gap, all do.
    if (task_.output.steps[2] == 1 && from[0] < unreached<Square>()) {
      using signed_square = std::conditional_t<std::integral<Square>, int, double>;
      const double unit = task_.unit;
#pragma omp simd
      for (int x = 0; x < count; ++x)
        to[x] = static_cast<T>(unit * std::sqrt(1.0 * static_cast<signed_square>(from[x])));
      return;
    }
    for (int x = 0; x < count; ++x)
      to[x * task_.output.steps[2]] = static_cast<T>(task_.distance(from[x], z, y, first + x));
  }

  const distance_task& task_;
  Square* squares_;
  int axis_, length_, width_, margin_;
  std::vector<Square> given_, found_;
  std::vector<int> stack_;
};

template <class Square>
void solve_strips(call_context& work, const distance_task& task) {
  const volume& output = task.output;
  const int nx = output.extents[2];
  const bool is_packed = output.steps[2] == 1 && output.steps[1] == nx &&
                         output.steps[0] == index_t{nx} * output.extents[1];
  const bool fits = is_packed && output.type.size == sizeof(Square);
  auto* squares = fits || output.extents[0] == 1 ? static_cast<Square*>(output.data)
                                                 : work.allocate<Square>(output.size());
  for (int axis = 1; axis >= (output.extents[0] > 1 ? 0 : 1); --axis) {
    // Two strips fill about half of a second-level cache. An odd number of words in a row spreads
    // a line over the cache's sets.
    const int wanted = std::clamp<int>((1 << 18) / sizeof(Square) / output.extents[axis], 32, 1024);
    const int width = 32 * (ceil_div(std::min(wanted, nx), 32) | (nx > 32 ? 1 : 0));
    const int across = ceil_div(nx, width);
    const index_t strips = index_t{across} * output.extents[1 - axis];
    const auto threads = static_cast<int>(min<index_t>(work.threads_for(output.size()), strips));
    parallel_for(threads, strips, [&](int, index_t begin, index_t end) {
      strip_solver<Square> solver(task, squares, axis, width);
      with_simd(active_simd_level(), [&](auto) {
        for (index_t i = begin; i < end; ++i)
          solver.solve(static_cast<int>(i / across), static_cast<int>(i % across) * width);
      });
    });
  }
}

}  // namespace

void distances_on_cpu(call_context& work, const distance_task& task) {
  (task.has_integers ? solve_strips<std::uint32_t> : solve_strips<double>)(work, task);
}

}  // namespace gridwright::detail::image
