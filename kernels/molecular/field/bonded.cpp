// Every kind of bonded term, and the exceptions, in one launch.
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/kernels/molecular/field/maps.hpp>

namespace adjoin::molecular::detail {
namespace {

// The capacities of the local tapes. A tape needs as many entries as it has nodes or edges, whichever are more, which
// `Tape::needed` gives after a run. Each capacity leaves a margin over that count, since an overflow would give NaN.
constexpr int term_capacity = 28;              // A bond or an angle needs 17, and an exception 23.
constexpr int dihedral_capacity = 16;          // It needs 14: the constant node, 12 coordinates and the angle.
constexpr int periodic_torsion_capacity = 12;  // It needs 9.
constexpr int rb_torsion_capacity = 24;        // It needs 22.

template <class S>
struct BondedTerms : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::bonded";
  using Plain = PlainOf<S>;

  Span<const Chunk> chunks;
  Span<const TermRow> rows;
  Span<const MapPlace> maps;
  Span<const S> map_coefficients;
  Span<const Vec3<S>> positions;
  Span<const S> parameters;
  ParameterGradients<S> parameter_gradients;
  Images<Plain> images;
  Index atom_count;
  Span<const Screening> screenings;

  // Which term an item has.
  struct Place {
    int frame;
    Chunk chunk;
    int lane;
    Index row;
  };

  template <int Arity>
  struct Outcome {
    S energy;
    Points<S, Arity> gradient;
  };

  template <int Arity>
  ADJOIN_INLINE Points<S, Arity> points_of(const TermRow& row, int frame) const {
    Points<S, Arity> points;
    unrolled<Arity>([&](int k) ADJOIN_LAMBDA { points[k] = positions[frame * atom_count + row.atoms[k]]; });
    if (row.periodic) join(images, points);
    return points;
  }

  template <template <class> class Term>
  ADJOIN_INLINE Term<S> term_at(const Place& place) const {
    return TermsIn<Term<S>>{parameters, place.chunk.columns}[place.lane];
  }

  // The energy of the term, and its derivatives in `input`.
  template <int Capacity, class Term, class Input, class Energy>
  ADJOIN_INLINE auto differentiate(const Place& place, const Term& term, const Input& input,
                                   const Energy& energy) const {
    const auto [value, by_term, by_input] = value_and_gradient<Capacity>(energy, term, input);
    parameter_gradients.store(place.frame, place.chunk.columns, place.lane, by_term);
    return std::pair<S, Input>{value, by_input};
  }

  template <class Term, int Arity>
  ADJOIN_INLINE Outcome<Arity> of_points(const Place& place, const Term& term, const Points<S, Arity>& points) const {
    const auto [energy, gradient] = differentiate<term_capacity + (Differentiable<S> ? kink_entries : 0)>(
        place, term, points, [](const auto& own, const auto& at) ADJOIN_LAMBDA { return term_energy(own, at); });
    return {energy, gradient};
  }

  // An exception's own energy. Under PME or Ewald the reciprocal sum has added the long-range part of every pair,
  // excepted or not, so that part is subtracted here.
  ADJOIN_INLINE Outcome<2> exception(const Place& place, const TermRow& row, const Points<S, 2>& points,
                                     const auto& site_gradients) const {
    using adjoin::detail::vanishes;
    const auto term = term_at<PairException>(place);
    Outcome<2> outcome{};
    if (parameter_gradients.wanted() || !vanishes(term.charge_product) || !vanishes(term.epsilon)) {
      const auto [energy, gradient] = differentiate<term_capacity>(
          place, term, points,
          [](const auto& own, const auto& at) ADJOIN_LAMBDA { return own.energy(coordinate_of(at)); });
      outcome = {energy, gradient};
    }
    const Index first_charge = screenings[place.chunk.force].first_charge;
    const auto ewald_alpha = static_cast<Plain>(screenings[place.chunk.force].alpha);
    if (ewald_alpha == 0 || row.atoms[0] == row.atoms[1]) return outcome;
    const Vec3<S> apart = points[0] - points[1];
    const auto [field, slope] = value_and_derivative(
        [&](const auto& r2) ADJOIN_LAMBDA { return -erf_over_distance(ewald_alpha, r2); }, norm2(apart));
    const Plain root = adjoin::sqrt(Plain(coulomb_constant));
    const S first = root * parameters[first_charge + row.atoms[0]];
    const S second = root * parameters[first_charge + row.atoms[1]];
    outcome.energy += first * second * field;
    outcome.gradient[0] += 2 * first * second * slope * apart;
    outcome.gradient[1] -= 2 * first * second * slope * apart;
    if (parameter_gradients.wanted()) {
      site_gradients.add(place.chunk.force * atom_count + row.atoms[0], Particle<S>{second * field, 0, 0});
      site_gradients.add(place.chunk.force * atom_count + row.atoms[1], Particle<S>{first * field, 0, 0});
    }
    return outcome;
  }

  // A CMAP torsion takes two neighbouring items, one for each dihedral. Each returns the slope in its own dihedral.
  // Only the first returns the energy and adds the map's gradient, so that those count once.
  ADJOIN_INLINE std::pair<S, S> correction(const Place& place, int map, const S& angle,
                                           const auto& map_gradients) const {
    const bool second = place.lane % 2 == 1;
    const S other = coordinate_of(points_of<4>(rows[place.row ^ 1], place.frame));
    S energy = 0;
    S slope = 0;
    for_map_patch(maps[map], angle, other, second,
                  [&](int entry, const S& weight, const S& weight_slope) ADJOIN_LAMBDA {
                    energy += weight * map_coefficients[entry];
                    slope += weight_slope * map_coefficients[entry];
                    if (parameter_gradients.wanted() && !second)
                      map_gradients.add(place.frame * map_coefficients.size() + entry, weight);
                  });
    return {second ? S(0) : energy, slope};
  }

  ADJOIN_INLINE Outcome<4> torsion(const Place& place, int number, const Points<S, 4>& points,
                                   const auto& map_gradients) const {
    const auto geometry =
        value_and_gradient<dihedral_capacity>([](const auto& at) ADJOIN_LAMBDA { return coordinate_of(at); }, points);
    const S angle = std::get<0>(geometry);
    const auto of_angle = [](const auto& term, const auto& theta) ADJOIN_LAMBDA { return term.energy(theta); };
    std::pair<S, S> energy_and_slope;
    if (place.chunk.cell == torsion_cell) {
      auto term = term_at<PeriodicTorsion>(place);
      term.periodicity = number;
      energy_and_slope = differentiate<periodic_torsion_capacity>(place, term, angle, of_angle);
    } else if (place.chunk.cell == rb_torsion_cell) {
      energy_and_slope =
          differentiate<rb_torsion_capacity>(place, term_at<RyckaertBellemansTorsion>(place), angle, of_angle);
    } else {
      energy_and_slope = correction(place, number, angle, map_gradients);
    }
    return {energy_and_slope.first, scaled(std::get<1>(geometry), energy_and_slope.second)};
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator, auto gradients, auto site_gradients,
                                auto map_gradients) const {
    const int frame = EachFrame{rows.size()}.frame_of(group.group_index());
    const Index number = group.group_index() - frame * chunks.size();
    const Chunk chunk = chunks[number];
    auto energies = group.private_value(S{});
    auto virials = group.private_value(Virial<S>{});
    group.each([&](auto item) ADJOIN_LAMBDA {
      if (item.lane() >= chunk.size) return;
      const Place place{frame, chunk, item.lane(), number * tile_size + item.lane()};
      const TermRow row = rows[place.row];
      const auto deliver = [&]<int Arity>(const Points<S, Arity>& points, const Outcome<Arity>& outcome) ADJOIN_LAMBDA {
        energies[item] = outcome.energy;
        // Most exceptions only exclude a pair and have no force, so their atomics are skipped.
        if (Arity == 2 && !Differentiable<S> && outcome.gradient[0] == Vec3<S>{}) return;
        unrolled<Arity>([&](int k)
                            ADJOIN_LAMBDA { gradients.add(frame * atom_count + row.atoms[k], outcome.gradient[k]); });
        if (!accumulator.wants_virial()) return;
        unrolled<Arity - 1>([&](int k) ADJOIN_LAMBDA {
          accumulate(virials[item], virial_of(points[k + 1] - points[0], outcome.gradient[k + 1]));
        });
      };
      if (chunk.cell == bond_cell || chunk.cell == nonbonded_cell) {
        const auto points = points_of<2>(row, frame);
        deliver(points, chunk.cell == bond_cell ? of_points(place, term_at<HarmonicBond>(place), points)
                                                : exception(place, row, points, site_gradients));
      } else if (chunk.cell == angle_cell) {
        const auto points = points_of<3>(row, frame);
        deliver(points, of_points(place, term_at<HarmonicAngle>(place), points));
      } else {
        const auto points = points_of<4>(row, frame);
        deliver(points, torsion(place, row.number, points, map_gradients));
      }
    });
    add_from_lanes(group, accumulator.of(chunk.cell), frame, energies);
    if (accumulator.wants_virial()) add_from_lanes(group, accumulator, frame, virials);
  }
};

}  // namespace

template <class S>
void prepare_maps(const Pass<S>& pass) {
  const Index entries = pass.model->map_of_entry.size();
  if (entries == 0) return;
  solve_maps<S>(pass, Span<S, 2>(pass.work->map_coefficients.data(), 1, entries),
                Span<const S, 2>(pass.parameters.data() + pass.model->first_map_entry, 1, entries));
}

template <class S>
void add_bonded(const Pass<S>& pass) {
  Queue& queue = *pass.queue;
  const Model& model = *pass.model;
  Work<S>& work = *pass.work;
  const bool by_parameters = pass.parameter_gradients.wanted();
  const BondedTerms<S> kernel{{},
                              model.chunks,
                              model.term_rows,
                              model.maps,
                              work.map_coefficients,
                              pass.positions,
                              pass.parameters,
                              pass.parameter_gradients,
                              Images<PlainOf<S>>(model.is_periodic() ? Boundary(pass.box) : std::nullopt),
                              model.atom_count,
                              model.screenings};
  launch(queue, kernel, model.frames * model.term_rows.size(), pass.accumulator(unused_cell), work.gradient.adder(),
         work.site_gradients.adder(by_parameters && model.is_periodic()), work.map_gradients.adder(by_parameters));

  const Indices<2> extents{model.frames, model.map_of_entry.size()};
  if (!by_parameters || extents[1] == 0) return;
  work.map_gradients.flush(queue);
  solve_maps<S>(pass,
                {pass.parameter_gradients.values.data() + model.first_map_entry, extents, {model.parameter_count, 1}},
                Span<const S, 2>(work.map_gradients.values().data(), extents[0], extents[1]));
}

#define ADJOIN_DETAIL_INSTANTIATE(S)          \
  template void prepare_maps(const Pass<S>&); \
  template void add_bonded(const Pass<S>&);
ADJOIN_DETAIL_FOR_EACH_SCALAR(ADJOIN_DETAIL_INSTANTIATE)

}  // namespace adjoin::molecular::detail
