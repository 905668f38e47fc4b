// Goes from one stage of the tape to the next.
#include <fmt/format.h>

#include <adjoin/ad/reverse/tape_stages.hpp>
#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/backends/runtime/schedule.hpp>

namespace adjoin::detail {
namespace {

// A tape stops counting just short of 2^29 entries.
constexpr int most_entries = (1 << 29) - 64;

// A tape that is longer than a call needs leaves the arena room for fewer workers.
constexpr int most_remembered = on_gpu ? 1 << 14 : 1 << 22;

}  // namespace

TapeStages::TapeStages(Queue& queue, const std::string& label, TapeStage first, Index count,
                       std::atomic<int>& remembered)
    : queue_(queue),
      label_(label),
      stage_(remembered.load(std::memory_order_relaxed) > 0 ? TapeStage::compact : first),
      remembered_(remembered),
      capacity_(std::max(remembered.load(std::memory_order_relaxed), default_tape_capacity)) {
  const Index bytes = ceil_div(count + 1, 32) * Index{sizeof(std::uint32_t)};
  std::byte* const bits = QueueAccess::workspace(queue, Workspace::left_over, bytes);
  native::clear(queue.native_stream(), bits, static_cast<std::size_t>(bytes));
  left_over_ = reinterpret_cast<std::uint32_t*>(bits);
}

void TapeStages::advance() {
  const int needed = QueueAccess::take_high_water_mark(queue_);
  if (needed == 0) {
    stage_ = TapeStage::done;
    return;
  }
  is_first_ = false;
  // The tape in registers counts in another way, so only a compact one can say what a compact one needs.
  if (std::exchange(stage_, TapeStage::compact) == TapeStage::compact) {
    if (needed > most_entries)
      throw DerivativeError(
          fmt::format("{}: one item or group needs a tape of more than {} entries", label_, most_entries));
    earlier_capacity_ = std::exchange(capacity_, round_up(needed, 64));
  }
  remembered_.store(std::min(capacity_, most_remembered), std::memory_order_relaxed);
}

}  // namespace adjoin::detail
