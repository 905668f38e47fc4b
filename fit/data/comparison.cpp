// Evaluates all frames once, and sums their errors by frame, by molecule and by set.
#include <adjoin/fit/data/batches.hpp>
#include <adjoin/fit/data/comparison.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit::detail {
namespace {

constexpr Index sampled_components = 3000;

// The plain sums give root mean squares, and the weighted ones the loss.
struct Squares {
  Index frames = 0;
  double components = 0;
  double energy_count = 0;
  double forces = 0;
  double energies = 0;
  double loss = 0;

  [[nodiscard]] Errors errors() const {
    Errors result{.loss = loss};
    if (components > 0) result.forces = std::sqrt(forces / components);
    if (energy_count > 0) result.energies = std::sqrt(energies / energy_count);
    return result;
  }
};

// The errors of one model over one set of frames.
class SetErrors {
 public:
  // With no comparison, the model has no forces and one energy for each molecule.
  SetErrors(const Context& context, const Frames& frames, Role role, const Comparison* comparison)
      : by_molecule(context.molecules.size()),
        offsets(context.molecules.size()),
        frames_(&frames),
        comparison_(comparison),
        scales_(context, frames, role) {
    for (Index k = 0; k < std::ssize(frames.all); ++k) {
      const FrameInfo& frame = frames.all[k];
      if (frame.role == role && counts_energy(frame))
        offsets[frame.molecule] += frame.weight / scales_.energy_weights[frame.molecule] * raw_error(k);
    }
    for (Index molecule = 0; molecule < context.molecule_count() && comparison != nullptr; ++molecule) {
      if (const auto given = context.molecules[molecule].energy_offset)
        offsets[molecule] = scales_.mean_energies[molecule] - *given;
    }
    for (Index k = 0; k < std::ssize(frames.all); ++k) {
      if (frames.all[k].role != role) continue;
      add(total, k);
      add(by_molecule[frames.all[k].molecule], k);
    }
  }

  [[nodiscard]] Errors of_frame(Index k) const {
    Squares squares;
    add(squares, k);
    Errors errors = squares.errors();
    if (errors.energies) errors.energies = energy_error(k);
    return errors;
  }

  [[nodiscard]] std::optional<double> energy_offset(Index molecule) const {
    return scales_.energy_weights[molecule] > 0 ? std::optional(scales_.mean_energies[molecule] - offsets[molecule])
                                                : std::nullopt;
  }

  Squares total;
  std::vector<Squares> by_molecule;
  std::vector<double> offsets;  // What is taken from the raw errors.

 private:
  [[nodiscard]] bool counts_energy(const FrameInfo& frame) const {
    return frame.has_energy && scales_.energy_weights[frame.molecule] > 0;
  }

  [[nodiscard]] double raw_error(Index k) const {
    const FrameInfo& frame = frames_->all[k];
    return (comparison_ == nullptr ? 0 : comparison_->frames[k].energy) -
           (frame.energy - scales_.mean_energies[frame.molecule]);
  }
  [[nodiscard]] double energy_error(Index k) const { return raw_error(k) - offsets[frames_->all[k].molecule]; }

  void add(Squares& squares, Index k) const {
    const FrameInfo& frame = frames_->all[k];
    const double forces = comparison_ == nullptr ? frame.force_squares : comparison_->frames[k].error_squares;
    const double energy = counts_energy(frame) ? power<2>(energy_error(k)) : 0;
    ++squares.frames;
    squares.components += frame.components;
    squares.energy_count += counts_energy(frame) ? 1 : 0;
    squares.forces += forces;
    squares.energies += energy;
    squares.loss += frame.weight * (scales_.forces * forces + scales_.energies * energy);
  }

  const Frames* frames_;
  const Comparison* comparison_;
  LossScales scales_;
};

}  // namespace

Comparison compare(const Context& context, const Queue& queue, const Frames& frames,
                   std::span<const molecular::System* const> systems) {
  const Index count = std::ssize(frames.all);
  Comparison comparison{.frames = std::vector<Comparison::Frame>(count),
                        .components = std::vector<Comparison::Component>(sampled_components)};
  std::vector<const Sample*> samples;
  for (const Sample& sample : frames.own) samples.push_back(&sample);
  context.run_local([&] {
    Batches(queue, context, frames, systems, samples).predict([&](Index k, double energy, Batches::Vectors forces) {
      const Sample& sample = *samples[k];
      Comparison::Frame& sums = comparison.frames[sample.frame];
      sums.energy = energy;
      for (std::size_t atom = 0; atom < sample.forces.size(); ++atom) {
        sums.squares += norm2(forces[atom]);
        sums.products += dot(forces[atom], sample.forces[atom]);
        const double square = norm2(forces[atom] - sample.forces[atom]);
        sums.error_squares += square;
        if (square > sums.worst_square)
          std::tie(sums.worst_square, sums.worst_atom) = std::pair{square, static_cast<Index>(atom)};
        if (norm2(sample.forces[atom]) == 0 && square > 1) ++sums.frozen_atoms;
      }
      // The frames take the places of the sample in turn, and each fills them with consecutive components.
      const Index first = sample.frame * sampled_components / count;
      const Index components = 3 * std::ssize(sample.forces);
      for (Index taken = 0; taken < std::min((sample.frame + 1) * sampled_components / count - first, components);
           ++taken) {
        const Index at = (static_cast<Index>(mixed(0, sample.frame) >> 2) + taken) % components;
        comparison.components[first + taken] = {sample.frame, sample.forces[at / 3][at % 3], forces[at / 3][at % 3],
                                                true};
      }
    });
  });
  context.share(comparison.frames);
  context.share(comparison.components);
  return comparison;
}

// Frames at a minimum have almost no forces, and frames that are all alike have no spread of energies. To keep the
// scales finite, each root mean square counts as at least 1 in OpenMM's units.
LossScales::LossScales(const Context& context, const Frames& frames, Role role)
    : energy_weights(context.molecules.size()), mean_energies(context.molecules.size()) {
  Vec<double, 2> of_forces{};
  Vec<double, 2> of_energies{};
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
    std::vector<const FrameInfo*> known;
    for (Index k = frames.starts[molecule]; k < frames.starts[molecule + 1]; ++k) {
      const FrameInfo& frame = frames.all[k];
      if (frame.role != role) continue;
      of_forces += frame.weight * Vec{frame.force_squares, frame.components};
      if (frame.has_energy) known.push_back(&frame);
    }
    if (known.size() < (context.molecules[molecule].energy_offset ? 1 : 2)) continue;
    double& mean = mean_energies[molecule];
    for (const FrameInfo* frame : known) energy_weights[molecule] += frame->weight;
    for (const FrameInfo* frame : known) mean += frame->weight / energy_weights[molecule] * frame->energy;
    for (const FrameInfo* frame : known) of_energies += frame->weight * Vec{power<2>(frame->energy - mean), 1.0};
  }
  if (of_forces[1] > 0) forces = 1 / std::max(of_forces[0], of_forces[1]);
  if (of_energies[1] > 0) energies = context.options.energy_weight / std::max(of_energies[0], of_energies[1]);
}

void report_errors(const Context& context, const Frames& frames, const Comparison& before, const Comparison& after,
                   Result& result) {
  result.molecules.clear();
  for (const Molecule& molecule : context.molecules) result.molecules.push_back({molecule.name, molecule.frames_path});
  result.frames.clear();
  for (const FrameInfo& frame : frames.all)
    result.frames.push_back({frame.molecule, frame.number, frame.line, frame.role});
  for (const Role role : {Role::held_out, Role::training}) {
    const SetErrors first(context, frames, role, &before);
    const SetErrors last(context, frames, role, &after);
    const SetErrors none(context, frames, role, nullptr);
    const auto accuracy = [](const Squares& a, const Squares& b, const Squares& scale) {
      return Accuracy{.frames = a.frames, .before = a.errors(), .after = b.errors(), .scale = scale.errors()};
    };
    (role == Role::training ? result.training : result.held_out) = accuracy(first.total, last.total, none.total);
    for (Index m = 0; m < context.molecule_count(); ++m) {
      MoleculeResult& own = result.molecules[m];
      (role == Role::training ? own.training : own.held_out) =
          accuracy(first.by_molecule[m], last.by_molecule[m], none.by_molecule[m]);
      if (const auto offset = last.energy_offset(m)) own.energy_offset = offset;
    }
    for (Index k = 0; k < std::ssize(frames.all); ++k) {
      if (frames.all[k].role != role) continue;
      result.frames[k].before = first.of_frame(k);
      result.frames[k].after = last.of_frame(k);
      if (const auto error = none.of_frame(k).energies) result.frames[k].reference_energy = -*error;
    }
  }
  result.force_samples.clear();
  for (std::size_t k = 0; k < after.components.size(); ++k) {
    const auto& [frame, reference, model, is_taken] = after.components[k];
    if (is_taken && frames.all[frame].role != Role::left_out)
      result.force_samples.push_back({frames.all[frame].role, reference, before.components[k].model, model});
  }
}

}  // namespace adjoin::fit::detail

// The margin is for rounding, and for a start that was already as good as the digits of the frames.
bool adjoin::fit::Result::is_worse() const {
  const auto has_risen = [](const Accuracy& set) { return !(set.after.loss <= (1 + 1e-6) * set.before.loss + 1e-12); };
  return has_risen(training) || has_risen(held_out);
}
