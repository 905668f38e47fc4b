// A whole system on the device, ready to be evaluated. It is compiled in the library, for float and double.
#pragma once

#include <adjoin/backends/array.hpp>
#include <adjoin/kernels/molecular/system.hpp>
#include <memory>

namespace adjoin::molecular {

/// The energy by kind of term, in kJ/mol.
struct Energies {
  double bonds;
  double angles;
  double torsions;
  double nonbonded;  ///< With the exceptions and the dispersion correction.

  ADJOIN_INLINE double total() const { return bonds + angles + torsions + nonbonded; }
};

/// A system's parameters on the device, in the order of its lists; or the gradient in them.
template <std::floating_point Real>
struct Parameters {
  Array<HarmonicBond<Real>> bonds;
  Array<HarmonicAngle<Real>> angles;
  Array<PeriodicTorsion<Real>> torsions;
  Array<Particle<Real>> particles;
  Array<PairException<Real>> exceptions;
};

template <class T>
concept Precision = std::same_as<T, float> || std::same_as<T, double>;

template <Precision Real>
class ForceField {
 public:
  /// Checks the system and copies it to the queue's device. `skin` is that of the neighbour list.
  ForceField(Queue& queue, const System& system, double skin = 0.1);
  ForceField(ForceField&& other) noexcept;
  ForceField& operator=(ForceField&& other) noexcept;
  ~ForceField();

  /// Stores the energies (one element) and the forces. Systems that are not periodic ignore the box.
  void evaluate(Queue& queue, Span<Energies> energies, Span<Vec3<Real>> forces, Span<const Vec3<Real>> positions,
                const Box& box);

  /// The same, and adds the energy's gradient in every real parameter to `gradient`. Where an ε is 0, its entry is not
  /// finite, since the mixing rule has no derivative there.
  void evaluate(Queue& queue, Span<Energies> energies, Span<Vec3<Real>> forces, Parameters<Real>& gradient,
                Span<const Vec3<Real>> positions, const Box& box);

  /// Stores H `direction`, where H is the Hessian of the energy in the positions.
  void hessian_product(Queue& queue, Span<Vec3<Real>> product, Span<const Vec3<Real>> direction,
                       Span<const Vec3<Real>> positions, const Box& box);

  [[nodiscard]] const Parameters<Real>& parameters() const;

  /// Copies new values for all parameters, on the device.
  void set_parameters(Queue& queue, const Parameters<Real>& values);

  /// Arrays of zeros in the shape of the parameters.
  [[nodiscard]] Parameters<Real> zero_gradient(Queue& queue) const;

  /// Makes the next evaluation rebuild the neighbour list.
  void invalidate_neighbors();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace adjoin::molecular
