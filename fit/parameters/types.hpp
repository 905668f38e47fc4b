// The type of a term, by which molecules share a parameter. A System has lost the names of its force field's types, but
// terms of one type still have the same elements and the same values.
#pragma once

#include <adjoin/fit/parameters/groups.hpp>
#include <compare>

namespace adjoin::fit::detail {

struct TermType {
  std::vector<double> values;  // First that of the parameter itself.
  std::string elements{};      // Such as "C-O-H", which is the same from either end.
  std::string formula{};       // Of a custom force.

  bool operator==(const TermType&) const = default;
  std::partial_ordering operator<=>(const TermType&) const = default;
};

// One for each term of the parameter, which the System must have.
std::vector<TermType> types_of(const molecular::System& system, std::string_view column);

}  // namespace adjoin::fit::detail
