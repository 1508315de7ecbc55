#include "expression/statements.hpp"
#include "gridwright/detail/stencil_tuning.hpp"

namespace gridwright::detail::formulas {
namespace {

template <class Each>
std::string listed(std::size_t count, const Each& each) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + each(i);
  return text;
}

std::string numbers_below(std::size_t count) {
  return listed(count, [](std::size_t i) { return code(i); });
}

std::string type_name(const number_type& type) {
  if (type.is_boolean()) return "stored_flag";
  if (type.kind == number_kind::brain_floating) return "bfloat16";
  if (type.is_floating()) return type.size == 2 ? "float16" : type.size == 4 ? "float" : "double";
  return code(type.is_signed_integer() ? "std::int" : "std::uint", 8 * type.size, "_t");
}

stencil::halo with_centre(stencil::halo reach) {
  for (int k = 0; k < 3; ++k) {
    reach.below[k] = max(reach.below[k], 0);
    reach.above[k] = max(reach.above[k], 0);
  }
  return reach;
}

/// Staging pays where values are read several times, and needs room for the smallest tile.
bool gathers(const kernel_request& request, int architecture) {
  int reads = 0;
  for (node_id id = 0; id < request.work.code.size(); ++id) {
    reads += request.work.code[id].what == operation::field ? 1 : 0;
  }
  if (reads == 0) return false;
  constexpr int many_inputs = 5;
  const auto inputs = static_cast<int>(request.work.inputs.size());
  index_t least_bytes = 0;
  for (const pass_input& input : request.work.inputs) {
    const auto [below, above] = with_centre(request.reach_of(input));
    least_bytes += index_t{below[0] + above[0] + 2} * (below[1] + above[1] + 2) *
                   (below[2] + above[2] + 32) * (request.in_float ? 4 : 8);
  }
  return request.work.kind == pass_kind::wall ||
         least_bytes > stencil::shared_budget(architecture) ||
         (inputs >= many_inputs && reads <= (inputs > 8 ? 8 : 2) * inputs);
}

/// The types that describe the inputs, the results and where these go.
std::string declarations(const kernel_request& request) {
  const pass& work = request.work;
  std::string text = code("#include \"expression/runtime/formula_kernels.cuh\"\n",
                          "using namespace gridwright;\nusing namespace detail::formulas;\n",
                          "using T = ", request.in_float ? "float" : "double", ";\n",
                          "GRIDWRIGHT_INLINE T number(T value) { return value; }\n",
                          "template <int> struct input;\n");
  for (std::size_t i = 0; i < work.inputs.size(); ++i) {
    const auto [below, above] = with_centre(request.reach_of(work.inputs[i]));
    const bool is_still = work.inputs[i].lowest == offset{} && work.inputs[i].highest == offset{};
    text +=
        code("template <> struct input<", i, "> {\n",
             "  using stored = ", type_name(request.input_types[i]), ";\n",
             "  static constexpr halo reach{{", below[0], ", ", below[1], ", ", below[2], "}, {",
             above[0], ", ", above[1], ", ", above[2], "}};\n",
             "  static constexpr bool is_pointwise = ", is_still && work.stays_inside, ";\n};\n");
  }
  const std::size_t outputs = work.values.size();
  return text +
         code("struct form : formula_signature<T, ", request.rank, ", ", request.swapped, ", ",
              outputs, ", input, ", numbers_below(work.inputs.size()), "> {};\n",
              "using output = ", request.output_type ? type_name(*request.output_type) : "T", ";\n",
              request.output_type ? code("using sink = store_sink<T, ", outputs, ", output>;\n")
                                  : code("using sink = sum_sink<T, ", outputs, ">;\n"));
}

std::string index_in_code(int axis, const std::string& origin) {
  return code("T(at.", "zyx"[axis], " + ", origin, ")");
}

std::string function_object(const kernel_request& request, const statement_writer& writer,
                            const std::string& arguments, const std::string& body) {
  const std::size_t outputs = request.work.values.size();
  return code("struct function {\n  GRIDWRIGHT_INLINE values<T, ", outputs, "> operator()(",
              arguments, ", position at",
              request.counting_parameters.empty() ? "" : ", step_number step", ") const {\n", body,
              "    return {{", listed(outputs, [&](std::size_t k) { return writer.result(k); }),
              "}};\n  }\n", "  slot slots[",
              request.wide_parameters.size() + request.work.origins.size() + 1, "];\n};\n");
}

/// The declarations, and a function object that reads each input through a cursor.
std::string staged_function(const kernel_request& request) {
  const statement_writer writer(request);
  std::map<staged_line, std::size_t> rows;
  std::string starts;
  const std::string body = writer.statements(
      [&](int input, const offset& by) {
        if (request.rank == 3 && by[2] == 0) {
          return code("in_column(field", input, ", halo(input<", input, ">::reach), ", by[0], ", ",
                      by[1], ")");
        }
        const auto [entry, is_new] = rows.try_emplace({input, by[0], by[1]}, rows.size());
        if (is_new) {
          starts += code("    const T* row", entry->second, " = field", input, ".plane_at(", by[0],
                         ") + ", by[1], " * field", input, ".row_pitch;\n");
        }
        return code("row", entry->second, "[", by[2], "]");
      },
      index_in_code);
  const std::size_t inputs = request.work.inputs.size();
  const std::string arguments =
      listed(inputs, [](auto i) { return code("const ring_cursor<T>& field", i); });
  return declarations(request) + function_object(request, writer, arguments, starts + body);
}

gpu_source for_stencil_kernel(const kernel_request& request) {
  return {code(staged_function(request), "using tuning = formula_tuning<form, ",
               request.work.code.size(), ">;\n",
               "struct tiles { tile_policy policy; int shared_bytes; };\n",
               "__device__ tiles gridwright_tiles{tuning::policy, tuning::shared_bytes};\n"),
          code("stencil_kernel<form, tuning, function, sink, ",
               numbers_below(request.work.inputs.size()), ">"),
          kernel_form::staging};
}

gpu_source for_gather_kernel(const kernel_request& request, const gather_layout& layout) {
  const statement_writer writer(request);
  // The offsets all come first, since a call at a wall would wait for the loads before it.
  std::string steps, loads, changes;
  std::map<std::array<int, 3>, std::size_t> step_numbers;
  int count = 0;
  const std::string body = writer.statements(
      [&](int input, const offset& by) {
        const int leader = layout.leaders[input];
        std::string place = "0", position;
        for (int axis = 0; axis < 3; ++axis) {
          const std::string at = code("cell.at[", axis, "] + ", by[axis]);
          const auto [entry, is_new] =
              step_numbers.try_emplace({leader, axis, by[axis]}, step_numbers.size());
          if (is_new) {
            steps += code("    const index_t step", entry->second, " = step_to<",
                          by[axis] != 0 || !request.work.stays_inside, ">(fields[", leader,
                          "], cell, ", axis, ", ", by[axis], ");\n");
          }
          place += code(" + step", entry->second);
          position += at + ", ";
        }
        std::string read = code("reads[", count++, "]");
        loads += code("    ", read, " = widened<T>(static_cast<const input<", input,
                      ">::stored*>(grid.inputs[", input, "])[", place, "]);\n");
        if (layout.has_amounts[input] && (by != offset{} || !request.work.stays_inside)) {
          changes +=
              code("    ", read, " = extended(fields[", input, "], ", position, read, ");\n");
        }
        return read;
      },
      index_in_code);
  const std::string type = code("values<T, ", count, ">");
  return {code(declarations(request),
               function_object(request, writer, "const " + type + "& reads", body),
               "struct all_reads {\n  static constexpr bool has_like_outputs = ",
               layout.has_like_outputs, ";\n  GRIDWRIGHT_INLINE static ", type,
               " fetch(const field<T>* fields, const gather_grid& grid, const gather_cell& cell) "
               "{\n    ",
               type, " reads;\n", steps, loads, changes, "    return reads;\n  }\n};\n"),
          "gather_kernel<form, all_reads, function, sink, output>", kernel_form::gathering};
}

}  // namespace

gpu_source source_for_gpu(const kernel_request& request, int architecture,
                          const gather_layout& layout) {
  return gathers(request, architecture) ? for_gather_kernel(request, layout)
                                        : for_stencil_kernel(request);
}

std::optional<stencil::step_outline> outline_of(const kernel_request& request) {
  const pass& work = request.work;
  if (work.inputs.size() > stencil::step_outline::most_inputs) return std::nullopt;
  stencil::step_outline step{request.rank,
                             request.in_float ? 4 : 8,
                             static_cast<int>(work.inputs.size()),
                             static_cast<int>(work.values.size()),
                             0,
                             operations_of(work)};
  for (int i = 0; i < step.inputs; ++i)
    step.reaches[i] = with_centre(request.reach_of(work.inputs[i]));
  for (node_id id = 0; id < work.code.size(); ++id) {
    if (work.code[id].what != operation::field) continue;
    const offset by = request.in_kernel_axes(work.code[id].shift);
    if (by[1] != 0 || by[2] != 0) step.side_reach = max(step.side_reach, std::abs(by[0]));
  }
  return request.rank == 1 ? step.flattened() : step;
}

gpu_source source_for_loop(const kernel_request& request, const stencil::step_outline& step,
                           bool marches) {
  const std::size_t inputs = step.inputs;
  const auto feeder = [&](std::size_t i) {
    const int array = request.work.inputs[i].array;
    return code(array < step.outputs ? array : -1);
  };
  return {code("#include \"gridwright/detail/pass_kernel.cuh\"\n", staged_function(request),
               "struct step : form {\n  static constexpr step_outline outline{", step.rank, ", ",
               step.item_size, ", ", step.inputs, ", ", step.outputs, ", ", step.side_reach, ", ",
               step.operations, ", {",
               listed(inputs, [](std::size_t i) { return code("input<", i, ">::reach"); }), "}, ",
               step.is_flat, "};\n  static constexpr int feeds(int input) {\n",
               "    constexpr int feeders[] = {", listed(inputs, feeder),
               "};\n    return feeders[input];\n  }\n};\n",
               "using tile = ", marches || step.is_flat ? "step" : "flat_form<step>", ";\n"),
          code("pass_kernel<tile, pass_tuning<tile>, function, ", numbers_below(inputs), ">"),
          kernel_form::fusing};
}

}  // namespace gridwright::detail::formulas
