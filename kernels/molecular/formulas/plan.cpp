// Reverse mode over whole stages. The stages that give values run in their order, and then the adjoints of all stages
// in the opposite order. Tasks that do not depend on one another are gathered into rounds, each of which is one launch.
#include <adjoin/kernels/molecular/formulas/assemble.hpp>
#include <adjoin/kernels/molecular/neighbors/block_tree.hpp>
#include <set>

namespace adjoin::molecular::detail {
namespace {

// The components of the virial, in the order of its cells.
constexpr std::array<std::array<int, 2>, 6> virial_axes{{{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}};

class Planner {
 public:
  Planner(Formulas& formulas, const Extras& extras, int virial_cell)
      : formulas_(&formulas),
        extras_(extras),
        virial_cell_(virial_cell),
        has_adjoint_(formulas.quantities.size()),
        value_ready_(formulas.quantities.size()),
        adjoint_ready_(formulas.quantities.size()) {}

  Plan run() {
    for (Stage& stage : formulas_->stages) add_forward(stage);
    std::ranges::for_each(formulas_->stages.rbegin(), formulas_->stages.rend(),
                          [&](Stage& stage) { add_adjoint(stage); });
    for (const auto& [when, tasks] : tasks_) add_rounds(when.first == Phase::derive, tasks);
    Routine& end = plan_.routines.emplace_back();
    end.first_instruction = static_cast<int>(plan_.instructions.size());
    end.first_place = static_cast<int>(plan_.places.size());
    return std::move(plan_);
  }

 private:
  enum class Phase { derive, evaluate };

  [[nodiscard]] int quantity_of(const Node& node) const {
    return node.op == Op::load || node.op == Op::lookup ? formulas_->quantity_at(node.place) : -1;
  }

  [[nodiscard]] bool is_active(const Node& node) const {
    if (node.op == Op::squared_distance) return true;
    if (const int quantity = quantity_of(node); quantity >= 0) return has_adjoint_[quantity];
    const Space space = node.op == Op::load ? node.place.space : Space::constants;
    return space == Space::positions || (space == Space::box && extras_.virial) ||
           (space == Space::parameters && extras_.parameter_gradients);
  }

  static std::vector<Node> inputs_of(const Stage& stage) {
    std::vector<Expr> results;
    for (const Output& output : stage.outputs) results.push_back(output.value);
    const std::vector<bool> needed = stage.graph.needed_for(results);
    std::vector<Node> inputs;
    for (int id = 0; id < stage.graph.size(); ++id) {
      if (needed[id] && stage.graph[id].op >= Op::load) inputs.push_back(stage.graph[id]);
    }
    return inputs;
  }

  // The first round in which all that the stage reads is there. The derived arrays are, once the other phase begins.
  [[nodiscard]] int first_round(const Stage& stage, Phase phase) const {
    int round = 0;
    for (const Node& input : inputs_of(stage)) {
      if (quantity_of(input) >= 0 && (phase == Phase::derive || input.place.space == Space::values))
        round = std::max(round, value_ready_[quantity_of(input)]);
    }
    return round;
  }

  void add_forward(Stage& stage) {
    Task task{.stage = &stage};
    std::ranges::copy_if(stage.outputs, std::back_inserter(task.outputs),
                         [](const Output& output) { return output.place.space != Space::cells; });
    if (task.outputs.empty()) return;
    const Phase phase = task.outputs[0].place.space == Space::derived ? Phase::derive : Phase::evaluate;
    const int round = first_round(stage, phase);
    const bool active = std::ranges::any_of(inputs_of(stage), [&](const Node& input) { return is_active(input); });
    for (const Output& output : task.outputs) {
      const int quantity = formulas_->quantity_at(output.place);
      value_ready_[quantity] = std::max(value_ready_[quantity], round + 1);
      if (active) has_adjoint_[quantity] = true;
    }
    tasks_[{phase, round}].push_back(std::move(task));
  }

  [[nodiscard]] Place adjoint_of(Place place) const {
    const Formulas::Quantity& quantity = formulas_->quantities[formulas_->quantity_at(place)];
    place.space = Space::values;
    place.offset += quantity.adjoint_offset - quantity.place.offset;
    return place;
  }

  // Where the adjoint of a series's coefficient lies, if it has one.
  [[nodiscard]] std::optional<Place> adjoint_of(const Series& series, int term) const {
    if (series.coefficients[term] == Series::absent) return std::nullopt;
    const int quantity = formulas_->quantity_at({.space = Space::derived, .offset = series.coefficients[term]});
    return has_adjoint_[quantity] ? std::optional(adjoint_of(formulas_->quantities[quantity].place)) : std::nullopt;
  }

  // A series reads nothing that an evaluation computes, so it runs in the first round.
  void add_series_task(Stage& stage, const Series& series) {
    for (const int offset : series.coefficients.components) {
      if (offset != Series::absent)
        adjoint_ready_[formulas_->quantity_at({.space = Space::derived, .offset = offset})] = 1;
    }
    tasks_[{Phase::evaluate, 0}].push_back({.stage = &stage});
  }

  void add_adjoint(Stage& stage) {
    if (stage.series) return add_series_task(stage, *stage.series);
    Task task{.stage = &stage};
    int round = first_round(stage, Phase::evaluate);
    std::vector<Partial> results;
    for (const Output& output : stage.outputs) {
      if (output.place.space == Space::cells) {
        results.push_back({output.value, stage.graph.constant(1)});
        if (extras_.energy) task.outputs.push_back(output);
      } else if (const int quantity = formulas_->quantity_at(output.place); has_adjoint_[quantity]) {
        results.push_back({output.value, stage.graph.load(adjoint_of(output.place))});
        round = std::max(round, adjoint_ready_[quantity]);
      }
    }

    // A vector is a position or a vector of the box, known by the place of its first component.
    std::map<std::tuple<Space, Side, int, int>, std::array<Expr, 3>> vectors;
    const Expr zero = stage.graph.constant(0);
    for (const auto& [input, adjoint] : differentiate(results, [&](const Node& node) { return is_active(node); })) {
      const Node node = stage.graph[input.id];
      const Place& place = node.place;
      const int quantity = quantity_of(node);
      if (quantity >= 0) adjoint_ready_[quantity] = std::max(adjoint_ready_[quantity], round + 1);
      if (node.op == Op::squared_distance) {
        task.pair_slope = adjoint;
      } else if (node.op == Op::lookup) {
        task.scattered.push_back({input, adjoint});
        task.scattered_to.push_back(adjoint_of(place));
      } else if (place.space == Space::positions || place.space == Space::box) {
        const std::tuple key{place.space, place.side, place.table, place.offset / 3 * 3};
        vectors.try_emplace(key, std::array{zero, zero, zero}).first->second.at(place.offset % 3) = adjoint;
      } else {
        task.outputs.push_back({quantity >= 0 ? adjoint_of(place) : place, adjoint});
      }
    }
    add_vectors(task, vectors);
    if (!task.roots().empty()) tasks_[{Phase::evaluate, round}].push_back(std::move(task));
  }

  // A strain moves the positions and the box alike, so the virial is minus the sum of each vector times its gradient.
  // An external force exerts a torque, which is left out by taking the symmetric part.
  void add_vectors(Task& task, const std::map<std::tuple<Space, Side, int, int>, std::array<Expr, 3>>& vectors) const {
    Graph& graph = task.stage->graph;
    std::vector<Expr> virial(virial_axes.size(), graph.constant(0));
    for (const auto& [key, gradient] : vectors) {
      const auto component = [&vector = key](int axis) {
        const auto& [space, side, table, offset] = vector;
        return Place{.space = space, .side = side, .offset = offset + axis, .table = table};
      };
      for (int axis = 0; axis < 3 && component(0).space == Space::positions; ++axis)
        task.outputs.push_back({component(axis), gradient.at(axis)});
      for (std::size_t k = 0; k < virial.size() && extras_.virial; ++k) {
        const auto [i, j] = virial_axes.at(k);
        virial[k] =
            virial[k] - 0.5 * (graph.load(component(i)) * gradient.at(j) + graph.load(component(j)) * gradient.at(i));
      }
    }
    const auto apart = [&](int axis) { return graph.insert({.op = Op::separation, .k = static_cast<double>(axis)}); };
    for (std::size_t k = 0; k < virial.size() && extras_.virial; ++k) {
      if (task.pair_slope)
        virial[k] = virial[k] - 2 * (*task.pair_slope * apart(virial_axes.at(k)[0]) * apart(virial_axes.at(k)[1]));
      if (virial[k] != graph.constant(0))
        task.outputs.push_back({{.space = Space::cells, .offset = virial_cell_ + static_cast<int>(k)}, virial[k]});
    }
  }

  void add_series_routine(Series series, Round& round) {
    series.extras = extras_;
    std::vector<std::pair<int, Place>> sums;
    for (int term = 0; term < Series::term_count; ++term) {
      const std::optional<Place> adjoint = adjoint_of(series, term);
      round.adds_values |= adjoint.has_value();
      if (term < Series::table_count) {
        series.adjoints[term] = adjoint ? adjoint->offset : Series::absent;
        if (adjoint) series.copies = adjoint->copies;
      } else if (adjoint) {
        sums.emplace_back(by_coefficient_register + term - Series::table_count, *adjoint);
      }
    }
    if (extras_.parameter_gradients && series.charges != Series::absent) {
      sums.emplace_back(by_row_charge_register, at(parameters_from(series.charges), Side::row));
      sums.emplace_back(by_column_charge_register, at(parameters_from(series.charges), Side::column));
      round.adds_parameter_gradient = true;
    }
    if (extras_.energy) sums.emplace_back(energy_register, Place{.space = Space::cells, .offset = series.cell});
    for (int k = 0; k < std::ssize(virial_axes) && extras_.virial; ++k)
      sums.emplace_back(virial_register + k, Place{.space = Space::cells, .offset = virial_cell_ + k});
    round.adds_gradient = true;
    round.registers = std::max(round.registers, assemble(series, sums, plan_));
  }

  void add_routine(const Task& task, Round& round) {
    const Domain& domain = task.stage->domain;
    plan_.routines.push_back(
        {.first_instruction = static_cast<int>(plan_.instructions.size()),
         .first_place = static_cast<int>(plan_.places.size()),
         .row_atoms = domain.row_atoms,
         .column_atoms = domain.column_atoms,
         .measures = domain.kind == Domain::Kind::near_pairs || domain.kind == Domain::Kind::listed,
         .nearest_images = domain.periodic,
         .cutoff2 = domain.cutoff * domain.cutoff});
    if (const std::optional<Series>& series = task.stage->series) return add_series_routine(*series, round);
    round.registers = std::max(round.registers, assemble(task, plan_));
    const auto adds_to = [&](Space space) {
      return std::ranges::any_of(task.outputs, [&](const Output& output) { return output.place.space == space; });
    };
    round.adds_gradient |= task.pair_slope || adds_to(Space::positions);
    round.adds_parameter_gradient |= adds_to(Space::parameters);
    round.adds_values |= !task.scattered.empty() || adds_to(Space::values) || adds_to(Space::derived);
  }

  // The masks of the tile, or `no_table` if it leaves out no pair.
  int add_masks(const Job& job, bool on_diagonal, std::span<const Vec<int, 2>> excluded) {
    if (!on_diagonal && excluded.empty()) return no_table;
    const auto first = static_cast<int>(plan_.masks.size());
    for (int row = 0; row < tile_size; ++row) plan_.masks.push_back(on_diagonal ? ~1U << row : ~0U);
    for (const auto& [row, column] : excluded)
      plan_.masks[first + row - job.first_row] &= ~(1U << (column - job.first_column));
    return first;
  }

  // Those of the routine that was added last.
  void add_jobs(const Domain& domain) {
    const auto size_at = [](Index first, Index count) {
      return static_cast<std::uint8_t>(std::min<Index>(count - first, tile_size));
    };
    std::map<std::pair<int, int>, std::vector<Vec<int, 2>>> excluded;
    for (const Vec<int, 2>& pair : domain.excluded)
      excluded[{pair[0] & -tile_size, pair[1] & -tile_size}].push_back(pair);
    const int steps =
        tile_size / parts_of_tile(domain.rows * domain.columns / (Index{tile_size} * tile_size), interpreted_groups);
    for (int row = 0; row < domain.rows; row += tile_size) {
      Job job{static_cast<int>(plan_.routines.size()) - 1, row, 0, no_table, size_at(row, domain.rows), 0, 0, 0};
      if (domain.kind == Domain::Kind::rows) plan_.jobs.push_back(job);
      for (int column = domain.above_diagonal ? row : 0; column < domain.columns; column += tile_size) {
        job.first_column = column;
        job.columns = size_at(column, domain.columns);
        const auto found = excluded.find({row, column});
        job.masks = add_masks(job, domain.above_diagonal && row == column,
                              found == excluded.end() ? std::span<const Vec<int, 2>>() : found->second);
        for (int step = 0; step < tile_size; step += steps) {
          job.first_step = static_cast<std::uint8_t>(step);
          job.end_step = static_cast<std::uint8_t>(step + steps);
          plan_.jobs.push_back(job);
        }
      }
    }
  }

  // There is a round for each neighbour list, and the first also takes the tasks that use none.
  void add_rounds(bool derives, const std::vector<Task>& tasks) {
    std::set<int> lists;
    for (const Task& task : tasks) lists.insert(task.stage->domain.list);
    if (lists.size() > 1) lists.erase(-1);
    for (const int list : lists) {
      Round round{.derives = derives, .first_job = static_cast<int>(plan_.jobs.size()), .list = list};
      for (const Task& task : tasks) {
        if (task.stage->domain.list >= 0 || list != *lists.begin()) continue;
        add_routine(task, round);
        add_jobs(task.stage->domain);
      }
      round.job_count = static_cast<int>(plan_.jobs.size()) - round.first_job;
      round.first_listed_routine = static_cast<int>(plan_.routines.size());
      for (const Task& task : tasks) {
        if (list >= 0 && task.stage->domain.list == list) add_routine(task, round);
      }
      round.listed_routine_count = static_cast<int>(plan_.routines.size()) - round.first_listed_routine;
      plan_.rounds.push_back(round);
    }
  }

  Formulas* formulas_;
  Extras extras_;
  int virial_cell_;
  // By quantity: whether its adjoint is needed, and the rounds from which it and its adjoint are complete.
  std::vector<bool> has_adjoint_;
  std::vector<int> value_ready_;
  std::vector<int> adjoint_ready_;
  std::map<std::pair<Phase, int>, std::vector<Task>> tasks_;
  Plan plan_;
};

}  // namespace

FormulaArrays arrays_of(const Formulas& formulas) {
  // One host thread adds to the values while all read the derived arrays, so the two must not share a cache line.
  constexpr int gap = 32;
  return {&formulas.tables, &formulas.constants, formulas.derived_count + gap, formulas.value_count};
}

Plan plan(Formulas& formulas, const Extras& extras, int virial_cell) {
  return Planner(formulas, extras, virial_cell).run();
}

}  // namespace adjoin::molecular::detail
