// The unsigned words that atomic instructions work on, and the operator behind each operation.
#pragma once

#include <adjoin/backends/machine/table.hpp>
#include <adjoin/core/operators.hpp>
#include <cstdint>

namespace adjoin::detail {

struct alignas(16) DoubleWord {
  std::uint64_t low;
  std::uint64_t high;

  ADJOIN_INLINE friend bool operator==(const DoubleWord& a, const DoubleWord& b) {
    return a.low == b.low && a.high == b.high;
  }
};

template <std::size_t Bytes>
using WordOfSize = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<
        Bytes == 2, std::uint16_t,
        std::conditional_t<Bytes == 4, unsigned, std::conditional_t<Bytes == 8, unsigned long long, DoubleWord>>>>;

template <class T>
using Word = WordOfSize<sizeof(T)>;

// The spelling of an integer type that the vendors' functions are overloaded for. Only min and max heed the sign.
template <AtomicOp Op, class T>
using IntegerOperand = std::conditional_t<(Op == AtomicOp::min || Op == AtomicOp::max) && std::is_signed_v<T>,
                                          std::conditional_t<sizeof(T) == 4, int, long long>, Word<T>>;

template <AtomicOp Op, class T>
struct Apply {
  T operand;

  ADJOIN_INLINE T operator()([[maybe_unused]] const T& old) const {
    if constexpr (Op == AtomicOp::add)
      return static_cast<T>(Sum{}(old, operand));
    else if constexpr (Op == AtomicOp::sub)
      return static_cast<T>(Difference{}(old, operand));
    else if constexpr (Op == AtomicOp::mul)
      return static_cast<T>(Product{}(old, operand));
    else if constexpr (Op == AtomicOp::div)
      return static_cast<T>(Quotient{}(old, operand));
    else if constexpr (Op == AtomicOp::min)
      return Min{}(old, operand);
    else if constexpr (Op == AtomicOp::max)
      return Max{}(old, operand);
    else if constexpr (Op == AtomicOp::bit_and)
      return static_cast<T>(old & operand);
    else if constexpr (Op == AtomicOp::bit_or)
      return static_cast<T>(old | operand);
    else if constexpr (Op == AtomicOp::bit_xor)
      return static_cast<T>(old ^ operand);
    else
      return operand;
  }
};

}  // namespace adjoin::detail
