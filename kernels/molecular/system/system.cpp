// What follows from a system's description.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/system/components.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::molecular {
namespace {

int next_quick_size(int size) {
  for (;; ++size) {
    int rest = size;
    for (const int prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return size;
  }
}

// Whether the site moves as its parents do when they all move together.
bool follows_parents(const VirtualSite& site) {
  if (site.kind == VirtualSite::Kind::out_of_plane) return true;
  const bool local = site.kind == VirtualSite::Kind::local_coordinates;
  Vec3<double> sums{-1, 0, 0};
  for (std::size_t k = local ? 3 : 0; k < site.weights.size(); ++k)
    sums[local ? static_cast<int>(k % 3) : 0] += site.weights[k];
  return dot(sums, sums) < 1e-18;
}

void check_tolerance(double tolerance) {
  if (!(tolerance > 0 && tolerance < 0.5))
    throw ArgumentError(fmt::format("the Ewald tolerance is {}, and must lie between 0 and 0.5", tolerance));
}

// This and the other estimates from a tolerance are OpenMM's.
double ewald_alpha(double tolerance, double cutoff) { return std::sqrt(-std::log(2 * tolerance)) / cutoff; }

enum class MeshOf { charges, dispersion };

PmeSettings resolved_mesh(PmeSettings pme, double cutoff, const Box& box, MeshOf kind) {
  constexpr int least = 6;
  const bool has_grid = !(pme.grid == Vec3<int>{});
  if (pme.alpha == 0 || !has_grid) check_tolerance(pme.tolerance);
  if (pme.alpha == 0) pme.alpha = ewald_alpha(pme.tolerance, cutoff);
  if (!(pme.alpha > 0) || !std::isfinite(pme.alpha))
    throw ArgumentError(fmt::format("the Ewald parameter alpha is {}, and must be positive and finite", pme.alpha));

  auto sizes = convert<Vec3<double>>(pme.grid);
  if (!has_grid) {
    check_box(box);
    const double fineness = kind == MeshOf::charges ? 2 : 1;
    sizes = Vec{box.a[0], box.b[1], box.c[2]} * (fineness * pme.alpha / (3 * std::pow(pme.tolerance, 0.2)));
    for (double& size : sizes.components) {
      size = std::max<double>(std::ceil(size), least);
      if (size < max_pme_points && kind == MeshOf::charges) size = next_quick_size(static_cast<int>(size));
    }
  }
  if (std::ranges::min(sizes.components) < least || sizes[0] * sizes[1] * sizes[2] > max_pme_points) {
    throw ArgumentError(fmt::format("the PME grid is {} x {} x {}; it needs {} points a side, and may have {} in all",
                                    sizes[0], sizes[1], sizes[2], least, max_pme_points));
  }
  pme.grid = convert<Vec3<int>>(sizes);
  return pme;
}

}  // namespace

bool System::is_periodic() const { return std::ranges::count(detail::reaches_of(*this), true, &Reach::periodic) > 0; }

PmeSettings resolved_pme(const Nonbonded& nonbonded, const Box& box) {
  return resolved_mesh(nonbonded.pme, nonbonded.cutoff, box, MeshOf::charges);
}

PmeSettings detail::resolved_dispersion_pme(const Nonbonded& nonbonded, const Box& box) {
  return resolved_mesh(nonbonded.dispersion_pme, nonbonded.cutoff, box, MeshOf::dispersion);
}

PmeSettings detail::resolved_ewald(const Nonbonded& nonbonded, const Box& box) {
  constexpr double max_modes = 1 << 22;
  const double tolerance = nonbonded.pme.tolerance;
  check_tolerance(tolerance);
  check_box(box, nonbonded.cutoff);
  PmeSettings sum{.tolerance = tolerance, .alpha = ewald_alpha(tolerance, nonbonded.cutoff)};
  const Vec widths{box.a[0], box.b[1], box.c[2]};
  double modes = 4;
  for (int d = 0; d < 3; ++d) {
    const double span = widths[d] * sum.alpha;
    const auto error = [&](int k) {
      return 0.05 * std::sqrt(span) * k * std::exp(-adjoin::power<2>(k * std::numbers::pi / span));
    };
    int limit = 10;
    while (limit > 1 && error(limit) < tolerance && error(limit - 1) < tolerance) --limit;
    while (error(limit) > tolerance) ++limit;
    sum.grid[d] = limit | 1;
    modes *= sum.grid[d];
  }
  if (modes > max_modes) {
    throw ArgumentError(
        fmt::format("the Ewald sum needs about {:.0f} wave vectors, and may have {:.0f}; use PME", modes, max_modes));
  }
  return sum;
}

const GlobalParameter& detail::global_named(const System& system, std::string_view name) {
  const auto found = std::ranges::find(system.globals, name, &GlobalParameter::name);
  if (found == system.globals.end()) throw ArgumentError(fmt::format("there is no global parameter \"{}\"", name));
  return *found;
}

Reach detail::reach_of_pairs(NonbondedMethod method, double cutoff) {
  return {.moves = is_periodic(method) ? Reach::Moves::by_box_vectors : Reach::Moves::all_together,
          .periodic = is_periodic(method),
          .cutoff = method == NonbondedMethod::no_cutoff ? 0 : cutoff};
}

std::vector<Reach> detail::reaches_of(const System& system) {
  std::vector<Reach> reaches;
  if (system.bonds) reaches.push_back(reach_of(*system.bonds));
  if (system.angles) reaches.push_back(reach_of(*system.angles));
  if (system.torsions) reaches.push_back(reach_of(*system.torsions));
  if (system.rb_torsions) reaches.push_back(reach_of(*system.rb_torsions));
  if (system.cmap) reaches.push_back(reach_of(system.cmap->torsions));
  for (const Nonbonded* nonbonded : all_nonbonded(system)) {
    reaches.push_back(reach_of_pairs(nonbonded->method, nonbonded->cutoff));
    reaches.push_back(reach_of(nonbonded->exceptions));
  }
  if (const auto& solvent = system.implicit_solvent)
    reaches.push_back(reach_of_pairs(solvent->method, solvent->cutoff));
  for (const AnyForce& force : system.forces) reaches.push_back(force.reach());
  return reaches;
}

std::vector<int> detail::molecules_of(const System& system) {
  Components components(system.atom_count());
  for (const Reach& reach : reaches_of(system)) {
    for (const auto& [first, second] : reach.joined) components.join(first, second);
  }
  for (const Constraint& constraint : system.constraints) components.join(constraint.atoms[0], constraint.atoms[1]);
  for (const VirtualSite& site : system.virtual_sites) {
    for (const int parent : site.parents) components.join(site.atom, parent);
  }
  return components.leaders();
}

void move_near_origin(const System& system, std::span<Vec3<double>> positions, const Box& box) {
  check_system(system);
  if (std::ssize(positions) != system.atom_count())
    throw ShapeError(fmt::format("there are {} positions, and {} atoms", positions.size(), system.atom_count()));
  if (!std::ranges::all_of(system.virtual_sites, follows_parents)) return;
  const std::vector<Reach> reaches = detail::reaches_of(system);
  if (std::ranges::count(reaches, Reach::Moves::none, &Reach::moves) > 0) return;
  const bool periodic = system.is_periodic();
  if (periodic) check_box(box);
  const detail::Images<double> images(periodic ? Boundary(box) : std::nullopt);

  const bool as_one = !periodic || std::ranges::count(reaches, Reach::Moves::all_together, &Reach::moves) > 0;
  const std::vector<int> molecules = as_one ? std::vector<int>(positions.size()) : detail::molecules_of(system);
  std::vector<bool> counts(positions.size(), true);
  for (const VirtualSite& site : system.virtual_sites) counts[site.atom] = false;
  std::vector<std::pair<Vec3<double>, int>> sums(positions.size());
  for (std::size_t atom = 0; atom < positions.size(); ++atom) {
    if (!counts[atom] || !std::isfinite(dot(positions[atom], positions[atom]))) continue;
    sums[molecules[atom]].first += positions[atom];
    ++sums[molecules[atom]].second;
  }
  for (std::size_t atom = 0; atom < positions.size(); ++atom) {
    const auto& [sum, count] = sums[molecules[atom]];
    const Vec3<double> centre = sum / std::max(count, 1);
    positions[atom] -= periodic ? images.excess(centre) : centre;
  }
}

std::vector<double> detail::box_cutoffs(const System& system) {
  std::vector<double> cutoffs;
  for (const Reach& reach : reaches_of(system)) {
    if (reach.periodic && std::ranges::count(cutoffs, reach.cutoff) == 0) cutoffs.push_back(reach.cutoff);
  }
  return cutoffs;
}

std::vector<std::vector<int>> detail::site_rounds(const System& system) {
  const std::vector<VirtualSite>& sites = system.virtual_sites;
  std::vector<bool> is_site(system.atom_count());
  for (const VirtualSite& site : sites) is_site[site.atom] = true;
  std::vector<std::vector<int>> children(sites.empty() ? 0 : system.atom_count());
  std::vector<int> unplaced_parents(sites.size());
  std::vector<int> ready;
  for (int k = 0; k < std::ssize(sites); ++k) {
    for (const int parent : sites[k].parents) {
      if (!is_site[parent]) continue;
      children[parent].push_back(k);
      ++unplaced_parents[k];
    }
    if (unplaced_parents[k] == 0) ready.push_back(k);
  }
  std::vector<std::vector<int>> rounds;
  while (!ready.empty()) {
    for (const int k : rounds.emplace_back(std::exchange(ready, {}))) {
      for (const int child : children[sites[k].atom]) {
        if (--unplaced_parents[child] == 0) ready.push_back(child);
      }
    }
  }
  if (const auto left = std::ranges::find_if(unplaced_parents, [](int count) { return count > 0; });
      left != unplaced_parents.end()) {
    throw ArgumentError(fmt::format("the virtual site at atom {} depends on a circle of virtual sites",
                                    sites[left - unplaced_parents.begin()].atom));
  }
  return rounds;
}

}  // namespace adjoin::molecular
