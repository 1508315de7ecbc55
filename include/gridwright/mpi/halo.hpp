// Stencils and lattice differences on a split grid, with the same bits as on a whole one.
#pragma once

#include "gridwright/buffer.hpp"
#include "gridwright/iterate_options.hpp"
#include "gridwright/mpi/split.hpp"

namespace gridwright::detail::distributed {
class halo_exchange;
}

namespace gridwright::mpi {

struct halo_options {
  /// How far the stencil reaches to each side. Arrays are padded by so many cells on both.
  per_axis<int> width = 1;
  /// The boundaries of the whole grid, not of this rank's block.
  boundaries boundary = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

/// A part of a rank's work. Make the usual call on `part(array)` of each padded array, with this
/// boundary: it is `interior` where the grid goes on, and the whole grid's boundary at its edge.
struct piece {
  template <class Padded>
  auto operator()(Padded&& padded) const {
    return window.of(padded);
  }

  block window;  ///< within the padded arrays
  boundaries boundary;
  /// Where the window starts in the whole grid. It is negative in a halo that wraps round.
  std::array<index_t, max_rank> origin;
};

/// Fills the halos of a rank's arrays, the padding around its block, with the values of the
/// neighbouring blocks, corners included. A halo may be wider than a block. Padding beyond a wall,
/// or along an axis with one block, is not used.
class halo_plan {
 public:
  /// The executor must name the CPU or a GPU: an automatic one is refused. With a GPU, MPI is
  /// called only once the stream's earlier work is done.
  halo_plan(const executor& where, const split& grid, const halo_options& options = {});
  halo_plan(halo_plan&&) noexcept;
  halo_plan& operator=(halo_plan&&) noexcept;
  ~halo_plan();

  /// The shape of this rank's arrays: its block and the padding.
  [[nodiscard]] shape padded() const;

  /// The block, without its padding.
  [[nodiscard]] const piece& own() const;

  /// The block with the halos that are filled.
  [[nodiscard]] const piece& whole() const;

  /// For `iterate_options::split`. A time loop then fills the evolving fields' halos itself, once
  /// for as many steps as their width serves. Fill those of fixed fields first, with `exchange`.
  [[nodiscard]] detail::stencil::split_grid* grid();

  /// Arrays of any types, whose halos travel in one message to each neighbour.
  class fields {
   public:
    template <class... Arrays, class = std::void_t<detail::value_of<Arrays>...>>
    fields(Arrays&&... arrays) : list_{view<detail::value_of<Arrays>>(arrays)...} {}

   private:
    friend class halo_plan;

    std::vector<detail::raw_view> list_;
  };

  /// Fills the arrays' halos. While the messages travel it runs `meanwhile`, which must neither use
  /// the halos nor call MPI.
  void exchange(const fields& arrays, const std::function<void()>& meanwhile = {});

  /// Fills the inputs' halos. While they travel it calls `compute` on the block's core, which reads
  /// no halo, and then on the pieces around it. Between them they give each of the block's cells
  /// its output. Some may get it twice, if the stencil reaches less than the width, or a block is
  /// within that of a wall.
  void apply(const fields& inputs, const std::function<void(const piece&)>& compute);

 private:
  std::unique_ptr<detail::distributed::halo_exchange> exchange_;
};

}  // namespace gridwright::mpi
