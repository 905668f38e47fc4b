// All the real parameters of a system as one flat vector, in named columns.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <string>
#include <string_view>

namespace adjoin::molecular {

/// One attribute of one kind of term, in the order of its list. Forces of one class share their columns, in turn.
struct Column {
  std::string name;  ///< As OpenMM's XML spells class, element and attribute: "HarmonicBondForce.Bond.k".
  Index first;
  Index count;
};

/// The columns, which lie one after another in the flat vector.
std::vector<Column> parameter_columns(const System& system);

std::vector<double> parameters_of(const System& system);

/// Throws `ShapeError` unless there is a value for each parameter.
void set_parameters(System& system, std::span<const double> values);

namespace detail {

struct ParameterLayout {
  explicit ParameterLayout(const System& system);

  std::vector<Column> columns;
  std::vector<std::vector<Column>> parts_of_force;  // For each of `System::forces`, its own part of its columns.
  Index count = 0;
  Index built_in_count = 0;  // The offsets, the listed forces and the global parameters come after these.
};

// Where the column starts, or 0 if the system has none of that name.
Index first_of(std::span<const Column> columns, std::string_view name);

// The element's name and the attribute of a site's k-th weight, as in OpenMM's XML.
std::string_view element_of(VirtualSite::Kind kind);
std::string attribute_of(VirtualSite::Kind kind, std::size_t k);

// For each virtual site, the places of its weights in the flat vector.
std::vector<std::vector<int>> weight_places(const System& system);

// Group g has the parameters members[starts[g]] up to members[starts[g + 1]].
struct TieTables {
  Array<int> groups;
  Array<int> starts;
  Array<int> members;
};

TieTables tie_tables(Queue& queue, std::span<const int> groups);

}  // namespace detail
}  // namespace adjoin::molecular
