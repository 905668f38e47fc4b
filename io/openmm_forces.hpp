// Reads the forces of an OpenMM System: the built-in ones in openmm_forces.cpp, and the custom ones in
// openmm_custom.cpp.
#pragma once

#include <adjoin/io/xml.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <map>

namespace adjoin::io::detail {

// The depth of a <Force>, which lies inside <System> and <Forces>.
inline constexpr std::size_t force_depth = 2;

// What a force has said in the file, beyond what the system keeps. It serves its check, and the lines in messages.
struct ForceSource {
  std::size_t line;
  int listed = -1;                                    // Its number in `System::forces`, if it is there.
  std::optional<Index> particle_count{};              // Of a custom force over pairs.
  std::vector<molecular::GlobalParameter> globals{};  // Those that it declares, and so may use.
  std::map<std::string, std::size_t> lines_of_expressions{};
};

// Adds the <Force> to the system, and returns the visitor for the elements inside it. An unsupported force, element or
// attribute is an error that names it, unless it is known to have no effect on the energy.
ElementVisitor open_force(const Element& force, molecular::System& system, ForceSource& source);

// The same, or an empty visitor if the force is none of the custom ones.
ElementVisitor open_custom_force(const Element& force, molecular::System& system, ForceSource& source);

// Whether the element is an `item` in the force's `list`.
bool is_item(const Element& element, std::string_view list, std::string_view item);

// Fails unless the element is one of these lists of the force.
void require_list(const Element& element, std::initializer_list<std::string_view> lists);

// `check_system` would also find a bad atom index, but only here is the line still known.
int atom_of(const Element& element, std::string_view attribute, const molecular::System& system);

molecular::NonbondedMethod method_of(const Element& force, bool has_ewald_sums);

// Reads a <Parameter> of <GlobalParameters>.
void declare_global(const Element& element, molecular::System& system, ForceSource& source);

}  // namespace adjoin::io::detail
