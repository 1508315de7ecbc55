// A stand-in for an MPI that takes a GPU's memory, made through MPI's profiling interface. Like a
// real one it ignores the caller's stream, so it sees stale data unless the library has waited.
#include <list>

#include "across_ranks.hpp"
#include "core/gpu.hpp"

#if GRIDWRIGHT_HAS_CUDA
#include <cuda_runtime.h>
#endif

namespace {

namespace gw = gridwright;

struct staged_message {
  std::vector<char> bytes;
  char* device_target;
};

std::list<staged_message> in_flight;
int device_messages = 0;

/// A real one works on the thread's current GPU, so that must be the buffer's.
bool is_on_device(const void* address) {
  const gw::detail::location found = gw::detail::locate(address);
  if (found.kind != gw::detail::residence::device) return false;
#if GRIDWRIGHT_HAS_CUDA
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, found.device);
#endif
  return true;
}

staged_message& stage(int count, void* device_target) {
  ++device_messages;
  in_flight.push_back({std::vector<char>(count), static_cast<char*>(device_target)});
  return in_flight.back();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  if (is_on_device(data)) {
    std::vector<char>& bytes = stage(count, nullptr).bytes;
    gw::copy({}, gw::view(static_cast<const char*>(data), count), bytes);
    data = bytes.data();
  }
  return PMPI_Isend(data, count, type, to, tag, ranks, request);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  if (is_on_device(data)) data = stage(count, data).bytes.data();
  return PMPI_Irecv(data, count, type, from, tag, ranks, request);
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  const int code = PMPI_Waitall(count, requests, statuses);
  for (const staged_message& each : in_flight) {
    if (each.device_target)
      gw::copy({}, each.bytes, gw::view(each.device_target, each.bytes.size()));
  }
  in_flight.clear();
  return code;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ACROSS_RANKS(DeviceBuffers);

TEST_P(DeviceBuffers, GoStraightOnlyToAnMpiThatTakesThem) {
  std::optional<gpu_stream> stream;
  if (where.is_gpu()) where = stream.emplace(where.device()).executor();
  const cahn_hilliard::settings settings{{300, 200}, {300, 200}, true};
  const auto values = dice(37).values<double>(settings.cells.size());
  std::vector<double> fields[2];
  for (const bool direct : {false, true}) {
    const mpi::split grid(mpi::communicator(MPI_COMM_WORLD, {direct}), settings.cells);
    auto solver = mpi::cahn_hilliard_solver(where, grid, settings,
                                            grid.own().of(view(values.data(), settings.cells)));
    device_messages = 0;
    for (int step = 0; step < 3; ++step) solver.step_towards(1);
    EXPECT_EQ(device_messages > 0, direct && where.is_gpu() && all.size() > 1);
    fields[direct ? 1 : 0] = to_vector(where, solver.concentration());
  }
  EXPECT_TRUE(same_bits(fields[1], fields[0]));
}

}  // namespace
}  // namespace gridwright::testing
