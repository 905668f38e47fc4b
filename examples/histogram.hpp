// A histogram that each group first counts in local memory, with atomics.
#pragma once

#include <adjoin/kernel.hpp>

struct Histogram {
  static constexpr int group_shape = 256;
  static constexpr int values_per_item = 64;

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto counts, auto values, auto own_counts) const {
    group.each([&](auto item) {
      for (int bin = item.local_index(); bin < counts.size(); bin += group_shape) own_counts.store(bin, 0);
    });
    const adjoin::Index first = group.group_index() * group_shape * values_per_item;
    const auto count = static_cast<int>(adjoin::min(values.size() - first, group_shape * values_per_item));
    group.each([&](auto item) {
      for (int k = item.local_index(); k < count; k += group_shape) own_counts.add(values[first + k], 1);
    });
    group.each([&](auto item) {
      for (int bin = item.local_index(); bin < counts.size(); bin += group_shape) counts.add(bin, own_counts[bin]);
    });
  }
};

inline void histogram(adjoin::Queue& queue, adjoin::Span<unsigned> counts, adjoin::Span<const int> values) {
  constexpr int per_group = Histogram::group_shape * Histogram::values_per_item;
  adjoin::clear(queue, counts);
  adjoin::launch(queue, Histogram{}, (values.size() + per_group - 1) / per_group * Histogram::group_shape, counts,
                 values, adjoin::local<unsigned>(counts.size()));
}
