// Lays out the arrays of a set of formulas.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/formulas/stages.hpp>

namespace adjoin::molecular::detail {
namespace {

// The bytecode counts in 32 bits.
int checked(Index count) {
  constexpr Index limit = Index{1} << 30;
  if (count > limit)
    throw ArgumentError(
        fmt::format("the custom forces need an array of {} numbers, and the limit is {}", count, limit));
  return static_cast<int>(count);
}

template <class T>
int append(std::vector<T>& all, std::span<const T> more) {
  const int size = checked(std::ssize(all) + std::ssize(more));
  all.insert(all.end(), more.begin(), more.end());
  return size - static_cast<int>(more.size());
}

}  // namespace

Stage& Formulas::add_stage(Domain domain) {
  checked(std::max(domain.rows, domain.columns));
  Stage& stage = stages.emplace_back();
  stage.domain = std::move(domain);
  return stage;
}

int Formulas::add_table(std::span<const int> indices) { return append(tables, indices); }

Place Formulas::add_constants(std::span<const double> numbers) {
  return {.space = Space::constants, .offset = append(constants, numbers)};
}

Place Formulas::add_quantity(Space space, Index size, int copies) {
  size = std::max<Index>(size, 1);
  int& count = space == Space::derived ? derived_count : value_count;
  const Place place{
      .space = space, .copies = static_cast<std::uint16_t>(copies), .offset = count, .size = checked(size)};
  count = checked(count + size);
  quantity_by_start_[{space, place.offset}] = static_cast<int>(quantities.size());
  quantities.push_back({place, value_count});
  value_count = checked(value_count + size * copies);
  return place;
}

int Formulas::quantity_at(const Place& place) const {
  if (place.space != Space::derived && place.space != Space::values) return -1;
  return std::prev(quantity_by_start_.upper_bound({place.space, place.offset}))->second;
}

}  // namespace adjoin::molecular::detail
