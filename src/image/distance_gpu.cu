// A thread takes four neighbours along x, and reads the squares around them through the caches.
// The rows of squares are padded to whole words of the mask.
#include "image/distance.hpp"

namespace gridwright::detail::image {
namespace {

template <class Square>
using quad = pack<Square, 4>;

template <class Square>
struct row_pass {
  __device__ void operator()(index_t item) const {
    quad<Square> found;
    const int column = task.bits.place_of(item / 8).column;
    task.row_squares<Square, 4>(item / 8, column, item % 8 * 4, found.at);
    squares[item] = found;
  }

  distance_task task;
  quad<Square>* squares;
};

template <class Square>
struct line_pass {
  __device__ int pitch() const { return 32 * task.bits.columns; }
  __device__ int length() const { return axis == 0 ? task.bits.nz : task.bits.ny; }
  __device__ index_t step() const { return index_t{pitch()} * (axis == 0 ? task.bits.ny : 1); }

  template <class T, int Count>
  __device__ void finish(const Square* found, int z, int y, int x) const {
    pack<T, Count> own;
#pragma unroll
    for (int i = 0; i < Count; ++i)
      own.at[i] = found[i] == 0 ? 0 : task.distance(found[i], z, y, x + i);
    store(task.output.at<T>(z, y, x), task.output.steps[2], own, task.bits.nx - x);
  }

  distance_task task;
  int axis;
  const Square* given;
  Square* next;          ///< null in the last pass
  std::uint8_t* is_far;  ///< for each four lines
};

template <class Square>
struct search_pass : line_pass<Square> {
  __device__ void operator()(index_t item) const {
    const distance_task& task = this->task;
    const auto [z, y, column] = task.bits.place_of(item / 8);
    const int x = 32 * column + item % 8 * 4, place = this->axis == 0 ? z : y;
    const auto* own = reinterpret_cast<const quad<Square>*>(this->given) + item;
    const index_t step = this->step() / 4;
    const int above = this->length() - 1 - place;
    const auto weight = task.weight<Square>(this->axis);
    volatile std::uint8_t* is_far =
        this->is_far + (index_t{this->axis == 0 ? y : z} * this->pitch() + x) / 4;
    quad<Square> best = *own;
    for (int k = 1; k <= max(place, above); k += 2) {
      const Square near = weight * (k * k), far = weight * ((k + 1) * (k + 1));
      if (near >= max(max(best.at[0], best.at[1]), max(best.at[2], best.at[3]))) break;
      if (k > farthest_search) {
        *is_far = 1;
        return;
      }
      if ((k == 9 || (k == 1 && best.at[0] >= unreached<Square>())) && *is_far != 0) return;
      // A step past an end reads that end again, at a greater distance, which changes nothing.
      const quad<Square> a = own[-min(k, place) * step], b = own[min(k, above) * step];
      const quad<Square> c = own[-min(k + 1, place) * step], d = own[min(k + 1, above) * step];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        best.at[i] =
            min(best.at[i], min<Square>(min(a.at[i], b.at[i]) + near, min(c.at[i], d.at[i]) + far));
      }
    }
    if (this->next != nullptr) {
      reinterpret_cast<quad<Square>*>(this->next)[item] = best;
    } else if (task.output.type.size == 4) {
      this->template finish<float, 4>(best.at, z, y, x);
    } else {
      this->template finish<double, 4>(best.at, z, y, x);
    }
  }
};

/// A worker takes line after line, so that few stacks are needed.
template <class Square>
struct envelope_pass : line_pass<Square> {
  __device__ void operator()(index_t worker) const {
    const distance_task& task = this->task;
    for (index_t line = worker; line < lines; line += workers) {
      if (this->is_far[line / 4] == 0) continue;
      const int other = line / this->pitch(), x = line % this->pitch();
      const index_t first = this->axis == 0 ? line : 32 * index_t{task.bits.row(other, 0)} + x;
      const auto put = [&](int i, Square square) {
        const int z = this->axis == 0 ? i : other, y = this->axis == 0 ? other : i;
        if (this->next != nullptr) {
          this->next[first + i * this->step()] = square;
        } else if (task.output.type.size == 4) {
          this->template finish<float, 1>(&square, z, y, x);
        } else {
          this->template finish<double, 1>(&square, z, y, x);
        }
      };
      lower_envelope(this->given + first, this->step(), this->length(), task.weights[this->axis],
                     stacks + worker, workers, put);
    }
  }

  index_t lines, workers;
  int* stacks;
};

template <class Square>
void run_passes(call_context& work, const distance_task& task) {
  const mask& bits = task.bits;
  const volume& output = task.output;
  const index_t size = 32 * bits.size();
  const bool fits = bits.nz > 1 && size == output.size() && output.steps[2] == 1 &&
                    output.steps[1] == bits.nx && output.steps[0] == index_t{bits.nx} * bits.ny &&
                    output.type.size >= int{sizeof(Square)} && is_aligned(output.data);
  Square* given = fits ? static_cast<Square*>(output.data) : work.allocate<Square>(size);
  for_each_on_gpu(work.where(), size / 4,
                  row_pass<Square>{task, reinterpret_cast<quad<Square>*>(given)});
  Square* next = bits.nz > 1 ? work.allocate<Square>(size) : nullptr;
  for (int axis = 1; given != nullptr; --axis, given = std::exchange(next, nullptr)) {
    const call_context::scope temporary(work);
    const int length = output.extents[axis];
    const index_t lines = size / length, workers = min(lines, max<index_t>(lines / 2, 1 << 16));
    const line_pass<Square> pass{task, axis, given, next,
                                 work.allocate_zeroed<std::uint8_t>(lines / 4)};
    for_each_on_gpu(work.where(), size / 4, search_pass<Square>{pass});
    if (length <= farthest_search) continue;
    int* stacks = work.allocate<int>(workers * length);
    for_each_on_gpu(work.where(), workers, envelope_pass<Square>{pass, lines, workers, stacks});
  }
}

}  // namespace

void distances_on_gpu(call_context& work, const distance_task& task) {
  (task.has_integers ? run_passes<std::uint32_t> : run_passes<double>)(work, task);
}

}  // namespace gridwright::detail::image
