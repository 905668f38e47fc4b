// What the items of a reverse launch share with the host.
#pragma once

#include <adjoin/ad/reverse/tape_stages.hpp>
#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/backends/language/reporter.hpp>

namespace adjoin::detail {

// A bit for each item or group of a call, which is set if a stage has left it to the next.
struct LeftOver {
  std::uint32_t* bits = nullptr;
  bool is_first_stage = true;

  ADJOIN_INLINE bool is_due(Index k) const { return is_first_stage || (word(k).load() & bit(k)) != 0; }
  ADJOIN_INLINE void leave(Index k) const { word(k).fetch_or(bit(k)); }
  ADJOIN_INLINE void serve(Index k) const {
    if (!is_first_stage) word(k).fetch_and(~bit(k));
  }

 private:
  ADJOIN_INLINE AtomicRef<std::uint32_t> word(Index k) const { return AtomicRef<std::uint32_t>(bits + k / 32); }
  ADJOIN_INLINE static std::uint32_t bit(Index k) { return 1U << (k % 32); }
};

// What a reverse launch tells its items.
struct ReverseControl {
  Reporter reporter;
  HighWaterMark needed;
  std::uint64_t aliased = 0;
  int earlier_capacity = 0;  // Of the compact tape in the stage before.
  LeftOver left_over{};

  ReverseControl in(const TapeStages& stages) const {
    return {reporter, needed, aliased, stages.earlier_capacity(), {stages.left_over(), stages.is_first()}};
  }
};

}  // namespace adjoin::detail
