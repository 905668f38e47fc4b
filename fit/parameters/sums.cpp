// The sums are linear equations C x = b in the groups' values. The nearest solution is x + Cᵀ (C Cᵀ)⁻¹ (b - C x). A
// value that this takes beyond a bound is pinned there, and the rest are moved again.
#include <fmt/format.h>

#include <Eigen/SparseCholesky>
#include <adjoin/fit/common/chemistry.hpp>
#include <adjoin/fit/parameters/sums.hpp>
#include <map>

namespace adjoin::fit::detail {
namespace {

using Sparse = Eigen::SparseMatrix<double>;

// How often each group occurs in a sum.
using Counts = std::map<Index, double>;

// Files round their charges, so equations that are the same in theory may differ by a little.
constexpr double tolerance = 1e-3;

class Equations {
 public:
  // Many molecules of a solvent give the same equation.
  void add(std::span<const Index> places, const ParameterMap& map, std::span<const Index> group_of) {
    Counts counts;
    double sum = 0;
    for (const Index place : places) {
      if (group_of[place] < 0) continue;
      ++counts[group_of[place]];
      sum += map.initial[place];
    }
    if (!counts.empty()) rows.try_emplace({counts, std::round(sum / tolerance)}, sum);
  }

  std::map<std::pair<Counts, double>, double> rows;
};

void add_charges(Equations& equations, Context& context, Index molecule, const Parameters& parameters,
                 const ParameterMap& map) {
  const molecular::Column* const column = parameters.find("NonbondedForce.Particle.q");
  if (column == nullptr || !map.may_change(*column) || context.options.free_charges) return;
  const std::vector<Index> group_of = map.group_of_each();
  const std::vector<int> roots = molecules_of_atoms(context.molecules[molecule].system);
  const Index atoms = std::ssize(roots);
  std::map<Index, std::vector<Index>> places;
  for (Index k = 0; k < column->count; ++k) places[k / atoms * atoms + roots[k % atoms]].push_back(column->first + k);
  bool has_warned = context.first_with_name[molecule] != molecule;
  for (const auto& [root, own] : places) {
    equations.add(own, map, group_of);
    double charge = 0;
    for (const Index place : own) charge += map.initial[place];
    if (std::abs(charge - std::round(charge)) < 0.01 || std::exchange(has_warned, true)) continue;
    context.warn(
        fmt::format("{}: the molecule of atom {} has a charge of {:.4f}, which the fit keeps; {} lets it change",
                    context.molecules[molecule].name, root % atoms, charge, context.option("free_charges")));
  }
}

}  // namespace

struct Sums::State {
  Sparse all;
  Eigen::VectorXd targets;
  std::vector<Interval> bounds;
  Eigen::VectorXd is_free;  // 0 for a pinned value, and otherwise 1.
  Sparse free;              // Without the columns of those.
  Eigen::SimplicialLDLT<Sparse> factors;

  // The equations may depend on one another, so the matrix is shifted a little. Repeating the step removes that error.
  void factorize() {
    free = all * is_free.asDiagonal();
    factors.setShift(1e-7);
    factors.compute(free * free.transpose());
  }

  void move_toward(const Eigen::VectorXd& sums, Eigen::Map<Eigen::VectorXd>& x) const {
    for (int round = 0; round < 3; ++round) x += free.transpose() * factors.solve(sums - all * x);
  }
};

Sums::Sums(Context& context, std::span<const Parameters> parameters, std::span<const ParameterMap> maps,
           std::span<const Group> groups) {
  Equations equations;
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
    add_charges(equations, context, molecule, parameters[molecule], maps[molecule]);
    const std::vector<Index> group_of = maps[molecule].group_of_each();
    for (const std::vector<Index>& weights : summed_weights(context.molecules[molecule].system)) {
      if (std::ranges::all_of(weights, [&](Index place) { return group_of[place] >= 0; }))
        equations.add(weights, maps[molecule], group_of);
    }
  }
  if (equations.rows.empty()) return;
  state_ = std::make_shared<State>();
  State& state = *state_;
  std::vector<Eigen::Triplet<double, Index>> entries;
  state.targets.resize(std::ssize(equations.rows));
  for (Index row = 0; const auto& [key, sum] : equations.rows) {
    for (const auto& [group, count] : key.first) entries.emplace_back(row, group, count);
    state.targets[row++] = sum;
  }
  state.all.resize(state.targets.size(), std::ssize(groups));
  state.all.setFromTriplets(entries.begin(), entries.end());
  state.is_free.setOnes(std::ssize(groups));
  state.factorize();
  std::vector<double> values;
  for (const Group& group : groups) {
    state.bounds.push_back(group.bounds);
    values.push_back(group.value);
  }
  if (!restore(values)) {
    throw SelectionError(
        SelectionError::Cause::no_adjustable_term,
        fmt::format("no values of the groups, within their bounds, keep the charge of each molecule and the sum "
                    "of each virtual site's weights; {} lets the charges change",
                    context.option("free_charges")));
  }
  // What rounding has left of a contradiction would otherwise be chased in every step.
  state.targets = state.all * Eigen::VectorXd::Map(values.data(), std::ssize(values));
}

bool Sums::restore(std::span<double> values) {
  if (is_empty()) return true;
  State& state = *state_;
  Eigen::Map<Eigen::VectorXd> x(values.data(), std::ssize(values));
  bool has_changed = state.is_free.minCoeff() == 0;
  state.is_free.setOnes();
  do {
    if (std::exchange(has_changed, false)) state.factorize();
    if ((state.targets - state.all * x).lpNorm<Eigen::Infinity>() > 1e-14) state.move_toward(state.targets, x);
    for (Index g = 0; g < x.size(); ++g) {
      const auto [lower, upper] = state.bounds[g];
      if (!(x[g] < lower || x[g] > upper)) continue;
      x[g] = std::clamp(x[g], lower, upper);
      state.is_free[g] = 0;
      has_changed = true;
    }
  } while (has_changed);
  return (state.targets - state.all * x).lpNorm<Eigen::Infinity>() < tolerance;
}

void Sums::project(std::span<double> vector) const {
  if (is_empty()) return;
  Eigen::Map<Eigen::VectorXd> x(vector.data(), std::ssize(vector));
  x = x.cwiseProduct(state_->is_free);
  state_->move_toward(Eigen::VectorXd::Zero(state_->targets.size()), x);
}

}  // namespace adjoin::fit::detail
