// Checks and colours patterns, and detects them by narrowing blocks of columns.
#include <fmt/format.h>

#include <adjoin/ad/solvers/sparsity.hpp>
#include <adjoin/core/error.hpp>
#include <algorithm>
#include <numeric>

namespace adjoin::detail {
namespace {

// Each round of detection cuts every block of columns into so many.
constexpr Index parts = 4;

std::span<const Index> row_of(const SparsityPattern& pattern, Index row) {
  return std::span(pattern.column_indices)
      .subspan(pattern.row_starts[row], pattern.row_starts[row + 1] - pattern.row_starts[row]);
}

void check(const SparsityPattern& pattern) {
  const auto require = [](bool holds, std::string_view what) {
    if (!holds) throw ArgumentError(fmt::format("adjoin::SparseMatrix: {}", what));
  };
  const std::vector<Index>& starts = pattern.row_starts;
  require(pattern.rows >= 0 && pattern.columns >= 0, "the pattern has a negative number of rows or columns");
  require(std::ssize(starts) - 1 == pattern.rows, "row_starts must have one element more than the pattern has rows");
  require(starts.front() == 0 && std::ranges::is_sorted(starts) && starts.back() == std::ssize(pattern.column_indices),
          "row_starts must go from 0 to the number of column indices, and never fall");
  for (Index row = 0; row < pattern.rows; ++row) {
    Index before = -1;
    for (const Index column : row_of(pattern, row)) {
      if (column <= std::exchange(before, column) || column >= pattern.columns) {
        throw ArgumentError(fmt::format(
            "adjoin::SparseMatrix: row {} has the column {}; a row's columns must rise from 0, and stay below {}", row,
            column, pattern.columns));
      }
    }
  }
}

SparsityPattern transposed(const SparsityPattern& pattern) {
  SparsityPattern result{pattern.columns, pattern.rows, std::vector<Index>(pattern.columns + 1),
                         pattern.column_indices};
  for (const Index column : pattern.column_indices) ++result.row_starts[column + 1];
  std::partial_sum(result.row_starts.begin(), result.row_starts.end(), result.row_starts.begin());
  std::vector<Index> next = result.row_starts;
  for (Index row = 0; row < pattern.rows; ++row) {
    for (const Index column : row_of(pattern, row)) result.column_indices[next[column]++] = row;
  }
  return result;
}

// `coarse` says which blocks of `parts * width` columns each row depends on. The result is the same for blocks of
// `width`.
SparsityPattern refined(const SparsityPattern& coarse, Index width, Index columns, const Probe& probe) {
  const Coloring coloring = color_columns(coarse);
  std::vector<char> is_found(coarse.column_indices.size() * parts);
  std::vector<char> marked(columns);
  for (Index pass = 0; pass < coloring.count * parts; ++pass) {
    const Index color = pass / parts;
    const Index part = pass % parts;
    for (Index column = 0; column < columns; ++column)
      marked[column] =
          static_cast<char>(column / width % parts == part && coloring.colors[column / width / parts] == color);
    if (std::ranges::count(marked, 1) == 0) continue;
    const std::vector<char> depends = probe(marked);
    for (Index row = 0; row < coarse.rows; ++row) {
      for (Index at = coarse.row_starts[row]; at < coarse.row_starts[row + 1]; ++at) {
        if (coloring.colors[coarse.column_indices[at]] == color) is_found[at * parts + part] = depends[row];
      }
    }
  }
  SparsityPattern fine{.rows = coarse.rows, .columns = (columns + width - 1) / width, .column_indices = {}};
  for (Index row = 0; row < coarse.rows; ++row) {
    for (Index at = coarse.row_starts[row] * parts; at < coarse.row_starts[row + 1] * parts; ++at) {
      const Index block = coarse.column_indices[at / parts] * parts + at % parts;
      if (is_found[at] != 0 && block < fine.columns) fine.column_indices.push_back(block);
    }
    fine.row_starts.push_back(std::ssize(fine.column_indices));
  }
  return fine;
}

}  // namespace

// Each column in turn takes the first colour that no column has with which it shares a row.
Coloring color_columns(const SparsityPattern& pattern) {
  check(pattern);
  const SparsityPattern by_columns = transposed(pattern);
  Coloring coloring{.colors = std::vector<int>(pattern.columns)};
  std::vector<Index> last_refused_to;  // For each colour.
  for (Index column = 0; column < pattern.columns; ++column) {
    for (const Index row : row_of(by_columns, column)) {
      for (const Index other : row_of(pattern, row)) {
        if (other >= column) break;
        last_refused_to[coloring.colors[other]] = column;
      }
    }
    const auto first_free = std::ranges::find_if(last_refused_to, [&](Index last) { return last != column; });
    coloring.colors[column] = static_cast<int>(first_free - last_refused_to.begin());
    if (first_free == last_refused_to.end()) last_refused_to.push_back(-1);
  }
  coloring.count = static_cast<int>(last_refused_to.size());
  return coloring;
}

// At first all columns are one block, on which every row is taken to depend.
SparsityPattern detect_pattern(Index rows, Index columns, const Probe& probe) {
  SparsityPattern pattern{rows, 1, std::vector<Index>(rows + 1), std::vector<Index>(rows)};
  std::iota(pattern.row_starts.begin(), pattern.row_starts.end(), Index{0});
  Index width = 1;
  while (width * parts < columns) width *= parts;
  for (; width > 0; width /= parts) pattern = refined(pattern, width, columns, probe);
  return pattern;
}

void throw_entry_missing(std::string_view label, Index row) {
  throw DerivativeError(fmt::format(
      "{}: row {} depends on a column that its pattern lacks, or else the program does not do the same on every run. A "
      "detected pattern holds only for the branches that were taken then.",
      label, row));
}

}  // namespace adjoin::detail
