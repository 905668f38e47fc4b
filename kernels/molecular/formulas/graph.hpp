// Expression graphs, in which the energies that arrive as text are held, simplified and differentiated.
//
// This folder takes a formula from text to a kernel, in these steps:
// - parser.hpp reads OpenMM's expression language into a `Graph`. geometry.hpp adds distances and angles to one.
// - A `Stage` (stages.hpp) evaluates a graph for each term or pair, and adds its results to arrays.
// - `plan` (plan.cpp) gives each stage its adjoint, and sorts the stages into launches.
// - `assemble` (assemble.cpp) turns a graph into the instructions of a register machine (bytecode.hpp).
// - `Interpret` (interpreter.hpp) is the one kernel, which runs those for 32 rows at once, in any scalar. One of its
//   instructions is a compiled loop for the commonest pair energies (series.hpp).
//
// Read `Graph` here first, and then stages.hpp. Only the last step runs on the device.
#pragma once

#include <adjoin/kernels/molecular/formulas/operations.hpp>
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

namespace adjoin::molecular::detail {

class Graph;

// A node of a graph, with arithmetic that adds nodes to that graph.
struct Expr {
  Graph* graph = nullptr;
  int id = -1;

  bool operator==(const Expr&) const = default;
};

// What the value of a node varies with, as bits. One that has both varies from pair to pair.
enum Variation : std::uint8_t { by_row = 1, by_column = 2, by_pair = by_row | by_column };

struct Node {
  Op op = Op::constant;
  std::array<int, 3> operands{-1, -1, -1};
  double k = 0;
  double l = 0;
  Place place{};
  std::uint8_t variation = 0;
};

// Nodes come after their operands, and equal nodes are one, so a named sub-expression costs the same however often it
// is used. A graph only grows; what the results do not need is never assembled.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] const Node& operator[](int id) const { return nodes_[id]; }

  Expr constant(double value) { return insert({.k = value}); }
  Expr load(const Place& place) { return insert({.op = Op::load, .place = place}); }
  Expr lookup(const Place& place, Expr index) {
    return insert({.op = Op::lookup, .operands = {index.id, -1, -1}, .place = place});
  }

  // Adds the node as it is, unless the graph has it, or its operands are constants.
  Expr insert(Node node);

  // Whether each node is needed for the roots.
  [[nodiscard]] std::vector<bool> needed_for(std::span<const Expr> roots) const;

 private:
  std::vector<Node> nodes_;
  std::map<std::array<std::int64_t, 11>, int> ids_;
};

// These simplify as they build. They move constant factors outward, where sums take them in at no cost.
Expr operator+(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator*(double k, Expr a);
Expr gated_multiply(Expr a, Expr b);
Expr power(Expr base, Expr exponent);
Expr select(Expr condition, Expr unless_zero, Expr if_zero);
Expr apply(Op op, Expr a, Expr b = {}, Expr c = {});

inline Expr operator-(Expr a) { return -1 * a; }
inline Expr operator-(Expr a, Expr b) { return a + -b; }
inline Expr operator+(Expr a, double k) { return a + a.graph->constant(k); }
inline Expr operator-(Expr a, double k) { return a + -k; }
inline Expr operator-(double k, Expr a) { return -a + k; }
inline Expr operator/(double k, Expr a) { return a.graph->constant(k) / a; }
inline Expr power(Expr base, double exponent) { return power(base, base.graph->constant(exponent)); }
inline Expr at_least(Expr a, double k) { return apply(Op::at_least, a, a.graph->constant(k)); }
inline Expr or_zero(Expr condition, Expr value) { return select(condition, value, value.graph->constant(0)); }
inline Expr nearest_integer(Expr a) { return apply(Op::floor, a + 0.5); }

// Their ties go as in OpenMM, whose forces they must match there.
inline Expr minimum(Expr a, Expr b) { return select(apply(Op::at_least, a, b), b, a); }
inline Expr maximum(Expr a, Expr b) { return select(apply(Op::at_least, a, b), a, b); }

// A formula of a pair, written with the row as its first atom, for pairs that may come in either order. `row_is_first`
// decides, wherever the formula is not plainly symmetric.
Expr in_either_order(Expr formula, Expr row_is_first);

// The same formula with rows and columns exchanged.
Expr mirrored(Expr formula);

struct Partial {
  Expr node;
  Expr adjoint;
};

// Reverse mode, as more nodes of the graph. Given the adjoints of some results, it returns that of each input for
// which `is_active` holds, unless that is plainly 0.
std::vector<Partial> differentiate(std::span<const Partial> results, const std::function<bool(const Node&)>& is_active);

}  // namespace adjoin::molecular::detail
