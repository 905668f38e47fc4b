// The operators that only a scatter has, and the options of scatter and gather.
#pragma once

#include <adjoin/core/span.hpp>
#include <optional>

namespace adjoin {

/// The mean of a segment's rows. In place it is added to the destination.
struct Mean {};

/// The position in the source of a segment's least value: the first of equals, or the first NaN.
struct ArgMin {};

/// The same for the greatest.
struct ArgMax {};

/// How the rows that meet in one place are brought together.
enum class ScatterStrategy {
  automatic,
  atomics,       ///< One atomic for each element, or for each vector where the hardware has that.
  subgroups,     ///< The same, once the lanes of a sub-group that collide have combined their values.
  local_memory,  ///< Each group reduces into a table of its own first. The destination must fit local memory.
  segments,      ///< Sorts the indices. It needs no atomics, and gives the same bits on every run.
  copies,        ///< Each host thread reduces into a copy of its own.
  raw_atomics    ///< `atomics`, but sums of 16-bit floats go straight to the destination and round at each step.
};

/// What becomes of a row whose index lies outside the array.
enum class OutOfRange { error, skip };

/// The extents of the dimensions that indices point into: `5`, or `{5, 7}` for pairs. The default is not to say.
struct ScatterSize {
  int rank = 0;
  Indices<4> extents{};

  constexpr ScatterSize() = default;

  template <std::integral... Extents>
    requires(sizeof...(Extents) >= 1 && sizeof...(Extents) <= 4)
  constexpr ScatterSize(Extents... sizes) : rank(sizeof...(Extents)), extents{static_cast<Index>(sizes)...} {}

  template <int Rank>
    requires(Rank <= 4)
  constexpr ScatterSize(const Indices<Rank>& sizes) : rank(Rank) {
    for (int d = 0; d < Rank; ++d) extents[d] = sizes[d];
  }
};

// NOLINTBEGIN(readability-redundant-member-init): without them, naming only some options draws a warning.
/// The options of a scatter whose result has elements of type T: `{.size = 5, .initial = 0}`.
template <class T>
struct ScatterOptions {
  /// Without it, a new result is just large enough, and finding that out waits for the queue.
  ScatterSize size{};
  /// What the result starts from, in place of the operator's identity or of what the destination held.
  std::optional<T> initial{};
  ScatterStrategy strategy = ScatterStrategy::automatic;
  OutOfRange out_of_range = OutOfRange::error;
};
// NOLINTEND(readability-redundant-member-init)

struct GatherOptions {
  /// That of the scatter which is the gather's adjoint.
  ScatterStrategy strategy = ScatterStrategy::automatic;
  OutOfRange out_of_range = OutOfRange::error;
};

}  // namespace adjoin
