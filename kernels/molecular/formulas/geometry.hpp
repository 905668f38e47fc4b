// Distances, angles and dihedrals as nodes of an expression graph.
#pragma once

#include <adjoin/kernels/molecular/formulas/graph.hpp>

namespace adjoin::molecular::detail {

using Point = std::array<Expr, 3>;

inline Point operator-(const Point& a, const Point& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
inline Point operator*(Expr k, const Point& a) { return {k * a[0], k * a[1], k * a[2]}; }
inline Expr dot_product(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline Expr length_of(const Point& a) { return apply(Op::norm, a[0], a[1], a[2]); }

inline Point cross_product(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The three numbers from `place` on, `stride` apart.
inline Point load_point(Graph& graph, Place place, int stride = 1) {
  Point point;
  for (Expr& component : point) {
    component = graph.load(place);
    place.offset += stride;
  }
  return point;
}

inline Point position_of(Graph& graph, Side side, int table = no_table) {
  return load_point(graph, {.space = Space::positions, .side = side, .table = table});
}

// All its components are read, even those that are 0, because a strain changes them too, and so the virial needs them.
inline Point box_vector(Graph& graph, int which) {
  return load_point(graph, {.space = Space::box, .offset = 3 * which});
}

// The vector from a to b, or to its nearest image.
inline Point arm(const Point& a, const Point& b, bool periodic) {
  Point apart = b - a;
  for (int d = 2; d >= 0 && periodic; --d) {
    const Point vector = box_vector(*a[0].graph, d);
    apart = apart - nearest_integer(apart.at(d) / vector.at(d)) * vector;
  }
  return apart;
}

// The distance of two points, the angle of three, or the dihedral of four, with the IUPAC sign.
inline Expr internal_coordinate(std::span<const Point> p, bool periodic) {
  const Point first = arm(p[0], p[1], periodic);
  if (p.size() == 2) return length_of(first);
  const Point second = arm(p[1], p[2], periodic);
  const Point normal = cross_product(first, second);
  if (p.size() == 3) return apply(Op::atan2, length_of(normal), -dot_product(first, second));
  const Point last_normal = cross_product(second, arm(p[2], p[3], periodic));
  return apply(Op::atan2, length_of(second) * dot_product(first, last_normal), dot_product(normal, last_normal));
}

}  // namespace adjoin::molecular::detail
