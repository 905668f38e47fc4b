// Untyped allocation, and the checks of sizes and shapes.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/backends/runtime/observer.hpp>
#include <adjoin/core/error.hpp>
#include <algorithm>
#include <atomic>
#include <limits>
#include <map>
#include <mutex>

namespace adjoin::detail {
namespace {

constexpr Index most_bytes = std::numeric_limits<Index>::max() / 2;

std::atomic<Index> held_bytes = 0;

struct PinnedArrays {
  std::mutex mutex;
  std::map<const std::byte*, const std::byte*> ends;  // By their beginnings.
};

// Each array shares it, since a static array may be destroyed later.
const std::shared_ptr<PinnedArrays>& pinned_arrays() {
  static const auto all = std::make_shared<PinnedArrays>();
  return all;
}

std::size_t whole_words(Index bytes) { return static_cast<std::size_t>(round_up(bytes, 16)); }

}  // namespace

Index byte_count(Extents extents, std::size_t element_size) {
  if (std::ranges::any_of(extents, [](Index extent) { return extent < 0; })) {
    throw ShapeError(fmt::format("an array cannot have shape ({}): extents are at least 0", fmt::join(extents, ", ")));
  }
  if (std::ranges::find(extents, 0) != extents.end()) return 0;
  auto bytes = static_cast<Index>(element_size);
  for (const Index extent : extents) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > most_bytes) {
      throw AllocationError(fmt::format("an array of shape ({}) with {}-byte elements needs more than {} bytes",
                                        fmt::join(extents, ", "), element_size, most_bytes),
                            std::numeric_limits<Index>::max(), most_bytes);
    }
  }
  return bytes;
}

native::Handle allocate(const runtime::Stream& stream, Index bytes) {
  if (bytes == 0) return nullptr;
  if (native::Handle data = runtime::allocate(stream, whole_words(bytes))) {
    held_bytes += bytes;
    void* const address = data.get();
    return {address, [data = std::move(data), bytes](void* /*address*/) mutable {
              data.reset();
              held_bytes -= bytes;
            }};
  }
  const Index limit = native::free_bytes(stream.device);
  throw AllocationError(fmt::format("{} bytes could not be allocated on device {}, which has at most {} free", bytes,
                                    stream.device, limit),
                        bytes, limit);
}

native::Handle allocate_array(const runtime::Stream& stream, Index bytes) {
  native::Handle data = allocate(stream, bytes);
  if (Observer* const observer = current_observer(); observer != nullptr && data) observer->allocated(data, bytes);
  return data;
}

native::Handle allocate_pinned_array(Index bytes, bool holds_reals) {
  native::Handle memory = allocate_pinned(bytes, holds_reals);
  if (!memory) return nullptr;
  auto* const begin = static_cast<std::byte*>(memory.get());
  native::Handle data(begin, [memory = std::move(memory), all = pinned_arrays()](const std::byte* address) {
    const std::scoped_lock lock(all->mutex);
    all->ends.erase(address);
  });
  {
    const std::scoped_lock lock(pinned_arrays()->mutex);
    pinned_arrays()->ends[begin] = begin + bytes;
  }
  if (Observer* const observer = current_observer()) observer->allocated(data, bytes);
  return data;
}

bool is_pinned_memory(const std::byte* address) {
  PinnedArrays& all = *pinned_arrays();
  const std::scoped_lock lock(all.mutex);
  const auto after = all.ends.upper_bound(address);
  return after != all.ends.begin() && address < std::prev(after)->second;
}

native::Handle allocate_pinned(Index bytes, bool holds_reals) {
  if (bytes == 0) return nullptr;
  const Index limit = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (auto data = bytes <= limit ? native::allocate_pinned(whole_words(bytes), holds_reals) : nullptr) return data;
  throw AllocationError(fmt::format("{} bytes could not be pinned on a host that has {}", bytes, limit), bytes, limit);
}

void require_apart(const void* to, const void* from, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(to);
  const auto second = reinterpret_cast<std::uintptr_t>(from);
  if (std::max(first, second) - std::min(first, second) < bytes)
    throw ArgumentError("adjoin::copy: the source and the target overlap");
}

void require_shape(std::string_view operation, std::string_view name, Extents actual, Extents needed) {
  if (std::ranges::equal(actual, needed)) return;
  throw ShapeError(fmt::format("{}: {} has shape ({}), where ({}) is needed", operation, name, fmt::join(actual, ", "),
                               fmt::join(needed, ", ")));
}

void require_own_shape(std::string_view operation, Extents actual, Extents origin, Extents range) {
  constexpr std::string_view name = "an argument marked own()";
  if (actual.size() != range.size() || std::ranges::all_of(origin, [](Index first) { return first == 0; }))
    return require_shape(operation, name, actual, range);
  for (std::size_t d = 0; d < range.size(); ++d) {
    if (origin[d] >= 0 && origin[d] + range[d] <= actual[d]) continue;
    throw ShapeError(fmt::format("{}: {} has shape ({}), which does not hold the range of ({}) that starts at ({})",
                                 operation, name, fmt::join(actual, ", "), fmt::join(range, ", "),
                                 fmt::join(origin, ", ")));
  }
}

}  // namespace adjoin::detail

adjoin::Index adjoin::allocated_bytes() { return detail::held_bytes; }
