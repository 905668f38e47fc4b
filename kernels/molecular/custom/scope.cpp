// The names, columns and checks that the custom forces share.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/custom/scope.hpp>
#include <adjoin/kernels/molecular/custom/table_entries.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <bit>
#include <cctype>
#include <set>

namespace adjoin::molecular::detail {
namespace {

std::string parameter_column(const std::string& element, std::size_t k) {
  return fmt::format("{}.param{}", element, k + 1);
}

}  // namespace

void list_custom_parameters(ParameterList& list, const std::string& element, std::vector<CustomParameter>& parameters,
                            std::vector<TabulatedFunction>& tables) {
  for (std::size_t k = 0; k < parameters.size(); ++k) list.add(parameter_column(element, k), parameters[k].values);
  for (TabulatedFunction& table : tables) list.add(table_column(element), table.values);
}

void check_custom_parameters(const std::string& force, const std::vector<CustomParameter>& parameters,
                             const std::vector<TabulatedFunction>& tables, Index count) {
  std::set<std::string_view> names;
  for (const auto& [name, values] : parameters) {
    if (!names.insert(name).second) throw ArgumentError(fmt::format("{} has two parameters named \"{}\"", force, name));
    if (std::ssize(values) != count)
      throw ShapeError(fmt::format("{} has {} values of \"{}\", and needs {}", force, values.size(), name, count));
  }
  names.clear();
  for (const TabulatedFunction& table : tables) {
    if (!names.insert(table.name).second)
      throw ArgumentError(fmt::format("{} has two tables named \"{}\"", force, table.name));
    check_table(table);
  }
}

void check_custom_pairs(const std::string& force, NonbondedMethod method, double cutoff,
                        std::optional<double> switching_distance, std::span<const Vec<int, 2>> exclusions,
                        Index atom_count) {
  if (is_ewald_sum(method)) throw ArgumentError(force + " has no form with PME or Ewald");
  check_cutoff(force, method, cutoff, switching_distance);
  for (std::size_t k = 0; k < exclusions.size(); ++k) check_atoms("exclusion", k, exclusions[k].components, atom_count);
}

bool mentions_coordinates(std::string_view expression) {
  const auto continues_name = [&](std::size_t at) {
    return at < expression.size() &&
           (std::isalpha(static_cast<unsigned char>(expression[at])) != 0 || expression[at] == '_');
  };
  for (std::size_t at = expression.find_first_of("xyz"); at < expression.size();
       at = expression.find_first_of("xyz", at + 1)) {
    if ((at == 0 || !continues_name(at - 1)) && !continues_name(at + 1)) return true;
  }
  return false;
}

Scope::Scope(const System& system, const ForceSetup* setup, const std::string& element,
             const std::vector<CustomParameter>& own_parameters, const std::vector<TabulatedFunction>& tables)
    : spreads_adjoints_(on_gpu && setup != nullptr && setup->options().frames == 1 && !setup->options().deterministic) {
  // Without a setup any places will do, if they differ.
  Index unused = 0;
  const auto first_of = [&](const std::string& column) {
    return setup == nullptr ? unused++ : setup->first_of(column);
  };
  for (const CustomParameter& parameter : own_parameters)
    parameters.emplace_back(parameter.name, parameters_from(first_of(parameter_column(element, parameters.size()))));
  for (const GlobalParameter& global : system.globals)
    globals_.emplace_back(global.name,
                          parameters_from(setup == nullptr ? unused++ : setup->place_of_global(global.name)));
  Index first = tables.empty() ? 0 : first_of(table_column(element));
  for (const auto& [name, kind, axes, values] : tables) {
    tables_.push_back(
        {.shape = {name, kind, axes, {}}, .entries = parameters_from(first), .array = parameters_from(first)});
    first += std::ssize(values);
  }
}

void Scope::add_tables(Formulas& formulas) {
  for (TableLookup& table : tables_) {
    Index size = 1;
    for (const TabulatedFunction::Axis& axis : table.shape.axes) size *= axis.size;
    add_table_stages(formulas, table, copies_for(size));
  }
}

// In a large table the pairs spread over enough entries by themselves, and many copies would only cost time.
int Scope::copies_for(Index size) const {
  constexpr std::uint64_t room = 1U << 19;
  return spreads_adjoints_ ? static_cast<int>(std::bit_floor(std::clamp<std::uint64_t>(room / size, 1, 64))) : 1;
}

Symbols Scope::symbols(Graph& graph) const {
  Symbols symbols;
  add_variables(symbols, graph, globals_, "", Side::none);
  for (const TableLookup& table : tables_)
    symbols.functions[table.shape.name] = {table.shape.axes.size(),
                                           [&table](std::span<const Expr> at) { return look_up(table, at); }};
  return symbols;
}

void add_variables(Symbols& symbols, Graph& graph, std::span<const std::pair<std::string, Place>> arrays,
                   std::string_view suffix, Side side, int table) {
  for (const auto& [name, array] : arrays)
    symbols.variables[name + std::string(suffix)] = graph.load(at(array, side, table));
}

Domain listed_pairs(const ForceSetup* setup, NonbondedMethod method, double cutoff,
                    std::span<const Vec<int, 2>> exclusions) {
  Domain domain{.kind = Domain::Kind::listed,
                .list = setup == nullptr ? 0 : setup->list_for(method, cutoff, exclusions)};
  if (method != NonbondedMethod::no_cutoff) domain.cutoff = cutoff;
  return domain;
}

Expr in_reference_order(Expr energy, NonbondedMethod method) {
  const Expr row = energy.graph->insert({.op = Op::index, .place = {.side = Side::row}});
  const Expr column = mirrored(row);
  return in_either_order(energy, method == NonbondedMethod::no_cutoff ? apply(Op::at_least, column, row)
                                                                      : apply(Op::at_least, row, column));
}

}  // namespace adjoin::molecular::detail
