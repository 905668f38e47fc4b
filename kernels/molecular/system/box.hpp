// The periodic box.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <adjoin/core/components.hpp>
#include <optional>

namespace adjoin::molecular {

/// Three lattice vectors in OpenMM's reduced form: a along x, b in the xy plane, and each leaning by at most half of
/// the ones before it.
template <class Real>
struct Lattice {
  Vec3<Real> a;
  Vec3<Real> b;
  Vec3<Real> c;
  ADJOIN_FIELDS(a, b, c)

  ADJOIN_INLINE Real volume() const { return a[0] * b[1] * c[2]; }

  /// The translation by whole numbers of the three vectors.
  template <class Count>
  ADJOIN_INLINE Vec3<Real> translation(const Count& counts) const {
    const auto i = static_cast<Real>(counts[0]);
    const auto j = static_cast<Real>(counts[1]);
    const auto k = static_cast<Real>(counts[2]);
    return {i * a[0] + j * b[0] + k * c[0], j * b[1] + k * c[1], k * c[2]};
  }

  ADJOIN_INLINE friend bool operator==(const Lattice& p, const Lattice& q) {
    return p.a == q.a && p.b == q.b && p.c == q.c;
  }
};

using Box = Lattice<double>;

/// A box, or none for open space.
using Boundary = std::optional<Box>;

/// A rectangular box.
constexpr Box rectangular_box(double x, double y, double z) { return {{x, 0, 0}, {0, y, 0}, {0, 0, z}}; }

/// Throws `ArgumentError` unless the box is finite, not flat and in reduced form, and the cutoff is at most half of its
/// smallest diagonal entry and at least 1e-4 of its largest.
void check_box(const Box& box, double cutoff = 0);

namespace detail {

// In a reduced box this finds the nearest image whenever one lies within half the smallest diagonal entry.
template <class Plain>
class Images {
 public:
  Images() = default;
  ADJOIN_INLINE explicit Images(const Box& box)
      : box_(adjoin::convert<Lattice<Plain>>(box)), inverse_diagonal_{1 / box_.a[0], 1 / box_.b[1], 1 / box_.c[2]} {}
  explicit Images(const Boundary& boundary) : Images(boundary ? Images(*boundary) : Images()) {}

  // What to take from a displacement to make it the shortest. T is `Plain`, or a pack of that.
  template <class T>
  ADJOIN_INLINE Vec3<T> excess(const Vec3<T>& apart) const {
    const T k = adjoin::rint(apart[2] * inverse_diagonal_[2]);
    const T j = adjoin::rint((apart[1] - k * box_.c[1]) * inverse_diagonal_[1]);
    const T i = adjoin::rint((apart[0] - k * box_.c[0] - j * box_.b[0]) * inverse_diagonal_[0]);
    return {{i * box_.a[0] + j * box_.b[0] + k * box_.c[0], j * box_.b[1] + k * box_.c[1], k * box_.c[2]}};
  }

  ADJOIN_FIELDS(box_, inverse_diagonal_)

 private:
  Lattice<Plain> box_{};
  Vec3<Plain> inverse_diagonal_{};  // Zero in open space, which leaves every displacement as it is.
};

}  // namespace detail
}  // namespace adjoin::molecular
