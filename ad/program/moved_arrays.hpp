// Follows the `Array`s that a program swaps or assigns, and puts them back for a run that starts earlier.
#pragma once

#include <adjoin/ad/program/ranges.hpp>
#include <optional>

namespace adjoin::detail {

class MovedArrays {
 public:
  // What each `Array` held at some time, by its number. One that is not listed had not moved yet.
  using Arrangement = std::map<Index, Holding>;

  void before_moving(Holder& holder, bool is_source);
  void before_destroying(Holder& holder) { arrays_.erase(&holder); }

  // What the array that held this memory before the program held then, and holds now.
  [[nodiscard]] std::optional<std::pair<Bytes, Bytes>> before_and_now(Bytes initial) const;

  [[nodiscard]] Arrangement now() const;

  // Undoes the swaps since then, and those assignments of the same shape that replaced memory which is in `used` or was
  // passed on. Other assignments stay, since the caller may remember having made or resized an array.
  void go_back_to(const Arrangement& arrangement, const AddressSet& used);

  // Makes every listed array hold just what it did.
  void reinstate(const Arrangement& arrangement);

 private:
  struct Moved {
    Index number;
    std::weak_ptr<Holding> holding;
    Holding initial;
    bool was_passed_on;  // Whether that went to another array, and was not just overwritten.
  };

  std::map<const Holder*, Moved> arrays_;
  Index count_ = 0;
};

}  // namespace adjoin::detail
