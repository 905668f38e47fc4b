// The connected components of a graph of atoms, by union and find.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <algorithm>
#include <numeric>
#include <vector>

namespace adjoin::molecular::detail {

class Components {
 public:
  explicit Components(Index atom_count) : parents_(static_cast<std::size_t>(atom_count)) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void join(int first, int second) {
    const int a = leader_of(first);
    const int b = leader_of(second);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  // For each atom, the first atom of its component.
  [[nodiscard]] std::vector<int> leaders() const {
    std::vector<int> all = parents_;
    for (int& leader : all) leader = all[leader];
    return all;
  }

 private:
  int leader_of(int atom) {
    while (parents_[atom] != atom) atom = parents_[atom] = parents_[parents_[atom]];
    return atom;
  }

  std::vector<int> parents_;  // None comes after its atom.
};

}  // namespace adjoin::molecular::detail
