// Finds the parameters that follow the fitted ones, and applies both.
#include <adjoin/fit/parameters/parameter_map.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::fit::detail {
namespace {

using molecular::Column;
using molecular::System;
using Rule = Follower::Rule;

// Force fields scale their 1-4 pairs by a multiple of 0.05, or by Amber's 1 / 1.2. Any other ratio is taken as a sign
// that the pair has values of its own.
bool is_usual_scale(double ratio) {
  const auto is_near = [&](double scale) { return std::abs(ratio - scale) < 1e-4 * scale; };
  return ratio < 1.01 && (is_near(std::round(ratio * 20) / 20) || is_near(1 / 1.2));
}

class FollowerFinder {
 public:
  FollowerFinder(const System& system, const Parameters& parameters, ParameterMap& map)
      : system_(&system), parameters_(&parameters), map_(&map), group_of_(map.group_of_each()) {}

  // The weights that are not fitted share equally what the fitted ones leave of the sum.
  void add_weights() {
    for (const std::vector<Index>& weights : summed_weights(*system_)) {
      std::vector<Index> fitted;
      std::ranges::copy_if(weights, std::back_inserter(fitted), [&](Index place) { return group_of_[place] >= 0; });
      if (fitted.size() == weights.size()) continue;
      const double share = 1 / static_cast<double>(weights.size() - fitted.size());
      double start = 0;
      for (const Index place : fitted) start += initial(place);
      for (const Index place : weights) add({place, Rule::linear, fitted, -share, initial(place) + share * start});
    }
  }

  void add_repeats() {
    for (const auto& [place, original] : parameters_->repeats) add({place, Rule::linear, {original}, 1});
  }

  void add_exceptions() {
    Index first_atom = 0;
    Index first_exception = 0;
    for (const molecular::Nonbonded* force : molecular::detail::all_nonbonded(*system_)) {
      double charge_scale = 0;
      std::vector<Follower> uncharged;
      for (Index k = 0; k < std::ssize(force->exceptions.terms); ++k) {
        const auto [charges, sigma, epsilon] = force->exceptions.terms[k];
        if (charges == 0 && epsilon == 0) continue;
        const auto follower = [&](const std::string& attribute, Rule rule, double scale) {
          const Index particles = parameters_->find("NonbondedForce.Particle." + attribute)->first + first_atom;
          const auto [i, j] = force->exceptions.atoms[k].components;
          return Follower{parameters_->find("NonbondedForce.Exception." + attribute)->first + first_exception + k,
                          rule,
                          {particles + i, particles + j},
                          scale};
        };
        const auto& first = force->particles[force->exceptions.atoms[k][0]];
        const auto& second = force->particles[force->exceptions.atoms[k][1]];
        if (const double ratio = charges / (first.charge * second.charge); is_usual_scale(ratio))
          add(follower("q", Rule::product, charge_scale = ratio));
        if (charges == 0 && first.charge * second.charge == 0) uncharged.push_back(follower("q", Rule::product, 0));
        if (const double ratio = sigma / (first.sigma + second.sigma); std::abs(ratio - 0.5) < 1e-5)
          add(follower("sig", Rule::linear, ratio));
        if (const double ratio = epsilon / std::sqrt(first.epsilon * second.epsilon); is_usual_scale(ratio))
          add(follower("eps", Rule::root_of_product, ratio));
      }
      // A pair with a charge of 0 does not show its scale, and takes that of the others.
      for (Follower& follower : uncharged) {
        follower.scale = charge_scale;
        add(follower);
      }
      first_atom += system_->atom_count();
      first_exception += std::ssize(force->exceptions.terms);
    }
  }

  // An implicit solvent has a copy of the charges.
  void add_copies_of_charges() {
    const std::span<const double> charges = parameters_->values_of("NonbondedForce.Particle.q");
    if (std::ranges::all_of(charges, [](double charge) { return charge == 0; })) return;
    const Index first = parameters_->find("NonbondedForce.Particle.q")->first;
    for (const Column& column : parameters_->columns) {
      if (column.name.find("GB") == std::string::npos ||
          !std::ranges::equal(parameters_->values_of(column.name), charges))
        continue;
      for (Index atom = 0; atom < column.count; ++atom) add({column.first + atom, Rule::linear, {first + atom}, 1});
    }
  }

 private:
  [[nodiscard]] double initial(Index place) const { return map_->initial[place]; }

  void add(Follower follower) {
    const auto is_fitted = [&](Index place) { return group_of_[place] >= 0; };
    if (!is_fitted(follower.parameter) && std::ranges::any_of(follower.sources, is_fitted))
      map_->followers.push_back(std::move(follower));
  }

  const System* system_;
  const Parameters* parameters_;
  ParameterMap* map_;
  std::vector<Index> group_of_;
};

}  // namespace

void ParameterMap::apply(const std::function<double(Index)>& value_of_group, std::span<double> parameters) const {
  std::ranges::copy(initial, parameters.begin());
  for (const auto& [parameter, slot] : members) parameters[parameter] = value_of_group(groups[slot]);
  for (const auto& [parameter, rule, sources, scale, offset] : followers) {
    // Rounding must not change a follower whose sources have stayed.
    if (std::ranges::all_of(sources, [&](Index source) { return parameters[source] == initial[source]; })) continue;
    double combined = rule == Rule::linear ? 0 : 1;
    for (const Index source : sources)
      combined = rule == Rule::linear ? combined + parameters[source] : combined * parameters[source];
    parameters[parameter] = offset + scale * (rule == Rule::root_of_product ? std::sqrt(combined) : combined);
  }
}

void ParameterMap::pull_back(std::span<const double> parameters, std::span<const double> gradient,
                             std::span<double> by_slots) const {
  std::vector<double> through_followers(followers.empty() ? 0 : parameters.size());
  for (const auto& [parameter, rule, sources, scale, offset] : followers) {
    for (std::size_t k = 0; k < sources.size(); ++k) {
      double slope = scale;
      if (rule == Rule::product) slope *= parameters[sources[1 - k]];
      if (rule == Rule::root_of_product) slope *= std::sqrt(parameters[sources[1 - k]] / parameters[sources[k]]) / 2;
      through_followers[sources[k]] += slope * gradient[parameter];
    }
  }
  for (const auto& [parameter, slot] : members)
    by_slots[slot] += gradient[parameter] + (followers.empty() ? 0 : through_followers[parameter]);
}

std::vector<Index> ParameterMap::group_of_each() const {
  std::vector<Index> all(initial.size(), -1);
  for (const auto& [parameter, slot] : members) all[parameter] = groups[slot];
  return all;
}

bool ParameterMap::may_change(const Column& column) const {
  const auto is_inside = [&](const auto& entry) {
    return entry.parameter >= column.first && entry.parameter < column.first + column.count;
  };
  return std::ranges::any_of(members, is_inside) || std::ranges::any_of(followers, is_inside);
}

std::vector<std::vector<Index>> summed_weights(const System& system) {
  using Kind = molecular::VirtualSite::Kind;
  const auto places = molecular::detail::weight_places(system);
  std::vector<std::vector<Index>> sets;
  for (std::size_t k = 0; k < places.size(); ++k) {
    const molecular::VirtualSite& site = system.virtual_sites[k];
    const auto add = [&](std::size_t first, std::size_t stride, double proper_sum) {
      std::vector<Index> set;
      double sum = 0;
      for (std::size_t w = first; w < site.weights.size(); w += stride) {
        set.push_back(places[k][w]);
        sum += site.weights[w];
      }
      if (std::abs(sum - proper_sum) < 1e-5) sets.push_back(set);
    };
    if (site.kind == Kind::two_particle_average || site.kind == Kind::three_particle_average) add(0, 1, 1);
    for (std::size_t axis = 0; axis < 3 && site.kind == Kind::local_coordinates; ++axis)
      add(3 + axis, 3, axis == 0 ? 1 : 0);
  }
  return sets;
}

std::vector<ParameterMap> make_maps(const Context& context, std::span<const Parameters> parameters,
                                    std::span<const Group> groups) {
  std::vector<ParameterMap> maps(parameters.size());
  for (Index g = 0; g < std::ssize(groups); ++g) {
    for (const auto& [molecule, column, numbers] : groups[g].members) {
      ParameterMap& map = maps[molecule];
      if (map.groups.empty() || map.groups.back() != g) map.groups.push_back(g);
      const Index first = parameters[molecule].find(column)->first;
      for (const Index term : numbers) map.members.push_back({first + term, std::ssize(map.groups) - 1});
    }
  }
  for (std::size_t molecule = 0; molecule < maps.size(); ++molecule) {
    maps[molecule].initial = parameters[molecule].values;
    FollowerFinder finder(context.molecules[molecule].system, parameters[molecule], maps[molecule]);
    finder.add_weights();
    finder.add_repeats();
    if (context.options.fixed_exceptions) continue;
    finder.add_exceptions();
    finder.add_copies_of_charges();
  }
  return maps;
}

SplitSystem split(const System& system, const ParameterMap& map) {
  SplitSystem parts{.varying = system, .fixed = system, .map = map};
  const std::vector<Column> columns = molecular::parameter_columns(system);
  // The weights of virtual sites, which the System itself owns, may change any term, and so may a global parameter.
  const auto varies = [&](std::string_view owner) {
    return std::ranges::any_of(columns, [&](const Column& column) {
      return (column.name.starts_with(owner) || column.name.starts_with("System.") ||
              column.name.starts_with("Global.")) &&
             map.may_change(column);
    });
  };
  const auto assign = [&](std::string_view owner, auto kind) {
    (varies(owner) ? parts.fixed : parts.varying).*kind = {};
  };
  assign("HarmonicBondForce.", &System::bonds);
  assign("HarmonicAngleForce.", &System::angles);
  assign("PeriodicTorsionForce.", &System::torsions);
  assign("RBTorsionForce.", &System::rb_torsions);
  assign("CMAPTorsionForce.", &System::cmap);
  assign("NonbondedForce.", &System::nonbonded);
  assign("GBSAOBCForce.", &System::implicit_solvent);
  assign("NonbondedForce.", &System::more_nonbonded);
  std::erase_if(parts.fixed.forces, [&](const molecular::AnyForce& force) { return varies(force.name() + '.'); });
  std::erase_if(parts.varying.forces, [&](const molecular::AnyForce& force) { return !varies(force.name() + '.'); });

  std::vector<Index> new_place(map.initial.size());
  for (const Column& column : molecular::parameter_columns(parts.varying)) {
    const auto first = new_place.begin() + molecular::detail::first_of(columns, column.name);
    std::iota(first, first + column.count, column.first);
  }
  parts.map.initial = molecular::parameters_of(parts.varying);
  for (ParameterMap::Member& member : parts.map.members) member.parameter = new_place[member.parameter];
  for (Follower& follower : parts.map.followers) {
    follower.parameter = new_place[follower.parameter];
    for (Index& source : follower.sources) source = new_place[source];
  }
  return parts;
}

}  // namespace adjoin::fit::detail
