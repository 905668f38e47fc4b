// The small kernels between the library's results and the arrays that Python expects. Empty spans are left alone.
#pragma once

#include <adjoin/force_field.hpp>

namespace adjoin::python {

template <molecular::Precision To, molecular::Precision From>
void convert_reals(Queue& queue, Span<To> to, Span<const From> from);

// Each becomes nine reals.
template <molecular::Precision Real>
void expand_virials(Queue& queue, Span<Real> matrices, Span<const molecular::Virial<double>> virials);

// Turns forces into the gradient of a weighted sum of their frames' energies.
template <molecular::Precision Real>
void weigh_forces(Queue& queue, Span<Vec3<Real>> forces, Span<const double> weights, Span<const Index> frame_of_row);

}  // namespace adjoin::python
