#include <algorithm>

#include "expression/embedded.hpp"
#include "expression/statements.hpp"

namespace gridwright::detail::formulas {
namespace {

std::string text_of(std::string_view header) {
  return std::ranges::find(embedded_headers(), header,
                           [](const embedded_header& each) { return std::string_view(each.name); })
      ->text;
}

}  // namespace

cpu_source source_for_cpu(const kernel_request& request, int vector_bytes) {
  const statement_writer writer(request);
  cpu_source source{.has_vectors = vector_bytes > 0 && !writer.has_wide_values()};
  std::map<staged_line, std::size_t> numbers;
  std::string body = writer.statements(
      [&](int input, const offset& by) {
        const auto [entry, is_new] = numbers.try_emplace({input, by[0], by[1]}, numbers.size());
        if (is_new) source.lines.push_back(entry->first);
        return code("load(lines[", entry->second, "] + x + ", by[2], ")");
      },
      [](int axis, const std::string& origin) {
        return axis == 2 ? code("numbers_from(at[2] + x + ", origin, ")")
                         : code("number(at[", axis, "] + ", origin, ")");
      });
  for (std::size_t k = 0; k < request.work.values.size(); ++k) {
    body += code("    store(results[", k, "] + i, ", writer.result(k), ");\n");
  }
  source.text = code(
      "using T = ", request.in_float ? "float" : "double", ";\n#define IN_FLOAT ", request.in_float,
      "\n#define VECTOR_BYTES ", source.has_vectors ? vector_bytes : 0, "\n",
      text_of("expression/runtime/launch_data.hpp"), text_of("expression/runtime/cpu_prelude.hpp"),
      R"(
namespace formula {
extern "C" void gridwright_chunk(const gridwright::detail::formulas::slot* __restrict slots,
                                 const T* const* __restrict lines, const long* __restrict at,
                                 long first, long count, T* const* __restrict results) {
#pragma omp simd
  for (long i = 0; i < count; i += lanes) {
    const long x = first + i;
)",
      body, "  }\n}\n}\n");
  return source;
}

}  // namespace gridwright::detail::formulas
