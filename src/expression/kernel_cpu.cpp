// The system's compiler builds only the arithmetic of a chunk of a row, for the instruction set in
// use. The library's own driver stages the rows, and stores the results.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <cstdlib>

#include "core/fail.hpp"
#include "expression/code_cache.hpp"
#include "expression/kernel.hpp"
#include "gridwright/detail/stencil_cpu.hpp"

namespace gridwright::detail::formulas {
namespace {

namespace fs = std::filesystem;
using words = std::vector<std::string>;

/// The variable CXX, split as a shell would.
words compiler_command() {
  const char* named = std::getenv("CXX");  // NOLINT(concurrency-mt-unsafe)
  if (named == nullptr || *named == '\0') return {"c++"};
  wordexp_t split{};
  words found;
  if (wordexp(named, &split, WRDE_NOCMD) == 0) {  // NOLINT(concurrency-mt-unsafe)
    found.assign(split.we_wordv, split.we_wordv + split.we_wordc);
    wordfree(&split);
  }
  if (found.empty()) fail<compile_error>("stencil", "CXX is '", named, "', expected a command");
  return found;
}

words flags_for(simd_level level, bool has_vectors) {
  // The graph has fused its own multiply-adds, and the compiler must add none.
  words flags{"-std=c++17",
              "-shared",
              "-fPIC",
              "-w",
              "-ffp-contract=off",
              "-fno-math-errno",
              "-fno-trapping-math",
              "-fno-strict-aliasing"};
  const auto add = [&flags](const words& more) {
    flags.insert(flags.end(), more.begin(), more.end());
  };
  add(has_vectors ? words{"-O2", "-fno-tree-vectorize"} : words{"-O3", "-fopenmp-simd"});
  if (level >= simd_level::avx2) add({"-mavx2", "-mfma", "-mtune=skylake"});
  if (level == simd_level::avx512) add({"-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"});
  return flags;
}

/// Runs a command without a shell, with its output in a file.
void run_compiler(words command, const fs::path& log) {
  std::vector<char*> arguments;
  for (std::string& each : command) arguments.push_back(each.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int fault =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) {
    fail<compile_error>("stencil", "cannot run ", command[0], ": ",
                        std::generic_category().message(fault),
                        "; install a C++ compiler, or name one in CXX");
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) fail<compile_error>("stencil", command[0], " failed:\n", content_of(log));
}

/// Null if it is another machine's library, or lies where no code may run.
void* load(const fs::path& library) {
  void* loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  return loaded == nullptr ? nullptr : dlsym(loaded, "gridwright_chunk");
}

void* compile_and_load(words command, const std::string& source, const cache_entry& entry,
                       int operations) try {
  const temporary_folder folder(fs::temp_directory_path());
  write_file(folder / "formula.cpp", source);
  command.insert(command.end(), {folder / "formula.cpp", "-o", folder / "formula.so", "-lm"});
  while_compiling(operations, "CPU", [&] { run_compiler(command, folder / "log"); });
  const std::string code = content_of(folder / "formula.so");
  if (code.empty())
    fail<compile_error>("stencil", command[0], " failed:\n", content_of(folder / "log"));
  entry.write(code);
  void* function = load(folder / "formula.so");
  if (function == nullptr && entry.read()) function = load(entry.path());
  if (function != nullptr) return function;
  const char* why = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  fail<compile_error>("stencil", why == nullptr ? "the code cannot be loaded" : why,
                      "; set TMPDIR to a folder in which code can be written and run");
} catch (const fs::filesystem_error& fault) {
  fail<compile_error>("stencil", fault.what(),
                      "; set TMPDIR to a folder in which code can be written and run");
}

void* function_of(const cpu_source& source, simd_level level, int operations) {
  words command = compiler_command();
  for (const std::string& flag : flags_for(level, source.has_vectors)) command.push_back(flag);
  std::string key;
  for (const std::string& word : command) key += word + '\n';
  key += source.text;
  return remembered<void*>(key, [&] {
    const cache_entry entry(key, ".so");
    void* function = entry.read() ? load(entry.path()) : nullptr;
    return function != nullptr ? function
                               : compile_and_load(command, source.text, entry, operations);
  });
}

template <class T>
struct formula_row {
  static constexpr int chunk = stencil::long_chunk_size<T>;

  static void run(const void* context, simd_level level, const stencil::row_task<T>& task) {
    const formula_row& row = *static_cast<const formula_row*>(context);
    thread_local std::vector<const T*> kept;
    kept.resize(row.lines.size());
    const T** starts = kept.data();
    for (std::size_t i = 0; i < row.lines.size(); ++i) {
      const stencil::ring_cursor<T>& cursor = task.inputs[row.lines[i].input];
      starts[i] = cursor.plane_at(row.lines[i].plane) + row.lines[i].row * cursor.row_pitch;
    }
    constexpr int line = cache_line / sizeof(T);
    if (task.is_in_cache && task.count >= line) {
      const int whole = task.count / line * line, last = task.count - line;
      row.function(row.slots, starts, task.start, 0, whole, task.outputs);
      if (whole == task.count) return;
      T* ends[stencil::max_fields];
      for (int k = 0; k < row.outputs; ++k) ends[k] = task.outputs[k] + last;
      return row.function(row.slots, starts, task.start, last, line, ends);
    }
    // The last vector may reach past the row's end. Staged rows and results have room for that.
    T* targets[stencil::max_fields];
    const auto evaluate = [&](int x, int count, T(&results)[stencil::max_fields][chunk]) {
      for (int k = 0; k < row.outputs; ++k) targets[k] = results[k];
      row.function(row.slots, starts, task.start, x, count, targets);
    };
    with_simd(level, [&](auto set) {
      stencil::run_row<decltype(set), stencil::max_fields, stencil::max_fields, chunk>(
          task, evaluate, row.inputs, row.outputs);
    });
  }

  using chunk_function = void(const slot* slots, const T* const* lines, const index_t* at,
                              index_t first, index_t count, T* const* results);

  chunk_function* function;
  std::span<const staged_line> lines;
  const slot* slots;
  int inputs;
  int outputs;
};

template <class T>
class compiled_row {
 public:
  explicit compiled_row(const kernel_request& request)
      : inputs_(static_cast<int>(request.work.inputs.size())),
        outputs_(static_cast<int>(request.work.values.size())) {
    const simd_level level = active_simd_level();
    const int vector_bytes = level == simd_level::avx512 ? 64 : level == simd_level::avx2 ? 32 : 0;
    cpu_source source = source_for_cpu(request, vector_bytes);
    function_ =
        reinterpret_cast<decltype(function_)>(function_of(source, level, request.work.code.size()));
    lines_ = std::move(source.lines);
  }

  [[nodiscard]] formula_row<T> with(const slot* slots) const {
    return {function_, lines_, slots, inputs_, outputs_};
  }

 private:
  typename formula_row<T>::chunk_function* function_;
  std::vector<staged_line> lines_;
  int inputs_;
  int outputs_;
};

}  // namespace

template <class T>
kernel<T> kernel_on_cpu(const kernel_request& request) {
  return [compiled = compiled_row<T>(request)](const stencil::stencil_problem<T>& problem,
                                               const slot* slots, const stencil::sum_target* sums) {
    const formula_row<T> row = compiled.with(slots);
    stencil::run_stencil_on_cpu<T>(problem, {row.run, &row, row.outputs}, sums);
  };
}

template <class T>
fused_kernel<T> fused_kernel_on_cpu(const kernel_request& request) {
  std::vector<int> feeders;
  for (const pass_input& input : request.work.inputs)
    feeders.push_back(input.array < std::ssize(request.work.values) ? input.array : -1);
  return {[operations = operations_of(request.work)](const stencil::stencil_problem<T>& problem) {
            return choose_pass_on_cpu(problem, operations);
          },
          [compiled = compiled_row<T>(request), feeders](const stencil::stencil_problem<T>& problem,
                                                         const stencil::pass_steps& steps,
                                                         const auto& slots_at) {
            std::vector<std::vector<slot>> slots(steps.count);
            std::vector<formula_row<T>> rows(steps.count);
            std::vector<stencil::row_kernel<T>> kernels(steps.count);
            for (int i = 0; i < steps.count; ++i) {
              slots[i] = slots_at(steps.first + i);
              rows[i] = compiled.with(slots[i].data());
              kernels[i] = {rows[i].run, &rows[i], rows[i].outputs};
            }
            stencil::run_pass_on_cpu<T>(problem, steps, kernels, feeders);
          }};
}

template fused_kernel<float> fused_kernel_on_cpu(const kernel_request&);
template fused_kernel<double> fused_kernel_on_cpu(const kernel_request&);
template kernel<float> kernel_on_cpu(const kernel_request&);
template kernel<double> kernel_on_cpu(const kernel_request&);

}  // namespace gridwright::detail::formulas
