// Notices that a program's memory has changed between the steps that use it.
#pragma once

#include <adjoin/ad/program/ranges.hpp>
#include <adjoin/ad/program/run.hpp>
#include <vector>

namespace adjoin::detail {

class Watch {
 public:
  // A few samples of each array cost next to nothing where the host can read them, and catch a change of a whole array.
  enum class Depth { nothing, samples, everything };

  // The last use of some memory.
  struct LastUse {
    const std::string* label;
    int position;  // Among the arguments, from 1; 0 for an input that no step has used.
    Use use;
  };

  using Report = std::function<void(const std::byte* changed, const LastUse& last)>;

  Watch(Queue& queue, Depth depth) : queue_(&queue), depth_(depth) {}

  // Remembers the present contents of a step's array.
  void note(const LastUse& last);
  void forget(Bytes memory) { erase_overlapping(chunks_, memory); }
  void stop();

  // Reports the first changed byte of each chunk that overlaps the memory.
  void compare(Bytes memory, const Report& report);
  void compare_all(const Report& report);

 private:
  // `seen` holds the first word of every `stride` bytes.
  struct Chunk {
    Bytes memory;
    Index stride;
    std::vector<std::byte> seen;
    LastUse last;
  };

  void add_chunk(Bytes memory, const LastUse& last);

  // Calls `visit(address, present value, remembered value)` for the samples within the memory, until it returns false.
  template <class Visit>
  void for_each_sample(Chunk& chunk, Bytes memory, const Visit& visit);

  Queue* queue_;
  Depth depth_;
  std::map<std::byte*, Chunk> chunks_;
};

}  // namespace adjoin::detail
