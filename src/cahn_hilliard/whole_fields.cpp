// A plain 2D step moves nine fields through memory: three for r, two for the first solve, and four
// for the last, which adds the extrapolation as it stores. A `fused_step` moves seven.
//
// A small grid's step takes a GPU less time than its launches and the wait for its measures take
// the host. Most steps are as long as the last, so such a grid has a ring of many levels, and works
// out a round of them ahead. The controller still judges each in turn. Where it chooses otherwise,
// the rest are dropped, so the bits are those of single steps.
#include "cahn_hilliard/whole_fields.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "cahn_hilliard/controller.hpp"
#include "cahn_hilliard/fused_step.hpp"
#include "cahn_hilliard/line_filter.hpp"
#include "core/checks.hpp"
#include "core/gpu.hpp"
#include "gridwright/buffer.hpp"

namespace gridwright::cahn_hilliard::detail {
namespace {

namespace core = gridwright::detail;

constexpr std::size_t largest_small_field = 640 << 10;

/// The levels, in the order of their steps.
template <class T>
class level_ring {
 public:
  level_ring(const executor& where, const shape& cells, int count) {
    // Few large arrays are placed apart, as buffers are. Many small ones take one allocation.
    const int each = count > 3 ? count : 1;
    const index_t pitch = core::round_up<index_t>(cells.size(), 64);
    for (int i = 0; i < count; ++i) {
      if (i % each == 0) memory_.emplace_back(where, each * pitch);
      levels_.emplace_back(memory_.back().data() + i % each * pitch, cells);
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(levels_.size()); }

  /// The place in the ring of the level that is so many steps after the current one.
  [[nodiscard]] int slot(int ahead) const { return (current_ + ahead + size()) % size(); }
  [[nodiscard]] view<T> operator[](int ahead) const { return levels_[slot(ahead)]; }

  void advance() { current_ = slot(1); }

 private:
  std::vector<buffer<T>> memory_;
  std::vector<view<T>> levels_;
  int current_ = 0;
};

/// The kernels of a step, on one stream.
template <class T>
class stepper {
 public:
  stepper(const executor& where, const settings& given, const level_ring<T>& levels)
      : where_(where),
        settings_(given),
        levels_(levels),
        operators_(where, given, levels.size() / 2) {
    if (given.cells.rank() != 2) return;
    if (where.is_cpu()) fused_ = fused_step_on_cpu<T>(where, given);
    if constexpr (core::has_cuda) {
      if (where.is_gpu()) fused_ = fused_step_on_gpu<T>(where, given, levels[0]);
    }
  }

  void factor(const implicit_weights& weights) {
    const auto is_stable = [&](int axis) {
      return line_filter::is_stable({settings_, axis, weights}, std::numeric_limits<T>::epsilon());
    };
    is_fused_ = fused_ && is_stable(0) && is_stable(1);
    if (is_fused_) return fused_->factor(weights);
    for (int axis = 0; axis < settings_.cells.rank(); ++axis)
      factor_axis<T>(factors_, where_, settings_, axis, weights, levels_[0]);
  }

  /// Works out the level that is so many steps after the current one.
  void compute(int ahead, const step_weights& weights) {
    const view<T> next = levels_[ahead], c = levels_[ahead - 1], p = levels_[ahead - 2];
    if (is_fused_) return fused_->run(weights, c, p, next);
    operators_.residual(weights, c, p, next, walls_of(settings_));
    solve_axes<T>(factors_, weights.omega, next, c, p);
  }

  void start_measuring(int ahead, const baseline& from) {
    operators_.start_adding(ahead - 1, from, levels_[ahead], levels_[ahead - 1], levels_[ahead - 2],
                            walls_of(settings_));
  }

  /// Waits, and gives those of the next level and the ones after it.
  [[nodiscard]] std::vector<cell_sums> sums() { return operators_.sums_by_slot(); }

  [[nodiscard]] cell_sums sums_of_current(const baseline& from) {
    const view<const T> current = levels_[0];
    return operators_.add_up(from, current, current, current, walls_of(settings_));
  }

 private:
  executor where_;
  const settings& settings_;
  const level_ring<T>& levels_;
  operators<T> operators_;
  std::unique_ptr<fused_step<T>> fused_;
  bool is_fused_ = false;
  std::vector<banded_factor<T>> factors_;  // for plain steps
};

/// A round's steps after its first, as CUDA graphs: one for each place in the ring.
template <class T>
class recorded_rounds {
 public:
  recorded_rounds(int device, const settings& given, const level_ring<T>& levels)
      : main_(device),
        side_(device),
        computed_(device),
        levels_(levels),
        steps_(main_.executor(), given, levels),
        sums_(side_.executor(), given, levels) {}

  void launch(const executor& where, const implicit_weights& implicit, const step_weights& weights,
              const std::optional<baseline>& measured) {
    if (weights != weights_) {
      graphs_.clear();
      where.synchronize();  // The old graphs may still read the factors.
      steps_.factor(implicit);
      main_.executor().synchronize();
      side_.executor().synchronize();
      weights_ = weights;
    }
    auto& graph = graphs_[levels_.slot(0)];
    if (!graph)
      graph = core::gpu::record_graph(main_.executor(), [&] { queue(weights, measured); });
    graph(where);
  }

  /// Once the graph has ended.
  [[nodiscard]] std::vector<cell_sums> sums() { return sums_.sums(); }

 private:
  /// A level is measured while the next is computed.
  void queue(const step_weights& weights, const std::optional<baseline>& measured) {
    for (int ahead = 2; ahead <= steps_in_a_round; ++ahead) {
      steps_.compute(ahead, weights);
      if (!measured) continue;
      computed_.record(main_.executor());
      computed_.hold(side_.executor());
      sums_.start_measuring(ahead, *measured);
    }
    if (!measured) return;
    computed_.record(side_.executor());
    computed_.hold(main_.executor());
  }

  gpu_stream main_;
  gpu_stream side_;
  core::gpu::event computed_;
  const level_ring<T>& levels_;
  stepper<T> steps_;
  stepper<T> sums_;
  std::optional<step_weights> weights_;
  std::map<int, std::function<void(const executor&)>> graphs_;
};

template <class T>
class ring_fields final : public fields<T> {
 public:
  ring_fields(const executor& where, const settings& given, view<const T> current,
              view<const T> previous)
      : where_(where),
        settings_(given),
        looks_ahead_(where.is_gpu() && given.cells.size() * sizeof(T) <= largest_small_field),
        levels_(where, given.cells, looks_ahead_ ? 2 * steps_in_a_round : 3),
        steps_(where, settings_, levels_) {
    copy(where, current, levels_[0]);
    copy(where, previous, levels_[-1]);
  }

  ring_fields(const ring_fields&) = delete;
  ring_fields& operator=(const ring_fields&) = delete;

  ~ring_fields() override {
    try {
      if (rounds_) where_.synchronize();  // A graph may still use the memory of another stream.
    } catch (const device_error&) {       // Its work has ended anyway.
    }
  }

  void factor(const implicit_weights& weights) override {
    ready_ = like_so_far_ = 0;
    steps_.factor(implicit_ = weights);
  }

  void compute_next(const step_weights& weights, const outlook& then) override {
    like_so_far_ = std::min(like_so_far_ + 1, 1 << 20);
    if (ready_ > 0 && weights == ahead_) return;
    if (ready_ > 0) like_so_far_ = 0;
    steps_.compute(1, weights);
    sums_.clear();
    measured_.reset();
    ready_ = 0;
    // The longer a step has held, the further it is trusted to.
    const int count = std::min(then.like_steps, like_so_far_ / 2);
    if (looks_ahead_ && count > 0 && !core::gpu::is_capturing(where_))
      look_ahead(weights, then, count);
  }

  measures measure_next(const baseline& from) override {
    if (measured_ == from) return measures_of(settings_, from, sums_[sums_.size() - ready_]);
    steps_.start_measuring(1, from);
    return measures_of(settings_, from, steps_.sums()[0]);
  }

  measures measure_current(double centre) override {
    return measures_of(settings_, {0, centre}, steps_.sums_of_current({0, centre}));
  }

  void accept() override {
    levels_.advance();
    ready_ = std::max(ready_ - 1, 0);
  }

  [[nodiscard]] view<const T> current() const override { return levels_[0]; }
  [[nodiscard]] view<const T> previous() const override { return levels_[-1]; }

 private:
  /// Works out so many levels after the next.
  void look_ahead(const step_weights& weights, const outlook& then, int count) {
    // Recording a graph costs about as much as two rounds.
    const bool is_recorded = count == steps_in_a_round - 1 && like_so_far_ > 4 * steps_in_a_round;
    ahead_ = {weights.omega, weights.alpha, weights.s, 0};
    if (then.measured) steps_.start_measuring(1, *then.measured);
    if (is_recorded) {
      if (!rounds_) rounds_.emplace(where_.device(), settings_, levels_);
      rounds_->launch(where_, implicit_, ahead_, then.measured);
    }
    for (int ahead = 2; ahead <= count + 1 && !is_recorded; ++ahead) {
      steps_.compute(ahead, ahead_);
      if (then.measured) steps_.start_measuring(ahead, *then.measured);
    }
    if (then.measured) {
      sums_ = steps_.sums();
      if (is_recorded)
        std::ranges::copy(std::span<const cell_sums>(rounds_->sums()).subspan(1),
                          sums_.begin() + 1);
      sums_.resize(count + 1);
    }
    measured_ = then.measured;
    ready_ = count + 1;
  }

  executor where_;
  settings settings_;
  bool looks_ahead_;
  level_ring<T> levels_;
  stepper<T> steps_;
  implicit_weights implicit_{};
  std::optional<recorded_rounds<T>> rounds_;
  int like_so_far_ = 0;  ///< the steps with these factors
  /// So many levels after the current one have been worked out ahead, with these weights and sums.
  int ready_ = 0;
  step_weights ahead_{};
  std::optional<baseline> measured_;
  std::vector<cell_sums> sums_;
};

}  // namespace

template <class T>
std::unique_ptr<fields<T>> whole_fields(const executor& asked, const settings& given,
                                        view<const T> current, view<const T> previous) {
  constexpr const char* name = "cahn-hilliard";
  check(given);
  const executor where =
      asked.is_automatic() ? core::place(name, asked, {"the field", current}) : asked;
  core::check_shape(name, {"the field", current}, given.cells);
  core::check_shape(name, {"the previous field", previous}, given.cells);
  return std::make_unique<ring_fields<T>>(where, given, current, previous);
}

template std::unique_ptr<fields<float>> whole_fields(const executor&, const settings&,
                                                     view<const float>, view<const float>);
template std::unique_ptr<fields<double>> whole_fields(const executor&, const settings&,
                                                      view<const double>, view<const double>);

}  // namespace gridwright::cahn_hilliard::detail
