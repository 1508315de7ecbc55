#include "gridwright/mpi/split.hpp"

#include <algorithm>
#include <set>

#include "core/checks.hpp"
#include "mpi/ranks.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::mpi {
namespace {

using detail::fail;

constexpr const char* operation = "mpi::split";

/// Fills in the block counts that the caller left as 0. Each prime factor of the remaining ranks,
/// greatest first, goes to the axis whose blocks are longest. The last axis counts as a sixteenth
/// of its length, so that rows stay long.
std::array<int, max_rank> choose_blocks(const shape& whole, int ranks, const per_axis<int>& asked) {
  detail::check_rank(operation, "the grid", whole);
  detail::check_axis_count(operation, "blocks", asked, whole.rank());
  std::array<int, max_rank> blocks{1, 1, 1};
  std::vector<int> free;
  int left = ranks;
  bool divides = true;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (asked[axis] < 0) fail(operation, "blocks has ", asked[axis], ", expected 0 or more");
    if (asked[axis] == 0) free.push_back(axis);
    blocks[axis] = std::max(asked[axis], 1);
    divides = divides && left % blocks[axis] == 0;
    left /= blocks[axis];
  }
  if (!divides || (free.empty() && left != 1)) {
    fail(operation, "blocks is ", shape(blocks[0], blocks[1], blocks[2]),
         ", expected counts whose product is the ", ranks, " ranks");
  }
  std::vector<int> factors;
  for (int factor = 2; left > 1; ++factor) {
    for (; left % factor == 0; left /= factor) factors.insert(factors.begin(), factor);
  }
  for (const int factor : factors) {
    const auto length = [&](int axis) {
      const double cells = static_cast<double>(whole[axis]) / blocks[axis] / factor;
      // A block thinner than two cells cannot take a pentadiagonal solve.
      return (axis + 1 == whole.rank() ? cells / 16 : cells) + (cells >= 2 ? 2 : 0);
    };
    blocks[std::ranges::max(free, {}, length)] *= factor;
  }
  return blocks;
}

void agree_on_grid(detail::distributed::ranks& all, const shape& whole,
                   std::array<int, max_rank> blocks) {
  all.agree_on(
      operation, "the grid or its blocks",
      detail::distributed::fingerprint(whole.rank(), whole[0], whole[1], whole[2], blocks));
}

/// Throws unless the blocks are what some cuts along each axis leave.
void check_cartesian(const shape& whole, const std::vector<block>& blocks) {
  index_t combinations = 1;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    std::set<std::pair<index_t, index_t>> spans;
    for (const block& each : blocks) spans.emplace(each.begin[axis], each.extents[axis]);
    index_t reached = 0;
    for (const auto& [begin, extent] : spans) {
      if (begin != reached) {
        fail(operation, "a block begins at ", begin, " along axis ", axis, ", expected ", reached,
             ", with no gap or overlap and every cut running through the grid");
      }
      reached += extent;
    }
    if (reached != whole[axis]) {
      fail(operation, "the blocks end at ", reached, " along axis ", axis, ", expected ",
           whole[axis]);
    }
    combinations *= std::ssize(spans);
  }
  std::set<std::array<index_t, max_rank>> corners;
  for (const block& each : blocks) corners.insert(each.begin);
  if (std::ssize(corners) != combinations || corners.size() != blocks.size()) {
    fail(operation, "the cuts leave ", combinations, " blocks, expected one for each of the ",
         blocks.size(), " ranks");
  }
}

}  // namespace

split::split(const communicator& ranks, const shape& whole, const split_options& options)
    : ranks_(ranks), whole_(whole) {
  ranks.together([&] {
    const auto counts = choose_blocks(whole, ranks.size(), options.blocks);
    agree_on_grid(detail::access::internals(ranks), whole, counts);
    blocks_.assign(ranks.size(), {{}, whole});
    int stride = ranks.size();
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const int count = counts[axis];
      stride /= count;
      // The first blocks take the cells that are left over.
      const auto edge = [&](index_t place) {
        return place * (whole[axis] / count) + std::min(place, whole[axis] % count);
      };
      for (int rank = 0; rank < ranks.size(); ++rank) {
        const int place = rank / stride % count;
        blocks_[rank].begin[axis] = edge(place);
        blocks_[rank].extents = blocks_[rank].extents.with(axis, edge(place + 1) - edge(place));
      }
      const int first = ranks.rank() - ranks.rank() / stride % count * stride;
      for (int place = 0; place < count; ++place) lines_[axis].push_back(first + place * stride);
    }
  });
}

split::split(const communicator& ranks, const shape& whole, const block& own)
    : ranks_(ranks), whole_(whole) {
  ranks.together([&] {
    detail::check_rank(operation, "the grid", whole);
    if (own.extents.rank() != whole.rank() || own.extents.size() == 0) {
      fail(operation, "the block has shape ", own.extents, ", expected ", whole.rank(),
           " axes and at least one cell");
    }
    agree_on_grid(detail::access::internals(ranks), whole, {});
    block tidy = own;
    std::fill(tidy.begin.begin() + whole.rank(), tidy.begin.end(), 0);
    blocks_ = detail::access::internals(ranks).gather(tidy);
    check_cartesian(whole, blocks_);
    for (int axis = 0; axis < whole.rank(); ++axis) {
      for (int rank = 0; rank < ranks.size(); ++rank) {
        auto corner = blocks_[rank].begin;
        corner[axis] = tidy.begin[axis];
        if (corner == tidy.begin) lines_[axis].push_back(rank);
      }
      std::ranges::sort(lines_[axis], {}, [&](int rank) { return blocks_[rank].begin[axis]; });
    }
  });
}

const block& split::block_of(int rank) const {
  if (rank < 0 || rank >= ranks_.size())
    fail(operation, "rank is ", rank, ", expected 0 to ", ranks_.size() - 1);
  return blocks_[rank];
}

const std::vector<int>& split::ranks_along(int axis) const {
  return lines_[detail::checked_axis(operation, axis, whole_.rank())];
}

}  // namespace gridwright::mpi
