// Takes each probe through the generator's steps, and writes the table of the results.
#include "generate.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/xxhash.h>

#include <set>

#include "control_flow.hpp"
#include "lower.hpp"
#include "simplify.hpp"
#include "undo.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// The kernel is the third argument of the call's type, `Payload`.
std::string kernel_name(const std::string& symbol) {
  const std::string signature = demangle(symbol);
  const StringRef rest = StringRef(signature).split(", ").second.split(", ").second;
  int depth = 0;
  return rest
      .take_until([&](char letter) {
        depth += (letter == '<' || letter == '(' ? 1 : 0) - (letter == '>' || letter == ')' ? 1 : 0);
        return letter == ',' && depth == 0;
      })
      .str();
}

// Compilers agree on the names of types that are declared in namespaces and classes, but not always on others.
bool is_named_alike_everywhere(std::string name) {
  constexpr std::string_view unnamed = "(anonymousnamespace)";
  for (std::size_t at = 0; (at = name.find(unnamed)) != std::string::npos;) name.erase(at, unnamed.size());
  return name.starts_with("void") && name.find_first_of("${'") == std::string::npos &&
         name.find(")::") == std::string::npos && name.find("const::") == std::string::npos &&
         name.find("main::") == std::string::npos;
}

// As templates, the functions are not compiled in a GPU compiler's pass for the host, which lacks the GPU's atomics.
constexpr const char* deferred = "template <int = 0>";

const char* truth(bool value) { return value ? "true" : "false"; }

void write_facts(const Plan& plan, Listing& out) {
  const Probe& probe = plan.probe;
  int record_words = 0;
  for (const auto& [loop, replay] : plan.replays.replays)
    record_words = std::max(record_words, replay.uses_arena() ? replay.record_words : 0);
  for (const Value* const load : plan.replays.logged) record_words = std::max(record_words, words_of(load));
  bool may_store_twice = false;
  bool asks_about_groups = probe.is_phased;
  std::vector<bool> has_stored_seeds(probe.arrays.size());
  for (const Instruction& call : instructions(*probe.function)) {
    if (marker_of(&call) == Marker::note_repeated_store &&
        call.getOperand(0) != ConstantInt::getFalse(call.getContext()))
      may_store_twice = true;
    if (marker_of(&call) == Marker::item_query && !is_query(&call, marker::index) &&
        !is_query(&call, marker::indices) && !is_query(&call, marker::range) && !is_query(&call, marker::range_origin))
      asks_about_groups = true;
    if (marker_of(&call) == Marker::seed_stored) has_stored_seeds[cell_of(call).array] = true;
  }
  const auto is_contended = [&](std::size_t array, const char* contention) {
    return any_of(make_second_range(plan.accumulation.deliveries), [&](const Delivery& delivery) {
      return std::cmp_equal(delivery.array, array) && delivery.contention == contention;
    });
  };
  const bool may_use_copies = any_of(seq(probe.arrays.size()), [&](std::size_t k) {
    return is_contended(k, "possible") || is_contended(k, "likely");
  });

  out.line("using Real = ", real_type(probe.real_bytes), ";");
  const auto extent = [&](int fixed) { return text(asks_about_groups ? fixed : 0); };
  out.line("using Form = GroupForm<", truth(probe.is_phased), ", ", probe.subgroup_width, ", ",
           join(map_range(probe.group_shape, extent), ", "), ">;");
  out.line("static constexpr bool asks_about_groups = ", truth(asks_about_groups), ";");
  out.line("static constexpr bool has_local_arrays = ",
           truth(any_of(probe.arrays, [](const Array& array) { return array.local == marker::argument; })), ";");
  out.line("static constexpr const char* probe = \"", probe.symbol, "\";");
  out.line("static constexpr std::uint64_t layout = ", probe.layout, "U;");
  out.line("static constexpr int payload_bytes = ", probe.payload_bytes,
           ", payload_alignment = ", probe.payload_alignment, ";");
  out.line("static constexpr int array_count = ", probe.argument_arrays,
           ", total_count = ", plan.accumulation.totals.size(), ";");
  out.line("static constexpr int groups_in_turn = ", probe.groups_in_turn, ", record_words = ", record_words, ";");
  out.line("static constexpr bool may_store_twice = ", truth(may_store_twice),
           ", may_use_copies = ", truth(may_use_copies), ";");
  out.open("static constexpr ArrayUse uses[] =");
  for (const auto& [k, array] : enumerate(ArrayRef(probe.arrays).take_front(probe.argument_arrays))) {
    out.line("{.is_rewritten = ", truth(array.is_rewritten),
             ", .has_read_only_seeds = ", truth(has_stored_seeds[k] && array.has(marker::is_read_only)),
             ", .is_own = ", truth(array.has(marker::is_own)),
             ", .wants_copies = ", truth(array.has(marker::is_privatized)), ",");
    out.line(" .adds_in_order = ", truth(array.adds_in_order),
             ", .lanes_scatter = ", truth(is_contended(k, "possible")), ", .real_bytes = ", array.real_bytes,
             ", .adds_per_item = ", plan.accumulation.adds_per_item[k],
             ", .item_stride = ", plan.accumulation.item_stride[k], "},");
  }
  out.close(";");
}

// Declares a value that is computed from the payload alone, after those that it is computed from.
void write_fixed(const Plan& plan, const Value* value, ValueSet& written, Listing& out) {
  const auto* const instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || !written.insert(value).second) return;
  for (const Value* const operand : instruction->operand_values()) write_fixed(plan, operand, written, out);
  out.line("const ", Spelling::type_of(value->getType()), " ", plan.spelling.name(value), " = ",
           plan.spelling.expression(*instruction, false), ";");
}

void write_totals(const Plan& plan, Listing& out) {
  const auto cell_type = [](const Total& total) {
    return total.type != nullptr ? Spelling::type_of(total.type) : real_type(total.real_bytes);
  };
  out.open("struct Totals");
  for (const auto& [k, total] : enumerate(plan.accumulation.totals))
    out.line("RunningTotal<", total.type != nullptr ? cell_type(total) : "Real", "> t", k, " = 0;");
  out.close(";");
  out.line("");
  out.line(deferred);
  out.open("ADJOIN_INLINE static void add_totals(const Sweep<array_count>& sweep, const Totals& totals)");
  ValueSet written;
  for (const auto& [k, total] : enumerate(plan.accumulation.totals)) {
    write_fixed(plan, total.offset, written, out);
    out.line("sweep.add_total<", cell_type(total), ">(", total.array, ", ", plan.spelling.name(total.offset),
             ", totals.t", k, ");");
  }
  out.close();
}

// The struct that `detail::launch_pass` runs. Throws `Declined`.
std::string adjoint_of(Probe& probe, const std::string& name) {
  read_description(probe);
  simplify(probe);
  Analyses analyses(*probe.function);
  ReversePostOrderTraversal<const Function*> order(probe.function);
  if (containsIrreducibleCFG<const BasicBlock*>(order, analyses.loops))
    throw Declined{"it jumps into the middle of a loop", {}};

  const Memory memory(probe, analyses);
  if (probe.on_gpu) join_loads(*probe.function, memory);
  analyses.add_repeat_counts();
  const Accumulation accumulation = plan_accumulation(probe, analyses);
  if (probe.is_phased) add_undo_log(probe, analyses, plan_replays(probe, analyses, memory, accumulation).logged);
  const Spelling spelling(probe, memory);
  const ReplayPlan replays = plan_replays(probe, analyses, memory, accumulation);
  const Plan plan{probe, analyses, memory, spelling, accumulation, replays};

  Listing out;
  out.line("// The adjoint of ", kernel_name(probe.symbol), ", at ", probe.place, ".");
  out.open("struct ", name);
  write_facts(plan, out);
  out.line("");
  write_totals(plan, out);
  out.line("");
  out.line(deferred);
  out.open("ADJOIN_INLINE static void sweep_item(const ", probe.is_phased ? "GroupGeometry" : "Item",
           "<Form>& item, Sweep<array_count>& sweep, Totals& totals)");
  write_sweep(plan, out);
  out.close();
  out.close(";");
  return out.str();
}

// The namespace is named for its contents, so the linker can merge two files' adjoints only if they are the same.
std::string header_of(const std::string& adjoints, const std::vector<std::string>& entries,
                      const std::set<std::uint64_t>& covered) {
  std::string test = "false";
  for (const std::uint64_t fingerprint : covered) test += text(" || fingerprint == ", fingerprint, "U");
  const std::string space = "generated_" + utohexstr(xxh3_64bits(adjoints + test), true);
  Listing out;
  out.line("// Written by adjoin-derive each time that its source file is compiled. vN is a value, and dN an adjoint.");
  out.line("#pragma once\n#pragma GCC system_header\n\nnamespace adjoin::detail::", space,
           " {\n\nusing namespace generated;\n");
  out.line(adjoints);
  out.open("struct Table");
  out.line("static constexpr int count = ", entries.size(), ";");
  out.open("static std::span<const GeneratedAdjoint> all()");
  out.line("static constexpr GeneratedAdjoint adjoints[] = {", join(entries, ", "), "};");
  out.line("return adjoints;");
  out.close();
  out.line("static constexpr bool covers(std::uint64_t fingerprint) { return ", test, "; }");
  out.close(";");
  out.line("\n}\n\nnamespace adjoin::detail {\nusing AdjointsOfFile = ", space, "::Table;\n}");
  return out.str();
}

}  // namespace

Generated generate(Module& module) {
  const std::vector<std::string> symbols = isolate_probes(module);
  std::multiset<std::string> names;
  for (const std::string& symbol : symbols) names.insert(marker::canonical_name(symbol.c_str()));

  Generated result;
  std::string adjoints;
  std::vector<std::string> entries;
  std::set<std::uint64_t> covered;
  std::set<std::uint64_t> in_doubt;
  for (const std::string& symbol : symbols) {
    const std::string name = marker::canonical_name(symbol.c_str());
    const std::string adjoint = text("Adjoint", entries.size());
    Probe probe = inlined_probe(module, symbol);
    try {
      const std::string code = adjoint_of(probe, adjoint);
      if (name.empty())
        throw Declined{"the name of its type cannot be read at run time; declare it outside any function", {}};
      if (names.count(name) > 1)
        throw Declined{
            "its name does not tell it from another kernel in the same function; make it a struct with a name of its "
            "own",
            {}};
      adjoints += code + "\n";
      entries.push_back(text("entry_of<", adjoint, ">()"));
      (is_named_alike_everywhere(name) ? covered : in_doubt).insert(probe.fingerprint);
    } catch (const Declined& declined) {
      in_doubt.insert(probe.fingerprint);
      const std::string message = text(declined.place.empty() ? probe.place : declined.place, "\tthe adjoint of ",
                                       kernel_name(symbol), " is left to the tape, because ", declined.reason);
      if (!is_contained(result.declined, message)) result.declined.push_back(message);
    }
  }
  std::erase_if(covered,
                [&](std::uint64_t fingerprint) { return in_doubt.contains(fingerprint) || in_doubt.contains(0); });
  if (!entries.empty()) result.header = header_of(adjoints, entries, covered);
  return result;
}

}  // namespace adjoin::derive
