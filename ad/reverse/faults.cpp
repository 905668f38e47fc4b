// The messages of the faults of reverse mode.
#include <adjoin/ad/reverse/faults.hpp>
#include <array>

namespace adjoin::detail {

std::span<const Fault> derivative_faults() {
  static constexpr std::array faults{
      fault<DerivativeError>("an item needs a tape of {0} entries, and has {1}; set the kernel's tape_capacity to {0}. "
                             "A capacity above 256 "
                             "works, but lies on each thread's stack. For a much longer tape remove tape_capacity, so "
                             "that the tape grows; "
                             "it cannot grow in an independent_loop, so write a plain loop, nor for a stencil"),
      fault<DerivativeError>("argument {0} is written, and shares its memory or its shadow with another argument; pass "
                             "an array that is updated in place only once"),
      fault<DerivativeError>("argument {0} is read, so its shadow receives adjoints and cannot be read-only"),
      fault<DerivativeError>("a value from one iteration of an independent_loop was used after that iteration; pass it "
                             "on through add, or write a plain loop"),
      fault<DerivativeError>(
          "argument {0} is written in a way that has no derivative here: an independent_loop may only "
          "add, to arrays that the kernel does not read, and read arrays that it does not write; a workgroup writes "
          "only in its phases; and a shadow marked tangents_only gives no seeds"),
      fault<DerivativeError>("argument {0} is read outside its stencil"),
      fault<DerivativeError>("argument {0} is written in one phase and read in a later one; pass the values through "
                             "local memory or private storage"),
  };
  static_assert(faults.size() == no_fault);
  return faults;
}

}  // namespace adjoin::detail
