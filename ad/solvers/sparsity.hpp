// Where a sparse matrix has its entries, how its columns are coloured, and how a pattern is found by probing.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace adjoin {

/// The places of a matrix's entries, on the host, in compressed sparse rows. Row i has its columns at the positions
/// from `row_starts[i]` up to `row_starts[i + 1]` of `column_indices`, and they rise.
struct SparsityPattern {
  Index rows = 0;
  Index columns = 0;
  std::vector<Index> row_starts{0};
  std::vector<Index> column_indices;

  bool operator==(const SparsityPattern&) const = default;
};

namespace detail {

// No row has entries in two columns of one colour, so one pass finds all the columns of a colour.
struct Coloring {
  std::vector<int> colors;  // Of each column.
  int count = 0;
};

// Throws ArgumentError if the pattern is not well formed.
Coloring color_columns(const SparsityPattern& pattern);

// Says of each row whether it depends on any of the columns that are marked.
using Probe = std::function<std::vector<char>(std::span<const char> marked)>;

SparsityPattern detect_pattern(Index rows, Index columns, const Probe& probe);

[[noreturn]] void throw_entry_missing(std::string_view label, Index row);

}  // namespace detail
}  // namespace adjoin
