// On the CPU each thread takes a few rows at a time, and solves while their residual is cached.
#include "cahn_hilliard/row_pass.hpp"

#include <algorithm>
#include <optional>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/detail/parallel.hpp"

namespace gridwright::cahn_hilliard::detail {
namespace {

namespace core = gridwright::detail;

template <class T>
class cpu_row_pass final : public row_pass<T> {
 public:
  /// The banded solve takes so many rows side by side.
  static constexpr index_t slab_rows = 64 / sizeof(T);

  cpu_row_pass(const executor& where, const settings& given)
      : settings_(given), operators_(executor::cpu(1), given), workers_(where.threads()) {}

  void factor(const implicit_weights& weights) override {
    const implicit_matrix<T> matrix(settings_, 1, weights);
    const bands<T> rows = matrix.rows(0, columns());
    core::parallel_for(std::ssize(workers_), [&](index_t thread) {
      worker& own = workers_[thread];
      if (own.factors) return own.factors->refactor(rows);
      own.residual = buffer<T>(executor::cpu(), shape{slab_rows + 4, columns()});
      own.factors.emplace(executor::cpu(1), rows, rows_of<T>(own.residual, 2, slab_rows),
                          banded_options{.axis = 1, .periodic = settings_.periodic});
    });
  }

  void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) override {
    const boundaries sides = boundaries(walls_of(settings_)).with(0, boundary::interior());
    const index_t rows = settings_.cells[0], slabs = core::ceil_div(rows, slab_rows);
    core::parallel_for(std::ssize(workers_), slabs, [&](int thread, index_t begin, index_t end) {
      worker& own = workers_[thread];
      for (index_t slab = begin; slab < end; ++slab) {
        // The last slab may repeat rows of the one before it, so one thread takes both.
        if (slab == slabs - 1) break;
        for (index_t k = slab; k < (slab == slabs - 2 ? slabs : slab + 1); ++k) {
          const index_t first = std::min(k * slab_rows, rows - slab_rows);
          operators_.residual(weights, with_halo(c, first, own.ends[0]),
                              with_halo(p, first, own.ends[1]), own.residual, sides);
          own.factors->solve(rows_of<T>(own.residual, 2, slab_rows), rows_of(next, first, slab_rows));
        }
      }
    });
  }

 private:
  struct worker {
    buffer<T> residual;
    buffer<T> ends[2];  ///< copies of a slab whose halo lies beyond the grid
    std::optional<banded_factor<T>> factors;
  };

  [[nodiscard]] index_t columns() const { return settings_.cells[1]; }

  template <class Value>
  [[nodiscard]] view<Value> rows_of(view<Value> whole, index_t first, index_t count) const {
    return {whole.data() + first * columns(), shape{count, columns()}};
  }

  view<const T> with_halo(view<const T> field, index_t first, buffer<T>& spare) const {
    const index_t rows = settings_.cells[0];
    if (first >= 2 && first + slab_rows + 2 <= rows) return rows_of(field, first - 2, slab_rows + 4);
    if (spare.size() == 0) spare = buffer<T>(executor::cpu(), shape{slab_rows + 4, columns()});
    for (index_t row = 0; row < slab_rows + 4; ++row) {
      std::copy_n(field.data() + source_row(first - 2 + row, rows, settings_.periodic) * columns(),
                  columns(), spare.data() + row * columns());
    }
    return spare;
  }

  settings settings_;
  operators<T> operators_;
  std::vector<worker> workers_;
};

}  // namespace

template <class T>
std::unique_ptr<row_pass<T>> row_pass_for(const executor& where, const settings& given) {
  if (given.cells.rank() != 2) return nullptr;
  if (where.is_gpu()) {
    if constexpr (core::has_cuda) return row_pass_on_gpu<T>(where, given);
  }
  // Smaller fields are cached anyway, and each thread needs many slabs for an even share.
  const bool pays = given.cells.size() * index_t{sizeof(T)} >= core::streaming_bytes &&
                    given.cells[0] >= 4 * cpu_row_pass<T>::slab_rows * where.threads();
  return pays ? std::make_unique<cpu_row_pass<T>>(where, given) : nullptr;
}

template std::unique_ptr<row_pass<float>> row_pass_for(const executor&, const settings&);
template std::unique_ptr<row_pass<double>> row_pass_for(const executor&, const settings&);

}  // namespace gridwright::cahn_hilliard::detail
