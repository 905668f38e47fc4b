// The launches that a call of `reverse` makes on the tape, until each of its items or groups has been served.
//
//   registers --(some are left over)--> compact --(some are left over)--> compact, with more room --> ... --> done
//
// A call starts on the compact tape if it has phases, or if its tape is known not to fit the registers. One that
// declares a `tape_capacity` has the first stage alone, and no need of this file's help.
#pragma once

#include <adjoin/backends/runtime/queue.hpp>
#include <atomic>

namespace adjoin::detail {

inline constexpr int default_tape_capacity = 256;

enum class TapeStage { registers, compact, done };

class TapeStages {
 public:
  // The call has `count` items or groups. `remembered` is the compact tape that the kernel has needed before, or 0.
  TapeStages(Queue& queue, const std::string& label, TapeStage first, Index count, std::atomic<int>& remembered);

  TapeStage stage() const { return stage_; }
  int capacity() const { return capacity_; }  // Of the compact tape.
  int earlier_capacity() const { return earlier_capacity_; }
  bool is_first() const { return is_first_; }
  std::uint32_t* left_over() const { return left_over_; }

  // Waits for the stage's launch, and goes on to the stage that its items ask for. Throws DerivativeError.
  void advance();

 private:
  Queue& queue_;
  const std::string& label_;
  TapeStage stage_;
  std::atomic<int>& remembered_;
  int capacity_;
  int earlier_capacity_ = 0;
  bool is_first_ = true;
  std::uint32_t* left_over_;
};

}  // namespace adjoin::detail
