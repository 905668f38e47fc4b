// The energy is parsed into a stage that has a row for each pair of kinds. There a discrete table at the atoms' kinds
// is a known entry, while r and the atoms' other parameters stay unknowns, in which the graph is expanded.
#include <adjoin/kernels/molecular/custom/power_series.hpp>

namespace adjoin::molecular::detail {
namespace {

// The tables of coefficients grow with the square of this.
constexpr int max_kinds = 512;

// Of r, of the first atom's charge, and of the second's.
using Powers = std::array<int, 3>;
using Polynomial = std::map<Powers, Expr>;

constexpr std::array<Powers, Series::term_count> powers_of_terms{
    {{-12, 0, 0}, {-6, 0, 0}, {-4, 0, 0}, {0, 0, 0}, {-1, 1, 1}, {0, 1, 1}, {2, 1, 1}}};

bool is_of_atom(const Node& node) {
  return node.op == Op::load && node.place.side != Side::none && node.place.table == no_table;
}

// Notes where a parameter of the atoms starts, and says whether it is the same one as before.
bool is_only(int& first, const Node& node) {
  if (first == Series::absent) first = node.place.offset;
  return first == node.place.offset;
}

// One try at reading an energy as a series. It goes on after a failure, with zeros.
class Expansion {
 public:
  Expansion(Formulas& formulas, const Scope& scope, double cutoff)
      : formulas_(&formulas), scope_(&scope), cutoff_(cutoff) {}

  std::optional<Series> run(const PairEnergyReader& read) {
    for (const TableLookup& table : scope_->tables()) {
      for (const auto& axis : table.shape.axes) series_.kind_count = std::max(series_.kind_count, axis.size);
    }
    if (series_.kind_count > max_kinds) return std::nullopt;
    const int rows = series_.kind_count * series_.kind_count;
    Stage& stage = formulas_->add_stage({.rows = rows});
    graph_ = &stage.graph;
    Symbols shared = scope_->symbols(*graph_);
    for (const TableLookup& table : scope_->tables())
      shared.functions[table.shape.name].call = [&](std::span<const Expr> at) { return entry_of(table, at); };

    Polynomial energy = expand(read(shared, stage.distance()));
    // The loop divides by r, which is harmless only if the formula does too.
    if (energy.empty() || energy.begin()->first[0] >= 0) return std::nullopt;
    for (int term = 0; term < Series::term_count; ++term) {
      series_.coefficients[term] = Series::absent;
      const auto found = energy.extract(powers_of_terms.at(term));
      if (found.empty()) continue;
      const bool is_table = term < Series::table_count;
      require(is_table || (*graph_)[found.mapped().id].variation == 0);
      const Place array = formulas_->add_derived(rows, is_table ? scope_->copies_for(rows) : 1);
      stage.add(at(array, Side::row), found.mapped());
      series_.coefficients[term] = array.offset;
    }
    return fits_ && energy.empty() ? std::optional(series_) : std::nullopt;
  }

 private:
  bool require(bool condition) { return fits_ = fits_ && condition; }

  Expr entry_of(const TableLookup& table, std::span<const Expr> arguments) {
    const int count = series_.kind_count;
    std::vector<int> indices(Index{count} * count);
    int stride = 1;
    for (std::size_t d = 0; d < arguments.size(); stride *= table.shape.axes[d++].size) {
      const Node kind = (*graph_)[arguments[d].id];
      if (!require(table.shape.kind == TabulatedFunction::Kind::discrete && is_of_atom(kind) &&
                   is_only(series_.kinds, kind)))
        return graph_->constant(0);
      for (int row = 0; row < count * count; ++row)
        indices[row] +=
            stride * std::min(kind.place.side == Side::row ? row % count : row / count, table.shape.axes[d].size - 1);
    }
    const auto [found, is_new] = index_tables_.try_emplace(std::move(indices));
    if (is_new) found->second = formulas_->add_table(found->first);
    return graph_->load(at(table.entries, Side::row, found->second));
  }

  Polynomial expand(Expr formula) {
    const std::vector<bool> needed = graph_->needed_for({&formula, 1});
    polynomials_.resize(formula.id + 1);
    for (int id = 0; id <= formula.id && fits_; ++id) {
      if (needed[id]) polynomials_[id] = expand_node(id);
    }
    return polynomials_.back();
  }

  [[nodiscard]] bool is_known(int id) const { return id < 0 || polynomials_[id] == Polynomial{{{}, {graph_, id}}}; }

  Polynomial expand_node(int id) {
    const Node node = (*graph_)[id];
    const Expr one = graph_->constant(1);
    if (node.op == Op::squared_distance) return {{{2, 0, 0}, one}};
    if (is_of_atom(node)) {
      require(is_only(series_.charges, node));
      return {{node.place.side == Side::row ? Powers{0, 1, 0} : Powers{0, 0, 1}, one}};
    }
    if (std::ranges::all_of(node.operands, [&](int operand) { return is_known(operand); })) return {{{}, {graph_, id}}};
    const Polynomial unit{{{}, one}};
    const Polynomial& a = polynomials_[node.operands[0]];
    const Polynomial& b = node.operands[1] < 0 ? unit : polynomials_[node.operands[1]];
    switch (node.op) {
      case Op::affine:
      case Op::combine:
        return sum(node.k, a, node.l, b);
      case Op::multiply:
        return product(a, b);
      case Op::reciprocal:
        return inverse(a);
      case Op::divide:
        return product(a, inverse(b));
      case Op::integer_power: {
        Polynomial power = a;
        for (int factors = 1; factors < node.k; ++factors) power = product(power, a);
        return power;
      }
      case Op::sqrt:
        require((*graph_)[node.operands[0]].op == Op::squared_distance);
        return {{{1, 0, 0}, one}};
      default:
        require(node.op == Op::at_least && holds_within_cutoff(sum(1, a, -1, b)));
        return {{{}, one}};
    }
  }

  // Whether it is a multiple of c - r, with a constant c that is not below the cutoff.
  [[nodiscard]] bool holds_within_cutoff(const Polynomial& difference) const {
    if (difference.size() != 2 || !difference.contains({}) || !difference.contains({1, 0, 0})) return false;
    const Node& start = (*graph_)[difference.at({}).id];
    const Node& slope = (*graph_)[difference.at({1, 0, 0}).id];
    return start.op == Op::constant && slope.op == Op::constant && slope.k < 0 && start.k + slope.k * cutoff_ >= 0;
  }

  // The limits keep the work small for a formula that is no series.
  void add_term(Polynomial& polynomial, const Powers& powers, Expr coefficient) {
    constexpr int limit = 32;
    const bool is_small = std::ranges::all_of(powers, [](int power) { return std::abs(power) <= limit; });
    if (!require(is_small && polynomial.size() <= limit) || coefficient == graph_->constant(0)) return;
    const auto [found, is_new] = polynomial.try_emplace(powers, coefficient);
    if (!is_new) found->second = found->second + coefficient;
  }

  Polynomial sum(double k, const Polynomial& a, double l, const Polynomial& b) {
    Polynomial result;
    for (const auto& [powers, coefficient] : a) add_term(result, powers, k * coefficient);
    for (const auto& [powers, coefficient] : b) add_term(result, powers, l * coefficient);
    return result;
  }

  Polynomial product(const Polynomial& a, const Polynomial& b) {
    Polynomial result;
    for (const auto& [p, x] : a) {
      for (const auto& [q, y] : b) add_term(result, {p[0] + q[0], p[1] + q[1], p[2] + q[2]}, x * y);
    }
    return result;
  }

  Polynomial inverse(const Polynomial& a) {
    if (!require(a.size() == 1)) return {};
    const auto& [powers, coefficient] = *a.begin();
    require(powers[1] == 0 && powers[2] == 0);
    return {{{-powers[0], 0, 0}, 1 / coefficient}};
  }

  Formulas* formulas_;
  const Scope* scope_;
  double cutoff_;
  Graph* graph_ = nullptr;
  Series series_;
  bool fits_ = true;
  std::vector<Polynomial> polynomials_;  // By node.
  std::map<std::vector<int>, int> index_tables_;
};

}  // namespace

std::optional<Series> as_power_series(Formulas& formulas, const Scope& scope, const PairEnergyReader& read,
                                      double cutoff) {
  Formulas trial;
  return Expansion(trial, scope, cutoff).run(read) ? Expansion(formulas, scope, cutoff).run(read) : std::nullopt;
}

}  // namespace adjoin::molecular::detail
