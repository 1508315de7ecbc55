// Conjugate gradients in float, preconditioned by multigrid on the sums of blocks, with a step of
// damped Jacobi before and after each correction.
//
// A residual r is stored as w = r / d, where d is the diagonal, so the first Jacobi step is just a
// multiple of it. The flux is found as the power that the field dissipates, whose error is the
// square of the field's.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/axes.hpp"
#include "core/checks.hpp"
#include "image/diffusion.hpp"
#include "image/runs.hpp"

namespace gridwright::detail::image {
namespace {

constexpr float damping = 0.9F;

/// The first coarse levels each take two cycles. More would add launches, and save few iterations.
constexpr std::size_t twice_cycled = 4;

/// The sum of a block's equations is about twice as stiff as the block, so its correction is
/// stretched. Two cycles keep the preconditioner positive under any stretch below 2; one does not.
constexpr float stretch_from(std::size_t level) { return level <= twice_cycled ? 1.9F : 1; }

GRIDWRIGHT_INLINE float over(float value, float diagonal) {
  return (diagonal > 0 ? value : 0) / max(diagonal, 1.0F);
}

GRIDWRIGHT_INLINE float sum_of(const octet& own) {
  return ((own.at[0] + own.at[4]) + (own.at[2] + own.at[6])) +
         ((own.at[1] + own.at[5]) + (own.at[3] + own.at[7]));
}

/// Hands the next level what is left after a Jacobi step. Gives the two steps' part of r . B r.
template <bool IsFinest>
struct restriction {
  GRIDWRIGHT_INLINE double operator()(index_t, index_t block) const {
    const octet near = level.coupled(w, block), d = level.diagonal(block), own = w[block];
    octet left, product;
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c) {
      const float r = d.at[c] * own.at[c];
      left.at[c] = (1 - damping) * r + (d.at[c] > 0 ? damping * near.at[c] : 0);
      product.at[c] = damping * own.at[c] * (r + left.at[c]);
    }
    const word parent = level.parents[block];
    coarse_w[parent / 8].at[parent % 8] =
        over(sum_of(left), coarse_diagonals[parent / 8].at[parent % 8]);
    return sum_of(product);
  }
  GRIDWRIGHT_INLINE void operator()(index_t block) const { (*this)(0, block); }

  diffusion_level<IsFinest> level;
  const octet* w;
  const octet* coarse_diagonals;
  octet* coarse_w;
};

/// The first Jacobi step, with the next level's correction. To store it would take a fifth more
/// memory.
template <bool IsFinest>
struct corrected_guess {
  GRIDWRIGHT_INLINE octet operator[](index_t block) const {
    const word parent = level.parents[block];
    const float added = scale * correction[parent / 8].at[parent % 8];
    octet found = w[block];
    const octet d = IsFinest ? level.diagonal(block) : octet{};
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c)
      found.at[c] = damping * found.at[c] + (IsFinest && d.at[c] == 0 ? 0 : added);
    return found;
  }

  diffusion_level<IsFinest> level;
  const octet *w, *correction;
  float scale;
};

/// x = that guess after a second Jacobi step + `kept` x
template <bool IsFinest>
struct smoothing {
  GRIDWRIGHT_INLINE void operator()(index_t block) const {
    const octet own = guess[block], right = guess.w[block], d = guess.level.diagonal(block);
    const octet near = guess.level.template coupled<float>(guess, own, block);
    octet found = x[block];
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c) {
      found.at[c] = kept * found.at[c] + (1 - damping) * own.at[c] +
                    damping * (right.at[c] + over(near.at[c], d.at[c]));
    }
    x[block] = found;
  }

  corrected_guess<IsFinest> guess;
  float kept;
  octet* x;
};

/// left = w - `length` A x / d, and u += `length` x on the finest level.
template <bool IsFinest>
struct descent {
  GRIDWRIGHT_INLINE void operator()(index_t block) const {
    const octet near = level.coupled(x, block), d = level.diagonal(block), own = x[block];
    octet found = w[block], field{};
    if constexpr (IsFinest) field = u[block];
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c) {
      found.at[c] -= length * over(d.at[c] * own.at[c] - near.at[c], d.at[c]);
      field.at[c] += length * own.at[c];
    }
    left[block] = found;
    if constexpr (IsFinest) u[block] = field;
  }

  diffusion_level<IsFinest> level;
  const octet *w, *x;
  float length;
  octet *left, *u;
};

/// p . A p
struct curvature {
  GRIDWRIGHT_INLINE double operator()(index_t, index_t block) const {
    const octet near = level.coupled(p, block), d = level.diagonal(block);
    octet own = p[block];
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c) own.at[c] *= d.at[c] * own.at[c] - near.at[c];
    return sum_of(own);
  }

  diffusion_level<true> level;
  const octet* p;
};

/// r . x
struct coarse_product {
  GRIDWRIGHT_INLINE double operator()(index_t, index_t block) const {
    octet own = diagonals[block];
    const octet a = w[block], b = x[block];
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c) own.at[c] *= a.at[c] * b.at[c];
    return sum_of(own);
  }

  const octet *diagonals, *w, *x;
};

struct layer_balance {
  GRIDWRIGHT_INLINE layer_balance operator+(const layer_balance& other) const {
    return {{gains[0] + other.gains[0], gains[1] + other.gains[1]},
            inflow + other.inflow,
            power + other.power};
  }

  double gains[2];  ///< the net flux into each of its two slices
  double inflow;
  double power;
};

/// Finds the true residual in double, and stores it if there is a `w`.
struct balancer {
  GRIDWRIGHT_INLINE layer_balance operator()(index_t layer, index_t place) const {
    const index_t block = layers[layer] + place;
    layer_balance found{};
    if (block >= layers[layer + 1]) return found;
    const pack<double, 8> near = level.coupled<double>(u, block);
    const octet d = level.diagonal(block), own = u[block];
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 8; ++c) {
      if (d.at[c] == 0) continue;
      const double wall = layer == 0 && c < 4 ? 2 : 0, value = own.at[c];
      const double r = wall + near.at[c] - d.at[c] * value;
      found.gains[c / 4] += r;
      found.inflow += wall * (1 - value);
      found.power += wall * (1 - value) - value * r;
      if (w != nullptr) w[block].at[c] = static_cast<float>(r / d.at[c]);
    }
    return found;
  }

  diffusion_level<true> level;
  const word* layers;
  const octet* u;
  octet* w;
};

/// The field of straight channels, from 1 at the first wall to 0 at the second.
struct ramp_writer {
  GRIDWRIGHT_INLINE void operator()(index_t item) const {
    const index_t layer = item / width, block = layers[layer] + item % width;
    if (block >= layers[layer + 1]) return;
    octet found = level.diagonal(block);
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 8; ++c) {
      const index_t slice = 2 * layer + c / 4;
      if (found.at[c] > 0)
        found.at[c] = static_cast<float>(1 - (static_cast<double>(slice) + 0.5) / slices);
    }
    u[block] = found;
  }

  diffusion_level<true> level;
  const word* layers;
  index_t width;
  int slices;
  octet* u;
};

struct voxel_counter {
  GRIDWRIGHT_INLINE index_t operator()(index_t, index_t which) const {
    return count_bits(words[which]);
  }

  const word* words;
};

class multigrid {
 public:
  multigrid(call_context& work, const diffusion_grids& grids) : work_(work), grids_(grids) {
    for (const auto& level : grids.coarse) {
      const auto field = [&] { return work.allocate_zeroed<octet>(level.blocks); };
      fields_.push_back({field(), field(), field()});
    }
  }

  /// Starts to apply the preconditioner B, and gives r . B r.
  double descend(const octet* w) {
    const diffusion_level<false>& next = grids_.coarse[0];
    const restriction<true> down{grids_.finest, w, next.diagonals, fields_[0].w};
    const double own = sum_lines<double>(work_, {1, grids_.finest.blocks}, down)[0];
    const coarse_product product{next.diagonals, fields_[0].w, solve(0)};
    correction_ = product.x;
    return own + stretch_from(0) * sum_lines<double>(work_, {1, next.blocks}, product)[0];
  }

  /// p = B r + `kept` p
  void ascend(const octet* w, float kept, octet* p) {
    correct(grids_.finest, w, correction_, stretch_from(0), kept, p);
  }

 private:
  struct fields {
    octet *w, *left, *x;
  };

  template <bool IsFinest>
  void correct(const diffusion_level<IsFinest>& level, const octet* w, const octet* correction,
               float scale, float kept, octet* x) {
    for_each_item(work_, level.blocks, smoothing<IsFinest>{{level, w, correction, scale}, kept, x},
                  32);
  }

  void cycle(std::size_t i, const octet* w, float kept) {
    const diffusion_level<false>& level = grids_.coarse[i];
    const restriction<false> down{level, w, grids_.coarse[i + 1].diagonals, fields_[i + 1].w};
    for_each_item(work_, level.blocks, down, 16);
    correct(level, w, solve(i + 1), stretch_from(i + 1), kept, fields_[i].x);
  }

  const octet* solve(std::size_t i) {
    const fields& own = fields_[i];
    if (i + 1 == fields_.size()) return own.w;
    cycle(i, own.w, 0);
    if (i < twice_cycled) {
      const diffusion_level<false>& level = grids_.coarse[i];
      for_each_item(work_, level.blocks, descent<false>{level, own.w, own.x, 1, own.left, nullptr},
                    16);
      cycle(i, own.left, 1);
    }
    return own.x;
  }

  call_context& work_;
  const diffusion_grids& grids_;
  std::vector<fields> fields_;
  const octet* correction_ = nullptr;
};

struct flux {
  double mean;
  double spread;
};

class diffusion_solver {
 public:
  diffusion_solver(call_context& work, const mask& bits)
      : work_(work),
        grids_(grids_of(work, bits)),
        preconditioner_(work, grids_),
        layers_{ceil_div(bits.nz, 2), grids_.widest_layer},
        u_(work.allocate_zeroed<octet>(grids_.finest.blocks)),
        w_(work.allocate_zeroed<octet>(grids_.finest.blocks)),
        p_(work.allocate_zeroed<octet>(grids_.finest.blocks)) {
    for_each(work, layers_.size(),
             ramp_writer{grids_.finest, grids_.layers, layers_.length, bits.nz, u_}, 8);
  }

  /// With `restarts`, the iterations go on from the true residual.
  flux balance(bool restarts) {
    const balancer visit{grids_.finest, grids_.layers, u_, restarts ? w_ : nullptr};
    const auto found = sum_lines<layer_balance>(work_, layers_, visit);
    double through = found[0].inflow, least = through, most = through, power = 0;
    for (const layer_balance& layer : found) {
      power += layer.power;
      for (const double gain : layer.gains) {
        through -= gain;
        least = std::min(least, through), most = std::max(most, through);
      }
    }
    if (restarts) last_product_ = 0;
    return {power, (most - least) / power};
  }

  /// Gives the fall in the power.
  double iterate() {
    const diffusion_level<true>& level = grids_.finest;
    const double product = preconditioner_.descend(w_);
    if (!(product > 0)) return 0;
    const double last = std::exchange(last_product_, product);
    preconditioner_.ascend(w_, last > 0 ? static_cast<float>(product / last) : 0, p_);
    const double bend = sum_lines<double>(work_, {1, level.blocks}, curvature{level, p_})[0];
    if (!(bend > 0)) return 0;
    const auto length = static_cast<float>(product / bend);
    for_each_item(work_, level.blocks, descent<true>{level, w_, p_, length, w_, u_}, 16);
    return length * product;
  }

 private:
  call_context& work_;
  diffusion_grids grids_;
  multigrid preconditioner_;
  line_set layers_;
  octet *u_, *w_, *p_;
  double last_product_ = 0;
};

/// The flux can balance by chance, so the power must also have all but stopped falling. Once
/// rounding has parted the residual from the true one, the solve starts again from that, for as
/// long as this helps.
flux converge(diffusion_solver& solver, const tortuosity_options& options, int& iterations) {
  constexpr int between_checks = 4;
  flux found = solver.balance(true);
  double power = found.mean, at_restart = INFINITY;
  while (true) {
    double fall = 0;
    for (int i = 0; i < between_checks; ++i) {
      fall += solver.iterate();
      ++iterations;
      if (options.progress) options.progress(iterations);
    }
    power -= fall;
    if (power > 0 && fall > 0.01 * options.tolerance * power) continue;
    const bool has_stalled = !(power > 0) || !(fall > 1e-13 * power);
    found = solver.balance(has_stalled);
    power = found.mean;
    if (found.spread <= options.tolerance && !(fall > 0.01 * options.tolerance * power))
      return found;
    if (has_stalled && !(found.spread < std::exchange(at_restart, found.spread) / 2)) return found;
  }
}

}  // namespace

tortuosity_result solve_diffusion(const context& where, const number_view& input,
                                  const tortuosity_options& options) {
  const char* operation = "tortuosity";
  call_context work(operation, where, {{"volume", input}});
  const int rank = input.extents.rank(),
            along = 3 - rank + checked_axis(operation, options.axis, rank);
  if (input.extents.size() == 0)
    fail(operation, "the shape is ", input.extents, ", expected some voxels");
  if (!(options.tolerance > 0 && options.tolerance < 1))
    fail(operation, "the tolerance is ", options.tolerance, ", expected one between 0 and 1");
  volume values(operation, input);
  std::rotate(values.extents, values.extents + along, values.extents + along + 1);
  std::rotate(values.steps, values.steps + along, values.steps + along + 1);
  const auto count = [&](const mask& bits) {
    return static_cast<double>(
        sum_lines<index_t>(work, {1, bits.size()}, voxel_counter{bits.words})[0]);
  };
  const mask all = mask_of(work, values, options.phase), open = percolating(work, all);
  if (count(open) == 0) return {INFINITY, 0, 0, 0};

  tortuosity_result result{};
  diffusion_solver solver(work, open);
  const flux found = converge(solver, options, result.iterations);
  const auto voxels = static_cast<double>(values.size()), slices = 1.0 * open.nz;
  result.relative_diffusivity = found.mean * slices * slices / voxels;
  result.factor = count(all) / voxels / result.relative_diffusivity;
  result.flux_error = found.spread;
  return result;
}

}  // namespace gridwright::detail::image
