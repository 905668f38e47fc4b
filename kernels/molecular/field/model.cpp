// Builds a system's tables.
#include <fmt/core.h>

#include <adjoin/kernels/molecular/field/model.hpp>
#include <algorithm>
#include <complex>

namespace adjoin::molecular::detail {
namespace {

// The copies of the energy cells over which a GPU spreads its atomic adds. It must be a power of two.
constexpr int gpu_stripes = 16;

// Collects the bonded terms of every kind into chunks.
class Chunks {
 public:
  explicit Chunks(std::span<const Column> columns) : columns_(columns) {}

  template <int Arity, class Term>
  void add(Cell cell, const TermList<Arity, Term>& list, std::string_view first_column) {
    std::vector<TermRow> rows;
    for (std::size_t i = 0; i < list.atoms.size(); ++i) {
      TermRow row{{}, 0, !list.periodic.empty() && list.periodic[i]};
      if constexpr (std::same_as<Term, int>) row.number = list.terms[i];
      if constexpr (std::same_as<Term, PeriodicTorsion<double>>) row.number = list.terms[i].periodicity;
      for (int first = 0; first < Arity; first += 4) {
        std::copy_n(&list.atoms[i][first], std::min(Arity, 4), row.atoms.components);
        rows.push_back(row);
      }
    }
    const Index count = std::ssize(rows);
    for (Index first = 0; first < count; first += tile_size) {
      const auto size = static_cast<int>(std::min<Index>(count - first, tile_size));
      Entry& entry = entries_.emplace_back();
      entry.order = {static_cast<double>(first) / static_cast<double>(count), cell};
      entry.chunk = {{first_of(columns_, first_column) + first, count}, cell, size};
      std::copy_n(rows.begin() + first, size, entry.rows.begin());
    }
  }

  // The kinds are interleaved, so that any share of the chunks is as much work as another.
  void upload(Queue& queue, Model& model) {
    std::ranges::sort(entries_, {}, &Entry::order);
    std::vector<Chunk> chunks;
    std::vector<TermRow> rows;
    rows.reserve(entries_.size() * tile_size);
    for (const Entry& entry : entries_) {
      chunks.push_back(entry.chunk);
      rows.insert(rows.end(), entry.rows.begin(), entry.rows.end());
    }
    model.chunks = to_device(queue, chunks);
    model.term_rows = to_device(queue, rows);
  }

 private:
  struct Entry {
    std::pair<double, Cell> order;
    Chunk chunk;
    std::array<TermRow, tile_size> rows;
  };

  std::span<const Column> columns_;
  std::vector<Entry> entries_;
};

void upload_terms(Queue& queue, const System& system, std::span<const Column> columns, Model& model) {
  Chunks chunks(columns);
  if (system.bonds) chunks.add(bond_cell, *system.bonds, "HarmonicBondForce.Bond.d");
  if (system.angles) chunks.add(angle_cell, *system.angles, "HarmonicAngleForce.Angle.a");
  if (system.torsions) chunks.add(torsion_cell, *system.torsions, "PeriodicTorsionForce.Torsion.phase");
  if (system.rb_torsions) chunks.add(rb_torsion_cell, *system.rb_torsions, "RBTorsionForce.Torsion.c0");
  if (system.cmap) chunks.add(cmap_cell, system.cmap->torsions, "");
  if (system.nonbonded) chunks.add(nonbonded_cell, system.nonbonded->exceptions, "NonbondedForce.Exception.q");
  chunks.upload(queue, model);
}

void upload_maps(Queue& queue, const CorrectionMaps& cmap, Model& model) {
  std::vector<MapPlace> places;
  std::vector<int> map_of_entry;
  for (const auto& map : cmap.maps) {
    places.push_back({static_cast<int>(map_of_entry.size()), map.size});
    map_of_entry.resize(map_of_entry.size() + map.energies.size(), static_cast<int>(places.size()) - 1);
  }
  model.maps = to_device(queue, places);
  model.map_of_entry = to_device(queue, map_of_entry);
}

void upload_sites(Queue& queue, const System& system, Model& model) {
  if (system.virtual_sites.empty()) return;
  const std::vector<std::vector<int>> weights = weight_places(system);
  std::vector<int> links;
  for (const std::vector<int>& round : site_rounds(system)) {
    std::vector<SiteRow> rows;
    for (const int number : round) {
      const VirtualSite& site = system.virtual_sites[number];
      rows.push_back({site.kind, site.atom, static_cast<int>(links.size()), static_cast<int>(site.parents.size())});
      links.insert(links.end(), site.parents.begin(), site.parents.end());
      links.insert(links.end(), weights[number].begin(), weights[number].end());
    }
    model.site_rounds.push_back(to_device(queue, rows));
  }
  model.site_links = to_device(queue, links);
}

// Appends the squared moduli of the spline's Fourier coefficients. On a grid of even size one of them is zero, and is
// replaced by the mean of its neighbours, as in OpenMM.
void append_moduli(std::vector<double>& all, int size) {
  constexpr std::array<double, spline_order - 1> at_knots{1.0 / 24, 11.0 / 24, 11.0 / 24, 1.0 / 24};
  std::vector<double> moduli(size);
  for (int k = 0; k < size; ++k) {
    std::complex<double> sum;
    for (int j = 0; j < std::ssize(at_knots); ++j)
      sum += std::polar(at_knots.at(j), 2 * std::numbers::pi * j * k / size);
    moduli[k] = std::norm(sum);
  }
  for (int k = 0; k < size; ++k) {
    if (moduli[k] < 1e-7) moduli[k] = (moduli[(k + size - 1) % size] + moduli[(k + 1) % size]) / 2;
  }
  all.insert(all.end(), moduli.begin(), moduli.end());
}

// A batch of frames takes all pairs, and leaves the cutoff to the potential.
template <class Settings>
NeighborList list_for(Queue& queue, const Settings& settings, const std::vector<Vec<int, 2>>& excluded,
                      const ForceFieldOptions& options) {
  const bool listed = settings.method != NonbondedMethod::no_cutoff && options.frames == 1;
  NeighborList list(queue, std::ssize(settings.particles), to_device(queue, excluded),
                    listed ? settings.cutoff : std::numeric_limits<double>::infinity(), options.skin);
  ListState& state = ListAccess::state(list);
  state.frames = options.frames;
  // Without waiting, timing would decide when the list grows. That changes the order of sums, and so their last bits.
  state.waits |= options.deterministic;
  return list;
}

Model::Pairs pairs_of(Queue& queue, const System& system, const Nonbonded& nonbonded, Index first,
                      const ForceFieldOptions& options) {
  Model::Pairs pairs{.settings = nonbonded,
                     .particles = {first, system.atom_count()},
                     .neighbors = list_for(queue, nonbonded, nonbonded.exceptions.atoms, options),
                     .listed = {},
                     .tail = {},
                     .spline_moduli = {}};
  pairs.settings.particles = std::vector<Particle<double>>();
  pairs.settings.exceptions = {};
  if (is_periodic(nonbonded.method) && nonbonded.dispersion_correction)
    pairs.tail = tail_integrals(nonbonded.cutoff, nonbonded.switching_distance);
  if (nonbonded.method == NonbondedMethod::pme) {
    pairs.settings.pme = resolved_pme(nonbonded, system.box);
    std::vector<double> moduli;
    for (const int size : pairs.settings.pme.grid.components) append_moduli(moduli, size);
    pairs.spline_moduli = to_device(queue, moduli);
  }
  return pairs;
}

void check_frames(const System& system, Index frames) {
  const Index most = (Index{1} << 30) / (system.atom_count() + tile_size);
  if (frames < 1 || frames > most)
    throw ArgumentError(fmt::format("a batch of this system takes from 1 to {} frames, not {}", most, frames));
  if (frames > 1 && system.is_periodic())
    throw ArgumentError(fmt::format("a periodic system is evaluated a frame at a time, not {} at once", frames));
}

}  // namespace

Model::Model(Queue& queue, const System& system, const ForceFieldOptions& options)
    : atom_count(system.atom_count()),
      frames(options.frames),
      deterministic(options.deterministic),
      box_cutoffs(detail::box_cutoffs(system)),
      stripes(on_gpu && frames == 1 && !deterministic ? gpu_stripes : 1) {
  check_system(system);
  check_frames(system, frames);
  const std::vector<Column> columns = parameter_columns(system);
  if (!columns.empty()) parameter_count = columns.back().first + columns.back().count;
  upload_terms(queue, system, columns, *this);
  if (system.cmap) upload_maps(queue, *system.cmap, *this);
  first_map_entry = first_of(columns, "CMAPTorsionForce.Energy.e");
  upload_sites(queue, system, *this);
  if (system.nonbonded)
    pairs = pairs_of(queue, system, *system.nonbonded, first_of(columns, "NonbondedForce.Particle.q"), options);
  if (const auto& settings = system.implicit_solvent) {
    solvent = Solvent{
        *settings, {first_of(columns, "GBSAOBCForce.Particle.q"), atom_count}, list_for(queue, *settings, {}, options)};
    solvent->settings.particles = std::vector<SolvatedParticle<double>>();
  }
}

}  // namespace adjoin::molecular::detail
