// The reasons for which a kernel's derivative is refused while it runs.
#pragma once

#include <adjoin/backends/runtime/fault.hpp>
#include <span>

namespace adjoin::detail {

// Why an item's derivative cannot be had; in the order of `derivative_faults()`.
enum DerivativeFault : int {
  tape_overflow,
  aliased_write,
  read_of_output,
  stale_value,
  misplaced_write,
  outside_stencil,
  read_across_phases,
  no_fault
};
std::span<const Fault> derivative_faults();

}  // namespace adjoin::detail
