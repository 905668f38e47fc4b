// Checks a system's description.
#include <fmt/core.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/system.hpp>
#include <algorithm>
#include <cmath>
#include <utility>

namespace adjoin::molecular {
namespace {

template <class Term>
void check_parameters(const char* kind, const std::vector<Term>& terms) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!Term::adjoin_fields(terms[i], [](const auto&... fields) { return (std::isfinite(fields) && ...); })) {
      throw ArgumentError(fmt::format("{} {} has a parameter that is not finite", kind, i));
    }
    if constexpr (requires { terms[i].sigma; }) {
      if (terms[i].sigma < 0 || terms[i].epsilon < 0) {
        throw ArgumentError(fmt::format("{} {} has sigma {} and epsilon {}, and neither may be negative", kind, i,
                                        terms[i].sigma, terms[i].epsilon));
      }
    }
  }
}

template <int Arity, class Term>
void check_terms(const char* kind, const TermList<Arity, Term>& list, Index atom_count) {
  if (list.atoms.size() != list.terms.size()) {
    throw ShapeError(
        fmt::format("there are atoms for {} {}s, and parameters for {}", list.atoms.size(), kind, list.terms.size()));
  }
  for (std::size_t i = 0; i < list.atoms.size(); ++i) {
    for (const int atom : list.atoms[i].components) {
      if (atom < 0 || atom >= atom_count) {
        throw IndexError(fmt::format("{} {} names atom {}, and there are {} atoms", kind, i, atom, atom_count));
      }
    }
  }
  check_parameters(kind, list.terms);
}

void check_distinct(const std::vector<Vec<int, 2>>& exceptions) {
  std::vector<std::pair<int, int>> pairs;
  pairs.reserve(exceptions.size());
  for (const auto& [i, j] : exceptions) pairs.emplace_back(std::minmax(i, j));
  std::ranges::sort(pairs);
  if (const auto twice = std::ranges::adjacent_find(pairs); twice != pairs.end()) {
    throw ArgumentError(fmt::format("atoms {} and {} have more than one exception", twice->first, twice->second));
  }
}

void check_nonbonded(const Nonbonded& nonbonded, Index atom_count) {
  if (std::ssize(nonbonded.particles) != atom_count) {
    throw ShapeError(fmt::format("the nonbonded force has {} particles, and there are {} atoms",
                                 nonbonded.particles.size(), atom_count));
  }
  check_parameters("particle", nonbonded.particles);
  check_terms("exception", nonbonded.exceptions, atom_count);
  check_distinct(nonbonded.exceptions.atoms);
  if (nonbonded.method == NonbondedMethod::no_cutoff) return;
  if (!(nonbonded.cutoff > 0) || !std::isfinite(nonbonded.cutoff)) {
    throw ArgumentError(fmt::format("the cutoff is {}, and must be positive and finite", nonbonded.cutoff));
  }
  if (!(nonbonded.dielectric >= 0) || !std::isfinite(nonbonded.dielectric)) {
    throw ArgumentError(
        fmt::format("the dielectric constant is {}, and must be finite and not negative", nonbonded.dielectric));
  }
}

}  // namespace

void check_system(const System& system) {
  if (system.bonds) check_terms("bond", *system.bonds, system.atom_count());
  if (system.angles) check_terms("angle", *system.angles, system.atom_count());
  if (system.torsions) check_terms("torsion", *system.torsions, system.atom_count());
  if (system.nonbonded) check_nonbonded(*system.nonbonded, system.atom_count());
}

}  // namespace adjoin::molecular
