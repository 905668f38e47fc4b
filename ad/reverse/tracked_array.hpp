// An array as a kernel sees it under `reverse`. Each access goes to a tracker, which is the tape's or a probe's.
#pragma once

#include <adjoin/ad/launch/derived_array.hpp>
#include <adjoin/ad/reverse/trackers.hpp>

namespace adjoin::detail {

// What a read may change in a tracker.
struct ReadMark {
  int fault = no_fault;
  int number = 0;
  int reads = 0;
  int phase = 0;
};

template <class Tracker>
inline constexpr Access tracked_access =
    Tracker::writable && HasDerivatives<Tracker> ? Access::read_and_write : Access::read;

template <class Tracker>
class TrackedArray
    : public DerivedArray<TrackedArray<Tracker>, Tracker::rank, typename Tracker::Value, tracked_access<Tracker>> {
  using At = Position<Tracker::rank>;
  using Base = typename TrackedArray::DerivedArray;

  // An element without derivatives is a true reference, as it is under `launch`. The guard tells the tracker of a
  // change.
  static constexpr bool gives_references = Tracker::writable && !HasDerivatives<Tracker> && Tracker::has_references;

  struct ChangeGuard {
    Snapshot<typename Tracker::Value> before;
    Tracker* tracker = nullptr;
    At at;

    ChangeGuard() = default;
    ChangeGuard(const ChangeGuard&) = delete;
    ChangeGuard& operator=(const ChangeGuard&) = delete;
    ADJOIN_INLINE ~ChangeGuard() {
      if (tracker != nullptr) tracker->note_change(at, before);
    }
  };

 public:
  using Value = typename Tracker::Value;
  using Guard = std::conditional_t<gives_references, ChangeGuard, typename Base::Guard>;
  using Reference = std::conditional_t<gives_references, Value&, typename Base::Reference>;

  ADJOIN_INLINE explicit TrackedArray(Tracker& tracker) : tracker_(&tracker) {}

  ADJOIN_INLINE auto extents() const { return tracker_->extents(); }
  ADJOIN_INLINE Value read(const At& at) const { return tracker_->read(at); }
  ADJOIN_INLINE ReadMark before_read() const { return tracker_->before_read(); }
  ADJOIN_INLINE void forget_read(const ReadMark& mark) const { tracker_->forget_read(mark); }
  ADJOIN_INLINE const Reporter& language_faults() const { return tracker_->language_faults(); }

  ADJOIN_INLINE Reference element(Guard& guard, const Indices<Tracker::rank>& at) const {
    if constexpr (gives_references) {
      guard.tracker = tracker_;
      guard.at = detail::as_position(at);
      return guard.before.take(tracker_->reference(guard.at));
    } else {
      return Base::element(guard, at);
    }
  }

  template <class V = Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    tracker_->write(at, Tracker::accept(value), true);
  }
  template <class V = Value>
  ADJOIN_INLINE void add(const At& at, const V& value) const {
    tracker_->write(at, Tracker::accept(value), false);
  }

 private:
  Tracker* tracker_;
};

}  // namespace adjoin::detail
