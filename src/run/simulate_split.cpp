#include "run/simulate_split.hpp"

#include "gridwright/mpi/cahn_hilliard.hpp"
#include "mpi/ranks.hpp"
#include "run/steps.hpp"

namespace gridwright::run {
namespace {

constexpr index_t cells_per_message = 1 << 19;

/// Rank 0 asks for each part as it comes to write it, so it can give up at any point.
template <class T>
class field_server {
 public:
  field_server(const mpi::split& grid, const cahn_hilliard::solver<T>& solver)
      : grid_(grid),
        all_(detail::access::internals(grid.ranks())),
        levels_{to_host(solver.concentration()), to_host(solver.previous())} {}

  /// On rank 0.
  void save(run_folder& folder, const run_record& record, const saving& what) {
    const auto dismiss = [this] {
      const request none{-1, 0, 0};
      for (int rank = 1; rank < all_.size; ++rank) all_.send(rank, &none, sizeof(none));
    };
    try {
      folder.save<T>({record, what, source(0), source(1)});
    } catch (...) {
      dismiss();
      throw;
    }
    dismiss();
    folder.finish();
  }

  /// On the others.
  void serve() {
    for (request asked{};;) {
      all_.receive(0, &asked, sizeof(asked));
      if (asked.level < 0) return;
      const view<T> part = levels_[asked.level].view().slice(0, asked.begin, asked.end);
      all_.send(0, part.data(), part.size() * sizeof(T));
    }
  }

 private:
  struct request {
    index_t level, begin, end;
  };

  static buffer<T> to_host(view<const T> field) { return to_buffer(executor::cpu(1), field); }

  io::part_source<T> source(int level) {
    return [this, level](const io::part_visitor<T>& visit) {
      visit(grid_.own().begin, levels_[level]);
      std::vector<T> values;
      for (int rank = 1; rank < all_.size; ++rank) {
        const auto& [corner, extents] = grid_.block_of(rank);
        const index_t rows = std::max<index_t>(cells_per_message / extents.with(0, 1).size(), 1);
        for (index_t begin = 0; begin < extents[0]; begin += rows) {
          const request asked{level, begin, std::min(begin + rows, extents[0])};
          const shape part = extents.with(0, asked.end - begin);
          values.resize(part.size());
          all_.send(rank, &asked, sizeof(asked));
          all_.receive(rank, values.data(), part.size() * sizeof(T));
          visit({corner[0] + begin, corner[1], corner[2]}, {values.data(), part});
        }
      }
    };
  }

  const mpi::split& grid_;
  detail::distributed::ranks& all_;
  buffer<T> levels_[2];
};

template <class T>
cahn_hilliard::solver<T> make_solver(const executor& where, const mpi::split& grid,
                                     const simulation_case& given, const io::path& folder,
                                     const std::optional<run_record>& earlier) {
  const auto& [corner, extents] = grid.own();
  buffer<T> current(executor::cpu(), extents);
  if (!earlier) {
    fill_start(where.is_cpu() ? where : executor::cpu(1), given, current.view(), corner);
    return mpi::cahn_hilliard_solver<T>(where, grid, given.settings, current);
  }
  buffer<T> previous(executor::cpu(), extents);
  read_saved_fields(folder, given.settings.cells, corner, current.view(), previous.view());
  return mpi::cahn_hilliard_solver<T>(where, grid, given.settings, current, previous,
                                      earlier->state);
}

/// Rank 0 alone has the folder.
template <class T>
cahn_hilliard::progress simulate_as(const executor& where, const mpi::split& grid,
                                    const simulation_case& given, const io::path& path,
                                    std::optional<run_folder>& folder, const run_hooks& hooks) {
  detail::distributed::ranks& all = detail::access::internals(grid.ranks());
  std::optional<run_record> earlier;
  if (all.sum(folder && folder->earlier() ? 1 : 0) > 0) earlier = read_saved_record(path, given);
  check_memory(where, grid.whole(), grid.own().extents, sizeof(T), all.local_size);
  auto solver = make_solver<T>(where, grid, given, path, earlier);

  const auto open = [&] {
    if (folder) folder->open();
    all.agree();
  };
  const auto save = [&](const run_record& record, const saving& what) {
    where.synchronize();
    field_server<T> server(grid, solver);
    all.agree();
    folder ? server.save(*folder, record, what) : server.serve();
    all.agree();
  };
  const auto decide = [&](bool saves, bool stops) {
    index_t votes[] = {saves ? 1 : 0, stops ? 1 : 0};
    all.add_up(votes);
    return std::pair(votes[0] > 0, votes[1] > 0);
  };
  run_steps(solver, given, earlier.value_or(run_record{}), hooks, {open, save, decide});
  return solver.state();
}

}  // namespace

cahn_hilliard::progress simulate_split(const mpi::communicator& all, const executor& where,
                                       const simulation_case& given, const io::path& folder,
                                       bool resume, const run_hooks& hooks) {
  cahn_hilliard::progress reached;
  std::optional<run_folder> target;
  try {
    all.together([&] {
      detail::access::internals(all).agree_on(
          "cahn-hilliard", "the case or the folder (GRIDWRIGHT_MPI=0 runs them apart)",
          detail::distributed::fingerprint(given.text, folder.string(), resume));
      const mpi::split grid(all, given.settings.cells);
      if (all.rank() == 0) target.emplace(folder, given, resume);
      reached = given.single_precision
                    ? simulate_as<float>(where, grid, given, folder, target, hooks)
                    : simulate_as<double>(where, grid, given, folder, target, hooks);
    });
  } catch (const cahn_hilliard::unstable_error&) {
    all.together([&] {
      if (target) target->write_lists();
    });
    throw;
  }
  return reached;
}

}  // namespace gridwright::run
