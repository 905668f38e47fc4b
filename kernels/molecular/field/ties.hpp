// Parameters that share a value, such as those of one atom type.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>

namespace adjoin::molecular {
namespace detail {

struct ApplyTies {
  static constexpr const char* label = "adjoin::molecular::ties::apply";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto parameters, auto values, auto groups) const {
    if (const int group = groups[item.index()]; group >= 0) parameters.store(item.index(), values[group]);
  }
};

struct CollectTies {
  static constexpr const char* label = "adjoin::molecular::ties::collect";
  static constexpr int group_shape = 32;
  static constexpr int subgroup_width = 32;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto sums, auto gradient, auto starts, auto members) const {
    auto own = group.private_value(0.0);
    group.each([&](auto item) {
      for (Index k = starts[group.group_index()] + item.lane(); k < starts[group.group_index() + 1]; k += group_shape)
        own[item] += gradient[members[k]];
    });
    const double total = group.reduce(own);
    group.once([&] { sums.store(group.group_index(), total); });
  }
};

}  // namespace detail

class Ties {
 public:
  /// `groups` has an entry for each flat parameter: the number of its group, or -1 if it is in none.
  Ties(Queue& queue, std::span<const int> groups) : tables_(detail::tie_tables(queue, groups)) {}

  /// One more than the highest number.
  [[nodiscard]] Index group_count() const { return tables_.starts.size() - 1; }

  /// Stores each group's value in its parameters, and leaves the others alone. It may be part of a recorded program.
  template <AnyQueue Q, ArrayLike Parameters, ArrayLike Values>
  void apply(Q& queue, Parameters&& parameters, const Values& values) const {
    check(adjoin::span_of(parameters).size(), adjoin::span_of(values).size());
    adjoin::launch(queue, detail::ApplyTies{}, tables_.groups.size(), adjoin::own(parameters),
                   adjoin::read_only(values), tables_.groups);
  }

  /// Stores for each group the sum of its parameters' gradients, which has the same bits on every run.
  template <ArrayLike Sums, ArrayLike Gradient>
  void collect(Queue& queue, Sums&& sums, const Gradient& gradient) const {
    check(adjoin::span_of(gradient).size(), adjoin::span_of(sums).size());
    adjoin::launch(queue, detail::CollectTies{}, group_count() * detail::CollectTies::group_shape, sums,
                   adjoin::read_only(gradient), tables_.starts, tables_.members);
  }

 private:
  void check(Index parameters, Index groups) const {
    adjoin::require_size("adjoin::molecular::Ties", "the array of parameters", parameters, tables_.groups.size());
    adjoin::require_size("adjoin::molecular::Ties", "the array of groups", groups, group_count());
  }

  detail::TieTables tables_;
};

}  // namespace adjoin::molecular
