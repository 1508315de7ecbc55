#include "everyday.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/axes.hpp"
#include "core/fail.hpp"
#include "core/host.hpp"
#include "core/numbers.hpp"
#include "stencil/stored.hpp"

namespace gridwright::bench {

index_t draws::between(index_t least, index_t most) {
  return least + static_cast<index_t>(engine_() % static_cast<std::uint64_t>(most - least + 1));
}

index_t draws::spread(index_t least, index_t most) {
  const double ratio = static_cast<double>(most + 1) / static_cast<double>(least);
  const double power = static_cast<double>(engine_() >> 11) * 0x1p-53;
  return std::min(most, static_cast<index_t>(static_cast<double>(least) * std::pow(ratio, power)));
}

shape draws::extents(std::vector<index_t> given, index_t cells) {
  auto open = std::ranges::count(given, 0);
  for (const index_t extent : given) cells = detail::ceil_div(cells, std::max<index_t>(extent, 1));
  for (index_t& extent : given) {
    if (extent > 0) continue;
    const auto even = static_cast<index_t>(std::pow(cells, 1.0 / static_cast<double>(open)));
    extent = --open == 0 ? cells : spread(std::max<index_t>(even / 2, 1), 2 * even);
    cells = detail::ceil_div(cells, extent);
  }
  return shape(given);
}

axis_list draws::order(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  const index_t form = between(0, 3);
  if (form == 2) std::ranges::reverse(axes);
  for (int i = rank - 1; form == 3 && i > 0; --i) std::swap(axes[i], axes[between(0, i)]);
  return axis_list(axes);
}

drawn_array::drawn_array(const executor& where, const detail::number_type& type,
                         const shape& extents, const axis_list& order)
    : where_(where), memory_(where, extents.size() * type.size) {
  numbers_.data = memory_.data();
  numbers_.item_size = type.size;
  numbers_.kind = type.kind;
  numbers_.extents = extents;
  index_t step = 1;
  for (int i = extents.rank() - 1; i >= 0; --i) {
    numbers_.steps[order[i]] = step;
    step *= extents[order[i]];
  }
}

void drawn_array::fill(int seed) {
  fill_stored_noise(where_, memory_.data(), numbers_.type(), numbers_.extents.size(), seed);
  forget();
}

double drawn_array::at(const long_strides& position) {
  if (where_.is_gpu() && on_host_.size() == 0) {
    on_host_ = buffer<char>(executor::cpu(), memory_.size());
    copy(where_, memory_, on_host_);
  }
  const index_t offset =
      std::inner_product(position.begin(), position.end(), numbers_.steps.begin(), index_t{0});
  return detail::stencil::load_stored<double>((where_.is_gpu() ? on_host_ : memory_).data(),
                                              numbers_.type(), offset);
}

std::string drawn_array::description() const {
  return detail::message(detail::name_of(numbers_.type()), " ", numbers_.extents, " order ",
                         fmt::format("{}", fmt::join(detail::memory_order(numbers_), " ")));
}

namespace {

void run_kind(const executor& where, const everyday_kind& kind, const everyday_settings& settings,
              const reporter& report) {
  // Each kind has its own draws, so that it gets the same ones when it runs alone.
  draws draw(std::accumulate(kind.name.begin(), kind.name.end(), settings.seed,
                             [](std::uint64_t seed, char letter) { return 131 * seed + letter; }));
  std::vector<row> rows;
  for (int i = 0; i < settings.draws; ++i) {
    row& found = rows.emplace_back(kind.run(where, draw));
    found.remark = std::exchange(found.workload, fmt::format("{} {}", kind.name, i));
    if (settings.lists_draws) report(found);
  }
  std::ranges::sort(rows, {}, [](const row& each) { return each.seconds / each.limit_seconds; });
  for (auto [name, found] : {std::pair("median", rows[rows.size() / 2]), {"worst", rows.back()}}) {
    found.workload = fmt::format("{} {}", kind.name, name);
    report(found);
  }
}

}  // namespace

benchmark everyday_benchmark(const everyday_settings& settings) {
  std::vector<everyday_kind> kinds;
  for (const auto& family : {everyday_stencils(), everyday_selection(), everyday_reductions()}) {
    kinds.insert(kinds.end(), family.begin(), family.end());
  }
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const everyday_kind& kind : kinds) names.push_back(kind.name);
  for (const std::string& name : settings.kinds) {
    if (std::ranges::count(names, name) > 0) continue;
    detail::fail("bench", "there is no kind '", name, "'; the kinds are ",
                 fmt::format("{}", fmt::join(names, ", ")));
  }
  return {"everyday", [=](const executor& where, const reporter& report) {
            for (const everyday_kind& kind : kinds) {
              if (settings.kinds.empty() || std::ranges::count(settings.kinds, kind.name) > 0) {
                run_kind(where, kind, settings, report);
              }
            }
          }};
}

}  // namespace gridwright::bench
