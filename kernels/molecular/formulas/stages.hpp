// The formulas of a force field, as stages. A stage evaluates a graph for each element of its domain, and adds the
// results to energies, or to arrays of values that later stages read. Nobody writes a derivative: `plan` takes them.
#pragma once

#include <adjoin/kernels/molecular/formulas/bytecode.hpp>
#include <adjoin/kernels/molecular/formulas/graph.hpp>
#include <deque>
#include <limits>
#include <optional>

namespace adjoin::molecular::detail {

// What a stage visits.
struct Domain {
  enum class Kind {
    rows,        // Each of `rows` terms or atoms.
    grid,        // Each row with each column.
    near_pairs,  // The same, where both stand for atoms, and those lie within the cutoff.
    listed       // The pairs of a neighbour list that lie within the cutoff. Rows and columns are both atoms.
  };

  Kind kind = Kind::rows;
  Index rows = 0;
  Index columns = 0;
  double cutoff = std::numeric_limits<double>::infinity();
  int list = -1;

  // For near pairs.
  bool periodic = false;
  int row_atoms = no_table;
  int column_atoms = no_table;
  bool above_diagonal = false;          // Whether a row meets only the columns after its own.
  std::vector<Vec<int, 2>> excluded{};  // Rows and columns that do not meet.
};

struct Output {
  Place place;
  Expr value;
};

struct Stage {
  Domain domain;
  Graph graph;
  std::vector<Output> outputs;
  std::optional<Series> series;  // The energy of listed pairs, in place of the graph.

  void add(const Place& place, Expr value) { outputs.push_back({place, value}); }
  void add_energy(int cell, Expr energy) { add({.space = Space::cells, .offset = cell}, energy); }

  Expr squared_distance() { return graph.insert({.op = Op::squared_distance}); }
  Expr distance() { return apply(Op::sqrt, squared_distance()); }
};

// The element of an array that belongs to the row or the column.
inline Place at(Place array, Side side, int table = no_table) {
  array.side = side;
  array.table = table;
  return array;
}

inline Place parameters_from(Index first) { return {.space = Space::parameters, .offset = static_cast<int>(first)}; }

class Formulas {
 public:
  // An array that stages add to. It starts at 0, and its adjoint lies among the values.
  struct Quantity {
    Place place;
    int adjoint_offset;
  };

  // A stage may read what earlier ones add to.
  Stage& add_stage(Domain domain);

  // These return where the new array starts.
  int add_table(std::span<const int> indices);
  Place add_constants(std::span<const double> numbers);
  Place add_values(Index size) { return add_quantity(Space::values, size, 1); }

  // If many pairs look up few of its elements, its adjoint has several copies.
  Place add_derived(Index size, int copies = 1) { return add_quantity(Space::derived, size, copies); }

  // The number of the quantity in which a place lies, or -1.
  [[nodiscard]] int quantity_at(const Place& place) const;

  std::deque<Stage> stages;
  std::vector<Quantity> quantities;
  std::vector<int> tables;
  std::vector<double> constants;
  int derived_count = 0;
  int value_count = 0;  // For each frame.

 private:
  Place add_quantity(Space space, Index size, int copies);

  std::map<std::pair<Space, int>, int> quantity_by_start_;
};

}  // namespace adjoin::molecular::detail
