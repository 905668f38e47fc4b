// First lists the instructions with a variable for each result, and then gives variables that are never alive together
// the same register.
#include <adjoin/kernels/molecular/formulas/assemble.hpp>
#include <set>

namespace adjoin::molecular::detail {
namespace {

constexpr int nothing = -1;

class Assembler {
 public:
  Assembler(const Task& task, Plan& plan)
      : task_(&task),
        graph_(&task.stage->graph),
        plan_(&plan),
        needed_(graph_->needed_for(task.roots())),
        variable_of_(graph_->size(), nothing),
        published_(graph_->size(), nothing),
        fetched_(graph_->size(), nothing),
        absorbed_(graph_->size()) {
    find_absorbed();
  }

  int run() {
    task_->stage->domain.kind == Domain::Kind::rows ? list_for_rows() : list_for_pairs();
    emit(Op::stop);
    return allocate();
  }

 private:
  struct Line {
    Op op;
    int to = nothing;
    std::array<int, 3> operands{nothing, nothing, nothing};
    int argument = 0;
    double k = 0;
    double l = 0;
  };

  struct Variable {
    int width;
    int first_line;
    int last_line = 0;
    int first_register = nothing;
  };

  [[nodiscard]] int here() const { return static_cast<int>(lines_.size()); }
  [[nodiscard]] int address() const { return static_cast<int>(plan_->instructions.size()) + here(); }

  void emit(Op op, int to = nothing, std::array<int, 3> operands = {nothing, nothing, nothing}, int argument = 0) {
    for (const int variable : {to, operands[0], operands[1], operands[2]}) {
      if (variable != nothing) variables_[variable].last_line = here();
    }
    lines_.push_back({op, to, operands, argument});
  }

  int define(Op op, std::array<int, 3> operands, int argument = 0, int width = 1) {
    variables_.push_back({width, here()});
    emit(op, static_cast<int>(variables_.size()) - 1, operands, argument);
    return lines_.back().to;
  }

  int add_place(const Place& place) {
    plan_->places.push_back(place);
    return static_cast<int>(plan_->places.size()) - 1;
  }

  int define_arithmetic(Op op, std::array<int, 3> operands, double k, double l) {
    const int variable = define(op, operands);
    lines_.back().k = k;
    lines_.back().l = l;
    return variable;
  }

  int define_constant(double k) { return define_arithmetic(Op::multiply_add, {nothing, nothing, nothing}, k, -0.0); }

  static bool is_product(const Node& node) { return node.op == Op::multiply || node.op == Op::gated_multiply; }

  // A sum takes in one product that nothing else uses, so that both are one instruction.
  void find_absorbed() {
    std::vector<int> uses(graph_->size());
    for (const Expr& root : task_->roots()) ++uses[root.id];
    for (int id = 0; id < graph_->size(); ++id) {
      for (const int operand : (*graph_)[id].operands) {
        if (needed_[id] && operand >= 0) ++uses[operand];
      }
    }
    for (int id = 0; id < graph_->size(); ++id) {
      const Node& sum = (*graph_)[id];
      if (!needed_[id] || (sum.op != Op::affine && sum.op != Op::combine)) continue;
      for (const int term : {sum.operands[1], sum.operands[0]}) {
        if (term < 0 || uses[term] > 1 || !is_product((*graph_)[term]) || (*graph_)[term].variation != sum.variation)
          continue;
        absorbed_[term] = true;
        break;
      }
    }
  }

  // k times the first node plus l times the second. A node that is missing is 1, and so is an operand.
  int multiply_add(double k, int first, double l, int second) {
    if (second >= 0 && absorbed_[second]) return multiply_add(l, second, k, first);
    const Node& product = (*graph_)[first];
    if (variable_of_[first] != nothing)
      return define_arithmetic(Op::multiply_add, {operand(first), nothing, operand(second)}, k, l);
    return define_arithmetic(product.op == Op::multiply ? Op::multiply_add : Op::gated_multiply_add,
                             {operand(product.operands[0]), operand(product.operands[1]), operand(second)}, k, l);
  }

  // Inside the loop, a value of the column is fetched at its first use.
  int operand(int id) {
    if (id < 0) return nothing;
    if (!in_loop_ || published_[id] == nothing) return variable_of_[id];
    if (fetched_[id] == nothing) fetched_[id] = define(Op::fetch, {published_[id], nothing, nothing});
    return fetched_[id];
  }

  int power_of(int base, int exponent) {
    if (exponent == 1) return base;
    const bool is_odd = exponent % 2 == 1;
    const int factor = power_of(base, is_odd ? exponent - 1 : exponent / 2);
    return define_arithmetic(Op::multiply_add, {factor, is_odd ? base : factor, nothing}, 1, -0.0);
  }

  // Returns the node's variable. Adding -0 changes no number, not even the sign of a 0.
  int compute(int id) {
    const Node& node = (*graph_)[id];
    if (node.op == Op::constant) return define_constant(node.k);
    if (is_product(node)) return multiply_add(1, id, -0.0, nothing);
    if (node.op == Op::affine || node.op == Op::combine)
      return multiply_add(node.k, node.operands[0], node.l, node.operands[1]);
    if (node.op == Op::reciprocal) return define(Op::divide, {nothing, operand(node.operands[0]), nothing});
    if (node.op == Op::integer_power) return power_of(operand(node.operands[0]), static_cast<int>(node.k));
    if (node.op == Op::squared_distance) {
      variables_.push_back({.width = 0, .first_line = here(), .first_register = distance_register});
      return static_cast<int>(variables_.size()) - 1;
    }
    const std::array operands{operand(node.operands[0]), operand(node.operands[1]), operand(node.operands[2])};
    const bool has_place = node.op >= Op::load && node.op <= Op::index;
    return has_place ? define(node.op, operands, add_place(node.place))
                     : define_arithmetic(node.op, operands, node.k, node.l);
  }

  // Computes the needed nodes that `chosen` accepts. Each action is run as soon as its node is there, which keeps few
  // values alive.
  void compute_all(const std::function<bool(const Node&)>& chosen,
                   const std::multimap<int, std::function<void()>>& actions) {
    auto action = actions.begin();
    for (int id = 0; id < graph_->size(); ++id) {
      if (needed_[id] && !absorbed_[id] && chosen((*graph_)[id])) variable_of_[id] = compute(id);
      for (; action != actions.end() && action->first == id; ++action) action->second();
    }
  }

  [[nodiscard]] std::size_t span_of_output(std::size_t k) const {
    return task_->outputs[k].place.space == Space::positions ? 3 : 1;
  }

  // Adds the variables to the places of output k, and of those that go with it.
  void deliver(std::size_t k, const std::function<int(std::size_t)>& variable) {
    const Place& place = task_->outputs[k].place;
    if (place.space == Space::positions)
      emit(Op::add_gradient, nothing, {variable(k), variable(k + 1), variable(k + 2)}, add_place(place));
    else
      emit(place.side == Side::none ? Op::add_sum : Op::add_to, nothing, {variable(k), nothing, nothing},
           add_place(place));
  }

  std::multimap<int, std::function<void()>> scatters() {
    std::multimap<int, std::function<void()>> actions;
    for (std::size_t k = 0; k < task_->scattered.size(); ++k) {
      const int value = task_->scattered[k].adjoint.id;
      const int index = (*graph_)[task_->scattered[k].node.id].operands[0];
      actions.emplace(std::max(value, index), [=, this] {
        emit(Op::add_at, nothing, {operand(value), operand(index), nothing}, add_place(task_->scattered_to[k]));
      });
    }
    return actions;
  }

  void list_for_rows() {
    auto actions = scatters();
    const std::vector<Output>& outputs = task_->outputs;
    for (std::size_t k = 0; k < outputs.size(); k += span_of_output(k)) {
      int last = 0;
      for (std::size_t part = 0; part < span_of_output(k); ++part) last = std::max(last, outputs[k + part].value.id);
      actions.emplace(last, [&, k] { deliver(k, [&](std::size_t part) { return operand(outputs[part].value.id); }); });
    }
    compute_all([](const Node& /*node*/) { return true; }, actions);
  }

  void publish_columns() {
    const auto publish = [&](int id) {
      if (id >= 0 && (*graph_)[id].variation == by_column && published_[id] == nothing)
        published_[id] = define(Op::publish, {variable_of_[id], nothing, nothing}, 0, 2);
    };
    for (const Expr& root : task_->roots()) publish(root.id);
    for (int id = 0; id < graph_->size(); ++id) {
      if (needed_[id] && (*graph_)[id].variation == by_pair) std::ranges::for_each((*graph_)[id].operands, publish);
    }
  }

  void list_for_pairs() {
    const std::vector<Output>& outputs = task_->outputs;
    const auto in_column = [&](std::size_t k) { return outputs[k].place.side == Side::column; };
    emit(Op::begin_pairs);
    compute_all([](const Node& node) { return node.variation != by_pair; }, {});
    publish_columns();
    std::vector<int> sums;
    auto actions = scatters();
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const int zero = define_constant(0);
      sums.push_back(in_column(k) ? define(Op::publish, {zero, nothing, nothing}, 0, 2) : zero);
      actions.emplace(outputs[k].value.id, [&, k] {
        emit(in_column(k) ? Op::accumulate_in_column : Op::accumulate, sums[k],
             {operand(outputs[k].value.id), nothing, nothing});
      });
    }
    if (const auto slope = task_->pair_slope)
      actions.emplace(slope->id, [=, this] { emit(Op::push_apart, nothing, {operand(slope->id), nothing, nothing}); });

    const int loop = here();
    const int loop_address = address();
    emit(Op::next_step);
    in_loop_ = true;
    compute_all([](const Node& node) { return node.variation == by_pair; }, actions);
    in_loop_ = false;
    // What comes from before the loop must last through all its steps.
    for (Variable& variable : variables_) {
      if (variable.first_line < loop && variable.last_line > loop) variable.last_line = here();
    }
    emit(Op::repeat, nothing, {nothing, nothing, nothing}, loop_address);
    lines_[loop].argument = address();

    if (task_->pair_slope) emit(Op::end_pairs);
    for (std::size_t k = 0; k < outputs.size(); k += span_of_output(k))
      deliver(k, [&](std::size_t part) {
        return in_column(k) ? define(Op::fold, {sums[part], nothing, nothing}) : sums[part];
      });
  }

  int allocate() {
    int count = task_->stage->domain.kind == Domain::Kind::rows ? 1 : int{fixed_register_count};
    std::set<int> unused;
    std::multimap<int, int> alive;  // Single registers, by the last line that reads them.
    for (Variable& variable : variables_) {
      if (variable.width == 0) continue;
      for (; !alive.empty() && alive.begin()->first <= variable.first_line; alive.erase(alive.begin()))
        unused.insert(alive.begin()->second);
      if (variable.width == 1 && !unused.empty())
        variable.first_register = unused.extract(unused.begin()).value();
      else
        variable.first_register = std::exchange(count, count + variable.width);
      if (variable.width == 1) alive.emplace(variable.last_line, variable.first_register);
    }
    const auto number = [&](int variable) {
      return variable == nothing ? one_register : variables_[variable].first_register;
    };
    for (const auto& [op, to, operands, argument, k, l] : lines_)
      plan_->instructions.push_back(
          {op, number(to), number(operands[0]), number(operands[1]), number(operands[2]), argument, k, l});
    return count;
  }

  const Task* task_;
  const Graph* graph_;
  Plan* plan_;
  std::vector<bool> needed_;
  std::vector<Line> lines_;
  std::vector<Variable> variables_;
  // By node: its variable, its column register, and the variable that the loop fetches from that.
  std::vector<int> variable_of_;
  std::vector<int> published_;
  std::vector<int> fetched_;
  std::vector<bool> absorbed_;  // Whether it is a product that has no instruction of its own.
  bool in_loop_ = false;
};

}  // namespace

std::vector<Expr> Task::roots() const {
  std::vector<Expr> all;
  for (const Output& output : outputs) all.push_back(output.value);
  for (const auto& [lookup, adjoint] : scattered) {
    all.push_back({lookup.graph, stage->graph[lookup.id].operands[0]});
    all.push_back(adjoint);
  }
  if (pair_slope) all.push_back(*pair_slope);
  return all;
}

int assemble(const Task& task, Plan& plan) { return Assembler(task, plan).run(); }

int assemble(const Series& series, std::span<const std::pair<int, Place>> sums, Plan& plan) {
  plan.instructions.push_back({.op = Op::begin_pairs});
  plan.instructions.push_back({.op = Op::series, .argument = static_cast<int>(plan.series.size())});
  plan.instructions.push_back({.op = Op::end_pairs});
  plan.series.push_back(series);
  for (auto [sum, place] : sums) {
    if (place.side == Side::column)
      plan.instructions.push_back(
          {.op = Op::fold, .to = distance_register, .a = std::exchange(sum, distance_register)});
    plan.instructions.push_back({.op = place.side == Side::none ? Op::add_sum : Op::add_to,
                                 .a = sum,
                                 .argument = static_cast<int>(plan.places.size())});
    plan.places.push_back(place);
  }
  plan.instructions.push_back({.op = Op::stop});
  return series_register_count;
}

}  // namespace adjoin::molecular::detail
