// Which parameters a fit changes, and which of them share a value.
//
// `choose_groups` makes the `Group`s, from a file (group_file.cpp) and from the types of terms (types.hpp), and gives
// each the limits of its kind (kinds.hpp). Read it first, and then parameter_map.hpp and sums.hpp.
#pragma once

#include <adjoin/fit/common/context.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <map>

namespace adjoin::fit::detail {

// A molecule's flat parameters, with their columns.
struct Parameters {
  explicit Parameters(const molecular::System& system);

  // Null unless the System has terms of that name.
  [[nodiscard]] const molecular::Column* find(std::string_view name) const;
  [[nodiscard]] std::span<const double> values_of(std::string_view name) const;

  // If the term cannot be fitted, returns the reason as the end of a sentence.
  [[nodiscard]] std::optional<std::string_view> why_not_adjustable(std::string_view name, Index term) const;

  std::vector<molecular::Column> columns;
  std::vector<double> values;
  // For each place that holds the last point along an axis of a periodic table, that of the entry which it repeats.
  std::map<Index, Index> repeats;
};

// The end of an error message, which lists the parameters that the molecules have.
std::string parameter_choices(std::span<const Parameters> parameters);

// The groups of `Options::groups_path`, with only their names and members. Throws `io::FileError`.
std::vector<Group> read_groups(const Context& context, std::span<const Parameters> parameters);

// Throws `SelectionError` for a bad choice in the options, and `io::FileError` for a bad file of groups.
std::vector<Group> choose_groups(const Context& context, std::span<const Parameters> parameters);

}  // namespace adjoin::fit::detail
