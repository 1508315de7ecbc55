// One panel's factor and solve with a matrix per system, as a single segment.
// panel_cpu.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

/// Both parts of a complex right side go through one elimination.
template <class T, int K, bool Periodic, int Parts>
class batch_panel final : public panel_sweeps<T> {
  using base = panel_sweeps<T>;
  using base::ahead_, base::layout_, base::n, base::problem_, base::scratch_, base::work_,
      base::z_at;
  using V = vector<T>;
  using side = std::conditional_t<Parts == 2, complex_value<V>, V>;
  using row = band_row<V, K, side>;
  static constexpr int L = Periodic ? K : 0;
  static constexpr int kept = L + K;  // The factors of each unknown.
  using state = sweep<V, K, L, side>;

 public:
  batch_panel(const banded_problem<T>& problem, const panel& work, T* scratch)
      : base(problem, work, scratch, false) {}

 private:
  struct block {
    /// Row r of the block, scaled, which is row i of the lines.
    [[nodiscard]] GRIDWRIGHT_INLINE row at(index_t r, index_t lane, index_t i,
                                           index_t length) const {
      row found;
      GRIDWRIGHT_UNROLL
      for (int d = 0; d <= 2 * K; ++d) {
        found.entry[d] = read(diagonals[d].data + r * diagonals[d].pitch + lane);
      }
      const T* right = b.data + r * b.pitch + lane;
      if constexpr (Parts == 2) {
        found.right = {read(right), read(right + b.part_step)};
      } else {
        found.right = read(right);
      }
      if (!Periodic && HWY_UNLIKELY(i < K || i + K >= length)) trim(found, i, length);
      scale_row(found);
      return found;
    }

    row_source<T> diagonals[2 * K + 1];
    row_source<T> b;
  };

  [[nodiscard]] GRIDWRIGHT_INLINE block stage_block(index_t first, int rows) const {
    block staged;
    GRIDWRIGHT_UNROLL
    for (int d = 0; d <= 2 * K; ++d) {
      staged.diagonals[d] = stage(problem_.diagonals[d], 1, problem_.length, work_.lines,
                                  problem_.by_column ? first + d - K : first, rows,
                                  scratch_ + d * layout_.block_size);
    }
    staged.b = stage(problem_.b, Parts, problem_.length, work_.lines, first, rows,
                     scratch_ + (2 * K + 1) * layout_.block_size);
    return staged;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE risk_scale<V> limits() const {
    const risk_scale<T>& risk = problem_.risk;
    return {splat(risk.per_growth), splat(risk.least_pivot), splat(risk.rounding)};
  }

  GRIDWRIGHT_INLINE static void write_side(T* to, [[maybe_unused]] index_t part_step,
                                           const side& value) {
    if constexpr (Parts == 2) {
      write(to, value.real);
      write(to + part_step, value.imag);
    } else {
      write(to, value);
    }
  }

  [[nodiscard]] T* factors_at(index_t i) const {
    return scratch_ + layout_.factors + i * kept * layout_.pitch;
  }

  /// The first K rows of the lines start each sweep, and so do the last K if they are periodic.
  HWY_NOINLINE void start() {
    const index_t length = problem_.length;
    row ends[most_lanes<T> / n][2][K];
    for (int last = 0; last <= int{Periodic}; ++last) {
      const index_t first = last == 0 ? 0 : length - K;
      const block staged = stage_block(first, K);
      for (index_t lane = 0; lane < layout_.width; lane += n) {
        for (int r = 0; r < K; ++r) ends[lane / n][last][r] = staged.at(r, lane, first + r, length);
      }
    }
    for (index_t group = 0; group < layout_.width / n; ++group) {
      states_[group].start(ends[group][Periodic], ends[group][0], limits());
    }
  }

  /// Row i eliminates unknown i - K. A vector's state stays in registers for the whole block.
  void forward(index_t first, int rows) override {
    if (first == 0) start();
    const block staged = stage_block(first, rows);
    const risk_scale<V> risk = limits();
    const index_t length = problem_.length;
    const index_t pitch = layout_.pitch;
    const index_t part_step = layout_.line_size;
    const int skipped = first == 0 ? K : 0;
    for (index_t lane = 0; lane < layout_.width; lane += n) {
      state now = states_[lane / n];
      T* z = z_at(0, first + skipped - K, lane);
      T* factors = factors_at(first + skipped - K) + lane;
      for (int r = skipped; r < rows; ++r, z += pitch) {
        if (r % 4 == 3) ahead_.advance(4 * n);
        const auto found =
            now.template advance<Periodic>(staged.at(r, lane, first + r, length), risk);
        write_side(z, part_step, found.z);
        GRIDWRIGHT_UNROLL
        for (int c = 0; c < kept; ++c, factors += pitch) write(factors, found.row[c + (c >= L)]);
      }
      states_[lane / n] = now;
    }
  }

  /// An unsafe line is solved here with pivoting. Its unknowns go in z and its factors become 0, so
  /// that back substitution leaves them as they are.
  index_t solve_last_nodes() override {
    const index_t length = problem_.length;
    T safe[most_lanes<T>];
    for (index_t lane = 0; lane < layout_.width; lane += n) {
      side x[K] = {};
      write(safe + lane, solve_last_node(states_[lane / n].element, limits(), x));
      for (int c = 0; c < K; ++c)
        write_side(z_at(0, length - K + c, lane), layout_.line_size, x[c]);
    }
    index_t singular = -1;
    line_place place = work_.lines.place;
    for (int lane = 0; lane < work_.lines.lanes; ++lane, ++place.inner) {
      if (safe[lane] != 0) continue;
      for (index_t i = 0; i < length * kept; ++i) factors_at(0)[i * layout_.pitch + lane] = 0;
      if (solve_unsafe_line(problem_, place, scratch_ + layout_.pivoting,
                            {z_at(0, 0, lane), layout_.pitch}, layout_.line_size)) {
        continue;
      }
      const index_t number = problem_.numbering.in_c_order(work_.first_line + lane);
      singular = singular < 0 ? number : min(singular, number);
    }
    return singular;
  }

  struct unknown {
    GRIDWRIGHT_INLINE V operator()(index_t i, index_t lane, V x, const V (&node)[K],
                                   const V (&next)[K]) const {
      const T* own = factors + i * kept * pitch + lane;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < L; ++c) x = subtract_product(x, read(own + c * pitch), node[c]);
      GRIDWRIGHT_UNROLL
      for (int c = K - 1; c >= 0; --c)
        x = subtract_product(x, read(own + (L + c) * pitch), next[c]);
      return x;
    }

    const T* factors;
    index_t pitch;
  };

  void backward(index_t first, index_t end) override {
    this->template substitute_back<K>(first, end, unknown{factors_at(0), layout_.pitch});
  }

  state states_[most_lanes<T> / n];
};

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
