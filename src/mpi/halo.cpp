#include "mpi/halo.hpp"

#include "stencil/prepare.hpp"

namespace gridwright {
namespace detail::distributed {

using stencil::check_boundaries;
using stencil::halo_side;

namespace {

constexpr const char* halo_operation = "mpi::halo_plan";

shape shape_of(const cell_offsets& extents, int rank) {
  return shape(std::span(extents).first(rank));
}

raw_view part_of(raw_view array, const mpi::block& box) {
  for (int axis = 0; axis < box.extents.rank(); ++axis) {
    array.data =
        static_cast<char*>(array.data) + box.begin[axis] * array.steps[axis] * array.item_size;
  }
  array.extents = box.extents;
  return array;
}

/// An array's room for a cell in a message, which keeps those after it aligned.
index_t slot_bytes(const raw_view& array, std::span<const raw_view> all) {
  const bool alike = std::ranges::all_of(
      all, [&](const raw_view& each) { return each.item_size == array.item_size; });
  return alike ? array.item_size : round_up<index_t>(array.item_size, 8);
}

/// Calls `visit(part of an array, its place in the buffer)`.
template <class Visit>
void for_each_parcel(std::span<const mpi::block> boxes, std::span<const raw_view> arrays,
                     char* buffer, const Visit& visit) {
  for (const mpi::block& box : boxes) {
    for (const raw_view& array : arrays) {
      raw_view packed = part_of(array, box);
      packed.data = buffer;
      packed.steps = packed_strides(box.extents);
      visit(part_of(array, box), packed);
      buffer += box.extents.size() * slot_bytes(array, arrays);
    }
  }
}

}  // namespace

void halo_exchange::parcels::add(int rank, const mpi::block& box) {
  if (routes.empty() || routes.back().rank != rank) routes.push_back({rank, cells(), 0});
  routes.back().count += box.extents.size();
  boxes.push_back(box);
}

index_t halo_exchange::parcels::cells() const {
  return routes.empty() ? 0 : routes.back().first + routes.back().count;
}

halo_exchange::halo_exchange(const executor& where, const mpi::split& its_grid,
                             const mpi::halo_options& options)
    : grid(its_grid),
      where_(where),
      sides_(edges_of(options)),
      channel_(detail::access::internals(grid.ranks()), where) {
  const int rank = grid.whole().rank();
  if (where.is_automatic())
    fail(halo_operation, "the executor is automatic, expected a CPU or a GPU");
  check_axis_count(halo_operation, "width", options.width, rank);
  check_boundaries(halo_operation, sides_, rank, true);
  fingerprint print;
  cell_offsets sizes{};
  for (int axis = 0; axis < rank; ++axis) {
    width_[axis] = options.width[axis];
    if (width_[axis] < 0) fail(halo_operation, "width is ", width_[axis], ", expected 0 or more");
    extents[axis] = grid.own().extents[axis];
    sizes[axis] = extents[axis] + 2 * width_[axis];
    print.add(width_[axis]).add(sides_.low(axis).mode).add(sides_.high(axis).mode);
  }
  detail::access::internals(grid.ranks())
      .agree_on(halo_operation, "the width or the boundary", print);
  padded = shape_of(sizes, rank);
  own = piece_of({}, extents, {}, {});
  whole = piece_of({}, extents, width_, width_);
  cut_into_pieces();

  const int self = grid.ranks().rank();
  for (int other = 0; other < grid.ranks().size(); ++other) {
    for_each_overlap(self, other,
                     [&](const auto& here, const auto&) { incoming_.add(other, here); });
    for_each_overlap(other, self,
                     [&](const auto&, const auto& here) { outgoing_.add(other, here); });
  }
}

bool halo_exchange::wraps(int axis) const { return sides_.low(axis).mode == boundary::kind::wrap; }

bool halo_exchange::has_halo(int axis, bool high) const {
  const index_t begin = grid.own().begin[axis];
  return is_cut(axis) && width_[axis] > 0 &&
         (wraps(axis) || (high ? begin + extents[axis] < grid.whole()[axis] : begin > 0));
}

mpi::piece halo_exchange::piece_of(const cell_offsets& begin, const cell_offsets& end,
                                   const cell_offsets& below, const cell_offsets& above) const {
  mpi::piece part{};
  cell_offsets sizes{};
  for (int axis = 0; axis < grid.whole().rank(); ++axis) {
    const index_t corner = grid.own().begin[axis], length = grid.whole()[axis];
    index_t low = corner + begin[axis] - below[axis], high = corner + end[axis] + above[axis];
    boundary low_side = halo_side(below[axis]), high_side = halo_side(above[axis]);
    if (!is_cut(axis) || !wraps(axis)) {
      if (low < 0 || corner + begin[axis] == 0) low = 0, low_side = sides_.low(axis);
      if (high > length || corner + end[axis] == length)
        high = length, high_side = sides_.high(axis);
    }
    part.window.begin[axis] = low - corner + width_[axis];
    sizes[axis] = high - low;
    part.origin[axis] = low;
    part.boundary = part.boundary.with(axis, low_side, high_side);
  }
  part.window.extents = shape_of(sizes, grid.whole().rank());
  return part;
}

void halo_exchange::cut_into_pieces() {
  const int rank = grid.whole().rank();
  if (grid.own().extents.size() == 0) return;
  for (int axis = 0; axis < rank; ++axis) {
    if (is_cut(axis) && extents[axis] <= 2 * width_[axis]) return rim_.push_back(whole);
  }
  // Peels a slab off each side that has a halo. What is left needs none.
  cell_offsets begin{}, end = extents;
  for (int axis = 0; axis < rank; ++axis) {
    if (has_halo(axis, false)) {
      cell_offsets slab_end = end;
      slab_end[axis] = width_[axis];
      rim_.push_back(piece_of(begin, slab_end, width_, width_));
      begin[axis] = slab_end[axis];
    }
    if (has_halo(axis, true)) {
      cell_offsets slab_begin = begin;
      slab_begin[axis] = end[axis] - width_[axis];
      rim_.push_back(piece_of(slab_begin, end, width_, width_));
      end[axis] = slab_begin[axis];
    }
  }
  core_ = piece_of(begin, end, width_, width_);
}

void halo_exchange::for_each_overlap(
    int receiver, int sender,
    const std::function<void(const mpi::block&, const mpi::block&)>& visit) const {
  const mpi::block &to = grid.block_of(receiver), &from = grid.block_of(sender);
  if (to.extents.size() == 0 || from.extents.size() == 0) return;
  const int rank = grid.whole().rank();
  mpi::block taken, given;
  cell_offsets sizes{};
  // A halo that wraps meets the sender's block once for each turn round the grid that it reaches.
  const std::function<void(int, bool)> descend = [&](int axis, bool is_own) {
    if (axis == rank) {
      taken.extents = given.extents = shape_of(sizes, rank);
      if (!is_own) visit(taken, given);
      return;
    }
    const index_t reach = is_cut(axis) ? width_[axis] : 0, length = grid.whole()[axis];
    const index_t turns = wraps(axis) ? ceil_div(reach, length) : 0;
    for (index_t shift = -turns * length; shift <= turns * length; shift += length) {
      const index_t low = std::max(to.begin[axis] - reach, from.begin[axis] + shift);
      sizes[axis] = std::min(to.begin[axis] + to.extents[axis] + reach,
                             from.begin[axis] + from.extents[axis] + shift) -
                    low;
      taken.begin[axis] = low - to.begin[axis] + width_[axis];
      given.begin[axis] = low - shift - from.begin[axis] + width_[axis];
      if (sizes[axis] > 0) descend(axis + 1, is_own && shift == 0);
    }
  };
  descend(0, receiver == sender);
}

void halo_exchange::check(std::span<const raw_view> arrays) const {
  placement places(halo_operation, where_);
  fingerprint print;
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const argument named{"field", arrays[i], i};
    check_shape(halo_operation, named, padded);
    check_writable(halo_operation, named);
    places.add(named);
    print.add(arrays[i].item_size);
  }
  detail::access::internals(grid.ranks())
      .agree_on(halo_operation, "the fields' number or types", print);
}

void halo_exchange::exchange(std::span<const raw_view> arrays,
                             const std::function<void()>& meanwhile) {
  index_t cell_bytes = 0;
  for (const raw_view& array : arrays) cell_bytes += slot_bytes(array, arrays);
  channel_.reserve(outgoing_.cells() * cell_bytes, incoming_.cells() * cell_bytes);
  for_each_parcel(
      outgoing_.boxes, arrays, channel_.outgoing(),
      [this](const raw_view& part, const raw_view& packed) { copy_raw(where_, part, packed); });
  channel_.exchange(outgoing_.routes, incoming_.routes, cell_bytes, meanwhile);
  for_each_parcel(
      incoming_.boxes, arrays, channel_.incoming(),
      [this](const raw_view& part, const raw_view& packed) { copy_raw(where_, packed, part); });
}

void halo_exchange::apply(std::span<const raw_view> arrays,
                          const std::function<void(const mpi::piece&)>& compute) {
  exchange(arrays, [&] {
    if (core_) compute(*core_);
  });
  for (const mpi::piece& part : rim_) compute(part);
}

raw_view halo_exchange::window_of(const char* operation, const raw_view& array) const {
  check_shape(operation, {"a padded array", array}, padded);
  return part_of(array, (own.window.extents.size() == 0 ? own : whole).window);
}

index_t halo_exchange::steps_per_exchange(const stencil::loop_call& call) {
  index_t steps = std::max<index_t>(call.steps, 1);
  for (int axis = 0; axis < grid.whole().rank(); ++axis) {
    if (!is_cut(axis) || call.radius[axis] == 0) continue;
    if (call.radius[axis] > width_[axis]) {
      fail(call.operation, "the stencil reaches ", call.radius[axis], " cells along axis ", axis,
           ", expected at most the halo's width of ", width_[axis]);
    }
    steps = std::min(steps, width_[axis] / call.radius[axis]);
  }
  check(std::vector<raw_view>(call.outputs.begin(), call.outputs.end()));
  detail::access::internals(grid.ranks())
      .agree_on(call.operation, "the steps or the stencil's reach", fingerprint(call.steps, steps));
  return steps;
}

void halo_exchange::fill_halos(stencil::array_span arrays) {
  exchange(std::vector<raw_view>(arrays.begin(), arrays.end()), {});
}

}  // namespace detail::distributed

namespace mpi {

halo_plan::halo_plan(const executor& where, const split& grid, const halo_options& options) {
  grid.ranks().together([&] {
    exchange_ = std::make_unique<detail::distributed::halo_exchange>(where, grid, options);
  });
}

halo_plan::halo_plan(halo_plan&&) noexcept = default;
halo_plan& halo_plan::operator=(halo_plan&&) noexcept = default;
halo_plan::~halo_plan() = default;

shape halo_plan::padded() const { return exchange_->padded; }
const piece& halo_plan::own() const { return exchange_->own; }
const piece& halo_plan::whole() const { return exchange_->whole; }

detail::stencil::split_grid* halo_plan::grid() { return exchange_.get(); }

void halo_plan::exchange(const fields& arrays, const std::function<void()>& meanwhile) {
  exchange_->grid.ranks().together([&] {
    exchange_->check(arrays.list_);
    exchange_->exchange(arrays.list_, meanwhile);
  });
}

void halo_plan::apply(const fields& inputs, const std::function<void(const piece&)>& compute) {
  exchange_->grid.ranks().together([&] {
    exchange_->check(inputs.list_);
    exchange_->apply(inputs.list_, compute);
  });
}

}  // namespace mpi
}  // namespace gridwright
