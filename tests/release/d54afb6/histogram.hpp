// A histogram that each group first counts in local memory, with atomics.
#pragma once

#include <adjoin/kernel.hpp>

struct Histogram {
  static constexpr int group_shape = 256;
  static constexpr int values_per_group = adjoin::on_gpu ? 1 << 14 : 1 << 18;

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto counts, auto values, auto own_counts) const {
    const auto bins = static_cast<int>(counts.size());
    const adjoin::Index first = group.group_index() * values_per_group;
    const auto count = static_cast<int>(adjoin::min(values.size() - first, values_per_group));
    group.each_of(bins, [&](int bin) { own_counts.store(bin, 0); });
    group.each_of(count, [&](int k) { own_counts.add(values[first + k], 1); });
    group.each_of(bins, [&](int bin) { counts.add(bin, own_counts[bin]); });
  }
};

inline void histogram(adjoin::Queue& queue, adjoin::Span<unsigned> counts, adjoin::Span<const int> values) {
  constexpr int per_group = Histogram::values_per_group;
  adjoin::clear(queue, counts);
  adjoin::launch(queue, Histogram{}, (values.size() + per_group - 1) / per_group * Histogram::group_shape, counts,
                 values, adjoin::local<unsigned>(counts.size()));
}
