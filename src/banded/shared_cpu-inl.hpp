// One panel's solve with a shared factor, as a single segment.
// panel_cpu.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

template <class T, int K>
class shared_panel final : public panel_sweeps<T> {
  using base = panel_sweeps<T>;
  using base::ahead_, base::layout_, base::n, base::problem_, base::scratch_, base::work_,
      base::z_at;
  using V = vector<T>;

 public:
  shared_panel(const banded_problem<T>& problem, const panel& work, const shared_factor<T>& factor,
               T* scratch)
      : base(problem, work, scratch, true),
        table_(factor.block.data(), {problem.length, problem.length, 1}),
        coupled_rows_(factor.coupled_rows) {}

 private:
  /// What the rows so far subtract from the node before the line, and the K newest rows' z.
  struct state {
    V node[K];
    V newest[K];
  };

  /// The last K rows have no factors, which the table stores as zeros.
  void forward(index_t first, int rows) override {
    const row_source<T> b =
        stage(problem_.b, problem_.parts, problem_.length, work_.lines, first, rows, scratch_);
    const shared_row<T, K>* factors = table_.rows;
    const index_t pitch = layout_.pitch;
    const index_t coupled_rows = coupled_rows_;
    state* kept = states_;
    for (index_t lane = 0; lane < layout_.width; lane += n) {
      ahead_.advance(rows * n);
      for (int part = 0; part < problem_.parts; ++part, ++kept) {
        state now = first == 0 ? state{} : *kept;
        const T* from = b.data + part * b.part_step + lane;
        T* z = z_at(part, first, lane);
        for (index_t i = first; i < first + rows; ++i, from += b.pitch, z += pitch) {
          V own = read(from);
          if (HWY_LIKELY(i >= K)) {
            GRIDWRIGHT_UNROLL
            for (int c = K; c > 0; --c) {
              own =
                  subtract_product(own, splat(factors[i - c].lower[K + c - 1]), now.newest[c - 1]);
            }
          } else if (i == 1) {
            own = subtract_product(own, splat(factors[0].lower[K]), now.newest[0]);
          }
          now.newest[K - 1] = now.newest[0];
          now.newest[0] = own;
          write(z, own);
          if (HWY_LIKELY(i >= coupled_rows)) continue;
          GRIDWRIGHT_UNROLL
          for (int c = 0; c < K; ++c) {
            now.node[c] = subtract_product(now.node[c], splat(factors[i].lower[c]), own);
          }
        }
        *kept = now;
      }
    }
  }

  index_t solve_last_nodes() override {
    const auto& pivots = table_.nodes[0].pivots;
    const state* kept = states_;
    for (index_t lane = 0; lane < layout_.width; lane += n) {
      for (int part = 0; part < problem_.parts; ++part, ++kept) {
        V x[K];
        for (int c = 0; c < K; ++c) x[c] = kept->node[c] + kept->newest[K - 1 - c];
        if constexpr (K == 2) {
          x[1] = subtract_product(x[1], splat(pivots[0].lower[1]), x[0]) * splat(pivots[1].inverse);
        }
        x[0] = x[0] * splat(pivots[0].inverse);
        if constexpr (K == 2) x[0] = subtract_product(x[0], splat(pivots[0].upper[1]), x[1]);
        for (int c = 0; c < K; ++c) write(z_at(part, problem_.length - K + c, lane), x[c]);
      }
    }
    return -1;
  }

  struct unknown {
    GRIDWRIGHT_INLINE V operator()(index_t i, index_t, V z, const V (&node)[K],
                                   const V (&next)[K]) const {
      const shared_row<T, K>& row = factors[i];
      V x = z * splat(row.inverse);
      if (HWY_UNLIKELY(i < coupled_rows)) {
        GRIDWRIGHT_UNROLL
        for (int c = 0; c < K; ++c) x = subtract_product(x, splat(row.upper[c]), node[c]);
      }
      GRIDWRIGHT_UNROLL
      for (int c = K - 1; c >= 0; --c) x = subtract_product(x, splat(row.upper[K + c]), next[c]);
      return x;
    }

    const shared_row<T, K>* factors;
    index_t coupled_rows;
  };

  void backward(index_t first, index_t end) override {
    this->template substitute_back<K>(first, end, unknown{table_.rows, coupled_rows_});
  }

  shared_table<T, K> table_;
  index_t coupled_rows_;
  state states_[2 * most_lanes<T> / n];
};

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
