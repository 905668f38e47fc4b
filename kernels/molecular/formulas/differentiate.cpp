// Reverse mode on an expression graph. Second derivatives need no rules here: the result is evaluated in dual numbers.
#include <adjoin/kernels/molecular/formulas/graph.hpp>
#include <numbers>
#include <stdexcept>

namespace adjoin::molecular::detail {
namespace {

// The slope of the node y in its operand number k.
Expr slope_of(Expr y, int k) {
  Graph& graph = *y.graph;
  const Node node = graph[y.id];
  const auto operand = [&](int number) { return Expr{&graph, node.operands.at(number % 3)}; };
  const Expr a = operand(0);
  const Expr b = operand(1);
  switch (node.op) {
    case Op::affine:
    case Op::combine:
      return graph.constant(k == 0 ? node.k : node.l);
    case Op::multiply:
    case Op::gated_multiply:
      return k == 0 ? b : a;
    case Op::divide:
      return k == 0 ? 1 / b : -y * (1 / b);
    case Op::reciprocal:
      return -power(y, 2);
    case Op::integer_power:
      return node.k * power(a, node.k - 1);
    case Op::power:
      return k == 0 ? gated_multiply(b, power(a, b - 1)) : gated_multiply(y, apply(Op::log, a));
    case Op::sqrt:
      return 0.5 / y;
    case Op::norm:
      return apply(Op::direction, operand(k), operand(k + 1), operand(k + 2));
    case Op::exp:
      return y;
    case Op::log:
      return 1 / a;
    case Op::sin:
      return apply(Op::cos, a);
    case Op::cos:
      return -apply(Op::sin, a);
    case Op::asin:
    case Op::acos:
      return (node.op == Op::asin ? 1 : -1) / apply(Op::sqrt, (1 - a) * (a + 1));
    case Op::atan2:
      return gated_multiply(k == 0 ? b : -a, 1 / (a * a + b * b));
    case Op::sinh:
      return apply(Op::cosh, a);
    case Op::cosh:
      return apply(Op::sinh, a);
    case Op::tanh:
      return (1 - y) * (y + 1);
    case Op::erf:
    case Op::erfc:
      return (node.op == Op::erf ? 2 : -2) * std::numbers::inv_sqrtpi * apply(Op::exp, -(a * a));
    default:
      throw std::logic_error("adjoin::molecular: an operation has no slope");
  }
}

// Whether a derivative can pass through operand k.
bool passes(Op op, int k) {
  return op != Op::floor && op != Op::at_least && op != Op::lookup && (op != Op::select || k > 0);
}

}  // namespace

std::vector<Partial> differentiate(std::span<const Partial> results,
                                   const std::function<bool(const Node&)>& is_active) {
  if (results.empty()) return {};
  Graph& graph = *results[0].node.graph;
  const int size = graph.size();
  std::vector<bool> active(size);
  const auto flows = [&](const Node& node, int k) {
    return node.operands.at(k) >= 0 && passes(node.op, k) && active[node.operands.at(k)];
  };
  for (int id = 0; id < size; ++id) {
    const Node& node = graph[id];
    active[id] = node.op >= Op::load ? is_active(node) : flows(node, 0) || flows(node, 1) || flows(node, 2);
  }

  const Expr zero = graph.constant(0);
  std::vector<Expr> adjoints(size, zero);
  for (const auto& [result, adjoint] : results) adjoints[result.id] = adjoints[result.id] + adjoint;
  std::vector<Partial> inputs;
  for (int id = size - 1; id >= 0; --id) {
    const Expr adjoint = adjoints[id];
    if (!active[id] || adjoint == zero) continue;
    const Node node = graph[id];
    if (node.op >= Op::load) inputs.push_back({{&graph, id}, adjoint});
    for (int k = 0; k < 3; ++k) {
      if (!flows(node, k)) continue;
      const Expr share = node.op == Op::select
                             ? select({&graph, node.operands[0]}, k == 1 ? adjoint : zero, k == 1 ? zero : adjoint)
                             : gated_multiply(adjoint, slope_of({&graph, id}, k));
      adjoints[node.operands.at(k)] = adjoints[node.operands.at(k)] + share;
    }
  }
  return inputs;
}

}  // namespace adjoin::molecular::detail
