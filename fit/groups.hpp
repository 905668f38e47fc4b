// Which parameters a fit changes, and which of them share a value.
#pragma once

#include <adjoin/core/error.hpp>
#include <adjoin/fit/options.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <limits>

namespace adjoin::fit {

struct Interval {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool strictly_contains(double value) const { return lower < value && value < upper; }
};

// Terms that share one fitted value of a parameter, such as the force constant of all C-H bonds.
struct Group {
  std::string column;        // The parameter, as "Class.Element.attribute".
  std::vector<Index> terms;  // They are counted from 0, in the System's order.
  double start = 0;          // The mean of the terms' values in the System.
  Interval initial_range;    // The least and the greatest of those values.
  Interval bounds;
  double max_step = 0;  // Keeps a group with almost no effect from being sent far away. 0 means no limit.

  // The part of the bounds that the search may reach from this value before it estimates the curvature again.
  [[nodiscard]] Interval trust_region(double value) const;
};

// `Options::parameters` cannot be fitted. The cause lets a client word the message in terms of its own interface.
class SelectionError : public ArgumentError {
 public:
  enum class Cause { nothing_selected, unknown_parameter, no_adjustable_term };

  SelectionError(Cause cause, const std::string& message) : ArgumentError(message), cause_(cause) {}

  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// The end of an error message, which lists the parameters of the System.
std::string parameter_choices(const molecular::System& system);

// Throws `SelectionError` for a bad choice in the options, and `io::FileError` for a bad file of groups.
std::vector<Group> choose_groups(const molecular::System& system, const Options& options);

// Links one element of a System's flat vector of parameters to the group that gives it its value.
struct Member {
  Index parameter;
  Index group;
};

std::vector<Member> members_of(const molecular::System& system, std::span<const Group> groups);

// A System as the sum of two: the kinds of term that the groups change, and the rest, which is evaluated only once.
struct SplitSystem {
  molecular::System varying;
  molecular::System fixed;
};

SplitSystem split(const molecular::System& system, std::span<const Group> groups);

}  // namespace adjoin::fit
