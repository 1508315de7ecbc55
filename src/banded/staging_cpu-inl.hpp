// Moves a panel's rows between the arrays and scratch memory, whichever way the arrays lie.
// panel_cpu.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

/// Rows whose lanes are adjacent, and fill whole vectors.
template <class T>
struct row_source {
  const T* data;
  index_t pitch;
  index_t part_step;  ///< from the real parts of a row to the imaginary
};

/// Each round parts the even lanes from the odd ones. That rotates the bits of a value's place by
/// one, so log2 N rounds exchange its vector's number with its lane's.
template <class T, int N>
GRIDWRIGHT_INLINE void transpose([[maybe_unused]] vector<T> (&square)[N]) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int rounds = std::countr_zero(unsigned{N});
  GRIDWRIGHT_UNROLL
  for (int round = 0; round < rounds; ++round) {
    vector<T> parted[N];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      parted[i] = hn::ConcatEven(lanes_of<T>(), square[2 * i + 1], square[2 * i]);
      parted[N / 2 + i] = hn::ConcatOdd(lanes_of<T>(), square[2 * i + 1], square[2 * i]);
    }
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < N; ++i) square[i] = parted[i];
  }
#endif
}

/// to[j * to_pitch + i] = from[i * from_pitch + j], for i below `rows` and j below `columns`. Each
/// row of `to` is filled up to whole vectors with its last value.
template <class T>
HWY_NOINLINE void transpose(const T* from, index_t from_pitch, T* to, index_t to_pitch, int rows,
                            int columns) {
  constexpr int side = lane_count<T>;
  for (int i = 0; i < rows; i += side) {
    const T* sources[side];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < side; ++k) sources[k] = from + min(i + k, rows - 1) * from_pitch;
    for (int next = 0; next < columns && columns >= side; next += side) {
      // A last square overlaps the one before.
      const int j = min(next, columns - side);
      T* target = to + j * to_pitch + i;
      vector<T> square[side];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < side; ++k) square[k] = read(sources[k] + j);
      transpose<T>(square);
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < side; ++k, target += to_pitch) write(target, square[k]);
    }
    for (int j = 0; j < columns && columns < side; ++j) {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < side; ++k) to[j * to_pitch + i + k] = sources[k][j];
    }
  }
}

/// Copies some rows of an array to `room`. The lanes past the last line repeat it.
template <class T>
HWY_NOINLINE void gather(const line_array<const T>& array, int parts, const line_range& lines,
                         index_t first_row, int rows, T* room) {
  constexpr int n = lane_count<T>;
  const T* from = array.line(lines.place) + first_row * array.along;
  const int lanes = lines.lanes;
  const index_t inner = array.inner;
  const index_t width = round_up(lanes, n);
  if (array.along == parts && inner != 0) {
    return transpose(from, inner, room, width, lanes, rows * parts);
  }
  for (int r = 0; r < rows; ++r, from += array.along, room += parts * width) {
    int lane = 0;
    if (inner == 0) {
      for (; lane < lanes; lane += n) {
        for (int part = 0; part < parts; ++part)
          write(room + part * width + lane, splat(from[part]));
      }
    } else if (inner == 1 && parts == 1) {
      for (; lane + n <= lanes; lane += n) write(room + lane, read(from + lane));
    } else if (inner == 2 && parts == 2) {
      for (; lane + n <= lanes; lane += n) {
        vector<T> real;
        vector<T> imag;
        hn::LoadInterleaved2(lanes_of<T>(), from + 2 * lane, real, imag);
        write(room + lane, real);
        write(room + width + lane, imag);
      }
    }
    for (int part = 0; part < parts; ++part) {
      T* to = room + part * width;
      for (int i = lane; i < lanes; ++i) to[i] = from[i * inner + part];
      for (int i = max(lane, lanes); i < width; ++i) to[i] = to[lanes - 1];
    }
  }
}

/// Gives some rows of an array whose lines have this length: where they lie if they can be read
/// there, and else in `room`. Rows before the first or after the last wrap round.
template <class T>
HWY_NOINLINE row_source<T> stage(const line_array<const T>& array, int parts, index_t length,
                                 const line_range& lines, index_t first_row, int rows, T* room) {
  const index_t width = round_up(lines.lanes, lane_count<T>);
  if (array.along == 0) {
    gather(array, parts, lines, 0, 1, room);
    return {room, 0, width};
  }
  if (first_row < 0) first_row += length;
  if (first_row >= length) first_row -= length;
  const int head = static_cast<int>(min<index_t>(rows, length - first_row));
  if (head == rows && parts == 1 && array.inner == 1 && lines.lanes == width) {
    return {array.line(lines.place) + first_row * array.along, array.along, 0};
  }
  gather(array, parts, lines, first_row, head, room);
  if (head < rows) gather(array, parts, lines, 0, rows - head, room + head * parts * width);
  return {room, parts * width, width};
}

/// Stores `count` adjacent values of x from a cell on, with the addends' values at the same places.
template <int Addends, class T>
GRIDWRIGHT_INLINE void store_run(const banded_problem<T>& problem, const line_place& place,
                                 index_t row, const T* run, int count, bool streaming) {
  constexpr int n = lane_count<T>;
  T* to = problem.x.line(place) + row * problem.x.along;
  const T* addends[2] = {};
  vector<T> scales[2] = {};
  GRIDWRIGHT_UNROLL
  for (int k = 0; k < Addends; ++k) {
    addends[k] = problem.addends[k].line(place) + row * problem.addends[k].along;
    scales[k] = splat(problem.scales[k]);
  }
  // Only whole cache lines gain from bypassing the cache.
  const int streamed = streaming ? count / per_line<T> * per_line<T> : 0;
  int i = 0;
  for (; i + n <= count; i += n) {
    vector<T> sum = read(run + i);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Addends; ++k) sum = fused(scales[k], read(addends[k] + i), sum);
    i < streamed ? hn::Stream(sum, lanes_of<T>(), to + i) : write(to + i, sum);
  }
  for (; i < count; ++i) {
    T sum = run[i];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Addends; ++k) sum = std::fma(problem.scales[k], addends[k][i], sum);
    to[i] = sum;
  }
}

/// Stores a window of unknowns in x, with their addends. In `window`, each row holds the real parts
/// and then any imaginary ones. `spare` has room for as much, in whole vectors of rows.
template <class T>
HWY_NOINLINE void store_window(const banded_problem<T>& problem, const panel& work,
                               index_t first_row, int rows, const T* window, T* spare,
                               panel_prefetcher<T>& ahead) {
  constexpr int n = lane_count<T>;
  const int parts = problem.parts;
  const int lanes = work.lines.lanes;
  const index_t width = round_up(lanes, n);
  bool along = problem.x.along == parts;
  bool across = problem.x.inner == parts;
  for (int k = 0; k < problem.addend_count; ++k) {
    along = along && problem.addends[k].along == parts;
    across = across && problem.addends[k].inner == parts;
  }
  const index_t pitch = round_up(rows * parts, n);
  if (along) transpose(window, width, spare, pitch, rows * parts, lanes);

  line_place place = work.lines.place;
  for (int k = 0; k < (along ? lanes : rows); ++k) {
    const int cells = along ? rows : lanes;
    const index_t row = along ? first_row : first_row + k;
    const T* run = along ? spare + k * pitch : window + k * parts * width;
    place.inner = work.lines.place.inner + (along ? k : 0);
    ahead.advance(cells);
    if (!along && !across) {
      for (int lane = 0; lane < lanes; ++lane, ++place.inner) {
        for (int part = 0; part < parts; ++part) {
          problem.store(place, row, part, run[part * width + lane]);
        }
      }
      continue;
    }
    if (!along && parts == 2) {
      for (index_t lane = 0; lane < width; lane += n) {
        hn::StoreInterleaved2(read(run + lane), read(run + width + lane), lanes_of<T>(),
                              spare + 2 * lane);
      }
      run = spare;
    }
    const int count = cells * parts;
    if (problem.addend_count == 0) store_run<0>(problem, place, row, run, count, work.streaming);
    if (problem.addend_count == 1) store_run<1>(problem, place, row, run, count, work.streaming);
    if (problem.addend_count == 2) store_run<2>(problem, place, row, run, count, work.streaming);
  }
}

/// A panel's scratch memory, as offsets in values.
///
/// In the staged blocks and the window, rows fill whole vectors. In z and the factors, which hold
/// whole lines, rows narrower than a vector lie close. Their vectors then overlap, so they are
/// written in the order of their addresses, and never changed.
template <class T>
struct panel_layout {
  panel_layout(const banded_problem<T>& problem, const panel& work, bool shared)
      : width(round_up(work.lines.lanes, lane_count<T>)),
        pitch(work.lines.lanes < lane_count<T> ? work.lines.lanes : width),
        block_size(work.block_rows * width),
        line_size(round_up<index_t>((problem.length + 1) * pitch + width, per_line<T>)),
        window(block_size * (problem.parts + (shared ? 0 : 2 * problem.half_width + 1))),
        spare(window + work.window_rows * problem.parts * width),
        z(spare + work.window_rows * problem.parts * width),
        factors(z + problem.parts * line_size),
        pivoting(factors +
                 (shared ? 0 : (problem.periodic ? 2 : 1) * problem.half_width * line_size)) {}

  index_t width;
  index_t pitch;
  index_t block_size;
  index_t line_size;  ///< of one part of z
  index_t window;
  index_t spare;
  index_t z;
  index_t factors;
  index_t pivoting;
};

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
