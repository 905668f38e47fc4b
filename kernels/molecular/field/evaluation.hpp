// The interface to a force field's kernels, for files that the host's compiler builds alone. The kernels are compiled
// once for each of five scalars: float, double, the dual number of each, and `TwiceDual`.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/kernels/molecular/field/model.hpp>

namespace adjoin::molecular::detail {

// Where an evaluation in the scalar S stores its results, as flat lists. What is empty is not wanted.
template <class S>
struct Outputs {
  using Total = std::conditional_t<std::same_as<S, float>, double,
                                   std::conditional_t<std::same_as<S, Dual<float>>, Dual<double>, S>>;

  Span<Total> energies;
  Span<Vec3<S>> forces;
  Span<Total> virials;
  Span<S> parameter_gradients;
  Span<Total> force_energies;
};

template <class S>
struct Inputs {
  Span<const Vec3<S>> positions;
  Span<const S> parameters;
  Box box;
  bool same_parameters;  // Whether they are those of the last evaluation, so that tables made from them are valid.
  bool parameters_vary;  // Whether they may have tangents.
  bool only_tangents = false;  // Whether the results' values may be wrong.
};

template <class S>
struct Work;

// It owns the buffers of an evaluation, so that repeated evaluations allocate nothing.
template <class S>
class Evaluator {
 public:
  Evaluator(Queue& queue, const Model& model);
  void run(Queue& queue, Model& model, const Inputs<S>& inputs, const Outputs<S>& outputs);

 private:
  std::shared_ptr<Work<S>> work_;
};

// Stores the positions of the virtual sites, from those of their parents.
template <class S>
void place_sites(Queue& queue, const Model& model, Span<const S> parameters, Span<Vec3<S>> positions);

// The adjoint of that in the positions, where the sites have been placed.
template <class S>
void spread_site_adjoints(Queue& queue, const Model& model, Span<const S> parameters, Span<const Vec3<S>> positions,
                          Span<Vec3<S>> adjoints);

// `tangents` may be empty.
template <class Real>
void make_duals(Queue& queue, Span<Dual<Real>> duals, Span<const Real> values, Span<const Real> tangents);

// Either of `values` and `tangents` may be empty. The tangents are multiplied by `factor`.
template <class Real>
void split_duals(Queue& queue, Span<Real> values, Span<Real> tangents, Span<const Dual<Real>> duals, Real factor);

}  // namespace adjoin::molecular::detail
