// How a table's entries stand among the parameters, for the forces and for a fit alike.
#pragma once

#include <adjoin/kernels/molecular/custom/custom_forces.hpp>

namespace adjoin::molecular::detail {

// The column of the entries of a force's tables. `name` is the force's, or that of one of its elements.
inline std::string table_column(const std::string& name) { return name.substr(0, name.find('.')) + ".Value.v"; }

// The last point along each axis of a periodic table is the first again. This is the entry that `entry` so repeats,
// or else `entry` itself.
inline Index first_image(const TabulatedFunction& table, Index entry) {
  if (table.kind != TabulatedFunction::Kind::periodic_spline) return entry;
  Index stride = 1;
  for (const TabulatedFunction::Axis& axis : table.axes) {
    if (entry / stride % axis.size == axis.size - 1) entry -= (axis.size - 1) * stride;
    stride *= axis.size;
  }
  return entry;
}

}  // namespace adjoin::molecular::detail
