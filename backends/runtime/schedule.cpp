// Checks the range of a launch, and chooses its groups and workers.
#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <adjoin/backends/runtime/schedule.hpp>
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <limits>

namespace adjoin::detail {
namespace {

constexpr Index most_items = Index{1} << 62;
constexpr int default_group_size = 256;

// The product, or `most_items + 1` if it is larger.
Index bounded_product(std::span<const Index> factors) {
  if (std::ranges::find(factors, 0) != factors.end()) return 0;
  Index product = 1;
  for (const Index factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product > most_items) return most_items + 1;
  }
  return product;
}

Index checked_item_count(const std::string& label, std::span<const Index> extents) {
  if (const Index least = std::ranges::min(extents); least < 0) {
    throw LaunchError(fmt::format("{}: the range ({}) has the negative extent {}; the least is 0", label,
                                  fmt::join(extents, ", "), least),
                      least, 0);
  }
  const Index items = bounded_product(extents);
  if (items > most_items) {
    throw LaunchError(
        fmt::format("{}: the range ({}) has more than {} items", label, fmt::join(extents, ", "), most_items), items,
        most_items);
  }
  return items;
}

void check_requested(const std::string& label, std::span<const Index> requested, std::span<const int> fixed) {
  if (const Index least = std::ranges::min(requested); least < 1) {
    throw LaunchError(
        fmt::format("{}: groups of ({}) have the extent {}; the least is 1", label, fmt::join(requested, ", "), least),
        least, 1);
  }
  if (!fixed.empty()) {
    const auto [asked, allowed] = std::ranges::mismatch(requested, fixed);
    if (asked != requested.end()) {
      throw LaunchError(fmt::format("{}: groups of ({}) were asked for, and the kernel fixes ({})", label,
                                    fmt::join(requested, ", "), fmt::join(fixed, ", ")),
                        *asked, *allowed);
    }
  }
  if (const Index size = bounded_product(requested); size > max_group_size) {
    throw_group_too_large(label, size, max_group_size);
  }
}

// Fills the last dimension first, since neighbouring items should touch neighbouring memory. Sizes are powers of two,
// which tree reductions in users' kernels count on.
void choose_shape(Index size, std::span<const Index> extents, std::span<int> shape) {
  for (std::size_t d = shape.size(); d-- > 0;) {
    const auto wanted = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(extents[d])));
    shape[d] = static_cast<int>(std::min(size, wanted));
    size /= shape[d];
  }
}

// On the host a group of plain items is only a loop: long, but not so long that threads stay idle.
Index chosen_size(const Queue& queue, const GroupNeeds& needs, Index items) {
  if (on_gpu || needs.phased) return default_group_size;
  const Index share = items / (Index{8} * queue.info().compute_units);
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(share, 1, max_group_size))));
}

}  // namespace

// With 31 more bits than the divisor has, the error of rounding the reciprocal up stays below one step of the quotient.
Divisor::Divisor(Index divisor) {
  if (divisor < 1 || divisor >> 31 != 0) return;
  shift = 31 + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
  multiplier = static_cast<std::uint32_t>(ceil_div(Index{1} << shift, divisor));
}

Index plan_groups(const Queue& queue, const std::string& label, const GroupNeeds& needs, std::span<const Index> extents,
                  std::span<const Index> requested_shape, std::span<int> shape, std::span<Index> groups) {
  QueueAccess::require_not_lent(queue, label.c_str());
  const Index items = checked_item_count(label, extents);
  if (!requested_shape.empty()) {
    check_requested(label, requested_shape, needs.fixed_shape);
    std::ranges::transform(requested_shape, shape.begin(), [](Index extent) { return static_cast<int>(extent); });
  } else if (!needs.fixed_shape.empty()) {
    std::ranges::copy(needs.fixed_shape, shape.begin());
  } else {
    choose_shape(chosen_size(queue, needs, items), extents, shape);
  }
  for (std::size_t d = 0; d < extents.size(); ++d) groups[d] = ceil_div(extents[d], shape[d]);
  return bounded_product(groups);
}

Schedule plan_workers(const Queue& queue, const std::string& label, const GroupNeeds& needs, const Resources& resources,
                      Index group_count, int group_size) {
  const DeviceInfo& device = queue.info();
  if (const Index limit = device.max_local_bytes / needs.groups_per_worker; resources.local_bytes > limit) {
    throw LaunchError(fmt::format("{}: each group asks for {} bytes of local memory, and the limit is {}", label,
                                  resources.local_bytes, limit),
                      resources.local_bytes, limit);
  }
  Schedule schedule{.local_bytes = static_cast<int>(resources.local_bytes) * needs.groups_per_worker};
  Index most_workers = device.compute_units;
  if (on_gpu) {
    schedule.threads = round_up(group_size * needs.groups_per_worker, native_subgroup_width);
    // Sums end in one atomic for each worker, so fewer workers take more groups. HIP counts threads in 32 bits.
    most_workers =
        resources.sums ? Index{32} * device.compute_units : std::numeric_limits<int>::max() / schedule.threads;
  }
  if (on_gpu) {
    // Taking groups in turn pays only once the device is full several times over.
    const Index wanted = group_count / needs.groups_per_worker / needs.groups_in_turn + 1;
    most_workers = std::min(most_workers, std::max(wanted, Index{32} * device.compute_units));
  }
  const int default_per_unit = resources.scratch_bytes > 0 ? 4 : 0;
  if (const int per_unit = resources.workers_per_unit > 0 ? resources.workers_per_unit : default_per_unit;
      on_gpu && per_unit > 0) {
    most_workers = Index{per_unit} * device.compute_units;
  }
  if (resources.scratch_bytes > 0) {
    const Index budget = std::min(device.memory_bytes / scratch_share, resources.most_scratch_bytes);
    most_workers = std::clamp<Index>(budget / resources.scratch_bytes / schedule.threads, 1, most_workers);
  }
  schedule.workers = static_cast<int>(std::min(ceil_div(group_count, needs.groups_per_worker), most_workers));
  return schedule;
}

void throw_group_too_large(const std::string& label, Index requested, Index limit) {
  throw LaunchError(fmt::format("{}: groups of {} items were asked for, and the limit for this kernel is {}", label,
                                requested, limit),
                    requested, limit);
}

std::string joined(std::string_view first, std::string_view second) { return std::string(first).append(second); }

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         &std::free);
  return name ? name.get() : type.name();
}

std::span<const Fault> language_faults() {
  static constexpr std::array faults{
      fault<IndexError>("index {0} is out of bounds in dimension {1}, which has extent {2}"),
      fault<KernelError>("an argument marked own() was used at index {0} by the item with index {1}"),
      fault<KernelError>("an array was written outside a phase; write inside group.each or group.once"),
      fault<KernelError>("a field of an element with derivatives was assigned to, as in a[i].x = v; copy the element, "
                         "change the copy, and assign that whole"),
  };
  return faults;
}

}  // namespace adjoin::detail
