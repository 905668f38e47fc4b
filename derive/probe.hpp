// A probe as the generator holds it: a function in LLVM's IR, and what its markers say about the call.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "../ad/generated/markers.hpp"

namespace adjoin::derive {

namespace marker = detail::marker;

// The functions of markers.hpp, `report_fault`, and `restore`, which the generator adds itself (undo.hpp).
enum class Marker {
  none,
  describe_call,
  describe_dimension,
  describe_shadow,
  describe_local,
  decline,
  item_query,
  array_data,
  note_of_thread,
  input,
  times,
  join,
  seed_value,
  seed_added,
  seed_stored,
  is_constant,
  add_term,
  poison,
  add_to,
  barrier,
  ballot,
  shuffle_word,
  shuffle_token,
  note_repeated_store,
  report_fault,
  restore
};

// The metadata of a load that is written, together with the store after it, as one exchange; see undo.hpp.
inline constexpr const char* exchange_tag = "adjoin.exchange";

// Thrown for a kernel that the generator cannot handle, which then goes to the tape.
struct Declined {
  std::string reason;  // It follows the word "because".
  std::string place;   // Empty if it is the kernel as a whole.
};

[[noreturn]] void decline(const llvm::Instruction& culprit, const std::string& reason);

// One of the call's arrays: values, a shadow or a sum.
struct Array {
  int real_bytes = 0;  // These three are known only for a shadow.
  int alignment = 0;
  int traits = 0;
  bool is_rewritten = false;   // An item may read a value that it has written.
  bool adds_in_order = false;  // An item may read a cell after writing it, so its adds and seeds must keep their order.
  marker::LocalKind local = marker::not_local;
  std::int64_t fixed_bytes = 0;  // Of a local array; 0 if the launch chooses.
  bool is_restored = false;      // The way back undoes the stores to these local values.

  bool is_local() const { return local != marker::not_local; }
  bool has(marker::ShadowTrait trait) const { return (traits & trait) != 0; }
};

struct Probe {
  std::unique_ptr<llvm::Module> module;  // It holds this probe alone.
  llvm::Function* function = nullptr;
  std::string symbol;
  std::string place;  // Of the kernel's call operator.
  bool on_gpu = false;

  std::uint64_t fingerprint = 0;
  std::uint64_t layout = 0;
  int real_bytes = 0;
  std::int64_t payload_bytes = 0;
  int payload_alignment = 0;
  int subgroup_width = 0;
  int groups_in_turn = 0;
  std::vector<int> group_shape;
  bool is_phased = false;
  int argument_arrays = 0;  // The board and its shadow come after these.
  std::vector<Array> arrays;

  // Whether the function is the code of one thread among several that share memory.
  bool has_threads() const { return on_gpu && is_phased; }
};

// Tags the module's markers so that `marker_of` knows them, and tells the optimiser which have effects.
void recognise_markers(llvm::Module& module);
void tag_marker(llvm::Function& function, Marker marker);
void declare_pure(llvm::Function& function);

// Which marker a function is, or a value is a call of.
Marker marker_of(const llvm::Function& function);
Marker marker_of(const llvm::Value* value);
bool is_query(const llvm::Value* value, marker::ItemQuery query);
bool is_token(const llvm::Value* value);
bool is_shuffle(const llvm::Value* value);
bool is_seed_of_cell(const llvm::Value* value);

// The cell of a shadow or a sum that a marker is about.
struct Cell {
  int array;
  llvm::Value* offset;
};
Cell cell_of(const llvm::Instruction& call);

// The array that a call of `array_data` is about.
int array_number(const llvm::Value* call);

// Moves what the `describe` markers say into the probe's fields. Throws `Declined` if the probe says so itself.
void read_description(Probe& probe);

// "file:line" in the user's code, from which the instruction comes; empty if it is the library's own.
std::string place_of(const llvm::Instruction& instruction);

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  llvm::raw_string_ostream stream(result);
  (stream << ... << parts);
  return result;
}

}  // namespace adjoin::derive
