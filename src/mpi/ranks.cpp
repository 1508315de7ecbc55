#include "mpi/ranks.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>

#include "algorithms/sample.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/detail/profile_range.hpp"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace gridwright {
namespace detail::distributed {

using algorithms::scramble;

namespace {

constexpr index_t longest_message = 1 << 30;

/// Before Open MPI 5 the query tells only how the library was built, and is true even if the
/// transport in use would copy a device pointer on the host.
bool mpi_takes_device_buffers() {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT && OMPI_MAJOR_VERSION >= 5
  return MPIX_Query_cuda_support() != 0;
#else
  return false;
#endif
}

/// An exception in a form that can be sent.
struct error_report {
  enum class kind { other, argument, device, memory, overflow, singular, unstable };

  static error_report of(const std::exception_ptr& failure) {
    error_report report{};
    const auto describe = [&report](kind what, std::string_view text) {
      report.what = what;
      text.copy(report.text, sizeof(report.text) - 1);
    };
    try {
      std::rethrow_exception(failure);
    } catch (const argument_error& each) {
      describe(kind::argument, each.what());
    } catch (const device_error& each) {
      describe(kind::device, each.what());
    } catch (const memory_error& each) {
      describe(kind::memory, each.what());
    } catch (const std::bad_alloc&) {
      describe(kind::memory, "the host is out of memory");
    } catch (const overflow_error& each) {
      describe(kind::overflow, each.what());
    } catch (const singular_error& each) {
      describe(kind::singular, each.what());
      report.system = each.system();
    } catch (const cahn_hilliard::unstable_error& each) {
      describe(kind::unstable, each.what());
    } catch (const std::exception& each) {
      describe(kind::other, each.what());
    } catch (...) {
      describe(kind::other, "an exception of unknown type");
    }
    return report;
  }

  [[nodiscard]] std::exception_ptr raised(const std::string& suffix) const {
    const std::string all = text + suffix;
    switch (what) {
      case kind::argument:
        return std::make_exception_ptr(argument_error(all));
      case kind::device:
        return std::make_exception_ptr(device_error(all));
      case kind::memory:
        return std::make_exception_ptr(memory_error(all));
      case kind::overflow:
        return std::make_exception_ptr(overflow_error(all));
      case kind::singular:
        return std::make_exception_ptr(singular_error(all, system));
      case kind::unstable:
        return std::make_exception_ptr(cahn_hilliard::unstable_error(all));
      default:
        return std::make_exception_ptr(error(all));
    }
  }

  kind what;
  index_t system;
  char text[4096];
};

template <class Byte, class Call>
void in_pieces(Byte* data, index_t bytes, const Call& call) {
  for (index_t done = 0; done < bytes; done += longest_message) {
    call(data + done, static_cast<int>(min(longest_message, bytes - done)));
  }
}

}  // namespace

void check_mpi(int code, const char* action) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  fail<error>(action, std::string_view(text, length));
}

void fingerprint::mix(std::uint64_t bits) { hash_ = scramble(hash_ + 1) ^ scramble(bits); }

ranks::ranks(MPI_Comm parent, const mpi::communicator_options& options) {
  const char* operation = "mpi::communicator";
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started == 0 || ended != 0)
    fail(operation, "MPI is not running, expected MPI_Init before this");
  if (parent == MPI_COMM_NULL) fail(operation, "parent is MPI_COMM_NULL, expected a communicator");
  takes_device_buffers = options.device_buffers.value_or(mpi_takes_device_buffers());
  check_mpi(MPI_Comm_dup(parent, &handle_), operation);
  MPI_Comm_rank(handle_, &rank);
  MPI_Comm_size(handle_, &size);
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(handle_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node),
            operation);
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_size(node, &local_size);
  share_cores(node);
  MPI_Comm_free(&node);
}

ranks::~ranks() {
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended == 0) MPI_Comm_free(&handle_);
}

void ranks::share_cores(MPI_Comm node) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> users(CPU_SETSIZE);
  for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &allowed) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  int rivals = 1;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) rivals = std::max(rivals, users[core]);
  }
  cores = std::max(omp_get_num_procs() / rivals, 1);
}

void ranks::together(const std::function<void()>& step) {
  const profile_range traced("mpi collective call");
  const int depth = ++depth_;
  verdict end{};
  try {
    step();
  } catch (...) {
    end.failure = std::current_exception();
  }
  --depth_;
  do {
    end = settle(end.failure, 0, depth);
  } while (end.failure && end.deepest > depth);
  if (end.failure) std::rethrow_exception(end.failure);
}

void ranks::agree() { agree_on("mpi", "the calls that they make", fingerprint()); }

void ranks::agree_on(const char* operation, const char* what, const fingerprint& own) {
  const verdict found = settle(nullptr, own.value(), INT32_MAX);
  if (found.failure) std::rethrow_exception(found.failure);
  if (!found.prints_match)
    fail(operation, "the ranks differ in ", what, ", expected the same on all");
}

ranks::verdict ranks::settle(const std::exception_ptr& failure, std::int64_t print,
                             std::int64_t depth) {
  // One MPI_MIN finds the first rank that failed, the first that did not, the least and greatest
  // fingerprints, and the greatest depth.
  std::int64_t least[] = {failure ? rank : size, failure ? size : rank, print, -print, -depth};
  ++sent.collectives;
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, least, std::size(least), MPI_INT64_T, MPI_MIN, handle_),
            "agreeing");
  verdict found{nullptr, least[2] == -least[3], -least[4]};
  const auto culprit = static_cast<int>(least[0]);
  if (culprit == size) return found;
  error_report report = rank == culprit ? error_report::of(failure) : error_report{};
  broadcast(culprit, &report, sizeof(report));
  const bool needs_name =
      least[1] < size && std::string_view(report.text).find("(on rank ") == std::string_view::npos;
  found.failure = report.raised(needs_name ? message(" (on rank ", culprit, ")") : "");
  return found;
}

void ranks::add_up(std::span<index_t> values) {
  agree();
  ++sent.collectives;
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                          MPI_SUM, handle_),
            "adding over ranks");
}

index_t ranks::sum(index_t own) {
  add_up({&own, 1});
  return own;
}

void ranks::gather_bytes(const void* own, void* all, int bytes) {
  agree();
  ++sent.collectives;
  check_mpi(MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, handle_), "gathering");
}

void ranks::start_send(int to, const void* data, index_t bytes,
                       std::vector<MPI_Request>& requests) {
  in_pieces(static_cast<const char*>(data), bytes, [&](const char* piece, int count) {
    check_mpi(MPI_Isend(piece, count, MPI_BYTE, to, 0, handle_, &requests.emplace_back()),
              "sending");
    ++sent.messages;
    sent.bytes += count;
  });
}

void ranks::start_receive(int from, void* data, index_t bytes, std::vector<MPI_Request>& requests) {
  in_pieces(static_cast<char*>(data), bytes, [&](char* piece, int count) {
    check_mpi(MPI_Irecv(piece, count, MPI_BYTE, from, 0, handle_, &requests.emplace_back()),
              "receiving");
  });
}

void ranks::send(int to, const void* data, index_t bytes) {
  std::vector<MPI_Request> requests;
  start_send(to, data, bytes, requests);
  wait(requests);
}

void ranks::receive(int from, void* data, index_t bytes) {
  std::vector<MPI_Request> requests;
  start_receive(from, data, bytes, requests);
  wait(requests);
}

void ranks::broadcast(int from, void* data, index_t bytes) {
  in_pieces(static_cast<char*>(data), bytes, [&](char* piece, int count) {
    ++sent.collectives;
    check_mpi(MPI_Bcast(piece, count, MPI_BYTE, from, handle_), "broadcasting");
  });
}

void ranks::wait(std::vector<MPI_Request>& requests) {
  check_mpi(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE),
            "waiting for messages");
  requests.clear();
}

}  // namespace detail::distributed

namespace mpi {

communicator::communicator(MPI_Comm parent, const communicator_options& options)
    : ranks_(std::make_shared<detail::distributed::ranks>(parent, options)) {}

int communicator::rank() const { return ranks_->rank; }
int communicator::size() const { return ranks_->size; }
int communicator::local_rank() const { return ranks_->local_rank; }
int communicator::local_size() const { return ranks_->local_size; }
traffic communicator::sent() const { return ranks_->sent; }

executor communicator::gpu() const {
  const std::vector<int> devices = detail::gpus_with_code();
  return executor::gpu(devices.empty() ? 0 : devices[local_rank() % devices.size()]);
}

executor communicator::cpu() const {
  return executor::cpu(std::min(ranks_->cores, omp_get_max_threads()));
}

executor communicator::best() const {
  try {
    return gpu();
  } catch (const device_error&) {
    return cpu();
  }
}

void communicator::together(const std::function<void()>& step) const { ranks_->together(step); }

}  // namespace mpi
}  // namespace gridwright
