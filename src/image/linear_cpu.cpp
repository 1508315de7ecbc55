#include <numeric>

#include "image/linear.hpp"
#include "image/window_cpu.hpp"

namespace gridwright::detail::image {
namespace {

class ordered_tiles {
 public:
  static constexpr int widest = staged_tile<double>::widest;

  ordered_tiles(const ordered_task& task, const window_tiling& tiling)
      : task_(task), tile_(tiling) {}

  void filter(index_t which) {
    const number_type type = task_.input.type;
    with_any_type(type, [&]<class T>(T) {
      const auto widen = [type](T value) { return static_cast<double>(type.read(value)); };
      tile_.stage<T>(which, widen, task_.constant.value_or(0));
    });
    for (int z = 0; z < tile_.count[0]; ++z) {
      for (int y = 0; y < tile_.count[1]; ++y) {
        tile_.prefetch_next(z, y);
        if (task_.is_mean) {
          run_on(tile_.at(z, y), z + y == 0);
        } else {
          add_up(tile_.at(z, y));
        }
        write(z, y);
      }
    }
  }

 private:
  void add_up(const double* values) {
    add_taps(values, tile_.taps, task_.weights.data(), task_.pairing, tile_.count[2], found_);
    for (int x = 0; x < tile_.count[2] && task_.divisor != 1; ++x) found_[x] /= task_.divisor;
  }

  void run_on(const double* values, bool starts) {
    const auto length = static_cast<index_t>(tile_.taps.size());
    const int count = tile_.count[2];
    if (task_.box[2] > 1) {
      sums_[0] = std::accumulate(values, values + length, 0.0);
      for (int x = 1; x < count; ++x)
        sums_[x] = sums_[x - 1] + (values[x + length - 1] - values[x - 1]);
    } else if (const index_t step = task_.box[1] > 1 ? tile_.row : tile_.plane; starts) {
      std::fill_n(sums_, count, 0);
      for (index_t i = 0; i < length; ++i) {
        for (int x = 0; x < count; ++x) sums_[x] += values[i * step + x];
      }
    } else {
      for (int x = 0; x < count; ++x)
        sums_[x] += values[(length - 1) * step + x] - values[x - step];
    }
    for (int x = 0; x < count; ++x) found_[x] = sums_[x] / task_.divisor;
  }

  void write(int z, int y) const {
    if (task_.output.type == type_of<float>())
      return tile_.write<float>(z, y, found_, [](double sum) { return static_cast<float>(sum); });
    if (task_.output.type == type_of<double>())
      return tile_.write<double>(z, y, found_, std::identity());
    with_word(task_.output.type.size, [&]<class Word>(Word) {
      tile_.write<Word>(z, y, found_, [type = task_.output.type](double sum) {
        return type.read(static_cast<Word>(truncated(sum)));
      });
    });
  }

  const ordered_task& task_;
  staged_tile<double> tile_;
  alignas(cache_line) double sums_[longest_whole_line] = {};
  alignas(cache_line) double found_[longest_whole_line] = {};
};

}  // namespace

void filter_on_cpu(const call_context& work, const ordered_task& task) {
  filter_tiles<ordered_tiles>(work, task);
}

}  // namespace gridwright::detail::image
