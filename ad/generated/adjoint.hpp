// A generated adjoint as the host sees it: how a call finds its own, and how that is run.
//
// The generator writes one `GeneratedAdjoint` for each call of `reverse` in a source file. `run_adjoint` decides where
// the adds to each shadow go and how much stack an item gets, and makes one `AdjointPass` or more; pass.hpp launches
// those. markers.hpp explains how the generator reads a kernel.
#pragma once

#include <adjoin/ad/launch/footprint.hpp>
#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
#include <atomic>

namespace adjoin::detail {

// What the generator found out about a kernel's use of one array.
struct ArrayUse {
  bool is_rewritten = false;         // Values that an item reads after writing them. They need a working copy.
  bool has_read_only_seeds = false;  // They need a working copy if an item stores twice to one element.
  bool is_own = false;               // The caller says that no two items use the same element.
  bool wants_copies = false;         // The caller asks for private copies.
  bool adds_in_order = false;        // An item may take a seed that it has added to, so adds cannot wait in a copy.
  bool lanes_scatter = false;        // Neighbouring items may add to any cells, and do not sum their adds first.
  int real_bytes = 0;
  Index adds_per_item = 0;  // An estimate.
  Index item_stride = 0;    // If not 0, item i adds only within a window of this many bytes, i windows along.
};

// Where the adds to a shadow go.
enum class Route : int {
  none,    // Nowhere: the shadow has no memory, since nobody wants its adjoints.
  atomic,  // To the shadow, atomically.
  plain,   // To the shadow. No other thread adds to the same cells.
  copy     // To a copy that is the worker's own, which is added to the shadow afterwards.
};

// One array, as the items of a pass see it.
struct ArraySlot {
  char* data = nullptr;
  char* begin = nullptr;  // With `end`, the memory that it covers.
  char* end = nullptr;
  Index local_bytes = 0;  // A local array has these in place of the three addresses.
  Index copy_offset = 0;  // Where `begin` lies in a worker's copies, or a local array in the group's local memory.
  int copy_count = 1;     // A GPU's lanes share out several copies of a tiny shadow, so that fewer of them collide.
  int copy_stride = 0;
  Route route = Route::atomic;
  bool holds_only_reals = false;
};

// What an item's stack may hold, in words of four bytes, and whether it may store twice where seeds are read-only.
struct Allowance {
  Index words = -1;
  bool repeated_stores = false;
};

// One launch of an adjoint. An item runs in the first pass whose allowance is enough for it.
struct AdjointPass {
  const std::string& label;
  const void* payload;
  std::span<const ArraySlot> arrays;
  Extents extents;
  Extents origin;
  std::span<const int> group_shape;
  Resources resources{};
  Allowance allowance{};
  Allowance earlier{};
  // The threads of each worker that take part. They are fewer than all if their stacks are very long, unless the kernel
  // has phases.
  int first_thread = 0;
  int threads = 1;
};

// What the last call needed, which spares the next one a pass that only finds that out.
struct AdjointHistory {
  std::atomic<Index> words{0};
  std::atomic<bool> repeated_stores{false};
};

struct GeneratedAdjoint {
  const char* probe;     // The mangled name of the probe, which holds that of the call's type.
  std::uint64_t layout;  // The call's `layout_of`, as clang sees it.
  std::span<const ArrayUse> uses;
  int record_words;  // Of the longest record on its stack; 0 if it has no stack.
  bool may_store_twice;
  bool asks_about_groups;  // If the kernel does not, its adjoint may run in groups of another shape.
  int total_count;         // Of the sums that each thread keeps in registers.
  void (*launch)(Queue& queue, const AdjointPass& pass);
  AdjointHistory* history;
};

// Null unless exactly one of the adjoints is that of the call.
const GeneratedAdjoint* find_adjoint(std::span<const GeneratedAdjoint> adjoints, const std::type_info& call,
                                     std::uint64_t layout);

[[noreturn]] void throw_adjoint_missing(const std::string& label);

struct AdjointCall {
  const std::string& label;
  const void* payload;
  std::span<ArraySlot> arrays;
  std::span<const bool> is_aliased;  // For each array, whether its argument shares memory with another.
  Extents extents;
  Extents origin;
  std::span<int> group_shape;
  Index group_count;
  bool is_phased;
  int groups_per_worker;
  bool waits;  // Whether it waits for the queue even if it has no need to.
};

void run_adjoint(Queue& queue, const GeneratedAdjoint& adjoint, AdjointCall call);

// What items tell the host through a `HighWaterMark`: that one of them stored twice, or else the stack that they need.
inline constexpr int stored_twice = 1;
inline constexpr Index words_per_mark = 8;

// Whether two indices may lead to one element. It also says so of some layouts whose elements only interleave.
bool may_overlap_itself(Extents extents, Extents strides);

template <class T, class Layout>
ArraySlot slot_of(const BasicSpan<T, Layout>& span) {
  using Element = std::remove_const_t<T>;
  const Footprint footprint = detail::footprint_of(span);
  const auto bytes = [](const void* address) { return static_cast<char*>(const_cast<void*>(address)); };
  return {.data = bytes(span.data()),
          .begin = bytes(footprint.begin),
          .end = bytes(footprint.end),
          .holds_only_reals = footprint.end - footprint.begin == span.size() * Index{sizeof(T)} &&
                              (MadeOf<Element, float> || MadeOf<Element, double>)};
}

}  // namespace adjoin::detail
