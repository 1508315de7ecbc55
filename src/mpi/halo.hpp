// The implementation of `mpi::halo_plan`. Call it only inside `ranks::together`.
#pragma once

#include "gridwright/mpi/halo.hpp"
#include "mpi/channel.hpp"
#include "stencil/split_grid.hpp"

namespace gridwright::detail::distributed {

using cell_offsets = std::array<index_t, max_rank>;

class halo_exchange final : public stencil::split_grid {
 public:
  halo_exchange(const executor& where, const mpi::split& grid, const mpi::halo_options& options);

  /// The block's cells in [begin, end), counted from its corner, with what lies within so many
  /// cells below and above them.
  [[nodiscard]] mpi::piece piece_of(const cell_offsets& begin, const cell_offsets& end,
                                    const cell_offsets& below, const cell_offsets& above) const;

  /// Throws unless the arrays suit the plan, and are of the same types on every rank.
  void check(std::span<const raw_view> arrays) const;

  void exchange(std::span<const raw_view> arrays, const std::function<void()>& meanwhile);
  void apply(std::span<const raw_view> arrays,
             const std::function<void(const mpi::piece&)>& compute);

  [[nodiscard]] raw_view window_of(const char* operation, const raw_view& array) const override;
  [[nodiscard]] boundaries window_sides() const override { return whole.boundary; }
  void together(const std::function<void()>& work) override { grid.ranks().together(work); }
  index_t steps_per_exchange(const stencil::loop_call& call) override;
  void fill_halos(stencil::array_span arrays) override;

  const mpi::split grid;
  shape padded;
  cell_offsets extents{};
  mpi::piece own;
  mpi::piece whole;

 private:
  /// Boxes of the padded arrays, in the order in which they lie in the messages.
  struct parcels {
    void add(int rank, const mpi::block& box);
    [[nodiscard]] index_t cells() const;

    std::vector<mpi::block> boxes;
    std::vector<route> routes;
  };

  [[nodiscard]] bool is_cut(int axis) const { return grid.ranks_along(axis).size() > 1; }
  [[nodiscard]] bool wraps(int axis) const;
  [[nodiscard]] bool has_halo(int axis, bool high) const;

  /// Calls `visit(box in the receiver's padded array, the same in the sender's)`.
  void for_each_overlap(
      int receiver, int sender,
      const std::function<void(const mpi::block&, const mpi::block&)>& visit) const;
  void cut_into_pieces();

  executor where_;
  boundaries sides_;
  cell_offsets width_{};
  parcels outgoing_;
  parcels incoming_;
  /// The core needs no halo, so it is computed while messages travel. The rim is the slabs around
  /// it, which must wait for them.
  std::optional<mpi::piece> core_;
  std::vector<mpi::piece> rim_;
  channel channel_;
};

}  // namespace gridwright::detail::distributed
