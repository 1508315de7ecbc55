// What the solvers' bindings share. A solver stays on the stream that it was made on.
#pragma once

#include <chrono>
#include <mutex>
#include <variant>

#include "bindings.hpp"

namespace gridwright::python {

/// Threads may share it. Its members release the GIL.
template <template <class> class Solver>
class stepped_run {
 public:
  using any_solver = std::variant<Solver<float>, Solver<double>>;

  /// `make(where, T{})` gives the solver for the type of that array.
  template <class Make>
  stepped_run(const launch_context& at, nb::object stream, const array& like, const Make& make)
      : where_(executor_of(at)), stream_(std::move(stream)), solver_([&] {
          const nb::gil_scoped_release released;
          if (like.itemsize() == sizeof(float)) return any_solver(make(where_, float{}));
          return any_solver(make(where_, double{}));
        }()) {
    wait_if_asked(at);
  }

  void step_towards(double time) {
    locked([&](auto& solver) { solver.step_towards(time); });
  }

  /// Steps for a moment only, so that Python can see a signal. True once `time` is reached.
  bool advance_awhile(double time) {
    using clock = std::chrono::steady_clock;
    const auto pause = clock::now() + std::chrono::milliseconds(50);
    return locked([&](auto& solver) {
      while (solver.state().time != time && clock::now() < pause) solver.step_towards(time);
      return solver.state().time == time;
    });
  }

  double free_energy() {
    return locked([](auto& solver) { return solver.free_energy(); });
  }

 protected:
  template <class Body>
  std::invoke_result_t<Body, Solver<float>&> locked(const Body& body) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return std::visit(body, solver_);
  }

  /// Copies `source(i)` to each target. They belong to the caller's stream, which may be another.
  template <class T, class Source>
  void copy_out(const launch_context& at, const arrays& targets, const Source& source) const {
    if (targets.empty()) return;
    executor_of(at).synchronize();
    for (std::size_t i = 0; i < targets.size(); ++i)
      copy(where_, source(i), as_view<T>(targets[i]));
    where_.synchronize();
  }

 private:
  executor where_;
  nb::object stream_;
  any_solver solver_;
  std::mutex mutex_;
};

template <class Run>
nb::class_<Run> define_stepped_run(nb::module_& module, const char* name) {
  return nb::class_<Run>(module, name)
      .def("step_towards", [](Run& run, double time) { run.step_towards(time); })
      .def("advance_awhile", [](Run& run, double time) { return run.advance_awhile(time); })
      .def("free_energy", [](Run& run) { return run.free_energy(); });
}

}  // namespace gridwright::python
