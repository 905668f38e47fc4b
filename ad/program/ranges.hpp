// Sets of addresses, and maps whose keys are ranges of addresses that do not overlap.
#pragma once

#include <adjoin/backends/runtime/observer.hpp>
#include <algorithm>
#include <map>

namespace adjoin::detail {

inline std::byte* end_of(Bytes bytes) { return bytes.data() + bytes.size(); }

inline Bytes between(std::byte* begin, std::byte* end) { return {begin, end - begin}; }

inline bool contains(Bytes whole, Bytes part) { return part.data() >= whole.data() && end_of(part) <= end_of(whole); }

inline Bytes bytes_in(const native::Handle& storage, Index size) {
  return {static_cast<std::byte*>(storage.get()), size};
}

// The entries that overlap a range, in a map from the first address of each entry's member `memory`.
template <class Map>
auto overlapping(Map& map, Bytes range) {
  auto first = map.upper_bound(range.data());
  if (range.size() == 0) return std::pair{first, first};
  if (first != map.begin() && end_of(std::prev(first)->second.memory) > range.data()) --first;
  return std::pair{first, map.lower_bound(end_of(range))};
}

template <class Map>
void erase_overlapping(Map& map, Bytes range) {
  const auto [first, last] = detail::overlapping(map, range);
  map.erase(first, last);
}

class AddressSet {
 public:
  [[nodiscard]] bool overlaps(Bytes range) const {
    const auto [first, last] = overlapping(ranges_, range);
    return first != last;
  }

  void add(Bytes range) {
    if (range.size() == 0) return;
    if (const auto [first, last] = overlapping(ranges_, range); first != last) {
      if (contains(first->second.memory, range)) return;
      range = between(std::min(range.data(), first->first),
                      std::max(end_of(range), end_of(std::prev(last)->second.memory)));
      ranges_.erase(first, last);
    }
    ranges_[range.data()] = {range};
  }

  void remove(Bytes range) {
    const auto [first, last] = overlapping(ranges_, range);
    if (first == last) return;
    std::byte* const begin = first->first;
    std::byte* const end = end_of(std::prev(last)->second.memory);
    ranges_.erase(first, last);
    if (begin < range.data()) add(between(begin, range.data()));
    if (end > end_of(range)) add(between(end_of(range), end));
  }

 private:
  struct Range {
    Bytes memory;
  };

  std::map<std::byte*, Range> ranges_;
};

}  // namespace adjoin::detail
