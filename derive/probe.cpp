// Recognises a probe's markers, and reads its description of itself.
#include "probe.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>

namespace adjoin::derive {
namespace {

using namespace llvm;

constexpr const char* tag = "adjoin-marker";

// The board and its shadow lie in the part of local memory that a launch cannot ask for.
constexpr std::int64_t most_bytes_on_board = 4096;

Marker marker_named(StringRef symbol) {
  const std::string signature = demangle(symbol);
  if (signature.starts_with("adjoin::detail::report_fault(")) return Marker::report_fault;
  if (signature == "adjoin::detail::note_of_thread()") return Marker::note_of_thread;
  // A template's signature starts with its result, whose address space is written in brackets too.
  const StringRef name = StringRef(signature).split("adjoin::detail::marker::").second;
  return StringSwitch<Marker>(name.take_until([](char letter) { return letter == '(' || letter == '<'; }))
      .Case("describe_call", Marker::describe_call)
      .Case("describe_dimension", Marker::describe_dimension)
      .Case("describe_shadow", Marker::describe_shadow)
      .Case("describe_local", Marker::describe_local)
      .Case("decline", Marker::decline)
      .Case("item_query", Marker::item_query)
      .Case("array_data", Marker::array_data)
      .Case("input", Marker::input)
      .Case("times", Marker::times)
      .Case("join", Marker::join)
      .Case("seed_value", Marker::seed_value)
      .Case("seed_added", Marker::seed_added)
      .Case("seed_stored", Marker::seed_stored)
      .Case("is_constant", Marker::is_constant)
      .Case("add_term", Marker::add_term)
      .Case("poison", Marker::poison)
      .Case("add_to", Marker::add_to)
      .Case("barrier", Marker::barrier)
      .Case("ballot", Marker::ballot)
      .Case("shuffle_word", Marker::shuffle_word)
      .Case("shuffle_token", Marker::shuffle_token)
      .Case("note_repeated_store", Marker::note_repeated_store)
      .Case("report_fault", Marker::report_fault)
      .Default(Marker::none);
}

std::int64_t constant_operand(const Instruction& call, unsigned position) {
  const auto* const constant = dyn_cast<ConstantInt>(call.getOperand(position));
  if (constant == nullptr) decline(call, "it chooses between arrays with derivatives at run time");
  return constant->getSExtValue();
}

bool is_library_file(StringRef path) {
  return path.contains("adjoin/core/") || path.contains("adjoin/backends/") || path.contains("adjoin/ad/") ||
         path.contains("include/c++/") || path.contains("/lib/clang/");
}

// A place goes into a comment and a message, so it must be one line of plain characters.
std::string place_at(const DIScope& scope, unsigned line) {
  std::string place = text(scope.getFilename(), ":", line);
  std::ranges::replace_if(place, [](unsigned char letter) { return letter < ' '; }, '?');
  return place;
}

// The outermost function of the user's among those that were inlined at an instruction.
std::string kernel_place_of(const Instruction& instruction) {
  std::string place;
  for (const DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
    const DISubprogram& function = *at->getScope()->getSubprogram();
    if (!is_library_file(function.getFilename())) place = place_at(function, function.getLine());
  }
  return place;
}

void read_call(Probe& probe, const Instruction& call) {
  if (constant_operand(call, 0) != marker::protocol_version)
    throw Declined{"adjoin-derive belongs to another version of Adjoin than the headers", {}};
  probe.fingerprint = static_cast<std::uint64_t>(constant_operand(call, 1));
  probe.real_bytes = static_cast<int>(constant_operand(call, 2));
  probe.payload_bytes = constant_operand(call, 3);
  probe.payload_alignment = static_cast<int>(constant_operand(call, 4));
  probe.argument_arrays = static_cast<int>(constant_operand(call, 5));
  probe.subgroup_width = static_cast<int>(constant_operand(call, 6));
  probe.groups_in_turn = static_cast<int>(constant_operand(call, 7));
  probe.is_phased = constant_operand(call, 8) != 0;
  probe.layout = static_cast<std::uint64_t>(constant_operand(call, 9));
  probe.arrays.resize(probe.argument_arrays + (probe.has_threads() ? 2 : 0));
}

void read_shadow(Probe& probe, const Instruction& call) {
  Array& array = probe.arrays.at(constant_operand(call, 0));
  array.real_bytes = static_cast<int>(constant_operand(call, 1));
  array.alignment = static_cast<int>(constant_operand(call, 2));
  array.traits = static_cast<int>(constant_operand(call, 3));
}

// Each use of the board says how much of it that use needs.
void read_local(Probe& probe, const Instruction& call) {
  Array& array = probe.arrays.at(constant_operand(call, 0));
  array.local = static_cast<marker::LocalKind>(constant_operand(call, 1));
  array.fixed_bytes = std::max(array.fixed_bytes, constant_operand(call, 2));
  if (array.local == marker::board && array.fixed_bytes > most_bytes_on_board)
    decline(call, "it gives a collective a value that is too large");
}

void declare_effects(Function& function, Marker marker) {
  function.setDoesNotThrow();
  function.setWillReturn();
  if (marker == Marker::times || marker == Marker::join || marker == Marker::is_constant ||
      marker == Marker::item_query) {
    declare_pure(function);
  } else if (marker == Marker::ballot || marker == Marker::shuffle_word || marker == Marker::shuffle_token) {
    function.setDoesNotAccessMemory();
  } else if (marker == Marker::add_to) {
    function.setOnlyAccessesArgMemory();
  } else if (marker != Marker::barrier) {
    // These keep their order among themselves, and are in the way of no load or store.
    function.setOnlyAccessesInaccessibleMemory();
  }
}

}  // namespace

void decline(const Instruction& culprit, const std::string& reason) { throw Declined{reason, place_of(culprit)}; }

void declare_pure(Function& function) {
  function.setDoesNotAccessMemory();
  function.setDoesNotThrow();
  function.setWillReturn();
  function.setSpeculatable();
}

void tag_marker(Function& function, Marker marker) {
  function.addFnAttr(tag, std::to_string(static_cast<int>(marker)));
}

void recognise_markers(Module& module) {
  for (Function& function : module) {
    const Marker marker = function.isDeclaration() ? marker_named(function.getName()) : Marker::none;
    if (marker == Marker::none) continue;
    tag_marker(function, marker);
    declare_effects(function, marker);
  }
}

Marker marker_of(const Function& function) { return static_cast<Marker>(function.getFnAttributeAsParsedInteger(tag)); }

Marker marker_of(const Value* value) {
  const auto* const call = dyn_cast<CallInst>(value);
  const Function* const callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr ? marker_of(*callee) : Marker::none;
}

bool is_query(const Value* value, marker::ItemQuery query) {
  return marker_of(value) == Marker::item_query && constant_operand(*cast<Instruction>(value), 0) == query;
}

bool is_token(const Value* value) {
  return value->getType()->isPointerTy() && value->getType()->getPointerAddressSpace() == marker::token_address_space;
}

bool is_shuffle(const Value* value) {
  return marker_of(value) == Marker::shuffle_word || marker_of(value) == Marker::shuffle_token;
}

bool is_seed_of_cell(const Value* value) {
  return marker_of(value) == Marker::seed_added || marker_of(value) == Marker::seed_stored;
}

Cell cell_of(const Instruction& call) {
  const unsigned first = is_seed_of_cell(&call) ? 1 : 0;
  return {static_cast<int>(constant_operand(call, first)), call.getOperand(first + 1)};
}

int array_number(const Value* call) { return static_cast<int>(constant_operand(*cast<Instruction>(call), 0)); }

void read_description(Probe& probe) {
  std::string refusal;
  bool has_double_slope = false;
  std::vector<Instruction*> descriptions;
  for (Instruction& instruction : instructions(*probe.function)) {
    if (probe.place.empty()) probe.place = kernel_place_of(instruction);
    const Marker marker = marker_of(&instruction);
    if (marker == Marker::describe_call) {
      read_call(probe, instruction);
    } else if (marker == Marker::describe_dimension) {
      probe.group_shape.push_back(static_cast<int>(constant_operand(instruction, 0)));
    } else if (marker == Marker::describe_shadow) {
      read_shadow(probe, instruction);
    } else if (marker == Marker::describe_local) {
      read_local(probe, instruction);
    } else if (StringRef reason; marker == Marker::decline) {
      refusal = getConstantStringInfo(instruction.getOperand(0), reason) ? reason : "the library says so";
    } else {
      // A kernel of floats that computes in doubles here and there needs the range of doubles for its adjoints.
      if (marker == Marker::times && instruction.getOperand(1)->getType()->isDoubleTy()) has_double_slope = true;
      continue;
    }
    descriptions.push_back(&instruction);
  }
  if (!refusal.empty()) throw Declined{refusal, {}};
  if (has_double_slope) probe.real_bytes = sizeof(double);
  if (probe.has_threads()) probe.arrays.back().real_bytes = probe.arrays.back().alignment = probe.real_bytes;
  for (Instruction* const description : descriptions) description->eraseFromParent();
  for (const Array& array : probe.arrays) {
    if (array.real_bytes != 0 && array.real_bytes != sizeof(float) && array.real_bytes != sizeof(double))
      throw Declined{"one of its shadows holds neither floats nor doubles", {}};
  }
}

std::string place_of(const Instruction& instruction) {
  for (const DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
    if (at->getLine() != 0 && !is_library_file(at->getFilename())) return place_at(*at->getScope(), at->getLine());
  }
  return {};
}

}  // namespace adjoin::derive
