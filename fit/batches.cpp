// Evaluates batches of frames, and reduces their results on the device.
#include <adjoin/fit/batches.hpp>
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/random/distributions.hpp>

namespace adjoin::fit {
namespace {

using molecular::System;

// Replaces the forces by their errors, and sums the squared errors of each frame. A workgroup takes consecutive atoms
// of one frame.
struct ForceErrors {
  static constexpr const char* label = "adjoin::fit::errors";
  static constexpr Vec<int, 2> group_shape{1, 128};

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto squares, auto forces, auto targets, auto weights) const {
    auto square = group.private_value(0.0);
    group.each([&](auto item) {
      const Vec3<double> error = weights[item.indices()[1]] * (forces[item.index()] - targets[item.index()]);
      forces.store(item.index(), error);
      square[item] = dot(error, error);
    });
    const double sum = group.reduce(square, Sum{});
    group.once([&] { squares.add(group.group_indices()[0], sum); });
  }
};

// Gives each component of each vector a random sign, which is noise of unit variance. The counter is a line of the
// file, so the noise does not depend on which rank or batch holds the frame.
struct Noise {
  static constexpr const char* label = "adjoin::fit::noise";

  ADJOIN_KERNEL void operator()(auto item, auto vectors, auto lines, auto weights, random::Draw draw) const {
    const auto at = item.indices();
    const auto words = draw.block(lines[at[0]] + at[1]);
    const auto sign = [&](int k) { return (words[k] & 1) == 0 ? 1.0 : -1.0; };
    vectors.store(item.index(), weights[at[1]] * Vec3<double>{sign(0), sign(1), sign(2)});
  }
};

// Sums the derivatives of each group's members. Since F = -∂E/∂x, the parameter gradient of v·F is minus the change in
// the energy's parameter gradient when the positions move along v.
struct SumGroups {
  static constexpr const char* label = "adjoin::fit::slopes";

  ADJOIN_KERNEL void operator()(auto item, auto derivatives, auto members, auto gradients, auto changes) const {
    const Index frame = item.indices()[0];
    const Member member = members[item.indices()[1]];
    derivatives.add({frame, member.group},
                    Derivatives<double>{gradients(frame, member.parameter), -changes(frame, member.parameter)});
  }
};

struct Subtract {
  static constexpr const char* label = "adjoin::fit::subtract";

  ADJOIN_KERNEL void operator()(auto item, auto targets, auto forces) const {
    targets.add(item.index(), -forces[item.index()]);
  }
};

// A batch of several frames tests all pairs of atoms. Neighbour lists take one frame at a time, and are faster only for
// large frames with a cutoff.
bool needs_lists(const System& system) {
  constexpr Index max_all_pairs_atoms = 2048;
  const auto has_cutoff = [](const molecular::Reach& reach) { return reach.cutoff > 0; };
  const std::vector<molecular::Reach> reaches = molecular::detail::reaches_of(system);
  return system.atom_count() > max_all_pairs_atoms && std::any_of(reaches.begin(), reaches.end(), has_cutoff);
}

// Divides the frames evenly into batches that are large enough to fill a GPU, or small enough to stay in a CPU's cache.
Index batch_size(const System& system, Index frames) {
  if (system.is_periodic() || needs_lists(system)) return 1;
  constexpr Index max_numbers = Index{1} << (on_gpu ? 23 : 18);
  const Index numbers = 3 * system.atom_count() + std::ssize(molecular::parameters_of(system));
  const Index max_frames = std::max<Index>(max_numbers / numbers, 1);
  const Index batches = (frames + max_frames - 1) / max_frames;
  return (frames + batches - 1) / batches;
}

}  // namespace

Batches::Batches(Queue queue, const SplitSystem& parts, const std::vector<Member>& members, Index group_count,
                 std::span<const io::Frame> frames, std::function<void()> before_batch)
    : queue_(std::move(queue)),
      before_batch_(std::move(before_batch)),
      atoms_(parts.varying.atom_count()),
      groups_(group_count),
      field_(queue_, parts.varying, {.frames = batch_size(parts.varying, std::ssize(frames))}),
      positions_(queue_, atoms_ * std::ssize(frames)),
      targets_(queue_, positions_.size()),
      members_(to_device(queue_, members)),
      parameters_(queue_, field_.parameters().size()),
      energies_(queue_, field_.frame_count()),
      vectors_(queue_, field_.frame_count() * atoms_),
      square_errors_(queue_, field_.frame_count()),
      gradients_(queue_, field_.frame_count() * parameters_.size()),
      gradient_changes_(queue_, gradients_.size()),
      derivatives_(queue_, field_.frame_count() * groups_) {
  std::vector<Index> lines;
  for (const io::Frame& frame : frames) {
    copy(queue_, positions_.span().rows(std::ssize(lines) * atoms_, atoms_), frame.positions);
    copy(queue_, targets_.span().rows(std::ssize(lines) * atoms_, atoms_), frame.forces);
    lines.push_back(static_cast<Index>(frame.line));
    boxes_.push_back(frame.box.value_or(parts.varying.box));
  }
  lines_ = to_device(queue_, lines);
  std::vector<double> weights(atoms_, 1);
  for (const molecular::VirtualSite& site : parts.varying.virtual_sites) weights[site.atom] = 0;
  weights_ = to_device(queue_, weights);
  subtract(parts.fixed);
}

void Batches::each_batch(Index size, const std::function<void(const Batch&)>& visit) const {
  for (Index first_new = 0; first_new < std::ssize(boxes_); first_new += size) {
    before_batch_();
    const Index end = std::min(first_new + size, std::ssize(boxes_));
    visit({.first = end - size, .first_new = first_new, .end = end});
  }
}

void Batches::subtract(const System& part) {
  const Index size = batch_size(part, std::ssize(boxes_));
  molecular::ForceField<double> field(queue_, part, {.frames = size});
  Array<molecular::Energies> energies(queue_, size);
  Array<Vec3<double>> forces(queue_, size * atoms_);
  each_batch(size, [&](const Batch& batch) {
    field.evaluate(queue_, {.energies = energies, .forces = forces},
                   positions_.span().rows(batch.first * atoms_, size * atoms_), boxes_[batch.first]);
    const Index skipped = batch.first_new - batch.first;
    const Index rows = (size - skipped) * atoms_;
    launch(queue_, Subtract{}, rows, own(targets_.span().rows(batch.first_new * atoms_, rows)),
           forces.span().rows(skipped * atoms_, rows));
    for (const auto& energy : to_host(queue_, energies.span().rows(skipped, size - skipped)))
      fixed_energies_.push_back(energy.total());
  });
}

void Batches::set_parameters(std::span<const double> values) {
  copy(queue_, parameters_, values);
  field_.set_parameters(queue_, parameters_);
  queue_.synchronize();
}

void Batches::evaluate(Direction direction, int probe, const std::function<void(const FrameResult&)>& visit) {
  const Index size = field_.frame_count();
  const NDRange atoms{size, atoms_};
  const auto by_frame = [&]<class T>(Array<T>& array) { return Span<T, 2>(array.data(), size, array.size() / size); };
  each_batch(size, [&](const Batch& batch) {
    const auto x = positions_.span().rows(batch.first * atoms_, vectors_.size());
    const molecular::Box& box = boxes_[batch.first];
    clear(queue_, square_errors_);
    if (direction == Direction::noise) {
      clear(queue_, energies_);
      launch(queue_, Noise{}, atoms, vectors_, lines_.span().rows(batch.first, size), weights_, random::Draw(0, probe));
    } else {
      field_.evaluate(queue_, {.energies = energies_, .forces = vectors_}, x, box);
      launch(queue_, ForceErrors{}, atoms, square_errors_, vectors_,
             targets_.span().rows(batch.first * atoms_, vectors_.size()), weights_);
    }
    std::vector<Derivatives<double>> derivatives;
    if (direction != Direction::none) {
      field_.differentiate(queue_, {.parameter_gradients = gradients_}, {.parameter_gradients = gradient_changes_}, x,
                           box, {.positions = vectors_});
      clear(queue_, derivatives_);
      launch(queue_, SumGroups{}, NDRange{size, members_.size()}, by_frame(derivatives_), members_,
             by_frame(gradients_), by_frame(gradient_changes_));
      derivatives = to_host(queue_, derivatives_);
    }
    const std::vector<molecular::Energies> energies = to_host(queue_, energies_);
    const std::vector<double> squares = to_host(queue_, square_errors_);
    const Index count = std::ssize(derivatives) / size;
    for (Index frame = batch.first_new; frame < batch.end; ++frame) {
      const Index k = frame - batch.first;
      visit({.frame = static_cast<std::size_t>(frame),
             .energy = energies[k].total() + fixed_energies_[frame],
             .square_error = squares[k],
             .derivatives = std::span(derivatives).subspan(k * count, count)});
    }
  });
}

}  // namespace adjoin::fit
