// The two kernels of a pool: `PoolForces` for the energies and the forces, and `PoolGradient` for a loss's gradient.
#include <adjoin/kernels/molecular/batch/pool.hpp>
#include <adjoin/kernels/molecular/batch/slope_sum.hpp>
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {
namespace {

// What one group reads: its system's part of the tables.
template <class Real>
struct PooledSystem {
  PoolSystem<Real> system;
  const PoolTerm* terms;
  const std::uint32_t* masks;
  const Box* boxes;  // Null unless it is periodic.
  Span<const Real> parameters;

  ADJOIN_INLINE Images<Real> images_in(int frame) const {
    return boxes == nullptr ? Images<Real>() : Images<Real>(boxes[frame]);
  }
  ADJOIN_INLINE Particle<Real> particle(int atom) const {
    return TermsIn<Particle<Real>>{parameters, system.particles}[atom];
  }
  ADJOIN_INLINE bool has_tail() const { return system.tail.sixth != 0; }

  // Calls `visit(term, arity)` with the term's parameters, and its number of atoms as a constant.
  template <class Visit>
  ADJOIN_INLINE void with_term(const PoolTerm& term, const Visit& visit) const {
    const auto read = [&]<class Term>(Term /*kind*/)
                          ADJOIN_LAMBDA { return TermsIn<Term>{parameters, {term.first, term.stride}}[0]; };
    if (term.kind == bond_cell) return visit(read(HarmonicBond<Real>{}), std::integral_constant<int, 2>{});
    if (term.kind == nonbonded_cell) return visit(read(PairException<Real>{}), std::integral_constant<int, 2>{});
    if (term.kind == angle_cell) return visit(read(HarmonicAngle<Real>{}), std::integral_constant<int, 3>{});
    if (term.kind == rb_torsion_cell)
      return visit(read(RyckaertBellemansTorsion<Real>{}), std::integral_constant<int, 4>{});
    auto torsion = read(PeriodicTorsion<Real>{});
    torsion.periodicity = term.row.number;
    visit(torsion, std::integral_constant<int, 4>{});
  }

  template <int Arity, class Position>
  ADJOIN_INLINE auto points_of(const TermRow& row, int frame, const Position& position) const {
    Vec<decltype(position(0)), Arity> points;
    unrolled<Arity>([&](int k) ADJOIN_LAMBDA { points[k] = position(row.atoms[k]); });
    if (row.periodic) join(images_in(frame), points);
    return points;
  }

  // Whether the reciprocal sum has added the long-range part of this excepted pair, which must then be taken out.
  ADJOIN_INLINE bool is_screened(const PoolTerm& term) const {
    return term.kind == nonbonded_cell && system.potential.alpha != 0 && term.row.atoms[0] != term.row.atoms[1];
  }

  // That correction, for unit charges.
  template <class T>
  ADJOIN_INLINE T unscreened(const T& r2) const {
    return -Real(coulomb_constant) * erf_over_distance(system.potential.alpha, r2);
  }

  ADJOIN_INLINE bool has_exception(int i, int j) const {
    const int bit = i * system.atom_count + j;
    return ((masks[bit / 32] >> (bit % 32)) & 1U) != 0;
  }

  // Makes a pair's displacement the shortest, and tests it. A distance that is NaN counts, so that it is not lost.
  template <class T>
  ADJOIN_INLINE bool is_within_cutoff(const Images<Real>& images, Vec3<T>& apart) const {
    if (system.pairs_wrap) apart -= images.excess(stop_gradient(apart));
    return !(norm2(stop_gradient(apart)) >= static_cast<Real>(power<2>(system.potential.cutoff)));
  }

  template <class Group>
  ADJOIN_INLINE Moments<double> moments(const Group& group) const {
    auto own = group.private_value(Moments<double>{});
    group.each([&](auto item) ADJOIN_LAMBDA {
      for (int atom = item.lane(); atom < system.atom_count; atom += tile_size)
        accumulate(own[item], moments_of<double>(particle(atom).sigma, particle(atom).epsilon));
    });
    return group.reduce(own, SumFields{});
  }
};

template <class Real>
struct PoolView : InSubgroups {
  const PoolSystem<Real>* systems;
  const PoolTerm* terms;
  const std::uint32_t* masks;
  const Box* boxes;
  const PoolJob* jobs;
  Span<const Real> parameters;

  ADJOIN_INLINE PooledSystem<Real> system_of(const PoolJob& job) const {
    const PoolSystem<Real> system = systems[job.system];
    return {system,
            terms + system.first_term,
            masks + system.first_mask,
            system.first_box < 0 ? nullptr : boxes + system.first_box,
            {parameters.data() + system.start.parameter, system.parameter_count}};
  }
};

// The lanes share out the atoms and then the terms, and add to the frame's forces in local memory.
template <class Real>
struct PoolForces : PoolView<Real> {
  static constexpr const char* label = "adjoin::molecular::batch::forces";

  // Each atom meets the next half of the atoms, cyclically, so no two lanes have the same partner at a time.
  ADJOIN_INLINE static Real add_pairs(const PooledSystem<Real>& own, int frame, int i, const auto& position,
                                      const auto& sites, const auto& forces) {
    const int count = own.system.atom_count;
    const Images<Real> images = own.images_in(frame);
    const Vec3<Real> x = position(i);
    const Particle<Real> first = sites[i];
    Real energy = 0;
    Vec3<Real> force{};
    for (int step = 1; step <= (count - (2 * i < count ? 0 : 1)) / 2; ++step) {
      const int j = i + step < count ? i + step : i + step - count;
      if (own.has_exception(i, j)) continue;
      Vec3<Real> apart = x - position(j);
      if (!own.is_within_cutoff(images, apart)) continue;
      const Particle<Real> second = sites[j];
      const auto [value, slope] = value_and_derivative(
          [&](const auto& r2) ADJOIN_LAMBDA { return own.system.potential.energy(r2, first, second); }, norm2(apart));
      energy += value;
      force -= 2 * slope * apart;
      forces.add(j, 2 * slope * apart);
    }
    forces.add(i, force);
    return energy;
  }

  ADJOIN_INLINE static Real add_term(const PooledSystem<Real>& own, int frame, const PoolTerm& row,
                                     const auto& position, const auto& forces) {
    Real energy = 0;
    const auto add = [&](auto arity, const auto& of_points) ADJOIN_LAMBDA {
      const auto [value, gradient] =
          value_and_gradient<pool_tape_capacity>(of_points, own.template points_of<arity()>(row.row, frame, position));
      energy += value;
      const auto& slopes = gradient;
      unrolled<arity()>([&](int k) ADJOIN_LAMBDA { forces.add(row.row.atoms[k], -slopes[k]); });
    };
    own.with_term(row, [&](const auto& term, auto arity) ADJOIN_LAMBDA {
      if constexpr (requires { term.charge_product; }) {
        if (term.charge_product == 0 && term.epsilon == 0) return;
      }
      add(arity, [&](const auto& points) ADJOIN_LAMBDA { return term.energy(coordinate_of(points)); });
    });
    if (own.is_screened(row)) {
      const Real charges = own.particle(row.row.atoms[0]).charge * own.particle(row.row.atoms[1]).charge;
      const auto points = own.template points_of<2>(row.row, frame, position);
      const Vec3<Real> apart = points[0] - points[1];
      const auto [value, slope] = value_and_derivative(
          [&](const auto& r2) ADJOIN_LAMBDA { return charges * own.unscreened(r2); }, norm2(apart));
      energy += value;
      forces.add(row.row.atoms[0], -2 * slope * apart);
      forces.add(row.row.atoms[1], 2 * slope * apart);
    }
    return energy;
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto energies, auto forces, auto positions, auto sums,
                                auto sites) const {
    const PoolJob job = this->jobs[group.group_index()];
    const PooledSystem<Real> own = this->system_of(job);
    const int count = own.system.atom_count;
    const int frame = job.first_frame;
    const Index first = own.system.start.atom + Index{frame} * count;
    const auto position = [&](int atom) ADJOIN_LAMBDA -> Vec3<Real> { return positions[first + atom]; };
    group.each_of(count, [&](int atom) ADJOIN_LAMBDA {
      sums.store(atom, {});
      if (own.system.has_pairs) sites.store(atom, own.system.potential.site(own.particle(atom)));
    });
    auto energy = group.private_value(0.0);
    group.each([&](auto item) ADJOIN_LAMBDA {
      for (int atom = item.lane(); atom < count && own.system.has_pairs; atom += tile_size)
        energy[item] += add_pairs(own, frame, atom, position, sites, sums);
      for (int term = item.lane(); term < own.system.term_count; term += tile_size)
        energy[item] += add_term(own, frame, own.terms[term], position, sums);
    });
    group.each_of(count, [&](int atom) ADJOIN_LAMBDA { forces.store(first + atom, sums[atom]); });
    double total = group.reduce(energy);
    if (own.has_tail()) {
      const Moments<double> all = own.moments(group);
      total += tail_energy(own.system.tail, 1, all, all) / own.boxes[frame].volume();
    }
    group.once([&]() ADJOIN_LAMBDA { energies.store(own.system.start.frame + frame, total); });
  }
};

// With slopes a in a frame's energy and v in its forces, the loss changes as a E - v·∇E does. The positions are dual
// numbers with the tangents v, so only the parameters of one term or atom need reverse mode. A lane sums their gradient
// over the job's frames.
template <class Real>
struct PoolGradient : PoolView<Real> {
  static constexpr const char* label = "adjoin::molecular::batch::gradient";
  using Moving = Dual<Real>;

  GradientRequest<Real> request;

  ADJOIN_INLINE auto positions_in(const PoolSystem<Real>& system, int frame) const {
    return [this, first = system.start.atom + Index{frame} * system.atom_count](int atom) ADJOIN_LAMBDA {
      const Vec3<Real> x = request.positions[first + atom];
      const Vec3<Real> v = request.by_force(first + atom);
      return Vec3<Moving>{Moving{x[0], v[0]}, Moving{x[1], v[1]}, Moving{x[2], v[2]}};
    };
  }

  template <class Term>
  ADJOIN_INLINE static void deliver(const auto& gradient, Index row, const Columns& columns, int i, const Term& sum) {
    for_each_column(columns, i, sum, [&](Index place, Real slope) ADJOIN_LAMBDA { gradient.add(row + place, slope); });
  }

  ADJOIN_INLINE void add_term(const PooledSystem<Real>& own, const PoolJob& job, const PoolTerm& row,
                              const auto& gradient, Index first) const {
    Real by_charges = 0;
    own.with_term(row, [&](const auto& term, auto arity) ADJOIN_LAMBDA {
      SlopeSum sum(term, [](const auto& at, const auto& coordinate, const auto& /*partner*/)
                             ADJOIN_LAMBDA { return at.energy(coordinate); });
      for (int frame = job.first_frame; frame < job.end_frame; ++frame) {
        const Real by_energy = request.by_energy(own.system.start.frame + frame);
        const auto points = own.template points_of<arity()>(row.row, frame, positions_in(own.system, frame));
        sum.add(by_energy, coordinate_of(points));
        if (arity() != 2 || !own.is_screened(row)) continue;
        const Moving field = own.unscreened(norm2(points[0] - points[1]));
        by_charges += by_energy * field.value - field.tangent[0];
      }
      deliver(gradient, first, {row.first, row.stride}, 0, sum.total());
    });
    for (int k = 0; k < 2 && own.is_screened(row); ++k)
      gradient.add(first + own.system.particles.first + row.row.atoms[k],
                   by_charges * own.particle(row.row.atoms[1 - k]).charge);
  }

  // Each of a site's reals depends on only one of the particle's, so one tangent of all ones gives all three slopes.
  ADJOIN_INLINE Particle<Real> by_particle(const PooledSystem<Real>& own, const PoolJob& job, int i,
                                           const auto& sites) const {
    SlopeSum sum(Particle<Real>(sites[i]), [&](const auto& site, const auto& r2, const auto& partner) ADJOIN_LAMBDA {
      return own.system.potential.energy(r2, site, partner);
    });
    for (int frame = job.first_frame; frame < job.end_frame; ++frame) {
      const Real by_energy = request.by_energy(own.system.start.frame + frame);
      const Images<Real> images = own.images_in(frame);
      const auto position = positions_in(own.system, frame);
      const Vec3<Moving> x = position(i);
      for (int j = 0; j < own.system.atom_count; ++j) {
        if (j == i || own.has_exception(i, j)) continue;
        Vec3<Moving> apart = x - position(j);
        if (own.is_within_cutoff(images, apart)) sum.add(by_energy, norm2(apart), sites[j]);
      }
    }
    const Particle<Real> by_site = sum.total();
    const auto [charge, sigma, epsilon] = own.particle(i);
    const auto site = own.system.potential.site(Particle<Moving>{{charge, 1}, {sigma, 1}, {epsilon, 1}});
    return {by_site.charge * site.charge.tangent[0], by_site.sigma * site.sigma.tangent[0],
            weighted(by_site.epsilon, site.epsilon.tangent[0])};
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto gradient, auto sites) const {
    const PoolJob job = this->jobs[group.group_index()];
    const PooledSystem<Real> own = this->system_of(job);
    const int count = own.system.has_pairs ? own.system.atom_count : 0;
    const Index first = request.row_of(own.system.start, own.system.parameter_count, job.first_frame);
    group.each_of(count,
                  [&](int atom) ADJOIN_LAMBDA { sites.store(atom, own.system.potential.site(own.particle(atom))); });
    group.each([&](auto item) ADJOIN_LAMBDA {
      for (int atom = item.lane(); atom < count; atom += tile_size)
        deliver(gradient, first, own.system.particles, atom, by_particle(own, job, atom, sites));
      for (int term = item.lane(); term < own.system.term_count; term += tile_size)
        add_term(own, job, own.terms[term], gradient, first);
    });
    if (!own.has_tail()) return;
    double share = 0;
    for (int frame = job.first_frame; frame < job.end_frame; ++frame)
      share += request.by_energy(own.system.start.frame + frame) / own.boxes[frame].volume();
    const Moments<double> all = own.moments(group);
    group.each_of(count, [&](int atom) ADJOIN_LAMBDA {
      const auto both = convert<Vec<Real, 2>>(share * tail_gradient(own.system.tail, all, own.particle(atom)));
      deliver(gradient, first, own.system.particles, atom, Particle<Real>{0, both[0], both[1]});
    });
  }
};

}  // namespace

template <class Real>
Pool<Real>::Pool(Queue& queue, const PoolTables<Real>& tables)
    : systems_(to_device(queue, tables.systems)),
      terms_(to_device(queue, tables.terms)),
      masks_(to_device(queue, tables.masks)),
      boxes_(to_device(queue, tables.boxes)),
      single_frames_(to_device(queue, tables.single_frames)),
      runs_of_frames_(to_device(queue, tables.runs_of_frames)) {
  for (const PoolSystem<Real>& system : tables.systems) most_atoms_ = std::max<Index>(most_atoms_, system.atom_count);
  for (const PoolMesh& mesh : tables.meshes) meshes_.emplace_back(queue, tables, mesh);
}

template <class Real>
auto Pool<Real>::view(Span<const Real> parameters, Span<const PoolJob> jobs) const {
  return PoolView<Real>{{}, systems_.data(), terms_.data(), masks_.data(), boxes_.data(), jobs.data(), parameters};
}

template <class Real>
void Pool<Real>::evaluate(Queue& queue, Span<const Real> parameters, Span<double> energies, Span<Vec3<Real>> forces,
                          Span<const Vec3<Real>> positions) {
  launch(queue, PoolForces<Real>{view(parameters, single_frames_)}, single_frames_.size() * tile_size, energies, forces,
         positions, local<Vec3<Real>>(most_atoms_), local<Particle<Real>>(most_atoms_));
  for (FrameMeshes<Real>& meshes : meshes_) meshes.add(queue, parameters, energies, forces, positions);
}

template <class Real>
void Pool<Real>::add_gradient(Queue& queue, Span<const Real> parameters, const GradientRequest<Real>& request) {
  const Span<const PoolJob> jobs = request.by_frame ? single_frames_ : runs_of_frames_;
  launch(queue, PoolGradient<Real>{view(parameters, jobs), request}, jobs.size() * tile_size, request.gradient,
         local<Particle<Real>>(most_atoms_));
  for (FrameMeshes<Real>& meshes : meshes_) meshes.add_gradient(queue, parameters, request);
}

template class Pool<float>;
template class Pool<double>;

}  // namespace adjoin::molecular::detail
