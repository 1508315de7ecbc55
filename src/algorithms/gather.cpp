#include "algorithms/move.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {
namespace {

void check_size(const char* operation, const argument& named, index_t expected, const char* as) {
  const index_t size = named.array.extents.size();
  if (size == expected) return;
  fail(operation, named, " has ", size, " elements, expected ", expected, " like ", as);
}

/// Returns the number kept, in the call's memory.
const index_t* compact(call_context& work, const number_view& flags,
                       std::span<const raw_transfer> arrays) {
  index_t room = flags.extents.size();
  for (int i = 0; i < std::ssize(arrays); ++i) {
    check_size("compact", {"source", arrays[i].source, i}, flags.extents.size(), "the flags");
    room = min(room, arrays[i].target.extents.size());
  }
  // The flags have been read before anything moves, so they may be one of the arrays.
  const position_list kept = flagged_positions(work, flags, room);
  move_items(work, kept, arrays, spare_for(work, arrays));
  return kept.usable;
}

}  // namespace

std::vector<argument> with_transfers(std::vector<argument> first,
                                     std::span<const raw_transfer> arrays) {
  for (int i = 0; i < std::ssize(arrays); ++i) {
    first.push_back({"source", arrays[i].source, i});
    first.push_back({"target", arrays[i].target, i});
  }
  return first;
}

void check_transfers(const char* operation, std::span<const raw_transfer> arrays,
                     std::span<const argument> others) {
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const argument target{"target", arrays[i].target, i};
    check_writable(operation, target);
    check_apart_or_same(operation, target, {"source", arrays[i].source, i});
    for (const argument& other : others) check_apart(operation, target, other);
    for (int j = 0; j < std::ssize(arrays); ++j) {
      if (j == i) continue;
      check_apart(operation, target, {"source", arrays[j].source, j});
      check_apart(operation, target, {"target", arrays[j].target, j});
    }
  }
}

flat_numbers position_scratch(call_context& work, index_t count, index_t limit) {
  if (limit <= index_t{1} << 32) return {work.allocate<std::uint32_t>(count), count};
  return {work.allocate<index_t>(count), count};
}

char* spare_for(call_context& work, std::span<const raw_transfer> arrays) {
  index_t bytes = 0;
  for (const raw_transfer& array : arrays) {
    if (!same_elements(array.source, array.target)) continue;
    bytes = max(bytes, array.source.extents.size() * array.source.item_size);
  }
  return work.allocate<char>(bytes);
}

void move_items(const call_context& work, const position_list& from,
                std::span<const raw_transfer> arrays, char* spare) {
  if (from.count == 0) return;
  for (raw_transfer array : arrays) {
    if (same_elements(array.source, array.target)) {
      raw_view copied = array.source;
      copied.data = spare;
      copied.steps = packed_strides(copied.extents);
      copy_raw(work.where(), array.source, copied);
      array = {copied, array.target};
    }
    if constexpr (has_cuda) {
      if (work.on_gpu()) gather_on_gpu(work, from, array);
    }
    if (!work.on_gpu()) gather_on_cpu(work, from, array);
  }
}

void gather_items(const context& where, const number_view& indices,
                  std::span<const raw_transfer> list) {
  const argument named{"indices", indices};
  call_context work("gather", where, with_transfers({named}, list), max_axes);
  check_transfers("gather", list, {&named, 1});
  if (list.empty()) return;
  const index_t limit = list[0].source.extents.size();
  for (int i = 0; i < std::ssize(list); ++i) {
    check_size("gather", {"source", list[i].source, i}, limit, "source 0");
    check_size("gather", {"target", list[i].target, i}, indices.extents.size(), "the indices");
  }
  if (indices.extents.size() == 0) return;
  const position_list from = checked_positions(work, indices, limit);
  move_items(work, from, list, spare_for(work, list));
  work.report_faults();
}

index_t compact_items(const context& where, const number_view& flags,
                      std::span<const raw_transfer> arrays) {
  call_context work("compact", where, with_transfers({{"flags", flags}}, arrays), max_axes);
  check_transfers("compact", arrays, {});
  const index_t count = work.fetch(compact(work, flags, arrays));
  work.throw_faults();
  return count;
}

void compact_items(const context& where, const number_view& flags,
                   std::span<const raw_transfer> arrays, view<index_t> count) {
  const argument named{"count", count};
  call_context work("compact", where, with_transfers({{"flags", flags}, named}, arrays), max_axes);
  check_shape("compact", named, 1);
  check_transfers("compact", arrays, {&named, 1});
  copy(work.where(), view(compact(work, flags, arrays), 1), count);
  work.report_faults();
}

}  // namespace gridwright::detail::algorithms
