// Finds a call's generated adjoint, and plans the passes that run it.
#include <fmt/format.h>

#include <adjoin/ad/generated/adjoint.hpp>
#include <adjoin/ad/generated/markers.hpp>
#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

namespace adjoin::detail {
namespace {

constexpr Index word_bytes = 4;
constexpr Index first_guess_of_words = 64;
constexpr Index most_words = Index{1} << 31;  // A record holds a position in the log as one word.

// A GPU keeps copies of shadows in local memory, which is taken from its cache.
constexpr Index most_local_bytes = 16384;

// A launch refuses far less. The bound keeps the sum over a call's local arrays from overflowing.
constexpr Index most_bytes_asked = Index{1} << 55;

// On the host a locked add costs about as much as zeroing and summing this many elements of a copy.
constexpr Index elements_per_locked_add = 10;

// The blocks for each multiprocessor where they have work of their own at the start or the end, or a stack. Twelve fill
// whole waves whether 1, 2, 3, 4 or 6 fit at once. With many totals at most two fit.
constexpr int lasting_workers = 12;
constexpr int many_totals = 32;
constexpr int workers_with_many_totals = 2;

Index product_of(auto factors) { return std::accumulate(factors.begin(), factors.end(), Index{1}, std::multiplies{}); }

Index bytes_of(const ArraySlot& array) { return array.end - array.begin; }

// An adjoint needs more registers than its kernel, so the kernel's groups may not fit a multiprocessor. Smaller ones
// also leave fewer registers unused. An adjoint with a stack has a fixed number of groups, and needs their threads.
void shrink_groups(AdjointCall& call, bool has_stack) {
  const int largest_group = has_stack ? 256 : 128;
  call.group_count = 1;
  for (std::size_t d = 0; d < call.extents.size(); ++d) {
    int& extent = call.group_shape[d];
    while (extent > 1 && product_of(call.group_shape) > largest_group) extent = ceil_div(extent, 2);
    call.group_count *= ceil_div(call.extents[d], extent);
  }
}

class Planner {
 public:
  Planner(Queue& queue, const GeneratedAdjoint& adjoint, const AdjointCall& call)
      : queue_(queue),
        adjoint_(adjoint),
        call_(call),
        items_(product_of(call.extents)),
        group_size_(static_cast<int>(product_of(call.group_shape))),
        budget_(queue.info().memory_bytes / scratch_share) {
    resources_.sums = adjoint.total_count > 0;
    if (adjoint.record_words > 0) resources_.workers_per_unit = lasting_workers;
    for (ArraySlot& array : call.arrays) {
      if (array.local_bytes == 0) continue;
      array.copy_offset = resources_.local_bytes;
      resources_.local_bytes += round_up(std::min(array.local_bytes, most_bytes_asked), local_alignment);
    }
    for (std::size_t k = 0; k < call.arrays.size(); ++k) {
      if (adjoint.uses[k].adds_per_item > 0) choose_route(call.arrays[k], adjoint.uses[k], call.is_aliased[k]);
    }
    if (adjoint.total_count > many_totals) resources_.workers_per_unit = workers_with_many_totals;
  }

  // What the last call needed, unless that would keep part of the device idle.
  Allowance first_allowance() const {
    Index words = adjoint_.history->words.load(std::memory_order_relaxed);
    if (words * word_bytes * threads_per_worker() * workers(lasting_workers) > budget_) words = 0;
    return {
        .words = adjoint_.record_words == 0 ? 0 : std::max({words, first_guess_of_words, Index{adjoint_.record_words}}),
        .repeated_stores = adjoint_.history->repeated_stores.load(std::memory_order_relaxed)};
  }

  // Runs the items for which `allowance` is enough and `earlier` was not.
  void run(const Allowance& allowance, const Allowance& earlier) {
    const int members = static_cast<int>(on_gpu && !call_.is_phased ? group_size_ : threads_per_worker());
    const Index stack_bytes = allowance.words * word_bytes;
    const Index affordable = budget_ / std::max(stack_bytes, Index{1});
    const int threads = call_.is_phased ? members : static_cast<int>(std::clamp<Index>(affordable, 1, members));
    Resources resources = resources_;
    resources.scratch_bytes = round_up(ceil_div(stack_bytes * threads, threads_per_worker()), 64);
    std::vector<ArraySlot> with_copies;
    for (int first = 0; first < members; first += threads) {
      adjoint_.launch(queue_, {.label = call_.label,
                               .payload = call_.payload,
                               .arrays = make_working_copies(allowance, with_copies),
                               .extents = call_.extents,
                               .origin = call_.origin,
                               .group_shape = call_.group_shape,
                               .resources = resources,
                               .allowance = allowance,
                               .earlier = earlier,
                               .first_thread = first,
                               .threads = threads});
    }
  }

 private:
  Index threads_per_worker() const {
    return on_gpu ? round_up(group_size_ * call_.groups_per_worker, native_subgroup_width) : 1;
  }

  Index workers(int per_unit) const {
    return std::min(ceil_div(call_.group_count, call_.groups_per_worker),
                    Index{queue_.info().compute_units} * (on_gpu ? per_unit : 1));
  }

  void choose_route(ArraySlot& array, const ArrayUse& use, bool is_aliased) {
    if (array.data == nullptr && array.local_bytes == 0) {
      array.route = Route::none;
      return;
    }
    // The generator's proof that items keep apart holds while their indices fit an int, and are not negative.
    const bool keep_apart = use.item_stride > 0 && !is_aliased && call_.origin[0] >= 0 &&
                            call_.origin[0] + items_ <= std::numeric_limits<int>::max() / use.item_stride;
    if (use.is_own || (!on_gpu && (keep_apart || workers(1) == 1))) {
      array.route = Route::plain;
      return;
    }
    if (use.item_stride > 0 && on_gpu) return;
    if (use.adds_in_order || is_aliased) return;
    const Index elements = bytes_of(array) / use.real_bytes;
    const double adds = static_cast<double>(items_) * static_cast<double>(use.adds_per_item);
    const double copied = static_cast<double>(elements) * static_cast<double>(workers(lasting_workers));
    Index& used = on_gpu ? resources_.local_bytes : resources_.private_bytes;
    // An odd number of reals between copies puts the same cell of each in another bank of local memory.
    const Index stride = (elements | 1) * use.real_bytes;
    const bool spreads = on_gpu && use.lanes_scatter;
    const auto copies =
        std::bit_floor(static_cast<unsigned>(std::clamp<Index>(most_local_bytes / 2 / stride, 1, spreads ? 32 : 1)));
    const Index needed = used + round_up(copies * stride, 64);
    const bool pays = on_gpu ? 2 * copied <= adds : use.wants_copies || copied <= elements_per_locked_add * adds;
    const bool fits = on_gpu ? needed * call_.groups_per_worker <= most_local_bytes
                             : use.wants_copies || needed <= budget_ / (workers(1) - 1);
    if (!pays || !fits) return;
    array.route = Route::copy;
    array.copy_offset = std::exchange(used, needed);
    array.copy_count = static_cast<int>(copies);
    array.copy_stride = on_gpu ? static_cast<int>(stride) : 0;
    resources_.workers_per_unit = lasting_workers;
  }

  // The call's arrays, with copies in place of those that the pass changes and the call must not.
  std::span<const ArraySlot> make_working_copies(const Allowance& allowance, std::vector<ArraySlot>& arrays) {
    const auto is_copied = [&](std::size_t k) {
      return adjoint_.uses[k].is_rewritten || (allowance.repeated_stores && adjoint_.uses[k].has_read_only_seeds);
    };
    // A copy is aligned as its original is.
    constexpr Index alignment = 256;
    const auto skew = [](const ArraySlot& array) {
      return static_cast<Index>(std::bit_cast<std::uintptr_t>(array.begin) % alignment);
    };
    const auto space = [&](const ArraySlot& array) { return round_up(skew(array) + bytes_of(array), alignment); };
    Index total = 0;
    for (std::size_t k = 0; k < call_.arrays.size(); ++k) total += is_copied(k) ? space(call_.arrays[k]) : 0;
    if (total == 0) return call_.arrays;

    auto* next = reinterpret_cast<char*>(QueueAccess::workspace(queue_, Workspace::working_copies, total + alignment));
    next += (alignment - std::bit_cast<std::uintptr_t>(next) % alignment) % alignment;
    arrays.assign(call_.arrays.begin(), call_.arrays.end());
    for (std::size_t k = 0; k < arrays.size(); ++k) {
      ArraySlot& array = arrays[k];
      if (!is_copied(k) || bytes_of(array) == 0) continue;
      char* const begin = std::exchange(next, next + space(array)) + skew(array);
      runtime::copy(QueueAccess::stream(queue_), begin, array.begin, bytes_of(array), runtime::Direction::on_device);
      array.data = begin + (array.data - array.begin);
      array.end = begin + bytes_of(array);
      array.begin = begin;
    }
    return arrays;
  }

  Queue& queue_;
  const GeneratedAdjoint& adjoint_;
  const AdjointCall& call_;
  Index items_;
  int group_size_;
  Index budget_;
  Resources resources_;
};

}  // namespace

const GeneratedAdjoint* find_adjoint(std::span<const GeneratedAdjoint> adjoints, const std::type_info& call,
                                     std::uint64_t layout) {
  const std::string wanted =
      fmt::format("voidadjoin::detail::adjoint_probe<{}>(voidconst*)", marker::canonical_name(call.name()));
  const auto matches = [&](const GeneratedAdjoint& adjoint) {
    return adjoint.layout == layout && marker::canonical_name(adjoint.probe) == wanted;
  };
  const auto found = std::ranges::find_if(adjoints, matches);
  return found != adjoints.end() && std::none_of(found + 1, adjoints.end(), matches) ? &*found : nullptr;
}

bool may_overlap_itself(Extents extents, Extents strides) {
  for (std::size_t d = 0; d < extents.size(); ++d) {
    Index reach_of_finer = 0;
    for (std::size_t other = 0; other < extents.size(); ++other) {
      if (other != d && std::abs(strides[other]) <= std::abs(strides[d]))
        reach_of_finer += std::abs(strides[other]) * (extents[other] - 1);
    }
    if (extents[d] > 1 && std::abs(strides[d]) <= reach_of_finer) return true;
  }
  return false;
}

void throw_adjoint_missing(const std::string& label) {
  throw DerivativeError(fmt::format(
      "{}: the adjoint generator did not see this call, though it saw others like it. Code that only some compilers "
      "see, under #if, can cause that. Remove the difference, or set ADJOIN_GENERATE_ADJOINTS to OFF.",
      label));
}

void run_adjoint(Queue& queue, const GeneratedAdjoint& adjoint, AdjointCall call) {
  if (call.group_count == 0) return;
  if (on_gpu && !adjoint.asks_about_groups) shrink_groups(call, adjoint.record_words > 0);
  Planner planner(queue, adjoint, call);
  Allowance allowance = planner.first_allowance();
  planner.run(allowance, {});
  if (adjoint.record_words == 0 && !adjoint.may_store_twice && !call.waits) return;

  // The items that did not fit have changed nothing. One more pass is enough for all of them.
  const int mark = QueueAccess::take_high_water_mark(queue);
  if (mark == 0) return;
  const Allowance earlier = allowance;
  allowance = {.words = std::max(earlier.words, mark == stored_twice ? 0 : std::min(mark * words_per_mark, most_words)),
               .repeated_stores = adjoint.may_store_twice};
  adjoint.history->words.store(allowance.words + allowance.words / 8, std::memory_order_relaxed);
  if (mark == stored_twice) adjoint.history->repeated_stores.store(true, std::memory_order_relaxed);
  planner.run(allowance, earlier);
  if (QueueAccess::take_high_water_mark(queue) == 0) return;
  throw DerivativeError(fmt::format(
      "{}: an item needs a stack of more than {} bytes. Either its loops are that long, or they depend on memory that "
      "other items write.",
      call.label, allowance.words * word_bytes));
}

}  // namespace adjoin::detail
