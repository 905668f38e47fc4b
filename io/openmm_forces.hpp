// Reads the forces of an OpenMM System.
#pragma once

#include <adjoin/io/xml.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::io::detail {

// The depth of a <Force>, which lies inside <System> and <Forces>.
inline constexpr std::size_t force_depth = 2;

// Adds the <Force> to the system, and returns the visitor for the elements inside it. An unsupported force, element or
// attribute is an error that names it, unless it is known to have no effect on the energy.
ElementVisitor open_force(const Element& force, molecular::System& system);

}  // namespace adjoin::io::detail
