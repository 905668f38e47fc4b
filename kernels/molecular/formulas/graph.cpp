// Builds and simplifies expression graphs.
#include <adjoin/kernels/molecular/formulas/graph.hpp>
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

namespace adjoin::molecular::detail {
namespace {

// Above this, a power is left to `pow`.
constexpr double max_integer_power = 64;

// The operands of a node, when all are constants.
struct Constants {
  const Graph* graph;
  const Node* node;

  [[nodiscard]] double a() const { return (*graph)[node->operands[0]].k; }
  [[nodiscard]] double b() const { return (*graph)[node->operands[1]].k; }
  [[nodiscard]] double c() const { return (*graph)[node->operands[2]].k; }
  [[nodiscard]] double k() const { return node->k; }
  [[nodiscard]] double l() const { return node->l; }
};

// It is a copy, since the graph may grow.
Node node_of(Expr x) { return (*x.graph)[x.id]; }
Expr operand_of(Expr x, int k) { return {x.graph, node_of(x).operands.at(k)}; }

std::optional<double> constant_of(Expr x) {
  return node_of(x).op == Op::constant ? std::optional(node_of(x).k) : std::nullopt;
}

struct Multiple {
  double factor;
  Expr of;
};

Multiple as_multiple(Expr x) {
  const Node node = node_of(x);
  return node.op == Op::affine && node.l == 0 ? Multiple{node.k, operand_of(x, 0)} : Multiple{1, x};
}

Expr affine(double k, Expr a, double l) {
  return k == 1 && l == 0 ? a : a.graph->insert({.op = Op::affine, .operands = {a.id, -1, -1}, .k = k, .l = l});
}

Expr product(Op op, Expr a, Expr b) {
  if (const auto k = constant_of(a)) return *k * b;
  if (const auto k = constant_of(b)) return *k * a;
  const auto [first, x] = as_multiple(a);
  const auto [second, y] = as_multiple(b);
  return first * second * (x.id < y.id ? apply(op, x, y) : apply(op, y, x));
}

// An even power of a root has no root in it. That spares the work, and has a Hessian where the root is 0.
Expr integer_power(Expr base, int exponent) {
  if (exponent == 0) return base.graph->constant(1);
  const Node node = node_of(base);
  if (node.op == Op::integer_power && std::abs(exponent) * node.k <= max_integer_power)
    return integer_power(operand_of(base, 0), exponent * static_cast<int>(node.k));
  if (exponent % 2 == 0 && node.op == Op::sqrt) return integer_power(operand_of(base, 0), exponent / 2);
  if (exponent % 2 == 0 && node.op == Op::norm) {
    const auto square = [&](int k) { return integer_power(operand_of(base, k), 2); };
    return integer_power(square(0) + square(1) + square(2), exponent / 2);
  }
  if (exponent < 0) return integer_power(apply(Op::reciprocal, base), -exponent);
  if (exponent == 1) return base;
  return base.graph->insert(
      {.op = Op::integer_power, .operands = {base.id, -1, -1}, .k = static_cast<double>(exponent)});
}

// The node again, with each operand replaced by its image. Commutative operands are put back in order.
Expr rebuilt(Graph& graph, Node node, const std::vector<Expr>& images) {
  for (int& operand : node.operands) operand = operand < 0 ? operand : images[operand].id;
  const bool commutes = node.op == Op::multiply || node.op == Op::gated_multiply || node.op == Op::combine;
  if (commutes && node.operands[0] > node.operands[1]) {
    std::swap(node.operands[0], node.operands[1]);
    std::swap(node.k, node.l);
  }
  return graph.insert(node);
}

// The mirror image of each node that the formula needs.
std::vector<Expr> mirror_images(Expr formula) {
  Graph& graph = *formula.graph;
  const std::vector<bool> needed = graph.needed_for({&formula, 1});
  std::vector<Expr> images(formula.id + 1);
  for (int id = 0; id <= formula.id; ++id) {
    if (!needed[id]) continue;
    Node node = graph[id];
    if (node.place.side != Side::none) node.place.side = node.place.side == Side::row ? Side::column : Side::row;
    images[id] = rebuilt(graph, node, images);
  }
  return images;
}

}  // namespace

Expr Graph::insert(Node node) {
  bool is_constant = node.op > Op::constant && node.op < Op::load;
  node.variation = node.place.side == Side::row ? by_row : (node.place.side == Side::column ? by_column : 0);
  if (node.op == Op::squared_distance || node.op == Op::separation) node.variation = by_pair;
  for (const int operand : node.operands) {
    if (operand < 0) continue;
    is_constant = is_constant && nodes_[operand].op == Op::constant;
    node.variation |= nodes_[operand].variation;
  }
  if (is_constant) {
    double value = 0;
    with_function<double>(node.op, [&](const auto& function) { value = function(Constants{this, &node}); });
    return constant(value);
  }
  const auto& [a, b, c] = node.operands;
  const Place& place = node.place;
  const auto [found, is_new] = ids_.try_emplace(
      {static_cast<int>(node.op), a, b, c, std::bit_cast<std::int64_t>(node.k), std::bit_cast<std::int64_t>(node.l),
       static_cast<int>(place.space), static_cast<int>(place.side), place.offset, place.table, place.size},
      size());
  if (is_new) nodes_.push_back(node);
  return {this, found->second};
}

std::vector<bool> Graph::needed_for(std::span<const Expr> roots) const {
  std::vector<bool> needed(nodes_.size());
  for (const Expr& root : roots) needed[root.id] = true;
  for (int id = size() - 1; id >= 0; --id) {
    for (const int operand : nodes_[id].operands) {
      if (needed[id] && operand >= 0) needed[operand] = true;
    }
  }
  return needed;
}

Expr apply(Op op, Expr a, Expr b, Expr c) { return a.graph->insert({.op = op, .operands = {a.id, b.id, c.id}}); }

Expr operator+(Expr a, Expr b) {
  if (constant_of(a)) std::swap(a, b);
  Multiple x = as_multiple(a);
  if (const auto l = constant_of(b)) return affine(x.factor, x.of, *l);
  Multiple y = as_multiple(b);
  if (x.of.id > y.of.id) std::swap(x, y);
  return a.graph->insert({.op = Op::combine, .operands = {x.of.id, y.of.id, -1}, .k = x.factor, .l = y.factor});
}

Expr operator*(double k, Expr a) {
  if (k == 0) return a.graph->constant(0);
  const auto [factor, x] = as_multiple(a);
  return affine(k * factor, x, 0);
}

Expr operator*(Expr a, Expr b) { return product(Op::multiply, a, b); }
Expr gated_multiply(Expr a, Expr b) { return product(Op::gated_multiply, a, b); }

// Any other quotient is left as it is written, since it may be meant to come out whole, as in `floor(type / 3)`.
Expr operator/(Expr a, Expr b) {
  int exponent = 0;
  if (const auto k = constant_of(b); k && std::abs(std::frexp(*k, &exponent)) == 0.5) return 1 / *k * a;
  const Node divisor = node_of(b);
  const bool is_length = divisor.op == Op::sqrt || divisor.op == Op::norm;
  if (constant_of(a) == 1 || is_length || (divisor.op == Op::integer_power && divisor.variation == by_pair))
    return a * integer_power(b, -1);
  return apply(Op::divide, a, b);
}

Expr power(Expr base, Expr exponent) {
  const auto k = constant_of(exponent);
  if (k && *k == std::trunc(*k) && std::abs(*k) <= max_integer_power) return integer_power(base, static_cast<int>(*k));
  return k == 0.5 ? apply(Op::sqrt, base) : apply(Op::power, base, exponent);
}

Expr select(Expr condition, Expr unless_zero, Expr if_zero) {
  if (const auto k = constant_of(condition)) return *k != 0 ? unless_zero : if_zero;
  return unless_zero == if_zero ? if_zero : apply(Op::select, condition, unless_zero, if_zero);
}

Expr mirrored(Expr formula) { return mirror_images(formula).back(); }

Expr in_either_order(Expr formula, Expr row_is_first) {
  Graph& graph = *formula.graph;
  const std::vector<Expr> mirrors = mirror_images(formula);
  std::vector<Expr> ordered(mirrors.size());
  for (int id = 0; id <= formula.id; ++id) {
    if (mirrors[id].graph == nullptr) continue;
    const Expr own{&graph, id};
    const bool chooses = mirrors[id] == own || graph[id].variation != by_pair;
    ordered[id] = chooses ? select(row_is_first, own, mirrors[id]) : rebuilt(graph, graph[id], ordered);
  }
  return ordered.back();
}

}  // namespace adjoin::molecular::detail
