#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "core/checks.hpp"
#include "core/loans.hpp"
#include "dynamic/call.hpp"

namespace gridwright::dynamic {
namespace {

namespace operations = detail::operations;

const operations::operation& operation_named(std::string_view name) {
  for (const auto family : {operations::algorithm_operations(), operations::banded_operations(),
                            operations::formula_operations(), operations::image_operations(),
                            operations::label_operations(), operations::lattice_operations(),
                            operations::selection_operations(), operations::stencil_operations()}) {
    for (const operations::operation& each : family) {
      if (each.name == name) return each;
    }
  }
  detail::fail("plan", "there is no operation named '", name, "'");
}

bool is_listed(std::string_view names, std::string_view name) {
  for (std::size_t at = 0; (at = names.find(name, at)) != std::string_view::npos; ++at) {
    const std::size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
      return true;
  }
  return false;
}

bool is_same(const executor& one, const executor& other) {
  return one.is_gpu()
             ? other.is_gpu() && one.device() == other.device() && one.stream() == other.stream()
             : other.is_cpu() && one.threads() == other.threads();
}

}  // namespace

class plan::state {
 public:
  state(std::string_view name, options settings)
      : own_(operation_named(name)), settings_(std::move(settings)) {
    for (const auto& [option, given] : settings_) {
      if (!is_listed(own_.options, option) && !is_listed(own_.values, option)) {
        detail::fail(own_.name, "there is no option named '", option,
                     "', expected one of: ", own_.options, " ", own_.values);
      }
    }
  }

  results run(const executor& asked, std::span<const array> inputs, std::span<const array> outputs,
              const run_options& how) {
    for (const auto& [option, given] : how.values) {
      if (settings_.contains(option))
        detail::fail(own_.name, "the option ", option, " is given to both the plan and a run");
      if (!is_listed(own_.values, option))
        detail::fail(own_.name, "the option ", option, " cannot be given to a run");
    }
    // A time loop's progress may run a signal's handler.
    if (runner_ == std::this_thread::get_id())
      throw error("a signal handler cannot repeat the call that it has interrupted");
    const std::lock_guard lock(mutex_);
    runner_ = std::this_thread::get_id();
    const std::unique_ptr<state, void (*)(state*)> leave(
        this, [](state* own) { own->runner_ = std::thread::id(); });

    const executor where = asked.is_automatic() ? home_of(inputs, outputs) : asked;
    const detail::scratch_ledger::scope lending(
        ledger_, where,
        {how.scratch.allocate,
         how.scratch.may_outlast_run || (own_.is_one_shot && !outputs.empty()),
         how.scratch.is_kept});
    progress_ = how.progress;
    results found;
    const operations::call now{own_.name, where,      inputs,    outputs,
                               settings_, how.values, progress_, found};
    auto kept =
        std::ranges::find_if(kernels_, [&](auto& each) { return is_same(each.first, where); });
    if (kept == kernels_.end()) kept = kernels_.emplace(kept, where, own_.make(now));
    kept->second.run(now);
    if (how.checks && kept->second.check) kept->second.check();
    return found;
  }

  void check() {
    const std::lock_guard lock(mutex_);
    for (const auto& [where, made] : kernels_) {
      if (made.check) made.check();
    }
  }

  std::size_t bytes() {
    const std::lock_guard lock(mutex_);
    std::size_t total = ledger_.bytes();
    for (const auto& [where, made] : kernels_) total += made.host_bytes;
    // A number of an option is held in several forms, as a weight is in the lists of taps.
    for (const auto& [option, given] : settings_) {
      if (const auto* list = std::get_if<operations::number_list>(&given.held))
        total += 48 * list->size();
    }
    return total;
  }

 private:
  [[nodiscard]] executor home_of(std::span<const array> inputs,
                                 std::span<const array> outputs) const {
    detail::placement places(own_.name, {}, max_axes);
    for (const array& each : inputs) places.add({"an input", operations::as_numbers(each)});
    for (const array& each : outputs) places.add({"an output", operations::as_numbers(each)});
    return places.settle();
  }

  const operations::operation& own_;
  options settings_;
  std::function<void()> progress_;
  detail::scratch_ledger ledger_;
  std::list<std::pair<executor, operations::kernel>> kernels_;
  std::mutex mutex_;
  std::atomic<std::thread::id> runner_;
};

plan::plan(std::string_view operation, options settings)
    : state_(std::make_unique<state>(operation, std::move(settings))) {}
plan::plan(plan&&) noexcept = default;
plan& plan::operator=(plan&&) noexcept = default;
plan::~plan() = default;

results plan::run(const executor& where, std::span<const array> inputs,
                  std::span<const array> outputs, const run_options& how) {
  return state_->run(where, inputs, outputs, how);
}

void plan::check() { state_->check(); }
std::size_t plan::bytes() const { return state_->bytes(); }

}  // namespace gridwright::dynamic
