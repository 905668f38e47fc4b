// Reads the forces of an OpenMM System.
#pragma once

#include <adjoin/io/xml.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::io::detail {

inline constexpr std::size_t force_depth = 2;

// Adds the <Force> to the system, and returns what takes the elements inside it. Whatever is not known to leave the
// energy alone is refused by name.
ElementVisitor open_force(const Element& force, molecular::System& system);

}  // namespace adjoin::io::detail
