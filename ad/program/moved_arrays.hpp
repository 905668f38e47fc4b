// Follows the arrays that a program swaps or assigns, and puts them back for a run that starts earlier.
#pragma once

#include <adjoin/ad/program/ranges.hpp>
#include <optional>
#include <vector>

namespace adjoin::detail {

class MovedArrays {
 public:
  // What each `Array` held at some time, by its number. One that is not listed had not moved yet.
  using Arrangement = std::map<Index, Holding>;

  MovedArrays();

  void before_moving(Holder& holder);
  void before_destroying(Holder& holder) { arrays_.erase(&holder); }
  void borrowed(const ForeignArray& view);

  // The part that matches `initial` of the memory which its owner holds now. Throws DerivativeError if the owner's size
  // has changed.
  [[nodiscard]] Bytes follow(Bytes initial) const;

  [[nodiscard]] Arrangement now() const;

  // Undoes the swaps since then, and those assignments that replaced memory in `used` by more of the same shape. Other
  // assignments stay, since the caller may remember having made or resized an array.
  void go_back_to(const Arrangement& arrangement, const AddressSet& used);

  // Makes every listed array hold just what it did.
  void reinstate(const Arrangement& arrangement);

 private:
  struct Moved {
    Index number;
    std::weak_ptr<Holding> holding;
    Holding initial;
  };

  // A View whose span was taken just before the program. Its object is known to be alive once the program has used it.
  struct Given {
    ForeignArray view;
    bool is_alive = false;
  };

  [[nodiscard]] std::optional<std::pair<Bytes, Bytes>> owner_before_and_now(Bytes initial) const;

  std::map<const Holder*, Moved> arrays_;
  Index count_ = 0;
  std::vector<Given> views_;
};

}  // namespace adjoin::detail
