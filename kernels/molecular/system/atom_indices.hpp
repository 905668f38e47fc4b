// The check, inside a kernel, that a term names atoms that exist.
#pragma once

#include <adjoin/backends/language/reporter.hpp>

namespace adjoin::molecular::detail {

inline constexpr Fault atom_out_of_range =
    adjoin::fault<IndexError>("term {0} names atom {1}, and there are {2} atoms");

template <class Atoms>
ADJOIN_INLINE bool atoms_exist(const Reporter& reporter, Index term, const Atoms& atoms, Index count) {
  Index lowest = atoms[0];
  Index highest = atoms[0];
  adjoin::unrolled<Atoms::size()>([&](int k) ADJOIN_LAMBDA {
    lowest = adjoin::min(lowest, atoms[k]);
    highest = adjoin::max(highest, atoms[k]);
  });
  if (lowest >= 0 && highest < count) return true;
  reporter.report(term, lowest < 0 ? lowest : highest, count);
  return false;
}

}  // namespace adjoin::molecular::detail
