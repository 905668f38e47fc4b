// What the library and the adjoint generator (derive/) agree on. It includes nothing of either.
//
// The generator has clang compile a *probe* for each `reverse` in a file: the kernel, run on scalars that are a value
// and a *token*. The functions below have no bodies. Their calls stay in the probe's code as markers, and form a linear
// program over the tokens, which the generator transposes. All other code in the probe only computes values and slopes.
#pragma once

#include <cxxabi.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace adjoin::detail::marker {

// It changes whenever a marker, or anything that generated code calls, changes its meaning.
inline constexpr int protocol_version = 4;

// A token is a pointer in an address space of its own, so its type tells it from all other values.
inline constexpr unsigned token_address_space = 200;

// What `item_query` can ask. Those from `indices` on take a dimension.
enum ItemQuery : int {
  thread,  // Among those that run one group on a GPU.
  index,
  local_index,
  group_index,
  group_count,
  indices,
  local_indices,
  group_indices,
  range,
  group_shape,
  range_origin
};

// What a call says about a shadow, as bits.
enum ShadowTrait : int {
  is_own = 1,          // No two items use the same element.
  is_uniform = 2,      // Many items use the same few elements.
  is_privatized = 4,   // The caller asks for a copy for each host thread.
  is_overwritten = 8,  // Each item stores the adjoint of its own element.
  is_read_only = 16,   // It only gives seeds, and a store does not zero them.
};

// What kind of local memory an array is.
enum LocalKind : int {
  not_local,
  argument,  // The launch asks for it.
  board      // A GPU's collectives pass values between sub-groups through it.
};

// A mangled name in a form that compilers agree on: demangled, without blanks, and with every lambda called $. It is
// empty if the name cannot be demangled.
inline std::string canonical_name(const char* mangled) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                              &std::free);
  const std::string_view name = demangled ? demangled.get() : "";
  std::string result;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at).starts_with("{lambda(") || name.substr(at).starts_with("{unnamed type")) {
      for (int depth = 0; at < name.size() && (depth += name[at] == '{' ? 1 : (name[at] == '}' ? -1 : 0)) > 0;) ++at;
      result += '$';
    } else if (name.substr(at).starts_with("$_")) {
      at = name.find_first_not_of("0123456789", at + 2) - 1;
      result += '$';
    } else if (name[at] != ' ') {
      result += name[at];
    }
  }
  return result;
}

#if defined(ADJOIN_DETAIL_DERIVING) && ADJOIN_DETAIL_DERIVING && defined(ADJOIN_FUNCTION)

using Token = __attribute__((address_space(token_address_space))) void*;  // Null for a constant.

// The probe describes itself. Arrays are numbered as `for_each_array` meets them.
ADJOIN_FUNCTION void describe_call(int version, std::uint64_t fingerprint, int real_bytes, std::int64_t payload_bytes,
                                   int payload_alignment, int array_count, int subgroup_width, int groups_in_turn,
                                   bool is_phased, std::uint64_t layout);
ADJOIN_FUNCTION void describe_dimension(int fixed_group_extent);
ADJOIN_FUNCTION void describe_shadow(int array, int real_bytes, int alignment, int traits);
ADJOIN_FUNCTION void describe_local(int array, int kind, std::int64_t fixed_bytes);  // 0 if the launch chooses.
ADJOIN_FUNCTION void decline(const char* reason);

// What the probe may ask of the launch.
ADJOIN_FUNCTION std::int64_t item_query(int query, int dimension);
ADJOIN_FUNCTION void* array_data(int array);

// The linear program. A cell of a shadow is given by the array's number and an offset in bytes.
ADJOIN_FUNCTION Token input(int array, std::int64_t offset);  // Its adjoint is added to the cell.
template <class Real>
ADJOIN_FUNCTION Token times(Token token, Real slope);
ADJOIN_FUNCTION Token join(Token first, Token second);
template <class Real>
ADJOIN_FUNCTION void seed_value(Token token, Real seed);
ADJOIN_FUNCTION void seed_added(Token token, int array, std::int64_t offset);  // The cell is its seed.
ADJOIN_FUNCTION void seed_stored(Token token, int array,
                                 std::int64_t offset);  // The same, and the cell is then zeroed.
ADJOIN_FUNCTION bool is_constant(Token token);

// Effects, which happen once however often the code around them is run again.
template <class Number>
ADJOIN_FUNCTION void add_term(int array, std::int64_t offset, Number term);  // To a sum that is kept.
ADJOIN_FUNCTION void poison();                                               // All seeds become NaN.

template <class Number>
ADJOIN_FUNCTION void add_to(Number* cell, Number term);  // Atomically, among the threads of a group.

// What the threads of a GPU's group do together. The last two arguments of `shuffle_token` are the source relative to
// the caller's lane, by exclusive or and by difference. If one is a constant, the way back is a single shuffle.
ADJOIN_FUNCTION void barrier();
ADJOIN_FUNCTION std::uint64_t ballot(bool vote);
ADJOIN_FUNCTION int shuffle_word(int word, int source);
ADJOIN_FUNCTION Token shuffle_token(Token token, int source, int flipped_bits, int distance);

// Whether the item may have stored twice to an element whose seed is read-only.
ADJOIN_FUNCTION void note_repeated_store(bool possible);

#endif

}  // namespace adjoin::detail::marker
