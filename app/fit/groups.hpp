// Which parameters a fit changes, and which of them share a value.
#pragma once

#include <adjoin/kernels/molecular/system/parameters.hpp>

#include "../commands.hpp"

namespace adjoin::app {

struct Interval {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool surrounds(double value) const { return lower < value && value < upper; }
};

// Terms that have one value of an attribute between them.
struct Group {
  std::string column;
  std::vector<Index> terms;
  double start = 0;
  Interval found;  // The least and the greatest of its terms' values in the System.
  Interval bounds;
  double longest_step = 0;  // Keeps a group with next to no effect from being sent far away. 0 is no limit.

  // The part of the bounds that a search may reach from a value before it looks at the curvature again.
  [[nodiscard]] Interval trusted_from(double value) const;
};

// Throws UsageError for a bad name in the options, and FileError for a bad file of groups.
std::vector<Group> choose_groups(const molecular::System& system, const FitOptions& options);

// A parameter's place in a system's flat vector, and its group.
struct Member {
  Index place;
  Index group;
};

std::vector<Member> members_of(const molecular::System& system, std::span<const Group> groups);

// The kinds of term that the groups change, and the others, which a fit need evaluate only once.
struct Parts {
  molecular::System varying;
  molecular::System fixed;
};

Parts split(const molecular::System& system, std::span<const Group> groups);

}  // namespace adjoin::app
