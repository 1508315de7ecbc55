#include "dynamic/call.hpp"

#include <algorithm>
#include <bit>

#include "core/axes.hpp"
#include "core/gpu.hpp"
#include "core/numbers.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright {

dynamic::array::array(const void* its_data, dtype its_type, std::span<const index_t> its_extents,
                      std::span<const index_t> its_strides)
    : data(const_cast<void*>(its_data)),
      type(its_type),
      rank(static_cast<int>(its_extents.size())) {
  if (its_extents.size() > max_axes || (!its_strides.empty() && std::ssize(its_strides) != rank)) {
    detail::fail("array", "it has ", its_extents.size(), " axes and ", its_strides.size(),
                 " strides, expected as many, and at most ", max_axes);
  }
  std::ranges::copy(its_extents, extents.begin());
  std::ranges::copy(its_strides, strides.begin());
  if (its_strides.empty() && rank > 0) strides = detail::packed_strides(shape(its_extents));
}

void dynamic::copy(const executor& where, const array& source, const array& target) {
  if (source.type != target.type) detail::fail("copy", "the arrays have different types");
  detail::copy_raw(where, detail::operations::as_numbers(source),
                   detail::operations::as_numbers(target));
}

namespace detail::operations {
namespace {

constexpr std::pair<dynamic::kind, number_kind> kinds[] = {
    {dynamic::kind::signed_integer, number_kind::signed_integer},
    {dynamic::kind::unsigned_integer, number_kind::unsigned_integer},
    {dynamic::kind::floating, number_kind::floating},
    {dynamic::kind::complex, number_kind::floating},
    {dynamic::kind::bfloat, number_kind::brain_floating},
    {dynamic::kind::boolean, number_kind::boolean}};

number_type part_type(const dynamic::dtype& type) {
  const auto* found =
      std::ranges::find_if(kinds, [&](auto each) { return each.first == type.kind; });
  const int size = type.kind == dynamic::kind::complex ? type.bytes / 2 : type.bytes;
  const int least = type.kind == dynamic::kind::complex ? 4
                    : type.kind == dynamic::kind::floating || type.kind == dynamic::kind::bfloat
                        ? 2
                        : 1;
  const bool has_one_size =
      type.kind >= dynamic::kind::bfloat && type.kind != dynamic::kind::complex;
  if (found == std::end(kinds) || !std::has_single_bit(static_cast<unsigned>(size)) ||
      size < least || size > (has_one_size ? least : 8))
    fail("array", "its dtype is not one that any call takes");
  return {found->second, size};
}

int place_of(const char* operation, std::string_view option, std::string_view word,
             std::string_view names) {
  const std::vector<std::string_view> all = words_of(names);
  const auto found = std::ranges::find(all, word);
  if (found == all.end()) fail(operation, option, " is '", word, "', expected one of: ", names);
  return static_cast<int>(found - all.begin());
}

number_list fetched(const executor& where, const array& given) {
  number_view source = as_numbers(given);
  std::vector<std::uint64_t> copied;
  if (locate(source.data).kind != residence::host) {
    copied.resize(source.extents.size());
    number_view on_host = source;
    on_host.data = copied.data();
    on_host.steps = packed_strides(source.extents);
    copy_raw(where, std::exchange(source, on_host), on_host);
  }
  const flat_numbers flat(source);
  number_list found(source.extents.size());
  for (index_t i = 0; i < std::ssize(found); ++i) found[i] = flat.get<long double>(i);
  return found;
}

}  // namespace

number_view as_numbers(const array& given, int first) {
  const index_t parts = given.type.kind == dynamic::kind::complex ? 2 : 1;
  const int axes = given.rank - first, rank = axes + static_cast<int>(parts) - 1;
  if (axes < 0 || rank > max_axes)
    fail("array", "it has ", given.rank, " axes, which is too ", axes < 0 ? "few" : "many");
  const number_type type = part_type(given.type);
  number_view found;
  found.data = given.data;
  found.item_size = type.size;
  found.kind = type.kind;
  long_strides extents{};
  for (int axis = 0; axis < axes; ++axis) {
    extents[axis] = given.extents[first + axis];
    found.steps[axis] = parts * given.strides[first + axis];
  }
  if (axes == 0 || parts == 2) {
    extents[axes] = parts;
    found.steps[axes] = 1;
  }
  found.extents = shape(std::span(extents).first(std::max(rank, 1)));
  return found;
}

std::vector<number_view> as_numbers(std::span<const array> given) {
  std::vector<number_view> found;
  found.reserve(given.size());
  for (const array& each : given) found.push_back(as_numbers(each));
  return found;
}

stencil::field_view as_field(const array& given) {
  return {as_numbers(given), shape(std::span(given.extents).first(given.rank))};
}

array as_array(const number_view& given) {
  const auto* found =
      std::ranges::find_if(kinds, [&](auto each) { return each.second == given.kind; });
  array made = view<char>(static_cast<char*>(given.data), given.extents, given.steps);
  made.type = {found->first, static_cast<int>(given.item_size)};
  return made;
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(' ', begin), text.size());
    if (end > begin) words.push_back(text.substr(begin, end - begin));
  }
  return words;
}

boundaries boundaries_named(const char* operation, std::string_view modes,
                            std::span<const double> amounts) {
  const std::vector<std::string_view> names = words_of(modes);
  const std::size_t count = std::max(names.size(), amounts.size());
  const auto fits = [count](std::size_t size) { return size == 1 || size == count; };
  if (!fits(names.size()) || !(amounts.empty() || fits(amounts.size())) ||
      (count > 1 && count % 2 == 1)) {
    fail(operation, "mode has ", names.size(), " names and cval ", amounts.size(),
         " values, expected one, or two for each axis");
  }
  const auto side = [&](std::size_t i) {
    const int mode =
        place_of(operation, "mode", names[i % names.size()],
                 "reflect wrap nearest mirror constant value gradient interior one_sided");
    const auto kind = static_cast<boundary::kind>(mode);
    // The kernels take an interior side's amount for the width of a halo.
    const bool has_amount = !amounts.empty() && kind != boundary::kind::interior;
    return boundary{kind, has_amount ? amounts[i % amounts.size()] : 0};
  };
  if (count == 1) return side(0);
  boundaries found;
  for (std::size_t i = 0; i < count; i += 2)
    found = found.with(static_cast<int>(i / 2), side(i), side(i + 1));
  return found;
}

const dynamic::value* call::find(std::string_view option) const {
  for (const dynamic::options* each : {&values, &settings}) {
    if (const auto found = each->find(option); found != each->end()) return &found->second;
  }
  return nullptr;
}

number_list call::numbers(std::string_view option) const {
  const dynamic::value* found = find(option);
  if (found == nullptr) return {};
  if (const auto* list = std::get_if<number_list>(&found->held)) return *list;
  const auto* given = std::get_if<array>(&found->held);
  if (given == nullptr || given->type.kind == dynamic::kind::complex)
    fail(name, option, " is text or complex, expected real numbers");
  return fetched(where, *given);
}

std::string_view call::text(std::string_view option) const {
  const dynamic::value* found = find(option);
  if (found == nullptr) return {};
  const auto* words = std::get_if<std::string>(&found->held);
  if (words == nullptr) fail(name, option, " holds numbers, expected text");
  return *words;
}

int call::choice(std::string_view option, std::string_view names) const {
  return has(option) ? place_of(name, option, text(option), names) : 0;
}

std::uint64_t call::element(std::string_view option, const number_type& type) const {
  const auto given = get<long double>(option, 0);
  if (type.is_floating()) return bits_of_real(type, static_cast<double>(given));
  const long double span = type.is_boolean() ? 2 : std::ldexp(1.0L, 8 * type.size);
  const long double least = type.is_signed_integer() ? -span / 2 : 0;
  if (!(given >= least && given < least + span) || given != std::floor(given))
    fail(name, option, " is ", std::setprecision(20), given, ", which ", name_of(type),
         " cannot hold");
  return static_cast<std::uint64_t>(given < 0 ? given + span : given);
}

boundaries call::sides(std::string_view usual) const {
  return boundaries_named(name, has("mode") ? text("mode") : usual, list<double>("cval"))
      .with_periodic(for_axes("periodic", false));
}

iterate_options call::loop_options() const {
  return {.boundary = sides(),
          .spacing = for_axes("spacing", 1.0),
          .memory_cap = maybe<std::size_t>("memory_cap"),
          .axes = axes(),
          .origin = for_axes("origin", 0),
          .flush_subnormals = flag("flush_subnormals"),
          .progress = progress ? [&own = progress](index_t) { if (own) own(); }
                               : std::function<void(index_t)>()};
}

const array& call::input(std::size_t i) const {
  if (i >= inputs.size()) fail(name, "there are ", inputs.size(), " inputs, expected more");
  return inputs[i];
}

const array& call::output(std::size_t i) const {
  if (i >= outputs.size()) fail(name, "there are ", outputs.size(), " outputs, expected more");
  return outputs[i];
}

number_view call::output(std::size_t i, const number_type& type) const {
  const number_view found = as_numbers(output(i));
  check_type(found.type(), type);
  return found;
}

void call::check_type(const number_type& found, const number_type& expected) const {
  if (found != expected)
    fail(name, "an array has type ", name_of(found), ", expected ", name_of(expected));
}

void call::deliver(const std::vector<number_view>& found, std::span<const array> sized,
                   std::span<const std::uint64_t> fills, std::shared_ptr<void> owner) const {
  if (sized.empty()) {
    for (const number_view& each : found) results.arrays.push_back(as_array(each));
    results.owner = std::move(owner);
    return;
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const index_t room = output(i, found[i].type()).extents[0];
    if (found[i].extents[0] > room)
      fail<overflow_error>(name, "there are ", found[i].extents[0], " rows, but size is ", room);
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const number_view target = as_numbers(sized[i]);
    const index_t rows = found[i].extents[0];
    copy_raw(where, found[i], slice_of(target, 0, 0, rows));
    algorithms::fill_items(where, slice_of(target, 0, rows, target.extents[0]), &fills[i]);
  }
}

}  // namespace detail::operations
}  // namespace gridwright
