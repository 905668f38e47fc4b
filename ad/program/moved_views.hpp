// Follows the Views that a program swaps or assigns.
//
// A View tells nobody that it has changed, so its object has to be read again after the program. That is safe only for
// one that is known to outlive the program: one that the call names, that the program captures by reference, or that
// the program uses and that lies in the frame of a caller.
#pragma once

#include <adjoin/ad/program/snapshots.hpp>
#include <optional>

namespace adjoin::detail {

class MovedViews {
 public:
  // It must be made right after the caller has taken the spans that it gives to the program.
  MovedViews();

  void add(const ForeignArray& view);
  // `frame` lies between the frames of the callers and those of the program.
  void begin(std::span<const std::byte> program, const AddressSet& inputs, const void* frame);
  void borrowed(const ForeignArray& view);

  // What the View that held this memory before the program held then, and holds now.
  [[nodiscard]] std::optional<std::pair<Bytes, Bytes>> before_and_now(Bytes initial) const;

  // Gives each View that has other memory by now the contents of the memory that it had.
  void restore_contents(Queue& queue) const;

 private:
  struct Lasting {
    ForeignArray view;
    Bytes initial;
    native::Handle reference;  // If it is not null, it keeps the initial memory alive.
  };

  // By their data, those whose spans were taken just before the program. Their objects may be gone.
  std::map<const void*, ForeignArray> given_;
  std::vector<const void*> captured_;
  const void* frame_ = nullptr;
  std::map<const void*, Lasting> lasting_;
};

}  // namespace adjoin::detail
