// How an assignment to an element with derivatives reaches its array; see ad/launch/assignment.hpp.
#pragma once

#include <adjoin/core/scalar.hpp>

namespace adjoin::detail {

// What an expression has done to an element. It is `partial` if only a field was assigned to.
enum class Change { none, store, add, update, partial };

// It is about the element that was read last: where its new value is to go, how deeply it nests, and what was done to
// it.
class Note {
 public:
  ADJOIN_INLINE void open(void* slot, int nesting) {
    slot_ = slot;
    nesting_ = nesting;
    change_ = Change::none;
  }
  ADJOIN_INLINE void* slot() const { return slot_; }
  ADJOIN_INLINE bool has_nesting(int nesting) const { return nesting_ == nesting; }
  ADJOIN_INLINE Change change() const { return change_; }
  ADJOIN_INLINE void set(Change change) { change_ = change; }

 private:
  void* slot_;
  int nesting_;
  Change change_;
};

}  // namespace adjoin::detail
