// What follows from a system's description.
#include <fmt/core.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::molecular {
namespace {

template <class Visit>
void for_each_list(const System& system, const Visit& visit) {
  if (system.bonds) visit(*system.bonds);
  if (system.angles) visit(*system.angles);
  if (system.torsions) visit(*system.torsions);
  if (system.rb_torsions) visit(*system.rb_torsions);
  if (system.cmap) visit(system.cmap->torsions);
  if (system.nonbonded) visit(system.nonbonded->exceptions);
}

int next_quick_size(int size) {
  for (;; ++size) {
    int rest = size;
    for (const int prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return size;
  }
}

// For each atom, the first atom of the set that must be moved together with it.
std::vector<int> molecules_of(const System& system) {
  std::vector<int> leaders(system.atom_count());
  const bool all_together = (system.nonbonded && !detail::is_periodic(system.nonbonded->method)) ||
                            (system.implicit_solvent && !detail::is_periodic(system.implicit_solvent->method)) ||
                            !system.is_periodic();
  if (all_together) return leaders;
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](int atom) {
    while (leaders[atom] != atom) atom = leaders[atom] = leaders[leaders[atom]];
    return atom;
  };
  const auto join = [&](int first, int second) {
    const int a = leader_of(first);
    const int b = leader_of(second);
    leaders[std::max(a, b)] = std::min(a, b);
  };
  for_each_list(system, [&](const auto& list) {
    for (std::size_t i = 0; i < list.atoms.size(); ++i) {
      if (!list.periodic.empty() && list.periodic[i]) continue;
      for (const int atom : list.atoms[i].components) join(list.atoms[i][0], atom);
    }
  });
  for (const VirtualSite& site : system.virtual_sites) {
    for (const int parent : site.parents) join(site.atom, parent);
  }
  for (int& leader : leaders) leader = leaders[leader];
  return leaders;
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

}  // namespace

bool System::is_periodic() const {
  bool periodic = (nonbonded && detail::is_periodic(nonbonded->method)) ||
                  (implicit_solvent && detail::is_periodic(implicit_solvent->method));
  for_each_list(*this, [&](const auto& list) {
    periodic = periodic || std::find(list.periodic.begin(), list.periodic.end(), true) != list.periodic.end();
  });
  return periodic;
}

// The estimates are OpenMM's.
PmeSettings resolved_pme(const Nonbonded& nonbonded, const Box& box) {
  constexpr int least = 6;
  PmeSettings pme = nonbonded.pme;
  const bool has_grid = !(pme.grid == Vec3<int>{});
  if ((pme.alpha == 0 || !has_grid) && !(pme.tolerance > 0 && pme.tolerance < 0.5))
    throw ArgumentError(fmt::format("the Ewald tolerance is {}, and must lie between 0 and 0.5", pme.tolerance));
  if (pme.alpha == 0) pme.alpha = std::sqrt(-std::log(2 * pme.tolerance)) / nonbonded.cutoff;
  if (!(pme.alpha > 0) || !std::isfinite(pme.alpha))
    throw ArgumentError(fmt::format("the Ewald parameter alpha is {}, and must be positive and finite", pme.alpha));

  auto sizes = convert<Vec3<double>>(pme.grid);
  if (!has_grid) {
    check_box(box);
    sizes = Vec{box.a[0], box.b[1], box.c[2]} * (2 * pme.alpha / (3 * std::pow(pme.tolerance, 0.2)));
    for (double& size : sizes.components) {
      size = std::max<double>(std::ceil(size), least);
      if (size < max_pme_points) size = next_quick_size(static_cast<int>(size));
    }
  }
  if (std::ranges::min(sizes.components) < least || sizes[0] * sizes[1] * sizes[2] > max_pme_points) {
    throw ArgumentError(fmt::format("the PME grid is {} x {} x {}; it needs {} points a side, and may have {} in all",
                                    sizes[0], sizes[1], sizes[2], least, max_pme_points));
  }
  pme.grid = convert<Vec3<int>>(sizes);
  return pme;
}

void move_near_origin(const System& system, std::span<Vec3<double>> positions, const Box& box) {
  check_system(system);
  if (std::ssize(positions) != system.atom_count())
    throw ShapeError(fmt::format("there are {} positions, and {} atoms", positions.size(), system.atom_count()));
  if (!std::ranges::all_of(system.virtual_sites, follows_parents)) return;
  const bool periodic = system.is_periodic();
  if (periodic) check_box(box);
  const detail::Images<double> images(periodic ? Boundary(box) : std::nullopt);

  const std::vector<int> molecules = molecules_of(system);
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
  const auto take = [&](const auto& force) {
    if (force && is_periodic(force->method)) cutoffs.push_back(force->cutoff);
  };
  take(system.nonbonded);
  take(system.implicit_solvent);
  if (cutoffs.empty() && system.is_periodic()) cutoffs.push_back(0);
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
