// Fills the tables of a pool from its systems.
#include <adjoin/kernels/molecular/batch/pool.hpp>

namespace adjoin::molecular::detail {
namespace {

template <int Arity, class Term>
void add_terms(std::vector<PoolTerm>& terms, Cell kind, const TermList<Arity, Term>& list, Index first) {
  const auto count = static_cast<int>(list.terms.size());
  for (int i = 0; i < count; ++i) {
    TermRow row{.atoms = {}, .number = 0, .periodic = i < std::ssize(list.periodic) && list.periodic[i]};
    for (int k = 0; k < Arity; ++k) row.atoms[k] = list.atoms[i][k];
    if constexpr (requires { Term::periodicity; }) row.number = list.terms[i].periodicity;
    terms.push_back({row, kind, static_cast<int>(first) + i, count});
  }
}

}  // namespace

// The host's force field runs its pairs in vector registers, and so wins early.
bool fits_pool(const Queue& queue, const System& system) {
  constexpr Index bytes_of_atom = sizeof(Vec3<double>) + sizeof(Particle<double>);
  constexpr Index groups_in_block = 4;
  const Index room = queue.info().max_local_bytes / groups_in_block / bytes_of_atom - 1;
  if (system.atom_count() > std::min<Index>(on_gpu ? 600 : 96, room)) return false;
  if (system.cmap || system.implicit_solvent || !system.virtual_sites.empty()) return false;
  if (!system.forces.empty() || !system.more_nonbonded.empty()) return false;
  if (!system.nonbonded) return true;
  const Nonbonded& force = *system.nonbonded;
  return force.method != NonbondedMethod::ewald && force.method != NonbondedMethod::ljpme &&
         force.particle_offsets.empty() && force.exception_offsets.empty();
}

template <class Real>
void PoolTables<Real>::add(const BatchEntry& entry, const BatchIndices& start) {
  const System& system = entry.system;
  const ParameterLayout layout(system);
  const auto number = static_cast<int>(systems.size());
  const Index atoms = system.atom_count();
  PoolSystem<Real>& own = systems.emplace_back(PoolSystem<Real>{.start = start,
                                                                .atom_count = static_cast<int>(atoms),
                                                                .parameter_count = static_cast<int>(layout.count),
                                                                .first_term = std::ssize(terms)});
  const auto column = [&](std::string_view name) { return first_of(layout.columns, name); };
  if (system.bonds) add_terms(terms, bond_cell, *system.bonds, column("HarmonicBondForce.Bond.d"));
  if (system.angles) add_terms(terms, angle_cell, *system.angles, column("HarmonicAngleForce.Angle.a"));
  if (system.torsions) add_terms(terms, torsion_cell, *system.torsions, column("PeriodicTorsionForce.Torsion.phase"));
  if (system.rb_torsions) add_terms(terms, rb_torsion_cell, *system.rb_torsions, column("RBTorsionForce.Torsion.c0"));
  if (system.nonbonded) {
    Nonbonded force = *system.nonbonded;
    if (has_mesh(force.method)) meshes.push_back({number, entry.frames, force.pme = resolved_pme(force, system.box)});
    add_terms(terms, nonbonded_cell, force.exceptions, column("NonbondedForce.Exception.q"));
    own.has_pairs = true;
    own.pairs_wrap = is_periodic(force.method);
    own.particles = {column("NonbondedForce.Particle.q"), atoms};
    own.potential = potential_of<Real>(force);
    if (force.dispersion_correction && is_periodic(force.method))
      own.tail = tail_weights(tail_integrals(force.cutoff, force.switching_distance), atoms, 1);
    own.first_mask = std::ssize(masks);
    masks.resize(masks.size() + atoms * atoms / 32 + 1);
    for (const auto& [i, j] : force.exceptions.atoms) {
      for (const Index bit : {i * atoms + j, j * atoms + i}) masks[own.first_mask + bit / 32] |= 1U << bit % 32;
    }
  }
  own.term_count = static_cast<int>(std::ssize(terms) - own.first_term);
  if (system.is_periodic()) {
    own.first_box = std::ssize(boxes);
    for (const Box& box : boxes_of(entry)) boxes.push_back(box);
  }

  constexpr int longest_run = 8;
  const auto frames = static_cast<int>(entry.frames);
  const int run = atoms > 64 ? 1 : longest_run;
  for (int frame = 0; frame < frames; ++frame) {
    single_frames.push_back({number, frame, frame + 1});
    if (frame % run == 0) runs_of_frames.push_back({number, frame, std::min(frame + run, frames)});
  }
}

template struct PoolTables<float>;
template struct PoolTables<double>;

}  // namespace adjoin::molecular::detail
