// What a panel's solve does whatever its matrix: the order of its windows, and back substitution.
// panel_cpu.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

template <class T>
class panel_sweeps {
 public:
  panel_sweeps(const banded_problem<T>& problem, const panel& work, T* scratch, bool shared)
      : problem_(problem),
        work_(work),
        layout_(problem, work, shared),
        scratch_(scratch),
        ahead_(problem, work, shared ? 0 : 2 * problem.half_width + 1) {}
  panel_sweeps(const panel_sweeps&) = delete;
  panel_sweeps& operator=(const panel_sweeps&) = delete;

  /// Reads the arrays once, and writes x once. Gives the first singular line's number, or -1.
  HWY_NOINLINE index_t run() {
    const index_t length = problem_.length;
    const index_t window = work_.window_rows;
    index_t first = 0;
    for (; first + window < length; first += window) {
      ahead_.aim_at_inputs(work_.lines, first + window, 1);
      forward_window(first, first + window);
    }
    // The next panel's first window arrives in part on the way back, which reads little.
    ahead_.aim_at_inputs(work_.next, 0, 2);
    ahead_.aim_at_outputs(first);
    forward_window(first, length);
    const index_t singular = solve_last_nodes();
    for (index_t end = length; end > 0; end = first, first -= window) {
      if (first > 0) ahead_.aim_at_outputs(first - window);
      backward(first, end);
      store_window(problem_, work_, first, static_cast<int>(end - first), scratch_ + layout_.window,
                   scratch_ + layout_.spare, ahead_);
    }
    return singular;
  }

 protected:
  static constexpr int n = lane_count<T>;

  ~panel_sweeps() = default;

  /// Eliminates with a block of rows, and leaves z for the unknowns that it finishes.
  virtual void forward(index_t first, int rows) = 0;

  /// Leaves the values of each line's last K unknowns in z.
  virtual index_t solve_last_nodes() = 0;

  /// Leaves the unknowns of these rows in the window.
  virtual void backward(index_t first, index_t end) = 0;

  [[nodiscard]] T* z_at(int part, index_t row, index_t lane) const {
    return scratch_ + layout_.z + part * layout_.line_size + row * layout_.pitch + lane;
  }

  /// `backward`, where `unknown(i, lane, z, node, next)` gives the unknowns of row i from those of
  /// the last node and of the K rows that follow.
  template <int K, class Unknown>
  GRIDWRIGHT_INLINE void substitute_back(index_t first, index_t end, const Unknown& unknown) const {
    const index_t node_row = problem_.length - K;
    const index_t inner_end = min(end, node_row);
    const index_t z_pitch = layout_.pitch;
    const index_t pitch = problem_.parts * layout_.width;
    for (int part = 0; part < problem_.parts; ++part) {
      for (index_t lane = 0; lane < layout_.width; lane += n) {
        T* window = scratch_ + layout_.window + part * layout_.width + lane;
        const T* z = z_at(part, 0, lane);
        vector<T> node[K];
        vector<T> next[K];
        GRIDWRIGHT_UNROLL
        for (int c = 0; c < K; ++c) {
          node[c] = read(z + (node_row + c) * z_pitch);
          // The window still holds the rows that follow.
          next[c] = end < node_row ? read(window + c * pitch) : node[c];
        }
        for (index_t i = max(first, inner_end); i < end; ++i) {
          write(window + (i - first) * pitch, read(z + i * z_pitch));
        }
        for (index_t i = inner_end - 1; i >= first; --i) {
          const vector<T> x = unknown(i, lane, read(z + i * z_pitch), node, next);
          next[K - 1] = next[0];
          next[0] = x;
          write(window + (i - first) * pitch, x);
        }
      }
    }
  }

  const banded_problem<T>& problem_;
  const panel& work_;
  panel_layout<T> layout_;
  T* scratch_;
  panel_prefetcher<T> ahead_;

 private:
  void forward_window(index_t first, index_t end) {
    for (; first < end; first += work_.block_rows) {
      forward(first, static_cast<int>(min<index_t>(work_.block_rows, end - first)));
    }
  }
};

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
