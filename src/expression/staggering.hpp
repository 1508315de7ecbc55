// Where on a staggered grid an expression lies.
//
// Along an axis, the longer arrays lie on the cells' faces and the shorter ones at their centres.
// Positions count half cells from the face with the output's index. So u[0] is at 0 and u[1] at 2,
// and their difference lies midway, at the centre.
#pragma once

#include "expression/shapes.hpp"

namespace gridwright::detail::formulas {

class staggering {
 public:
  staggering(const graph& source, std::span<const node_id> roots, const call_shapes& shapes,
             std::span<const shape> inputs);

  /// That of the place midway between its outermost reads, or else of the arrays that it reads.
  /// Nothing if those differ.
  [[nodiscard]] std::optional<shape> shape_of(node_id id) const;

  /// The same, but it throws. `what` names the expression in the message.
  [[nodiscard]] shape known_shape_of(node_id id, std::string_view what) const;

  /// The outputs along a grid axis that read no ghost: the first, and one past the last.
  [[nodiscard]] std::pair<index_t, index_t> inner_range(node_id id, int axis) const;

 private:
  struct interval {
    void take_in(const interval& other, int shift);

    bool is_empty = true;
    int lowest = 0;
    int highest = 0;
  };

  struct positions {
    interval read;
    /// Here an expression under `with_boundary` counts as one array, and a broadcast one not at
    /// all.
    interval placed;
    bool has_faces = false;
    bool has_centres = false;
  };

  [[nodiscard]] static std::optional<bool> is_on_faces(const positions& own);
  static void place(positions& own, bool on_faces);

  axis_list grid_;
  shape least_;
  shape greatest_;
  std::vector<std::array<positions, max_rank>> nodes_;
};

}  // namespace gridwright::detail::formulas
