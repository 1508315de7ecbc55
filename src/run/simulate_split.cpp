#include "run/simulate_split.hpp"

#include "gridwright/mpi/cahn_hilliard.hpp"
#include "gridwright/mpi/phase_field.hpp"
#include "mpi/ranks.hpp"
#include "run/start.hpp"
#include "run/steps.hpp"

namespace gridwright::run {
namespace {

constexpr index_t cells_per_message = 1 << 19;

/// Rank 0 asks for each part as it comes to write it, so it can give up at any point.
template <class T>
class field_server {
 public:
  field_server(const mpi::split& grid, const any_solver<T>& solver)
      : grid_(grid), all_(detail::access::internals(grid.ranks())), solver_(solver) {}

  /// On rank 0.
  void save(run_folder& folder, const run_record& record, const saving& what) {
    const auto dismiss = [this] {
      const request none{-1, 0, 0};
      for (int rank = 1; rank < all_.size; ++rank) all_.send(rank, &none, sizeof(none));
    };
    try {
      snapshot<T> taken{record, what, {}};
      for (int i = 0; i < 2 * solver_.field_count(); ++i) taken.arrays.push_back(source(i));
      folder.save(taken);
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
      if (asked.array < 0) return;
      const buffer<T> part = rows_of(asked);
      all_.send(0, part.data(), part.size() * sizeof(T));
    }
  }

 private:
  struct request {
    index_t array, begin, end;
  };

  [[nodiscard]] buffer<T> rows_of(const request& asked) const {
    return to_buffer(executor::cpu(1),
                     solver_.array(static_cast<int>(asked.array)).slice(0, asked.begin, asked.end));
  }

  io::part_source<T> source(int array) {
    return [this, array](const io::part_visitor<T>& visit) {
      for (int rank = 0; rank < all_.size; ++rank) {
        const auto& [corner, extents] = grid_.block_of(rank);
        const index_t rows = std::max<index_t>(cells_per_message / extents.with(0, 1).size(), 1);
        for (index_t begin = 0; begin < extents[0]; begin += rows) {
          const request asked{array, begin, std::min(begin + rows, extents[0])};
          buffer<T> part = rank == 0
                               ? rows_of(asked)
                               : buffer<T>(executor::cpu(1), extents.with(0, asked.end - begin));
          if (rank > 0) {
            all_.send(rank, &asked, sizeof(asked));
            all_.receive(rank, part.data(), part.size() * sizeof(T));
          }
          visit({corner[0] + begin, corner[1], corner[2]}, part);
        }
      }
    };
  }

  const mpi::split& grid_;
  detail::distributed::ranks& all_;
  const any_solver<T>& solver_;
};

template <class T>
any_solver<T> make_split_solver(const executor& where, const mpi::split& grid,
                                const simulation_case& given, const io::path& folder,
                                const std::optional<run_record>& earlier, const note_taker& noted) {
  const grid_block own{grid.own().begin, grid.own().extents};
  return make_solver(
      given,
      earlier ? saved_start<T>(folder, given, earlier->state, own)
              : new_start<T>(where, given, own, noted),
      [&](const auto&... arguments) {
        return mpi::cahn_hilliard_solver<T>(where, grid, arguments...);
      },
      [&](const auto&... arguments) {
        return mpi::phase_field_solver<T>(where, grid, arguments...);
      });
}

/// Rank 0 alone has the folder.
template <class T>
moment simulate_as(const executor& where, const mpi::split& grid, const simulation_case& given,
                   const io::path& path, std::optional<run_folder>& folder,
                   const run_hooks& hooks) {
  detail::distributed::ranks& all = detail::access::internals(grid.ranks());
  std::optional<run_record> earlier;
  if (all.sum(folder && folder->earlier() ? 1 : 0) > 0) earlier = read_saved_record(path, given);
  check_memory(where, given, grid.own().extents, all.local_size);
  auto solver = make_split_solver<T>(where, grid, given, path, earlier, hooks.noted);

  const auto open = [&] {
    const grid_block whole{{}, grid.whole()};
    if (folder)
      folder->open(earlier ? saved_mask(path, given, whole) : new_mask(where, given, whole));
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
  return solver.now();
}

}  // namespace

moment simulate_split(const mpi::communicator& all, const executor& where,
                      const simulation_case& given, const io::path& folder, bool resume,
                      const run_hooks& hooks) {
  moment reached;
  std::optional<run_folder> target;
  try {
    all.together([&] {
      detail::access::internals(all).agree_on(
          name_of(given.kind()), "the case or the folder (GRIDWRIGHT_MPI=0 runs them apart)",
          detail::distributed::fingerprint(given.text, folder.string(), resume));
      const mpi::split grid(all, given.grid().cells);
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
