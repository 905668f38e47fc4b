// The kernels of conversions.hpp.
#include "conversions.hpp"

#include <adjoin/kernel.hpp>

namespace adjoin::python {
namespace {

struct ConvertReals {
  static constexpr const char* label = "adjoin::python::convert";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    to.store(item.index(), static_cast<real_t<decltype(to)>>(from[item.index()]));
  }
};

struct ExpandVirials {
  static constexpr const char* label = "adjoin::python::virials";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto matrices, auto virials) const {
    const molecular::Virial<double> v = virials[item.index()];
    const Vec<double, 9> all{{v.xx, v.xy, v.xz, v.xy, v.yy, v.yz, v.xz, v.yz, v.zz}};
    for (int k = 0; k < 9; ++k) matrices.store(9 * item.index() + k, static_cast<real_t<decltype(matrices)>>(all[k]));
  }
};

struct WeighForces {
  static constexpr const char* label = "adjoin::python::weigh_forces";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto forces, auto weights, auto frame_of_row) const {
    const auto weight = static_cast<real_t<decltype(forces)>>(weights[frame_of_row[item.index()]]);
    forces.store(item.index(), -weight * forces[item.index()]);
  }
};

}  // namespace

template <molecular::Precision To, molecular::Precision From>
void convert_reals(Queue& queue, Span<To> to, Span<const From> from) {
  launch(queue, ConvertReals{}, to.size(), to, from);
}

template <molecular::Precision Real>
void expand_virials(Queue& queue, Span<Real> matrices, Span<const molecular::Virial<double>> virials) {
  launch(queue, ExpandVirials{}, virials.size(), matrices, virials);
}

template <molecular::Precision Real>
void weigh_forces(Queue& queue, Span<Vec3<Real>> forces, Span<const double> weights, Span<const Index> frame_of_row) {
  launch(queue, WeighForces{}, forces.size(), forces, weights, frame_of_row);
}

template void convert_reals(Queue&, Span<float>, Span<const double>);
template void convert_reals(Queue&, Span<double>, Span<const float>);
template void expand_virials(Queue&, Span<float>, Span<const molecular::Virial<double>>);
template void expand_virials(Queue&, Span<double>, Span<const molecular::Virial<double>>);
template void weigh_forces(Queue&, Span<Vec3<float>>, Span<const double>, Span<const Index>);
template void weigh_forces(Queue&, Span<Vec3<double>>, Span<const double>, Span<const Index>);

}  // namespace adjoin::python
