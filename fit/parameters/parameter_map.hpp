// From the values of the groups to one molecule's flat parameters, and back for a gradient.
#pragma once

#include <adjoin/fit/parameters/groups.hpp>

namespace adjoin::fit::detail {

// A parameter that is not fitted itself, but follows from some that are.
struct Follower {
  enum class Rule {
    linear,           // offset + scale times the sum of the sources
    product,          // scale times the product of two
    root_of_product,  // scale times the root of that
  };

  Index parameter;
  Rule rule;
  std::vector<Index> sources;
  double scale;
  double offset = 0;
};

struct ParameterMap {
  struct Member {
    Index parameter;
    Index slot;
  };

  std::vector<double> initial;
  std::vector<Index> groups;  // Those that the molecule has. A group's place in this list is its slot.
  std::vector<Member> members;
  std::vector<Follower> followers;

  void apply(const std::function<double(Index)>& value_of_group, std::span<double> parameters) const;

  // Adds to the gradient of each slot. `parameters` is what `apply` gave.
  void pull_back(std::span<const double> parameters, std::span<const double> gradient,
                 std::span<double> by_slots) const;

  // For each parameter its group, or -1.
  [[nodiscard]] std::vector<Index> group_of_each() const;

  [[nodiscard]] bool may_change(const molecular::Column& column) const;
};

// One for each molecule.
std::vector<ParameterMap> make_maps(const Context& context, std::span<const Parameters> parameters,
                                    std::span<const Group> groups);

// The sets of a virtual site's weights whose sum must stay 1, or 0 for an axis, as places in the flat parameters. A set
// that starts with another sum is not among them.
std::vector<std::vector<Index>> summed_weights(const molecular::System& system);

// A System as the sum of two: the kinds of term that the map changes, and the rest, which is evaluated only once.
struct SplitSystem {
  molecular::System varying;
  molecular::System fixed;
  ParameterMap map;  // For the varying part.
};

SplitSystem split(const molecular::System& system, const ParameterMap& map);

}  // namespace adjoin::fit::detail
