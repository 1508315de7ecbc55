#include "core/checks.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <numeric>

#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/numbers.hpp"
#include "gridwright/detail/as_element.hpp"

namespace gridwright::detail {
namespace {

std::atomic<std::uint64_t> chosen_gpus{0};

executor choose_gpu(int device) {
  chosen_gpus |= std::uint64_t{1} << device;
  return installed_gpu(device);
}

/// Decides whether a byte distance is a sum of bounded multiples of some steps. Two views overlap
/// if so, with the steps of both: comparing their ends alone would refuse interleaved components
/// and side-by-side blocks of one array.
class step_sums {
 public:
  void add(index_t step, index_t most) {
    if (step == 0 || most == 0) return;
    for (int i = 0; i < count_; ++i) {
      if (terms_[i].step == step) {
        terms_[i].most += most;
        return;
      }
    }
    int i = count_++;
    for (; i > 0 && terms_[i - 1].step < step; --i) terms_[i] = terms_[i - 1];
    terms_[i] = {step, most};
  }

  /// Whether a sum lies in [low, high]. A search that runs past its budget says yes, so that the
  /// views are refused.
  bool reaches(index_t low, index_t high, int first = 0) {
    index_t rest = 0;
    index_t divisor = 0;
    for (int i = first; i < count_; ++i) {
      rest += terms_[i].step * terms_[i].most;
      divisor = std::gcd(divisor, terms_[i].step);
    }
    if (high < 0 || low > rest) return false;
    if (first == count_ || --budget_ < 0) return true;
    if (high / divisor * divisor < low) return false;
    const auto [step, most] = terms_[first];
    rest -= step * most;
    const index_t last = std::min(most, high / step);
    for (index_t k = ceil_div(std::max<index_t>(low - rest, 0), step); k <= last; ++k) {
      if (reaches(low - k * step, high - k * step, first + 1)) return true;
    }
    return false;
  }

 private:
  struct term {
    index_t step;
    index_t most;
  };

  std::array<term, 2 * max_axes> terms_{};
  int count_ = 0;
  int budget_ = 100000;
};

bool overlap(const raw_view& a, const raw_view& b) {
  if (a.extents.size() == 0 || b.extents.size() == 0) return false;
  // An element of a lies some steps above a's lowest; one of b some steps below b's highest.
  step_sums sums;
  for (const raw_view* array : {&a, &b}) {
    for (int axis = 0; axis < array->extents.rank(); ++axis) {
      sums.add(std::abs(array->steps[axis] * array->item_size), array->extents[axis] - 1);
    }
  }
  const auto distance =
      static_cast<index_t>(address_range(b).end - b.item_size - address_range(a).begin);
  return sums.reaches(distance - (a.item_size - 1), distance + (b.item_size - 1));
}

}  // namespace

bool same_elements(const raw_view& a, const raw_view& b) {
  if (a.data != b.data || a.extents != b.extents || a.item_size != b.item_size) return false;
  for (int axis = 0; axis < a.extents.rank(); ++axis) {
    if (a.extents[axis] > 1 && a.steps[axis] != b.steps[axis]) return false;
  }
  return true;
}

std::ostream& operator<<(std::ostream& stream, const argument& named) {
  stream << named.name;
  return named.number < 0 ? stream : stream << ' ' << named.number;
}

void check_rank(const char* operation, const char* name, const shape& extents, int most_axes) {
  if (extents.rank() > most_axes) {
    fail(operation, name, " has shape ", extents, ", expected at most ", most_axes, " axes");
  }
}

void placement::add(const argument& named) {
  check_rank(operation_, named.name, named.array.extents, most_axes_);
  if (named.array.extents.size() == 0) return;
  const location found = locate(named.array.data);
  if (found.kind == residence::managed) {
    managed_device_ = std::max(found.device, 0);
    return;
  }
  if (where_.is_automatic()) where_ = found.on_host() ? executor::cpu() : choose_gpu(found.device);
  if (where_.is_cpu() ? found.on_host() : !found.on_host() && found.device == where_.device()) {
    return;
  }
  fail(operation_, named, " is in the memory of ",
       found.on_host() ? "the host" : message("GPU ", found.device), ", expected that of ",
       where_.is_cpu() ? "the host" : message("GPU ", where_.device()), ", where the call runs");
}

executor placement::settle() const {
  if (!where_.is_automatic()) return where_;
  return managed_device_ >= 0 ? choose_gpu(managed_device_) : executor::cpu();
}

executor place(const char* operation, const executor& requested, const argument& named,
               int most_axes) {
  placement arrays(operation, requested, most_axes);
  arrays.add(named);
  return arrays.settle();
}

bool gpu_was_chosen(int device) { return ((chosen_gpus >> device) & 1) != 0; }

void check_shape(const char* operation, const argument& named, const shape& expected) {
  if (named.array.extents != expected) {
    fail(operation, named, " has shape ", named.array.extents, ", expected ", expected);
  }
  if (named.array.data == nullptr && expected.size() > 0) {
    fail(operation, named, " is a null pointer, expected an array of shape ", expected);
  }
}

void check_writable(const char* operation, const argument& output) {
  const raw_view& array = output.array;
  if (array.extents.size() == 0) return;
  // Each axis must step past all that the axes of smaller stride span.
  for (int axis = 0; axis < array.extents.rank(); ++axis) {
    if (array.extents[axis] == 1) continue;
    const index_t step = std::abs(array.steps[axis]);
    index_t spanned = 0;
    for (int other = 0; other < array.extents.rank(); ++other) {
      const index_t other_step = std::abs(array.steps[other]);
      if (other != axis && other_step <= step) spanned += other_step * (array.extents[other] - 1);
    }
    if (step <= spanned) {
      fail(operation, output, " overlaps itself: axis ", axis, " has stride ", array.steps[axis],
           ", expected more than ", spanned);
    }
  }
}

address_range::address_range(const raw_view& array)
    : begin(reinterpret_cast<std::uintptr_t>(array.data)), end(begin + array.item_size) {
  for (int axis = 0; axis < array.extents.rank(); ++axis) {
    const index_t span = array.steps[axis] * array.item_size * (array.extents[axis] - 1);
    (span < 0 ? begin : end) += span;
  }
}

void check_apart(const char* operation, const argument& output, const argument& other) {
  if (overlap(output.array, other.array)) {
    fail(operation, output, " overlaps ", other, ", expected separate memory");
  }
}

void check_apart_or_same(const char* operation, const argument& output, const argument& other) {
  if (!same_elements(output.array, other.array) && overlap(output.array, other.array)) {
    fail(operation, output, " partly overlaps ", other,
         ", expected the same view or separate memory");
  }
}

void refuse_element(const char* operation, const char* name, long double value,
                    const number_type& type) {
  fail(operation, name, " is ", value, ", expected one that the array's ", name_of(type), " holds");
}

int checked_axis(const char* operation, int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(operation, "axis is ", axis, ", expected ", -rank, " to ", rank - 1);
  }
  return axis < 0 ? axis + rank : axis;
}

axis_list checked_axes(const char* operation, const axis_list& axes, int rank) {
  std::array<int, max_axes> found{};
  for (int i = 0; i < axes.size(); ++i) {
    found[i] = checked_axis(operation, axes[i], rank);
    if (std::count(found.begin(), found.begin() + i, found[i]) > 0) {
      fail(operation, "axes names axis ", found[i], " twice, expected each at most once");
    }
  }
  return axis_list(std::span(found).first(axes.size()));
}

}  // namespace gridwright::detail
