#include "mpi/banded.hpp"

#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "stencil/three_axes.hpp"

namespace gridwright {
namespace detail::distributed {

using stencil::with_three_axes;

namespace {

constexpr const char* operation = "mpi::banded_factor";

/// How many rows from one end reach the last entry that can change a result's bits.
template <class T, class Iterator>
index_t rows_that_count(Iterator first, Iterator last) {
  constexpr T negligible = std::numeric_limits<T>::epsilon() / 1024;
  while (last != first && std::abs(last[-1]) < negligible) --last;
  return last - first;
}

}  // namespace

template <class T>
split_solver<T>::split_solver(const executor& where, const mpi::split& its_grid,
                              const bands<T>& matrix, view<const T> like,
                              const banded_options& options)
    : grid(its_grid),
      where_(place(operation, where, {"like", like})),
      options_(options),
      like_(like),
      channel_(detail::access::internals(grid.ranks()), where_) {
  const shape& extents = grid.own().extents;
  const int axis = options_.axis = checked_axis(operation, options.axis, extents.rank());
  check_shape(operation, {"like", like}, extents);
  along_ = grid.ranks_along(axis);
  block_ = {{1, 1, 1}, axis + 3 - extents.rank(), static_cast<int>(matrix.diagonals().size() / 2)};
  for (int each = 0; each < extents.rank(); ++each)
    block_.extent[each + 3 - extents.rank()] = extents[each];
  if (is_cut() && extents[axis] < block_.side) {
    fail(operation, "a block has shape ", extents, ", expected at least ", block_.side,
         " cells along axis ", axis, "; use fewer ranks along it");
  }
  detail::access::internals(grid.ranks())
      .agree_on(operation, "the axis, the periodicity, the type or the number of diagonals",
                fingerprint(axis, options.periodic, sizeof(T), block_.side));
  if (is_cut()) {
    const index_t lines = block_.count(), blocks = std::ssize(along_);
    place_ = std::ranges::find(along_, grid.ranks().rank()) - along_.begin();
    const auto edge = [=](index_t place) { return lines * place / blocks; };
    first_line_ = edge(place_);
    share_ = edge(place_ + 1) - first_line_;
    for (index_t place = 0; place < blocks; ++place) {
      by_block_.push_back({along_[place], edge(place), edge(place + 1) - edge(place)});
      by_share_.push_back({along_[place], place * share_, share_});
    }
    const index_t per_line = block_.tips() * block_.tips();
    const index_t bytes = std::max(lines, blocks * share_) * per_line * sizeof(T);
    channel_.reserve(bytes, bytes);
    spike_tips_ = {where_, blocks * share_ * per_line};
    forms_ = {where_, blocks * share_ * tip_systems<T>::form_values};
    singular_ = {where_, 1};
  }
  refactor(matrix);
}

template <class T>
strided<const T> split_solver<T>::on_block(view<const T> array) const {
  if (array.rank() == like_.rank()) return with_three_axes(array);
  strided<const T> shared{array.data(), {}};
  shared.stride[block_.axis] = array.stride(0);
  return shared;
}

template <class T>
index_t split_solver<T>::whole_line(index_t line) const {
  index_t number = 0, step = 1;
  for (int axis = like_.rank() - 1; axis >= 0; --axis) {
    if (axis == options_.axis) continue;
    number += step * (grid.own().begin[axis] + line % like_.extent(axis));
    line /= like_.extent(axis);
    step *= grid.whole()[axis];
  }
  return number;
}

template <class T>
void split_solver<T>::refactor(const bands<T>& matrix) {
  is_ready_ = false;
  try {
    factor_block(matrix);
    if (is_cut()) find_spikes(matrix);
  } catch (const singular_error& found) {
    if (like_.size() == 0) throw;
    const index_t line = whole_line(found.system());
    throw singular_error(
        message(operation, ": system ", line, is_cut() ? ", or a rank's block of it," : "",
                " is singular or not finite"),
        line);
  }
  if (is_cut()) share_spikes();
  detail::access::internals(grid.ranks()).agree();
  is_ready_ = true;
}

template <class T>
void split_solver<T>::factor_block(const bands<T>& matrix) {
  // The spikes are found for one line or for all, so a diagonal may not be broadcast otherwise.
  const bool shared = matrix.diagonals()[0].rank() == 1;
  for (int d = 0; d < std::ssize(matrix.diagonals()); ++d) {
    check_shape(operation, {"diagonal", matrix.diagonals()[d], d},
                shared ? shape(block_.length()) : like_.shape());
  }
  if (local_) {
    local_->refactor(matrix);
  } else {
    local_.emplace(
        where_, matrix, like_,
        banded_options{options_.axis, options_.periodic && !is_cut(), options_.pivoting});
  }
  if (is_cut() || shared) return;
  // Only a solve shows whether a batch is singular.
  buffer<T> zeros(where_, like_.shape());
  fill(where_, zeros, 0);
  local_->solve(zeros, zeros);
  local_->check();
}

template <class T>
void split_solver<T>::find_spikes(const bands<T>& matrix) {
  // A shared matrix has one line of each spike, which the host works out.
  const bool shared = matrix.diagonals()[0].rank() == 1;
  const executor side = shared ? executor::cpu(1) : where_;
  const shape extents = shared ? shape(block_.length()) : like_.shape();
  const block_lines lines = shared ? block_lines{{1, 1, block_.length()}, 2, block_.side} : block_;
  std::vector<buffer<T>> copies;
  std::vector<view<const T>> d;
  std::vector<strided<const T>> diagonals;
  for (const view<const T>& each : matrix.diagonals()) {
    d.push_back(shared ? view<const T>(copies.emplace_back(to_buffer(side, each))) : each);
    diagonals.push_back(with_three_axes(d.back()));
  }
  std::optional<banded_factor<T>> on_host;
  if (shared) {
    on_host.emplace(
        side, d.size() == 3 ? bands<T>(d[0], d[1], d[2]) : bands<T>(d[0], d[1], d[2], d[3], d[4]),
        d[0], banded_options{.pivoting = options_.pivoting});
  }
  banded_factor<T>& factor = shared ? *on_host : *local_;

  const call_context work(operation, side, {});
  spikes_.low_rows = shared ? 0 : block_.length();
  spikes_.high_rows = 0;
  for (int unknown = 0; unknown < block_.tips(); ++unknown) {
    const bool is_below = unknown < block_.side;
    buffer<T>& kept = spike_values_[unknown];
    if (kept.shape() != extents) kept = buffer<T>(where_, extents);
    std::vector<T> line(shared ? block_.length() : 0);
    const view<T> spike = shared ? view<T>(line) : kept.view();
    fill(side, spike, 0);
    if (options_.periodic || place_ != (is_below ? 0 : std::ssize(along_) - 1)) {
      write_coupling<T>(work, lines, diagonals, unknown, with_three_axes(spike));
      factor.solve(spike, spike);
    }
    if (shared) {
      const index_t rows = is_below ? rows_that_count<T>(line.begin(), line.end())
                                    : rows_that_count<T>(line.rbegin(), line.rend());
      index_t& most = is_below ? spikes_.low_rows : spikes_.high_rows;
      most = std::max(most, rows);
      // What is left out may be subnormal, and slow.
      std::fill_n(line.begin() + (is_below ? rows : 0), block_.length() - rows, 0);
      copy(where_, line, kept);
    }
    spikes_.each[unknown] = on_block(kept);
  }
  factor.check();
}

template <class T>
tip_systems<T> split_solver<T>::systems(const T* tips, T* unknowns) const {
  return {block_.side, std::ssize(along_), share_,        spike_tips_.data(),
          tips,        unknowns,           forms_.data(), singular_.data()};
}

template <class T>
void split_solver<T>::share_spikes() {
  const call_context work(operation, where_, {});
  const int tips = block_.tips();
  auto* out = reinterpret_cast<T*>(channel_.outgoing());
  for (int unknown = 0; unknown < tips; ++unknown) {
    add_tips<T>(work, block_, spikes_.each[unknown], 1, false, out + unknown, tips);
  }
  channel_.exchange(by_block_, by_share_, tips * tips * sizeof(T));
  copy(where_, view(reinterpret_cast<const T*>(channel_.incoming()), spike_tips_.size()),
       view(spike_tips_.data(), spike_tips_.size()));
  fill(where_, view(singular_.data(), 1), -1);
  solve_tips(work, systems(nullptr, nullptr));
  if (const index_t line = work.fetch(singular_.data()); line >= 0) {
    const index_t system = whole_line(first_line_ + line);
    throw singular_error(message(operation, ": system ", system, " is singular or not finite"),
                         system);
  }
}

template <class T>
void split_solver<T>::check(view<const T> b, view<T> x, const addends<T>& plus) const {
  if (!is_ready_) fail(operation, "the last refactor failed, expected a sound one before a solve");
  const argument output{"x", x};
  std::vector<argument> arrays{output, {"b", b}};
  for (const auto& term : plus.terms()) arrays.push_back({"an addend", term.array});
  placement places(operation, where_);
  for (const argument& each : arrays) {
    check_shape(operation, each, like_.shape());
    check_apart_or_same(operation, output, each);
    places.add(each);
  }
  check_writable(operation, output);
  detail::access::internals(grid.ranks()).agree();
}

template <class T>
void split_solver<T>::solve(view<const T> b, view<T> x, const addends<T>& plus) {
  if (!is_cut()) return local_->solve(b, x, plus);
  // The small systems need the first and last rows (the tips) of the block's own solution. The
  // local solve stores that with the addends already added, so their part is subtracted.
  const call_context work(operation, where_, {});
  auto* out = reinterpret_cast<T*>(channel_.outgoing());
  const auto* in = reinterpret_cast<const T*>(channel_.incoming());
  bool keep = false;
  for (const auto& term : plus.terms()) {
    add_tips<T>(work, block_, on_block(term.array), -term.scale, std::exchange(keep, true), out, 1);
  }
  local_->solve(b, x, plus);
  add_tips<T>(work, block_, on_block(x), 1, keep, out, 1);
  const index_t line_bytes = block_.tips() * sizeof(T);
  channel_.exchange(by_block_, by_share_, line_bytes);
  solve_tips(work, systems(in, out));
  channel_.exchange(by_share_, by_block_, line_bytes);
  subtract_spikes(work, block_, spikes_, in, with_three_axes(x));
}

template class split_solver<float>;
template class split_solver<double>;

}  // namespace detail::distributed

namespace mpi {

template <class T>
banded_factor<T>::banded_factor(const executor& where, const split& grid, const bands<T>& matrix,
                                view<const T> like, const banded_options& options) {
  grid.ranks().together([&] {
    solver_ =
        std::make_unique<detail::distributed::split_solver<T>>(where, grid, matrix, like, options);
  });
}

template <class T>
banded_factor<T>::banded_factor(banded_factor&&) noexcept = default;
template <class T>
banded_factor<T>& banded_factor<T>::operator=(banded_factor&&) noexcept = default;
template <class T>
banded_factor<T>::~banded_factor() = default;

template <class T>
void banded_factor<T>::refactor(const bands<T>& matrix) {
  solver_->grid.ranks().together([&] { solver_->refactor(matrix); });
}

template <class T>
void banded_factor<T>::solve(view<const T> b, view<T> x, const addends<T>& plus) {
  solver_->grid.ranks().together([&] {
    solver_->check(b, x, plus);
    solver_->solve(b, x, plus);
  });
}

template class banded_factor<float>;
template class banded_factor<double>;

}  // namespace mpi
}  // namespace gridwright
