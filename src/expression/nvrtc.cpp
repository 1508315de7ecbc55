// Compiles CUDA C++ with NVRTC, which is loaded only when a formula first needs it.
#include <dlfcn.h>

#include "core/fail.hpp"
#include "expression/code_cache.hpp"
#include "expression/embedded.hpp"
#include "expression/kernel.hpp"

namespace gridwright::detail::formulas {
namespace {

/// One that the process has already comes first, since an array library may bring its own.
void* find_nvrtc() {
  for (const int only_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", GRIDWRIGHT_NVRTC}) {
      if (void* found = *name == '\0' ? nullptr : dlopen(name, RTLD_NOW | only_loaded))
        return found;
    }
  }
  fail<compile_error>("stencil", "NVRTC was not found; install the CUDA toolkit, ",
                      "or nvidia-cuda-nvrtc with pip");
}

/// The arguments must have the very types that nvrtc.h gives them. A program is a pointer.
template <class Result = int, class... Arguments>
Result call_nvrtc(const char* name, Arguments... arguments) {
  static void* const library = find_nvrtc();
  void* function = dlsym(library, name);
  if (function == nullptr) fail<compile_error>("stencil", "NVRTC lacks ", name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void checked_nvrtc(const char* name, Arguments... arguments) {
  if (const int fault = call_nvrtc(name, arguments...); fault != 0) {
    fail<compile_error>("stencil", name, ": ",
                        call_nvrtc<const char*>("nvrtcGetErrorString", fault));
  }
}

std::string fetch(const std::string& getter, void* program) {
  std::size_t size = 0;
  checked_nvrtc((getter + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  checked_nvrtc(getter.c_str(), program, bytes.data());
  return bytes;
}

/// The kernel's symbol on a line, and then the machine code.
std::string run_nvrtc(const gpu_source& source, std::span<const char* const> flags) {
  std::vector<const char*> names, texts;
  for (const auto& [name, text] : embedded_headers()) {
    names.push_back(name);
    texts.push_back(text);
  }
  // The stencil kernel includes these, and NVRTC lacks them.
  for (const char* name :
       {"cmath", "cstddef", "cstdint", "cstring", "type_traits", "cuda_pipeline.h"}) {
    names.push_back(name);
    texts.push_back("#include \"expression/runtime/nvrtc_prelude.cuh\"\n");
  }
  void* program = nullptr;
  checked_nvrtc("nvrtcCreateProgram", &program, source.text.c_str(), "formula.cu",
                static_cast<int>(names.size()), texts.data(), names.data());
  const std::shared_ptr<void> owner(program,
                                    [](void* own) { call_nvrtc("nvrtcDestroyProgram", &own); });
  checked_nvrtc("nvrtcAddNameExpression", program, source.kernel.c_str());
  if (call_nvrtc("nvrtcCompileProgram", program, static_cast<int>(flags.size()), flags.data()) !=
      0) {
    fail<compile_error>("stencil", "NVRTC failed:\n", fetch("nvrtcGetProgramLog", program).c_str());
  }
  const char* symbol = nullptr;
  checked_nvrtc("nvrtcGetLoweredName", program, source.kernel.c_str(), &symbol);
  return symbol + ("\n" + fetch("nvrtcGetCUBIN", program));
}

}  // namespace

gpu_image compile_for_gpu(const gpu_source& source, int capability, int operations) {
  const std::string architecture = "--gpu-architecture=sm_" + std::to_string(capability);
  // The graph has fused its own multiply-adds, and the compiler must add none.
  const char* const flags[] = {"--std=c++20", "--fmad=false", "--device-as-default-execution-space",
                               "--disable-warnings", architecture.c_str()};
  int major = 0, minor = 0;
  checked_nvrtc("nvrtcVersion", &major, &minor);
  std::string headers;
  for (const embedded_header& each : embedded_headers()) headers += each.text;
  std::string key = message(major, '.', minor, ' ', std::hash<std::string>()(headers));
  for (const char* flag : flags) key += message(' ', flag);
  const cache_entry entry(key + '\n' + source.kernel + '\n' + source.text, ".gpu");
  std::string code = entry.read().value_or("");
  if (code.empty()) {
    while_compiling(operations, "GPU", [&] { code = run_nvrtc(source, flags); });
    entry.write(code);
  }
  const std::size_t line = code.find('\n');
  return {code.substr(0, line), code.substr(line + 1)};
}

}  // namespace gridwright::detail::formulas
