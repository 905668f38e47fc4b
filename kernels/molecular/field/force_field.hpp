// A whole system on the device, ready to be evaluated. It is compiled in the library, for float and double.
//
// `ForceField` is the public face of these:
// - `Model` (model.hpp) is the system's topology and settings on the device, with its neighbour lists.
// - `Evaluator<S>` (evaluation.hpp) runs the stages in the scalar S. With `Dual` as S it gives second derivatives.
// - `Work<S>` (pass.hpp) holds the buffers that last between evaluations, and `Pass<S>` is what each stage is given.
// - `Totals` (energy/totals.hpp) is an array that stages add to, either atomically or exactly.
//
// Read `Evaluator::run` in evaluation.cpp first. It calls the stages: nonbonded.hpp, mesh.cpp, solvent.hpp, bonded.cpp
// and sites.cpp, and those that the system's listed forces have added through `ForceSetup` (setup.hpp).
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/kernels/molecular/energy/cell.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <adjoin/kernels/molecular/system/virial.hpp>
#include <memory>

namespace adjoin::molecular {

/// The energy by kind of term, in kJ/mol.
struct Energies {
  double bonds;
  double angles;
  double torsions;
  double rb_torsions;
  double cmap;
  double nonbonded;  ///< With the exceptions, the reciprocal sum and the dispersion correction.
  double implicit_solvent;
  double others;  ///< All of `System::forces`.

  // This is `ADJOIN_FIELDS` without its structured binding, which would not see `others`.
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(void)
  template <class Self, class Visit>
  ADJOIN_INLINE static constexpr decltype(auto) adjoin_fields(Self& self, Visit visit) {
    return visit(self.bonds, self.angles, self.torsions, self.rb_torsions, self.cmap, self.nonbonded,
                 self.implicit_solvent, self.others);
  }

  ADJOIN_INLINE double total() const {
    return bonds + angles + torsions + rb_torsions + cmap + nonbonded + implicit_solvent + others;
  }

  /// A structured binding names the built-in kinds alone.
  static constexpr std::size_t built_in_kinds = 7;
  template <std::size_t Kind>
  ADJOIN_INLINE double& get() {
    return *Vec<double*, built_in_kinds>{
        {&bonds, &angles, &torsions, &rb_torsions, &cmap, &nonbonded, &implicit_solvent}}[Kind];
  }
  template <std::size_t Kind>
  ADJOIN_INLINE const double& get() const {
    return const_cast<Energies*>(this)->get<Kind>();
  }
};

template <class T>
concept Precision = std::same_as<T, float> || std::same_as<T, double>;

/// Where an evaluation stores its results, frame after frame. What is left empty is not wanted.
template <Precision Real>
struct Results {
  Span<Energies> energies{};
  Span<Vec3<Real>> forces{};  ///< A virtual site's is 0: its parents have taken it.
  Span<Virial<double>> virials{};
  /// The energy's gradient in the flat parameters. It is not finite in a particle's ε of 0, where the mixing rule has
  /// no derivative.
  Span<Real> parameter_gradients{};
  Span<double> force_energies{};  ///< One for each of `System::forces`.
};

/// A change of the inputs. What is left empty does not change.
template <Precision Real>
struct Direction {
  Span<const Vec3<Real>> positions{};
  Span<const Real> parameters{};
};

struct ForceFieldOptions {
  /// The neighbour list's.
  double skin = 0.1;
  /// So many sets of positions are evaluated in one batch. Above 1 the system must not be periodic, and the work grows
  /// as the square of its atoms.
  Index frames = 1;
  /// Makes all sums exact, so that the same calls give the same bits on every run and thread count.
  bool deterministic = false;
};

namespace detail {
template <class Real>
struct AddForces;
template <class Real>
class FrameField;
template <class S>
struct Outputs;

// Which results an evaluation in dual numbers gives, and whether their values are wanted beside their tangents.
struct WantedDuals {
  bool values = false;
  bool energies = false;
  bool forces = false;
  bool virials = false;
  bool parameter_gradients = false;
  bool force_energies = false;
};

template <class Real>
struct ForceScratch {
  Array<Energies> energies;
  Array<Vec3<Real>> forces;
};

// The inputs and the results of an evaluation that gives third derivatives.
struct TwiceDualArrays {
  Array<Vec3<TwiceDual>> positions;
  Array<TwiceDual> parameters;
  Array<Vec3<TwiceDual>> forces;
  Array<TwiceDual> parameter_gradients;
};
}  // namespace detail

template <Precision Real>
class ForceField {
 public:
  /// Checks the system and copies it to the queue's device.
  ForceField(Queue& queue, const System& system, const ForceFieldOptions& options = {});
  ForceField(ForceField&& other) noexcept;
  ForceField& operator=(ForceField&& other) noexcept;
  ~ForceField();

  /// Systems that are not periodic ignore the box. The positions given for virtual sites are ignored.
  void evaluate(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions, const Box& box);

  /// The same, and stores each result's derivative along the direction in `changes`. Along v in the positions, the
  /// change of the parameter gradients is minus the gradient of v·F in the parameters, which force matching needs.
  void differentiate(Queue& queue, const Results<Real>& results, const Results<Real>& changes,
                     Span<const Vec3<Real>> positions, const Box& box, const Direction<Real>& direction);

  /// Stores H `direction`, where H is the Hessian of the energy in the positions.
  void hvp(Queue& queue, Span<Vec3<Real>> product, Span<const Vec3<Real>> positions, const Box& box,
           Span<const Vec3<Real>> direction);

  /// The flat parameters on the device, in the order of `parameter_columns`.
  [[nodiscard]] Span<const Real> parameters() const;

  /// Copies new values for all of them, on the device.
  void set_parameters(Queue& queue, Span<const Real> values);

  [[nodiscard]] Index atom_count() const;
  [[nodiscard]] Index frame_count() const;

  /// Makes the next evaluation rebuild the neighbour lists.
  void invalidate_neighbors();

 private:
  friend struct detail::AddForces<Real>;
  friend class detail::FrameField<Real>;
  struct State;

  // These take the parameters to use. The changes are multiplied by `factor`.
  void evaluate_at(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions,
                   Span<const Real> values, const Box& box);
  void differentiate_at(Queue& queue, const Results<Real>& results, const Results<Real>& changes,
                        Span<const Vec3<Real>> positions, Span<const Real> values, const Box& box,
                        const Direction<Real>& direction, Real factor);
  // Its results lie in the field's own buffers.
  detail::Outputs<Dual<Real>> evaluate_duals(Queue& queue, const detail::WantedDuals& wanted,
                                             Span<const Vec3<Real>> positions, Span<const Real> values, const Box& box,
                                             const Direction<Real>& direction);
  detail::ForceScratch<Real>& scratch();
  detail::TwiceDualArrays& twice_dual_arrays(Queue& queue);
  void evaluate_twice_dual(Queue& queue, const Box& box, Span<detail::TwiceDual> energies = {});

  std::unique_ptr<State> state_;
};

}  // namespace adjoin::molecular

template <>
struct std::tuple_size<adjoin::molecular::Energies>
    : std::integral_constant<std::size_t, adjoin::molecular::Energies::built_in_kinds> {};

template <std::size_t Kind>
struct std::tuple_element<Kind, adjoin::molecular::Energies> : std::type_identity<double> {};
