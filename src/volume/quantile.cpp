#include <fmt/format.h>

#include "gridwright/select.hpp"
#include "volume/inputs.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {

outcome find_quantiles(const executor& where, const quantile_request& given, const progress& show) {
  using enum quantile_method;
  const std::vector<double> fractions = parse_fractions(given.fractions);
  const auto method = choose<quantile_method>("--method", given.method,
                                              {{"linear", linear},
                                               {"lower", lower},
                                               {"higher", higher},
                                               {"nearest", nearest},
                                               {"midpoint", midpoint}});
  const input_set inputs({given.volume}, given.inputs, show);
  const io::number_type type = inputs.type(0);
  inputs.check_memory(where, type.size, type.size);
  const io::any_array values = moved_to(where, inputs.read(0));

  show("Selecting on " + where.description(), {});
  // A double would round a large integer.
  const bool keeps_type = !type.is_floating() && method != linear && method != midpoint;
  const io::number_type result_type = keeps_type ? type : detail::type_of<double>();
  const io::any_array found(where, fractions.size(), result_type);
  detail::selection::select_quantiles("quantile", where, values.view(), fractions, found.view(),
                                      {{}, method, given.skip_nan},
                                      detail::selection::destination::beside_input);
  const io::any_array on_host(executor::cpu(), fractions.size(), result_type);
  detail::copy_raw(where, found.view(), on_host.view());

  outcome result{"quantile,value\n", inputs.notes(where)};
  on_host.visit([&](auto quantiles) {
    for (std::size_t i = 0; i < fractions.size(); ++i)
      result.csv += fmt::format("{},{}\n", fractions[i], +quantiles[i]);
  });
  return result;
}

}  // namespace gridwright::volume
