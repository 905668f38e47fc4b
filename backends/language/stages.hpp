// Stages: the parts of one launch that run one after another over the whole device.
//
// They serve work that only the device knows to be needed, where a launch for each part would cost time even when there
// is nothing to do. The jobs of all stages are numbered in one sequence. A group takes the next number from a counter,
// and waits until all jobs of earlier stages have ended. Those jobs were taken by groups that are already running, so
// there is no deadlock even if the launch has more groups than the device can run at once.
#pragma once

#include <adjoin/backends/language/group.hpp>
#include <adjoin/backends/machine/yield.hpp>

namespace adjoin::detail {

// Adds `amount` to the counter, and gives the whole group its old value.
template <class Group, class T>
ADJOIN_INLINE T claim_next(const Group& group, T* counter, std::type_identity_t<T> amount = 1) {
  auto claimed = group.private_value(T{});
  group.each([&](auto item) ADJOIN_LAMBDA {
    if (item.local_index() == 0) claimed[item] = AtomicRef(counter).fetch_add(amount);
  });
  return group.broadcast(claimed, 0);
}

// Every group of the launch makes one, goes through the same stages, and calls `finish`.
template <class Group>
class Stages {
 public:
  ADJOIN_INLINE Stages(const Group& group, StageCounters* counters)
      : group_(group), counters_(counters), job_(takes_part() ? take() : std::numeric_limits<int>::max()) {}

  // Some group calls `job(k)` for each k in [0, count), and sees there all that earlier stages wrote.
  template <std::invocable<int> Job>
  ADJOIN_INLINE void run(int count, const Job& job) {
    const int first = end_;
    const int previous_first = count > 0 ? std::exchange(first_, first) : first_;
    end_ += count;
    if (job_ >= end_) return;
    group_.once([&]() ADJOIN_LAMBDA {
      // Thousands of groups that poll one counter delay those that add to it, so only the next stage's poll often.
      for (int ended = 0; (ended = AtomicRef(&counters_->ended).load()) < first;) {
        for (int pauses = on_gpu && ended < previous_first ? long_pause : 1; pauses > 0; --pauses) detail::give_way();
      }
      adjoin::atomic_fence(Order::acquire);
    });
    int done = 0;
    for (; job_ < end_; job_ = take(), ++done) job(job_ - first);
    group_.once([&]() ADJOIN_LAMBDA { AtomicRef(&counters_->ended).add(done, Order::release); });
  }

  // One item of the launch calls `last()`, after every group has come here.
  template <std::invocable Last>
  ADJOIN_INLINE void finish(const Last& last) const {
    group_.once([&]() ADJOIN_LAMBDA {
      if (AtomicRef(&counters_->left).fetch_add(1, Order::acquire_release) + 1 < group_.group_count()) return;
      counters_->taken = counters_->left = counters_->ended = 0;
      last();
    });
  }

 private:
  static constexpr int long_pause = 12;

  // Groups that share a wavefront run in lockstep, so one could wait for another for ever. Only the first works.
  ADJOIN_INLINE bool takes_part() const {
    constexpr int sharing = on_gpu ? native_subgroup_width / Group::subgroup_width : 1;
    return group_.group_index() % sharing == 0;
  }

  ADJOIN_INLINE int take() const { return detail::claim_next(group_, &counters_->taken); }

  Group group_;
  StageCounters* counters_;
  int job_;
  int first_ = 0;  // The jobs of the latest stage are [first_, end_).
  int end_ = 0;
};

}  // namespace adjoin::detail
