// Lays out the arrays of a batch, checks its arguments, and hands each entry to the pool or to a force field.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/batch/frame_field.hpp>
#include <adjoin/kernels/molecular/batch/pool.hpp>

namespace adjoin::molecular {
namespace {

void check_entry(const BatchEntry& entry, std::size_t number) {
  try {
    check_system(entry.system);
    if (entry.frames < 0 || entry.frames > std::numeric_limits<int>::max())
      throw ArgumentError(fmt::format("it cannot have {} frames", entry.frames));
    if (!entry.boxes.empty() && std::ssize(entry.boxes) != entry.frames)
      throw ArgumentError(fmt::format("it has {} frames, and {} boxes", entry.frames, entry.boxes.size()));
    for (const double cutoff : detail::box_cutoffs(entry.system)) {
      for (const Box& box : detail::boxes_of(entry)) check_box(box, cutoff);
    }
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("adjoin::molecular::Batch: entry {}: {}", number, error.what()));
  }
}

}  // namespace

namespace detail {

// An entry that the pool cannot take. Every array that it is given is the whole batch's.
template <class Real>
struct Separate {
  BatchIndices start;
  BatchIndices end;
  std::vector<Box> boxes;
  FrameField<Real> field;

  template <class T>
  [[nodiscard]] Span<T> own(Span<T> all, Index BatchIndices::* kind) const {
    return rows_between(all, start.*kind, end.*kind);
  }

  void evaluate(Queue& queue, Span<double> energies, Span<Vec3<Real>> forces, Span<const Vec3<Real>> positions) {
    field.store(queue, {.energies = own(energies, &BatchIndices::frame), .forces = own(forces, &BatchIndices::atom)},
                {own(positions, &BatchIndices::atom), boxes});
  }

  void add_gradient(Queue& queue, const GradientRequest<Real>& request) {
    const auto kind = request.by_frame ? &BatchIndices::frame_parameter : &BatchIndices::parameter;
    field.add_gradients(
        queue, {.by_parameters = own(request.gradient, kind), .by_frame = request.by_frame},
        {own(request.positions, &BatchIndices::atom), boxes},
        {own(request.slopes.by_energies, &BatchIndices::frame), own(request.slopes.by_forces, &BatchIndices::atom)});
  }
};

}  // namespace detail

template <Precision Real>
struct Batch<Real>::State {
  std::vector<BatchIndices> starts{{}};  // And last of all the sizes.
  std::vector<bool> pooled;
  Array<Real> parameters;
  detail::Pool<Real> pool;
  std::vector<detail::Separate<Real>> others;

  void differentiate(Queue& queue, const char* name, const detail::GradientRequest<Real>& request) {
    const BatchIndices sizes = starts.back();
    const auto [by_energies, by_forces] = request.slopes;
    require_size(name, "the gradient", request.gradient.size(),
                 request.by_frame ? sizes.frame_parameter : sizes.parameter);
    require_size(name, "the array of positions", request.positions.size(), sizes.atom);
    if (by_energies.size() > 0)
      require_size(name, "the array of slopes in the energies", by_energies.size(), sizes.frame);
    if (by_forces.size() > 0) require_size(name, "the array of slopes in the forces", by_forces.size(), sizes.atom);
    clear(queue, request.gradient);
    pool.add_gradient(queue, parameters, request);
    for (detail::Separate<Real>& other : others) other.add_gradient(queue, request);
  }
};

template <Precision Real>
Batch<Real>::Batch(Queue& queue, std::span<const BatchEntry> entries) : state_(std::make_unique<State>()) {
  State& state = *state_;
  std::vector<Real> all;
  detail::PoolTables<Real> tables;
  for (const BatchEntry& entry : entries) {
    check_entry(entry, state.pooled.size());
    const System& system = entry.system;
    const BatchIndices start = state.starts.back();
    const std::vector<double> values = parameters_of(system);
    all.insert(all.end(), values.begin(), values.end());
    state.starts.push_back({start.frame + entry.frames, start.atom + entry.frames * system.atom_count(),
                            std::ssize(all), start.frame_parameter + entry.frames * std::ssize(values)});
    state.pooled.push_back(detail::fits_pool(queue, system));
    if (entry.frames == 0) continue;
    if (state.pooled.back()) {
      tables.add(entry, start);
    } else {
      state.others.push_back({start,
                              state.starts.back(),
                              detail::boxes_of(entry),
                              {queue, system, {.frames = detail::frames_at_once(system, entry.frames)}}});
    }
  }
  state.parameters = to_device(queue, all);
  state.pool = detail::Pool<Real>(queue, tables);
}

template <Precision Real>
Batch<Real>::Batch(Batch&& other) noexcept = default;

template <Precision Real>
Batch<Real>& Batch<Real>::operator=(Batch&& other) noexcept = default;

template <Precision Real>
Batch<Real>::~Batch() = default;

template <Precision Real>
BatchIndices Batch<Real>::start_of(Index entry) const {
  return state_->starts.at(entry);
}

template <Precision Real>
BatchIndices Batch<Real>::sizes() const {
  return state_->starts.back();
}

template <Precision Real>
bool Batch<Real>::is_pooled(Index entry) const {
  return state_->pooled.at(entry);
}

template <Precision Real>
Span<const Real> Batch<Real>::parameters() const {
  return state_->parameters;
}

template <Precision Real>
void Batch<Real>::set_parameters(Queue& queue, Span<const Real> values) {
  require_size("adjoin::molecular::Batch::set_parameters", "the array of parameters", values.size(), sizes().parameter);
  copy(queue, state_->parameters, values);
  for (detail::Separate<Real>& other : state_->others)
    other.field.set_parameters(queue, other.own(values, &BatchIndices::parameter));
}

template <Precision Real>
void Batch<Real>::evaluate(Queue& queue, Span<double> energies, Span<Vec3<Real>> forces,
                           Span<const Vec3<Real>> positions) {
  constexpr const char* name = "adjoin::molecular::Batch::evaluate";
  require_size(name, "the array of energies", energies.size(), sizes().frame);
  require_size(name, "the array of forces", forces.size(), sizes().atom);
  require_size(name, "the array of positions", positions.size(), sizes().atom);
  state_->pool.evaluate(queue, state_->parameters, energies, forces, positions);
  for (detail::Separate<Real>& other : state_->others) other.evaluate(queue, energies, forces, positions);
}

template <Precision Real>
void Batch<Real>::parameter_gradient(Queue& queue, Span<Real> gradient, Span<const Vec3<Real>> positions,
                                     const LossSlopes<Real>& slopes) {
  state_->differentiate(queue, "adjoin::molecular::Batch::parameter_gradient",
                        {.gradient = gradient, .by_frame = false, .positions = positions, .slopes = slopes});
}

template <Precision Real>
void Batch<Real>::frame_gradients(Queue& queue, Span<Real> gradients, Span<const Vec3<Real>> positions,
                                  const LossSlopes<Real>& slopes) {
  state_->differentiate(queue, "adjoin::molecular::Batch::frame_gradients",
                        {.gradient = gradients, .by_frame = true, .positions = positions, .slopes = slopes});
}

template class Batch<float>;
template class Batch<double>;

}  // namespace adjoin::molecular
