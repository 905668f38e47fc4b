// A way for one function of a kernel to leave another the address of a local variable, and a small number.
#pragma once

#include <adjoin/core/scalar.hpp>

namespace adjoin::detail {

class Note {
 public:
  ADJOIN_INLINE void write(void* local, std::uint8_t number) {
    address_ = local;
    number_ = number;
  }
  ADJOIN_INLINE void set_number(std::uint8_t number) { number_ = number; }
  ADJOIN_INLINE void* address() const { return address_; }
  ADJOIN_INLINE std::uint8_t number() const { return number_; }

 private:
  void* address_;
  std::uint8_t number_;
};

}  // namespace adjoin::detail
