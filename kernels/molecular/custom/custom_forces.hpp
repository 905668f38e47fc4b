// OpenMM's custom forces, whose energies are text. Each is a member of the open list (system/force.hpp).
//
// A force turns its expressions into stages (formulas/stages.hpp), in terms.cpp, nonbonded.cpp or generalized_born.cpp.
// Read terms.cpp first. `Scope` (scope.hpp) gives the names that all of them share, among them the tables of
// tables.cpp. The long-range correction has a step of its own, in long_range.cpp.
#pragma once

#include <adjoin/kernels/molecular/formulas/expression_error.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::molecular {

/// A parameter with a value for each term or atom. The k-th of a force has the column "Class.Element.paramk".
struct CustomParameter {
  std::string name;
  std::vector<double> values;
};

/// The most entries that a table may have.
inline constexpr Index max_table_entries = Index{1} << 20;

/// A function of one to three arguments, given by a table. The entries of a force's tables have the column
/// "Class.Value.v".
struct TabulatedFunction {
  enum class Kind {
    discrete,        ///< Each argument is rounded to the nearest index that the table has.
    spline,          ///< A natural cubic spline through evenly spaced points, and 0 outside them.
    periodic_spline  ///< The last point along each axis is the first again. They share its gradient.
  };

  struct Axis {
    int size = 0;
    double min = 0;  ///< Of a spline.
    double max = 0;
  };

  std::string name;
  Kind kind = Kind::discrete;
  std::vector<Axis> axes;
  std::vector<double> values;  ///< The first argument runs fastest.
};

/// An expression with a name.
struct ComputedValue {
  std::string name;
  std::string expression;
};

/// Terms that each have a few atoms, or groups of atoms.
struct CustomTerms {
  enum class Kind {
    bond,           ///< The variable is r.
    angle,          ///< It is theta.
    torsion,        ///< It is theta, in [-π, π].
    external,       ///< They are x, y and z, and there is `periodicdistance`.
    compound_bond,  ///< They are x1, y1, z1 and so on, and there are `distance(p1, p2)`, `angle` and `dihedral`.
    centroid_bond   ///< The same for the centres of groups, which are named g1, g2 and so on.
  };

  struct Group {
    std::vector<int> atoms;
    std::vector<double> weights{};  ///< Empty for the atoms' masses.
  };

  Kind kind = Kind::bond;
  std::string energy;
  std::vector<std::vector<int>> members;  ///< For each term, its atoms or the numbers of its groups.
  std::vector<CustomParameter> parameters{};
  std::vector<TabulatedFunction> tables{};
  bool periodic = false;
  int member_count = 0;  ///< Of each compound or centroid bond.
  std::vector<Group> groups{};

  /// How many members each term has.
  [[nodiscard]] int arity() const;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] Reach reach() const;
  void list_parameters(ParameterList& list);
  void check(const System& system) const;
  void prepare(ForceSetup& setup) const;
};

/// An energy of each pair of atoms. Its variables are r, and each parameter and computed value with 1 or 2 appended.
struct CustomNonbonded {
  /// Each atom of one set meets each other atom of the other, once.
  struct InteractionGroup {
    std::vector<int> first;
    std::vector<int> second;
  };

  std::string energy;
  std::vector<CustomParameter> parameters{};
  NonbondedMethod method = NonbondedMethod::no_cutoff;  ///< None of the Ewald sums.
  double cutoff = 1;
  std::optional<double> switching_distance{};
  bool long_range_correction = false;  ///< Counts only in a periodic system.
  std::vector<Vec<int, 2>> exclusions{};
  std::vector<InteractionGroup> interaction_groups{};  ///< With none, all atoms meet.
  std::vector<ComputedValue> computed_values{};        ///< Of one atom's parameters.
  std::vector<TabulatedFunction> tables{};

  [[nodiscard]] static std::string name() { return "CustomNonbondedForce"; }
  [[nodiscard]] Reach reach() const;
  void list_parameters(ParameterList& list);
  void check(const System& system) const;
  void prepare(ForceSetup& setup) const;
};

/// Values for each atom, each of which may use those before it, and then energies that may use them all.
struct CustomGeneralizedBorn {
  enum class Over {
    atoms,     ///< The variables are x, y, z, the parameters and the values.
    pairs,     ///< They are r, and those with 1 or 2 appended. A value is the sum over the other atom.
    all_pairs  ///< The same, excluded pairs included.
  };

  struct Value {
    std::string name;
    std::string expression;
    Over over = Over::atoms;
  };

  struct Term {
    std::string expression;
    Over over = Over::atoms;
  };

  std::vector<Value> values;
  std::vector<Term> terms;
  std::vector<CustomParameter> parameters{};
  NonbondedMethod method = NonbondedMethod::no_cutoff;  ///< None of the Ewald sums.
  double cutoff = 1;
  std::vector<Vec<int, 2>> exclusions{};
  std::vector<TabulatedFunction> tables{};

  [[nodiscard]] static std::string name() { return "CustomGBForce"; }
  [[nodiscard]] Reach reach() const;
  void list_parameters(ParameterList& list);
  void check(const System& system) const;
  void prepare(ForceSetup& setup) const;
};

}  // namespace adjoin::molecular
