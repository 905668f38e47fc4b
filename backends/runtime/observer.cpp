// Each thread's observer, and the moves of arrays that it is told of.
#include <adjoin/backends/runtime/observer.hpp>
#include <algorithm>
#include <utility>

namespace adjoin::detail {
namespace {

// The most arrays that one call is expected to name.
constexpr std::size_t remembered_arrays = 64;

thread_local Observer* observer = nullptr;
thread_local std::array<ForeignArray, remembered_arrays> latest{};
thread_local std::size_t next_slot = 0;

}  // namespace

Holder::Holder(Holding holding) : holding_(std::move(holding)) {}

Holder::Holder(Holder&& other) noexcept : holding_(other.take()) {}

Holder& Holder::operator=(Holder&& other) noexcept {
  if (observer != nullptr) observer->before_moving(*this, /*is_source=*/false);
  holding_ = other.take();
  return *this;
}

Holder::~Holder() {
  if (observer != nullptr) observer->before_destroying(*this);
}

Holding Holder::take() noexcept {
  if (observer != nullptr) observer->before_moving(*this, /*is_source=*/true);
  return std::exchange(holding_, {});
}

std::weak_ptr<Holding> Holder::track() {
  if (!tracked_) tracked_ = {&holding_, [](Holding* /*member*/) {}};
  return tracked_;
}

Observer* current_observer() { return observer; }

Observing::Observing(Observer* its_observer) : before_(std::exchange(observer, its_observer)) {}

Observing::~Observing() { observer = before_; }

void note_borrowed(const ForeignArray& array) {
  if (observer != nullptr) return observer->borrowed(array);
  latest.at(next_slot) = array;
  next_slot = (next_slot + 1) % remembered_arrays;
}

std::span<const ForeignArray> lately_borrowed() {
  // NOLINTNEXTLINE(modernize-use-ranges): the compiler of ROCm 5.2 cannot compile the subrange that it returns.
  std::rotate(latest.begin(), latest.begin() + std::exchange(next_slot, 0), latest.end());
  return latest;
}

}  // namespace adjoin::detail
