// An entry of a batch that the pool cannot take. It has a force field of its own, which takes some frames at a time.
#pragma once

#include <adjoin/kernels/molecular/batch/batch.hpp>

namespace adjoin::molecular::detail {

// Every array that it is given is the whole batch's.
template <class Real>
class Separate {
 public:
  Separate(Queue& queue, const BatchEntry& entry, const BatchIndices& start);

  void take_parameters(Queue& queue, Span<const Real> parameters);
  void evaluate(Queue& queue, Span<double> energies, Span<Vec3<Real>> forces, Span<const Vec3<Real>> positions);
  void add_gradient(Queue& queue, const GradientRequest<Real>& request);

 private:
  // Calls `visit(first, first_new)` for each run of as many frames as the field takes. The last may overlap the one
  // before it.
  void each_run(const std::function<void(Index, Index)>& visit) const;

  template <class T>
  [[nodiscard]] Span<T> atoms_from(Index frame, Span<T> all) const {
    return all.rows(start_.atom + frame * field_.atom_count(), field_.frame_count() * field_.atom_count());
  }

  BatchIndices start_;
  std::vector<Box> boxes_;
  ForceField<Real> field_;
  Array<Energies> energies_;
  Array<Real> gradients_;
  Array<Real> changes_;
};

}  // namespace adjoin::molecular::detail
