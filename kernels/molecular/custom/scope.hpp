// What the custom forces share: their parameters, tables and global parameters, as an expression sees them.
#pragma once

#include <adjoin/kernels/molecular/custom/custom_forces.hpp>
#include <adjoin/kernels/molecular/field/setup.hpp>
#include <adjoin/kernels/molecular/formulas/parser.hpp>
#include <adjoin/kernels/molecular/formulas/stages.hpp>

namespace adjoin::molecular::detail {

// A table without its values, and the array in which it is looked up.
struct TableLookup {
  TabulatedFunction shape;
  Place entries;
  Place array{};
};

void check_table(const TabulatedFunction& table);

// Adds the stages that make the table's array from its entries. `copies` is as for `Formulas::add_derived`.
void add_table_stages(Formulas& formulas, TableLookup& table, int copies);

Expr look_up(const TableLookup& table, std::span<const Expr> arguments);

// `element` is such as "CustomBondForce.Bond".
void list_custom_parameters(ParameterList& list, const std::string& element, std::vector<CustomParameter>& parameters,
                            std::vector<TabulatedFunction>& tables);

// That each parameter has `count` values, that no name is given twice, and that the tables are whole.
void check_custom_parameters(const std::string& force, const std::vector<CustomParameter>& parameters,
                             const std::vector<TabulatedFunction>& tables, Index count);

void check_custom_pairs(const std::string& force, NonbondedMethod method, double cutoff,
                        std::optional<double> switching_distance, std::span<const Vec<int, 2>> exclusions,
                        Index atom_count);

// Whether the text has x, y or z as a name, with or without a number. If not, its value does not depend on the origin.
bool mentions_coordinates(std::string_view expression);

// A force checks its expressions by building its stages once with no setup, and throwing them away.
class Scope {
 public:
  Scope(const System& system, const ForceSetup* setup, const std::string& element,
        const std::vector<CustomParameter>& parameters, const std::vector<TabulatedFunction>& tables);

  void add_tables(Formulas& formulas);

  // The global parameters and the tables.
  [[nodiscard]] Symbols symbols(Graph& graph) const;

  [[nodiscard]] const std::vector<TableLookup>& tables() const { return tables_; }

  // How many copies the adjoint of a looked-up array of this size should have.
  [[nodiscard]] int copies_for(Index size) const;

  // The names and first places of the force's own parameters.
  std::vector<std::pair<std::string, Place>> parameters;

 private:
  std::vector<std::pair<std::string, Place>> globals_;
  std::vector<TableLookup> tables_;
  bool spreads_adjoints_;
};

// Names the elements that the arrays have for the row or the column. The suffix is "", "1" or "2".
void add_variables(Symbols& symbols, Graph& graph, std::span<const std::pair<std::string, Place>> arrays,
                   std::string_view suffix, Side side, int table = no_table);

// The pairs that a force's neighbour list has.
Domain listed_pairs(const ForceSetup* setup, NonbondedMethod method, double cutoff,
                    std::span<const Vec<int, 2>> exclusions);

// An energy of a listed pair should be symmetric. Where it is not, or where it looks up a table, the atoms are taken in
// the order that OpenMM's Reference platform has: the earlier one first without a cutoff, and the later one with one.
Expr in_reference_order(Expr energy, NonbondedMethod method);

}  // namespace adjoin::molecular::detail
