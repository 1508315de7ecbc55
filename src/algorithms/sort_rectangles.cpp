#include "algorithms/sort_rectangles.hpp"

#include <cstring>
#include <utility>

#include "algorithms/sort_tuning.hpp"
#include "algorithms/sort_vectors.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {
namespace {

struct copy_steps {
  index_t row;
  index_t column;
};

/// Copies a few rows, in vectors if their layout and types allow.
template <class From, class To>
void copy_rows(const From* from, To* to, index_t rows, index_t columns, copy_steps in_from,
               copy_steps in_to) {
  if constexpr (std::same_as<From, To>) {
    if (in_from.column == 1 && in_to.column == 1 && columns * sizeof(To) >= 32) {
      for (index_t row = 0; row < rows; ++row) {
        std::memcpy(to + row * in_to.row, from + row * in_from.row, columns * sizeof(To));
      }
      return;
    }
    if (min(rows, columns) * sizeof(To) >= 16) {
      if (in_from.column == 1 && in_to.row == 1)
        return transpose(from, in_from.row, rows, columns, to, in_to.column);
      if (in_from.row == 1 && in_to.column == 1)
        return transpose(from, in_from.column, columns, rows, to, in_to.row);
    }
  }
  if (columns < 12 && rows > columns) {
    std::swap(rows, columns);
    std::swap(in_from.row, in_from.column);
    std::swap(in_to.row, in_to.column);
  }
  for (index_t row = 0; row < rows; ++row, from += in_from.row, to += in_to.row) {
#pragma GCC unroll 4
    for (index_t i = 0; i < columns; ++i)
      to[i * in_to.column] = static_cast<To>(from[i * in_from.column]);
  }
}

/// The rows are those of the array's memory.
template <bool Reads, class Word, class Held>
void copy_cells(Word* array, Held* buffer, index_t rows, index_t columns, copy_steps in_array,
                copy_steps in_buffer) {
  // The processor fetches long runs ahead by itself, but not short ones that lie far apart.
  const index_t bytes = columns * sizeof(Word);
  const bool prefetches = in_array.column == 1 && bytes <= 1024 && std::abs(in_array.row) > columns;
  const index_t band = prefetches ? lane_tuning::rows_ahead : rows;
  for (index_t row = 0, count = 0; row < rows; row += count) {
    count = rows - row < 2 * band ? rows - row : band;
    Word* words = array + row * in_array.row;
    Held* held = buffer + row * in_buffer.row;
    for (index_t i = row == 0 ? 0 : band; prefetches && i < min(count + band, rows - row); ++i) {
      const auto* later = reinterpret_cast<const char*>(words + i * in_array.row);
      for (index_t byte = 0; byte < bytes; byte += cache_line) prefetch(later + byte);
      prefetch(later + bytes - 1);
    }
    if constexpr (Reads) {
      copy_rows<Word>(words, held, count, columns, in_array, in_buffer);
    } else {
      copy_rows(held, words, count, columns, in_buffer, in_array);
    }
  }
}

template <bool Reads, class Word, class Held>
void copy_rectangle(const strided_lines& array, const rectangle& cells, Held* buffer) {
  const flat_layout& starts = array.starts.layout;
  starts.for_each_run(
      cells.first_line, cells.first_line + cells.lines,
      [&](index_t line, index_t offset, index_t lines) {
        Word* words = static_cast<Word*>(array.starts.data) + offset + cells.begin * array.step;
        Held* held = buffer + (line - cells.first_line) * cells.line_pitch;
        if (array.side_by_side) {
          copy_cells<Reads>(words, held, cells.length, lines, {array.step, starts.step},
                            {cells.pitch, cells.line_pitch});
        } else {
          copy_cells<Reads>(words, held, lines, cells.length, {starts.step, array.step},
                            {cells.line_pitch, cells.pitch});
        }
      });
}

}  // namespace

template <class Key>
void read_rectangle(const strided_lines& array, const rectangle& cells, Key* buffer) {
  with_word(array.starts.type.size,
            [&]<class Word>(Word) { copy_rectangle<true, Word>(array, cells, buffer); });
}

template <class Key>
void write_rectangle(const Key* buffer, const rectangle& cells, const strided_lines& array) {
  with_word(array.starts.type.size,
            [&]<class Word>(Word) { copy_rectangle<false, Word>(array, cells, buffer); });
}

template <class Key>
void read_keys(const key_lines<Key>& lines, const rectangle& cells, Key* keys, Key* spare) {
  if (cells.lines == 1 && cells.pitch == 1) {
    const key_source<Key> line(lines.array.line(cells.first_line, lines.length), lines.order);
    return line.read(cells.begin, cells.length, keys);
  }
  flat_numbers words(lines.array.starts.type.size == sizeof(Key) ? keys : spare, cells.extent());
  words.type = lines.array.starts.type;
  with_word(words.type.size, [&]<class Word>(Word) {
    copy_rectangle<true, Word>(lines.array, cells, static_cast<Word*>(words.data));
  });
  key_source<Key>(words, lines.order).read(0, cells.extent(), keys);
}

template void read_rectangle(const strided_lines&, const rectangle&, std::uint32_t*);
template void read_rectangle(const strided_lines&, const rectangle&, std::uint64_t*);
template void write_rectangle(const std::uint32_t*, const rectangle&, const strided_lines&);
template void write_rectangle(const std::uint64_t*, const rectangle&, const strided_lines&);
template void read_keys(const key_lines<std::uint32_t>&, const rectangle&, std::uint32_t*,
                        std::uint32_t*);
template void read_keys(const key_lines<std::uint64_t>&, const rectangle&, std::uint64_t*,
                        std::uint64_t*);

}  // namespace gridwright::detail::algorithms
