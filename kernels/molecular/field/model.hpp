// All of a system that is neither a position nor a real parameter, laid out on the device.
#pragma once

#include <adjoin/kernels/molecular/energy/tail.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// An evaluation's running sums. The energies are in the order of `Energies`, and the virial takes six cells.
enum Cell : int {
  bond_cell,
  angle_cell,
  torsion_cell,
  rb_torsion_cell,
  cmap_cell,
  nonbonded_cell,
  solvent_cell,
  unused_cell,
  virial_cell
};

inline constexpr int cell_count = 16;

// Where a list of terms lies in the flat parameters: real k of term i is at first + k count + i.
struct Columns {
  Index first = 0;
  Index count = 0;
};

// Up to 32 bonded terms of the kind that adds to `cell`. Those of `nonbonded_cell` are exceptions.
struct Chunk {
  Columns columns;  // Moved on to the chunk's first term.
  Cell cell;
  int size;
};

// Chunk c has the rows from 32 c on. A CMAP torsion takes two rows, one for each dihedral.
struct TermRow {
  Vec<int, 4> atoms;
  int number;  // A torsion's periodicity or map.
  bool periodic;
};

// A correction map's first entry among those of all the maps, and its size.
struct MapPlace {
  int first;
  int size;
};

// A virtual site. From `first_link` on, `Model::site_links` has its parents, and then the positions of its weights in
// the flat parameters.
struct SiteRow {
  VirtualSite::Kind kind;
  int atom;
  int first_link;
  int parent_count;
};

inline constexpr int spline_order = 5;

struct Model {
  Model(Queue& queue, const System& system, const ForceFieldOptions& options);

  // The settings are the system's, with their lists left empty.
  struct Pairs {
    Nonbonded settings;
    Columns particles;
    NeighborList neighbors;
    Event listed;                     // For PME: recorded once the list has sorted the atoms.
    std::optional<TailWeights> tail;  // The integrals of the dispersion correction.
    Array<double> spline_moduli;      // For PME: those of x, of y and of z.
  };

  struct Solvent {
    ImplicitSolvent settings;
    Columns particles;
    NeighborList neighbors;
  };

  Index atom_count;
  Index frames;
  Index parameter_count = 0;
  bool deterministic;
  std::vector<double> box_cutoffs;  // Empty unless the system is periodic.
  int stripes;                      // Copies of the cells, over which atomic adds are spread.

  Array<Chunk> chunks;
  Array<TermRow> term_rows;
  Array<MapPlace> maps;
  Array<int> map_of_entry;
  Index first_map_entry = 0;  // In the flat parameters.

  std::optional<Pairs> pairs;
  std::optional<Solvent> solvent;

  std::vector<Array<SiteRow>> site_rounds;
  Array<int> site_links;

  [[nodiscard]] bool is_periodic() const { return !box_cutoffs.empty(); }

  // 0 without PME.
  [[nodiscard]] double ewald_alpha() const {
    return pairs && pairs->settings.method == NonbondedMethod::pme ? pairs->settings.pme.alpha : 0;
  }
};

}  // namespace adjoin::molecular::detail
