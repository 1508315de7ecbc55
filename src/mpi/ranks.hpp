// A communicator's state, and the rule that keeps a failure on one rank from hanging the others.
//
// Every collective call runs inside `together`. Before each exchange within it the ranks call
// `agree`, an all-reduce that tells whether any has failed. A rank that throws skips to the end of
// `together`, which makes the same all-reduce. That pairs with the others' next `agree`, which then
// throws too. Calls may nest, so the rank repeats it until the others have unwound to its depth.
#pragma once

#include <exception>
#include <span>
#include <vector>

#include "gridwright/mpi/communicator.hpp"

namespace gridwright::detail::distributed {

/// Throws unless the code is success. By default MPI ends the program instead of returning.
void check_mpi(int code, const char* action);

/// A hash of the arguments that every rank must give alike.
class fingerprint {
 public:
  template <class... Values>
  explicit fingerprint(const Values&... values) {
    (add(values), ...);
  }

  template <class Value>
  fingerprint& add(const Value& value) {
    if constexpr (std::ranges::range<Value>) {
      for (const auto& each : value) add(each);
    } else if constexpr (std::floating_point<Value>) {
      mix(__builtin_bit_cast(std::uint64_t, static_cast<double>(value)));
    } else {
      mix(static_cast<std::uint64_t>(value));
    }
    return *this;
  }

  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(hash_ >> 2); }

 private:
  void mix(std::uint64_t bits);

  std::uint64_t hash_ = 0;
};

class ranks {
 public:
  ranks(MPI_Comm parent, const mpi::communicator_options& options);
  ranks(const ranks&) = delete;
  ranks& operator=(const ranks&) = delete;
  ~ranks();

  void together(const std::function<void()>& step);

  /// Only within `together`.
  void agree();

  /// Also throws unless every rank has the same fingerprint of `what`.
  void agree_on(const char* operation, const char* what, const fingerprint& own);

  // These call `agree` first. The values are on the host.
  void add_up(std::span<index_t> values);
  [[nodiscard]] index_t sum(index_t own);

  /// Each rank's value, in rank order.
  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& own) {
    std::vector<T> all(size);
    gather_bytes(&own, all.data(), sizeof(T));
    return all;
  }

  // These do not call `agree`. They take any number of bytes, in pieces that MPI can count.
  void start_send(int to, const void* data, index_t bytes, std::vector<MPI_Request>& requests);
  void start_receive(int from, void* data, index_t bytes, std::vector<MPI_Request>& requests);
  void send(int to, const void* data, index_t bytes);
  void receive(int from, void* data, index_t bytes);
  void broadcast(int from, void* data, index_t bytes);
  static void wait(std::vector<MPI_Request>& requests);

  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  int cores = 1;  ///< this rank's share of those that it may run on
  bool takes_device_buffers;
  mpi::traffic sent;

 private:
  struct verdict {
    std::exception_ptr failure;  ///< the same on all ranks
    bool prints_match;
    std::int64_t deepest;
  };

  /// The all-reduce behind `agree` and the end of `together`. `print` is a fingerprint's value.
  /// `depth` is the nesting depth of the `together` that is ending, or INT32_MAX from `agree`.
  verdict settle(const std::exception_ptr& failure, std::int64_t print, std::int64_t depth);
  void share_cores(MPI_Comm node);
  void gather_bytes(const void* own, void* all, int bytes);

  MPI_Comm handle_ = MPI_COMM_NULL;
  int depth_ = 0;
};

}  // namespace gridwright::detail::distributed
