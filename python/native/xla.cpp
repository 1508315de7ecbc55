// `dynamic::plan` as a handler of XLA's foreign function interface.
//
// A custom call holds all that its plan is made from, so a compiled program stands alone. Its
// attributes are:
//   operation, key   the name, and a digest of it, its options and its arrays' types
//   checks           1 if a fault in the data is to fail the program
//   operands         the names of the values that follow the inputs among the operands
//   o.NAME           an option
//   v.NAME, s.NAME   a value that is a constant, and its shape
//
// It uses the C interface, whose layout all the versions of XLA share.
#include <xla/ffi/api/c_api.h>

#include <algorithm>
#include <cfenv>
#include <list>
#include <mutex>

#include "bindings.hpp"

namespace gridwright::python {
namespace {

dynamic::dtype dtype_of(XLA_FFI_DataType type) {
  using dynamic::kind;
  constexpr std::pair<XLA_FFI_DataType, dynamic::dtype> known[] = {
      {XLA_FFI_DataType_F32, {kind::floating, 4}},
      {XLA_FFI_DataType_F64, {kind::floating, 8}},
      {XLA_FFI_DataType_F16, {kind::floating, 2}},
      {XLA_FFI_DataType_BF16, {kind::bfloat, 2}},
      {XLA_FFI_DataType_PRED, {kind::boolean, 1}},
      {XLA_FFI_DataType_S8, {kind::signed_integer, 1}},
      {XLA_FFI_DataType_S16, {kind::signed_integer, 2}},
      {XLA_FFI_DataType_S32, {kind::signed_integer, 4}},
      {XLA_FFI_DataType_S64, {kind::signed_integer, 8}},
      {XLA_FFI_DataType_U8, {kind::unsigned_integer, 1}},
      {XLA_FFI_DataType_U16, {kind::unsigned_integer, 2}},
      {XLA_FFI_DataType_U32, {kind::unsigned_integer, 4}},
      {XLA_FFI_DataType_U64, {kind::unsigned_integer, 8}},
      {XLA_FFI_DataType_C64, {kind::complex, 8}},
      {XLA_FFI_DataType_C128, {kind::complex, 16}}};
  for (const auto& [theirs, ours] : known) {
    if (theirs == type) return ours;
  }
  throw argument_error("an array's dtype is not one that any call takes");
}

std::vector<dynamic::array> buffers_of(void** given, std::int64_t count) {
  std::vector<dynamic::array> found;
  found.reserve(count);
  for (void* each : std::span(given, count)) {
    const auto& own = *static_cast<const XLA_FFI_Buffer*>(each);
    found.emplace_back(own.data, dtype_of(own.dtype), std::span<const index_t>(own.dims, own.rank));
  }
  return found;
}

class attributes {
 public:
  explicit attributes(const XLA_FFI_Attrs& given) : given_(given) {}

  [[nodiscard]] std::string_view text(std::string_view name) const {
    return text_at(place_of(name, XLA_FFI_AttrType_STRING));
  }

  /// The arrays stay XLA's, so only an option's numbers are copied.
  [[nodiscard]] dynamic::options with_prefix(std::string_view prefix) const {
    dynamic::options found;
    for (std::int64_t i = 0; i < given_.size; ++i) {
      if (!name_at(i).starts_with(prefix)) continue;
      const std::string name(name_at(i).substr(prefix.size()));
      if (given_.types[i] == XLA_FFI_AttrType_STRING) {
        found.emplace(name, std::string(text_at(i)));
        continue;
      }
      const XLA_FFI_Array& own = array_named(name_at(i));
      if (prefix == "o.") {
        found.emplace(name, numbers_of(own));
        continue;
      }
      const XLA_FFI_Array& extents = array_named("s." + name);
      found.emplace(name,
                    dynamic::array(own.data, dtype_of(own.dtype),
                                   {static_cast<const index_t*>(extents.data), extents.size}));
    }
    return found;
  }

 private:
  static std::vector<dynamic::value::number> numbers_of(const XLA_FFI_Array& own) {
    const auto read = [&]<class T>(T) {
      const T* first = static_cast<const T*>(own.data);
      return std::vector<dynamic::value::number>(first, first + own.size);
    };
    if (own.dtype == XLA_FFI_DataType_F64) return read(double{});
    if (own.dtype == XLA_FFI_DataType_S64) return read(std::int64_t{});
    if (own.dtype == XLA_FFI_DataType_U64) return read(std::uint64_t{});
    throw argument_error("an option's numbers do not have 64 bits");
  }

  [[nodiscard]] std::int64_t place_of(std::string_view name, XLA_FFI_AttrType type) const {
    for (std::int64_t i = 0; i < given_.size; ++i) {
      if (name_at(i) == name && given_.types[i] == type) return i;
    }
    throw argument_error("the custom call lacks the attribute " + std::string(name));
  }

  [[nodiscard]] const XLA_FFI_Array& array_named(std::string_view name) const {
    return *static_cast<const XLA_FFI_Array*>(given_.attrs[place_of(name, XLA_FFI_AttrType_ARRAY)]);
  }

  [[nodiscard]] std::string_view name_at(std::int64_t i) const {
    return {given_.names[i]->ptr, given_.names[i]->len};
  }

  [[nodiscard]] std::string_view text_at(std::int64_t i) const {
    const auto& own = *static_cast<const XLA_FFI_ByteSpan*>(given_.attrs[i]);
    return {own.ptr, own.len};
  }

  const XLA_FFI_Attrs& given_;
};

/// The plans that were used last.
class plan_cache {
 public:
  std::shared_ptr<dynamic::plan> find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(plans_, key, &entry::key);
    if (found == plans_.end()) return nullptr;
    plans_.splice(plans_.begin(), plans_, found);
    return found->plan;
  }

  void keep(std::string_view key, const std::shared_ptr<dynamic::plan>& plan) {
    constexpr std::size_t most_plans = 1024, most_bytes = 512 << 20;
    const std::size_t bytes = plan->bytes();
    const std::lock_guard lock(mutex_);
    plans_.push_front({std::string(key), plan, bytes});
    for (bytes_ += bytes; plans_.size() > (bytes_ > most_bytes ? 4 : most_plans); plans_.pop_back())
      bytes_ -= plans_.back().bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    plans_.clear();
    bytes_ = 0;
  }

 private:
  struct entry {
    std::string key;
    std::shared_ptr<dynamic::plan> plan;
    std::size_t bytes;
  };

  std::mutex mutex_;
  std::list<entry> plans_;
  std::size_t bytes_ = 0;
};

plan_cache& recent_plans() {
  static plan_cache& only = *new plan_cache;  // XLA's streams may go first at exit.
  return only;
}

bool succeeds(const XLA_FFI_Api& api, XLA_FFI_Error* failure) {
  XLA_FFI_Error_Destroy_Args unwanted{XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, failure};
  if (failure != nullptr) api.XLA_FFI_Error_Destroy(&unwanted);
  return failure == nullptr;
}

executor gpu_of(const XLA_FFI_CallFrame& frame) {
  const XLA_FFI_Api& api = *frame.api;
  XLA_FFI_Stream_Get_Args stream{XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame.ctx, nullptr};
  XLA_FFI_DeviceOrdinal_Get_Args device{XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr,
                                        frame.ctx, 0};
  if (!succeeds(api, api.XLA_FFI_Stream_Get(&stream)) ||
      !succeeds(api, api.XLA_FFI_DeviceOrdinal_Get(&device)))
    throw device_error("XLA gives the call no stream");
  return detail::installed_gpu(device.device_ordinal, static_cast<stream_t>(stream.stream));
}

std::shared_ptr<void> borrow_from_xla(const XLA_FFI_CallFrame& frame, std::size_t bytes) {
  // XLA refuses to be asked for more than 16, though all its allocators align to 256 bytes.
  XLA_FFI_DeviceMemory_Allocate_Args taken{
      XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, frame.ctx, bytes, 16, nullptr};
  if (!succeeds(*frame.api, frame.api->XLA_FFI_DeviceMemory_Allocate(&taken)))
    throw memory_error("allocating " + std::to_string(bytes) + " bytes: the GPU is out of memory");
  return {taken.data, [&frame, bytes](void* held) {
            XLA_FFI_DeviceMemory_Free_Args given{XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE,
                                                 nullptr, frame.ctx, bytes, held};
            succeeds(*frame.api, frame.api->XLA_FFI_DeviceMemory_Free(&given));
          }};
}

/// XLA's threads take subnormal numbers for 0.
class default_arithmetic {
 public:
  default_arithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_arithmetic(const default_arithmetic&) = delete;
  default_arithmetic& operator=(const default_arithmetic&) = delete;
  ~default_arithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

void execute(const XLA_FFI_CallFrame& frame, bool on_gpu) {
  const default_arithmetic arithmetic;
  const attributes given(frame.attrs);
  dynamic::run_options how{given.with_prefix("v."),
                           {.may_outlast_run = false, .is_kept = false},
                           given.text("checks") == "1"};
  if (on_gpu)
    how.scratch.allocate = [&](std::size_t bytes) { return borrow_from_xla(frame, bytes); };
  std::vector<dynamic::array> inputs = buffers_of(frame.args.args, frame.args.size);
  for (std::string_view names = given.text("operands"); !names.empty() && !inputs.empty();) {
    const std::size_t last = names.rfind(' ') + 1;
    how.values.emplace(names.substr(last), inputs.back());
    inputs.pop_back();
    names = names.substr(0, last == 0 ? 0 : last - 1);
  }
  std::shared_ptr<dynamic::plan> plan = recent_plans().find(given.text("key"));
  const bool is_new = plan == nullptr;
  if (is_new)
    plan = std::make_shared<dynamic::plan>(given.text("operation"), given.with_prefix("o."));
  plan->run(on_gpu ? gpu_of(frame) : executor::cpu(), inputs,
            buffers_of(frame.rets.rets, frame.rets.size), how);
  if (is_new) recent_plans().keep(given.text("key"), plan);
}

template <bool OnGpu>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) noexcept {
  if (frame->extension_start != nullptr &&
      frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    // The headers may be newer than this XLA, but nothing that they have added is used.
    XLA_FFI_Metadata& own =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start)->metadata;
    own.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                       std::min(XLA_FFI_API_MINOR, frame->api->api_version.minor_version)};
    own.traits = 0;
    return nullptr;
  }
  try {
    execute(*frame, OnGpu);
    return nullptr;
  } catch (const std::exception& thrown) {
    XLA_FFI_Error_Create_Args report{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, thrown.what(),
                                     XLA_FFI_Error_Code_FAILED_PRECONDITION};
    return frame->api->XLA_FFI_Error_Create(&report);
  }
}

}  // namespace

void define_xla(nb::module_& module) {
  using released = nb::call_guard<nb::gil_scoped_release>;
  module.def("xla_handler", [](bool on_gpu) {
    return nb::capsule(reinterpret_cast<void*>(on_gpu ? handle<true> : handle<false>));
  });
  module.def(
      "release_xla_plans", [] { recent_plans().clear(); }, released());
}

}  // namespace gridwright::python
