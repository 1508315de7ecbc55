// A formula's text, or its listing. What is accepted is differentiated and cut into passes too.
#include "expression/schedule.hpp"
#include "fuzz.hpp"

using namespace gridwright;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  namespace formulas = detail::formulas;
  fuzz::accepts([&] { formulas::from_listing(fuzz::input(bytes, count).rest()); });
  fuzz::accepts([&] {
    formula made;
    const expression u = made.field(), k = made.parameter();
    const expression v = with_boundary(made.field(), boundary::value(0), {{{0, true, u * k}}});
    const expression found = made.parse(fuzz::input(bytes, count).rest(),
                                        {{"u", u}, {"v", v}, {"k", k}, {"x", made.index(0)}});
    const auto owner = formulas::graph_of({&u, 1});
    std::vector<formulas::node_id> results{owner->as_number(node_in(*owner, found))};
    fuzz::accepts([&] { results.push_back(node_in(*owner, differentiate(found, u))); });
    fuzz::require(formulas::from_listing(listing_of(*owner, results)).size() == results.size(),
                  "a listing that reads back");
    const std::vector<int> groups(results.size());
    const auto passes = schedule(*owner, {results,
                                          groups,
                                          std::max(made.rank(), 1),
                                          count % 2 == 0,
                                          {},
                                          wide_nodes(*owner, true, {false})});
    fuzz::require(passes.back().values.size() == results.size(), "the results in the last pass");
  });
  return 0;
}
