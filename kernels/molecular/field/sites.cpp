// Virtual sites: their positions from their parents', and their gradients back to the parents and the weights.
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {
namespace {

// Every kind of site is origin + f(u, v, extra), where the origin and the arms u and v are weighted sums of the
// parents.
template <class Real>
struct Basis {
  Vec3<Real> u;
  Vec3<Real> v;
  Vec3<Real> extra;  // w12, w13 and wc, or the position in the local frame.
  ADJOIN_FIELDS(u, v, extra)
};

template <class Real>
ADJOIN_INLINE Vec3<Real> offset_of(VirtualSite::Kind kind, const Basis<Real>& basis) {
  const auto& [u, v, extra] = basis;
  const Vec3<Real> normal = cross(u, v);
  if (kind == VirtualSite::Kind::out_of_plane) return extra[0] * u + extra[1] * v + extra[2] * normal;
  const Vec3<Real> x = normalize(u);
  const Vec3<Real> z = normalize(normal);
  return extra[0] * x + extra[1] * cross(z, x) + extra[2] * z;
}

// The gradient of the offset's dot product with `along`. Nine passes of forward mode compile faster than one tape.
template <class S>
ADJOIN_INLINE Basis<S> offset_gradient(VirtualSite::Kind kind, const Basis<S>& basis, const Vec3<S>& along) {
  Basis<S> gradient{};
  ADJOIN_UNROLL_BY(1)
  for (int input = 0; input < 9; ++input) {
    Basis<Dual<S>> moving{};
    int k = 0;
    adjoin::for_each_scalar([&](Dual<S>& to, const S& from) ADJOIN_LAMBDA { to = {from, k++ == input ? S(1) : S(0)}; },
                            moving, basis);
    const S slope = dot(along, offset_of(kind, moving)).tangent[0];
    k = 0;
    adjoin::for_each_scalar([&](S& to) ADJOIN_LAMBDA { to = k++ == input ? slope : to; }, gradient);
  }
  return gradient;
}

template <class S>
struct Sites : InSubgroups {
  using Kind = VirtualSite::Kind;
  Span<const SiteRow> rows;
  Span<const int> links;
  Span<const S> parameters;
  Index atom_count;

  ADJOIN_INLINE static bool has_basis(const SiteRow& site) {
    return site.kind == Kind::out_of_plane || site.kind == Kind::local_coordinates;
  }

  ADJOIN_INLINE int parent(const SiteRow& site, int k) const { return links[site.first_link + k]; }
  ADJOIN_INLINE int place(const SiteRow& site, int weight) const {
    return links[site.first_link + site.parent_count + weight];
  }

  // What parent k counts for in the origin, in u and in v.
  ADJOIN_INLINE Vec3<S> weights(const SiteRow& site, int k) const {
    if (!has_basis(site)) return {parameters[place(site, k)], 0, 0};
    if (site.kind == Kind::out_of_plane) return convert<Vec3<S>>(k == 0 ? Vec{1, -1, -1} : Vec{0, 2 - k, k - 1});
    return three_weights(site, 3 + 3 * k);
  }

  ADJOIN_INLINE Vec3<S> three_weights(const SiteRow& site, int first) const {
    return {parameters[place(site, first)], parameters[place(site, first + 1)], parameters[place(site, first + 2)]};
  }

  ADJOIN_INLINE std::pair<Vec3<S>, Basis<S>> origin_and_basis(const SiteRow& site, const auto& x, Index first) const {
    Vec3<S> origin{};
    Basis<S> basis{{}, {}, has_basis(site) ? three_weights(site, 0) : Vec3<S>{}};
    for (int k = 0; k < site.parent_count; ++k) {
      const Vec3<S> at = x[first + parent(site, k)];
      const Vec3<S> w = weights(site, k);
      origin += w[0] * at;
      basis.u += w[1] * at;
      basis.v += w[2] * at;
    }
    return {origin, basis};
  }
};

template <class S>
struct PlaceSites : Sites<S> {
  static constexpr const char* label = "adjoin::molecular::force_field::place_sites";

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto x) const {
    const EachFrame sites{this->rows.size()};
    const Index first = sites.frame_of(group.group_index()) * this->atom_count;
    sites.each(group, [&](auto /*item*/, Index number) ADJOIN_LAMBDA {
      const SiteRow site = this->rows[number];
      const auto [origin, basis] = this->origin_and_basis(site, x, first);
      x.store(first + site.atom, this->has_basis(site) ? origin + offset_of(site.kind, basis) : origin);
    });
  }
};

// Passes the gradient of each virtual site to its parents and weights. Under a strain a site follows its parents, so
// its share of the virial is replaced by theirs.
template <class S>
struct SpreadSites : Sites<S> {
  static constexpr const char* label = "adjoin::molecular::force_field::spread_sites";
  ParameterGradients<S> parameter_gradients;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator, auto gradients, auto to_parents, auto x) const {
    const EachFrame sites{this->rows.size()};
    const int frame = sites.frame_of(group.group_index());
    const Index first = frame * this->atom_count;
    auto virials = group.private_value(Virial<S>{});
    sites.each(group, [&](auto item, Index number) ADJOIN_LAMBDA {
      const SiteRow site = this->rows[number];
      const Vec3<S> gradient = gradients[first + site.atom];
      gradients.store(first + site.atom, {});
      const Basis<S> by = this->has_basis(site)
                              ? offset_gradient(site.kind, this->origin_and_basis(site, x, first).second, gradient)
                              : Basis<S>{};
      const auto store = [&](int weight, const S& value) ADJOIN_LAMBDA {
        if (parameter_gradients.wanted()) parameter_gradients.at(frame, this->place(site, weight)) = value;
      };
      if (this->has_basis(site)) unrolled<3>([&](int k) ADJOIN_LAMBDA { store(k, by.extra[k]); });
      virials[item] = virial_of(x[first + site.atom], -gradient);
      for (int k = 0; k < site.parent_count; ++k) {
        const Vec3<S> at = x[first + this->parent(site, k)];
        const Vec3<S> w = this->weights(site, k);
        const Vec3<S> share = w[0] * gradient + w[1] * by.u + w[2] * by.v;
        to_parents.add(first + this->parent(site, k), share);
        accumulate(virials[item], virial_of(at, share));
        if (!this->has_basis(site)) store(k, dot(gradient, at));
        if (site.kind != VirtualSite::Kind::local_coordinates) continue;
        store(3 + 3 * k, dot(gradient, at));
        store(4 + 3 * k, dot(by.u, at));
        store(5 + 3 * k, dot(by.v, at));
      }
    });
    if (accumulator.wants_virial()) add_from_lanes(group, accumulator, frame, virials);
  }
};

// The accumulator of a launch that wants no virial.
struct NoVirial {
  static constexpr bool for_every_lane = true;

  ADJOIN_INLINE static bool wants_virial() { return false; }
  ADJOIN_INLINE void add(Index /*source*/, int /*frame*/, const auto& /*virial*/) const {}
};

template <class S>
Sites<S> sites_of(const Model& model, Span<const S> parameters, const Array<SiteRow>& round) {
  return {{}, round, model.site_links, parameters, model.atom_count};
}

}  // namespace

template <class S>
void place_sites(Queue& queue, const Model& model, Span<const S> parameters, Span<Vec3<S>> positions) {
  for (const Array<SiteRow>& round : model.site_rounds)
    launch(queue, PlaceSites<S>{sites_of(model, parameters, round)}, EachFrame{round.size()}.range(model.frames),
           positions);
}

template <class S>
void spread_site_adjoints(Queue& queue, const Model& model, Span<const S> parameters, Span<const Vec3<S>> positions,
                          Span<Vec3<S>> adjoints) {
  for (auto round = model.site_rounds.rbegin(); round != model.site_rounds.rend(); ++round) {
    launch(queue, SpreadSites<S>{sites_of(model, parameters, *round), {}}, EachFrame{round->size()}.range(model.frames),
           NoVirial{}, adjoints, adjoints, positions);
  }
}

template <class S>
void spread_sites(const Pass<S>& pass) {
  auto& gradient = pass.work->gradient;
  const auto& rounds = pass.model->site_rounds;
  for (auto round = rounds.rbegin(); round != rounds.rend(); ++round) {
    gradient.flush(*pass.queue);
    launch(*pass.queue, SpreadSites<S>{sites_of(*pass.model, pass.parameters, *round), pass.parameter_gradients},
           EachFrame{round->size()}.range(pass.model->frames), pass.accumulator(unused_cell), gradient.values(),
           gradient.adder(), pass.positions);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_INSTANTIATE(S)                                                                           \
  template void place_sites(Queue&, const Model&, Span<const S>, Span<Vec3<S>>);                               \
  template void spread_site_adjoints(Queue&, const Model&, Span<const S>, Span<const Vec3<S>>, Span<Vec3<S>>); \
  template void spread_sites(const Pass<S>&);
// NOLINTEND(bugprone-macro-parentheses)
ADJOIN_DETAIL_FOR_EACH_SCALAR(ADJOIN_DETAIL_INSTANTIATE)

}  // namespace adjoin::molecular::detail
