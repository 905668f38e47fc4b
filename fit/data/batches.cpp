// Moves frames, parameters and results between the host and the batches. It has the only kernel of a fit.
#include <adjoin/fit/data/batches.hpp>
#include <adjoin/kernel.hpp>

namespace adjoin::fit::detail {
namespace {

using adjoin::detail::workspace_span;
using molecular::BatchIndices;
using molecular::System;

// Sums the weighted squares of the forces' errors, and replaces each force by that sum's slope in it.
struct ForceErrors {
  static constexpr const char* label = "adjoin::fit::errors";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto forces, auto targets, auto weights) const {
    const double weight = weights[item.index()];
    const Vec3<double> error = weight == 0 ? Vec3<double>{} : forces[item.index()] - targets[item.index()];
    sum.add(weight * norm2(error));
    forces.store(item.index(), 2 * weight * error);
  }
};

template <class T>
std::span<T> rows_of(std::vector<T>& all, Index first, Index count) {
  return std::span(all).subspan(first, count);
}

}  // namespace

// The bound is on a batch's coordinates and gradients by frame. It is large enough to fill a GPU, and small enough that
// a CPU soon sees a request to stop.
Batches::Batches(Queue queue, const Context& context, const Frames& frames, std::span<const System* const> systems,
                 std::span<const Sample* const> samples)
    : queue_(std::move(queue)), context_(&context), sum_(queue_, 1) {
  constexpr Index max_numbers = Index{1} << (on_gpu ? 25 : 21);
  Index first = 0;
  Index numbers = 0;
  Index of_frame = 0;
  for (Index k = 0, molecule = -1; k < std::ssize(samples); ++k) {
    if (std::exchange(molecule, frames.all[samples[k]->frame].molecule) != molecule)
      of_frame = 3 * systems[molecule]->atom_count() + std::ssize(molecular::parameters_of(*systems[molecule]));
    numbers += of_frame;
    if (numbers < max_numbers && k + 1 < std::ssize(samples)) continue;
    add_part(frames, systems, samples, std::exchange(first, k + 1), k + 1);
    numbers = 0;
  }
}

void Batches::add_part(const Frames& frames, std::span<const System* const> systems,
                       std::span<const Sample* const> samples, Index first, Index end) {
  context_->poll();
  std::vector<Entry> entries;
  std::vector<molecular::Box> boxes;
  std::vector<Vec3<double>> positions;
  for (Index k = first; k < end; ++k) {
    const Index molecule = frames.all[samples[k]->frame].molecule;
    if (entries.empty() || entries.back().molecule != molecule) entries.push_back({molecule, k, 0});
    ++entries.back().frames;
    boxes.push_back(samples[k]->box);
    positions.insert(positions.end(), samples[k]->positions.begin(), samples[k]->positions.end());
  }
  std::vector<molecular::BatchEntry> members;
  for (const Entry& entry : entries)
    members.push_back(
        {*systems[entry.molecule], entry.frames, rows_of(boxes, entry.first_sample - first, entry.frames)});
  parts_.push_back(
      {{queue_, members}, std::move(entries), to_device(queue_, positions), {queue_, std::ssize(positions)}});
}

void Batches::each_sample(const Part& part,
                          const std::function<void(Index, const BatchIndices&, const BatchIndices&)>& visit) {
  for (Index e = 0; e < std::ssize(part.entries); ++e) {
    const Entry& entry = part.entries[e];
    const BatchIndices start = part.batch.start_of(e);
    const BatchIndices end = part.batch.start_of(e + 1);
    const Index atoms = (end.atom - start.atom) / entry.frames;
    const Index parameters = end.parameter - start.parameter;
    for (Index k = 0; k < entry.frames; ++k) {
      visit(entry.first_sample + k,
            {start.frame + k, start.atom + k * atoms, start.parameter, start.frame_parameter + k * parameters},
            {1, atoms, parameters, parameters});
    }
  }
}

void Batches::set_parameters(const std::function<void(Index, std::span<double>)>& fill) {
  for (Part& part : parts_) {
    std::vector<double> values(part.batch.sizes().parameter);
    for (Index e = 0; e < std::ssize(part.entries); ++e) {
      const Index first = part.batch.start_of(e).parameter;
      fill(part.entries[e].molecule, rows_of(values, first, part.batch.start_of(e + 1).parameter - first));
    }
    const Span<double> uploaded = workspace_span(queue_, gradient_, std::ssize(values));
    copy(queue_, uploaded, values);
    part.batch.set_parameters(queue_, uploaded);
    queue_.synchronize();
  }
}

void Batches::predict(const std::function<void(Index, double, Vectors)>& visit) {
  for (Part& part : parts_) {
    context_->poll();
    const Span<double> on_device = workspace_span(queue_, by_frames_, part.batch.sizes().frame);
    part.batch.evaluate(queue_, on_device, part.vectors, part.positions);
    const std::vector<double> energies = to_host(queue_, on_device);
    std::vector<Vec3<double>> forces = to_host(queue_, part.vectors);
    each_sample(part, [&](Index sample, const BatchIndices& start, const BatchIndices& size) {
      visit(sample, energies[start.frame], rows_of(forces, start.atom, size.atom));
    });
  }
}

void Batches::set_targets(const std::function<void(Index, Vectors, std::span<double>)>& fill) {
  for (Part& part : parts_) {
    std::vector<Vec3<double>> targets(part.positions.size());
    std::vector<double> weights(targets.size());
    each_sample(part, [&](Index sample, const BatchIndices& start, const BatchIndices& size) {
      fill(sample, rows_of(targets, start.atom, size.atom), rows_of(weights, start.atom, size.atom));
    });
    part.targets = to_device(queue_, targets);
    part.weights = to_device(queue_, weights);
  }
}

double Batches::evaluate(std::span<double> energies) {
  clear(queue_, sum_);
  for (Part& part : parts_) {
    context_->poll();
    const Span<double> on_device = workspace_span(queue_, by_frames_, part.batch.sizes().frame);
    part.batch.evaluate(queue_, on_device, part.vectors, part.positions);
    launch(queue_, ForceErrors{}, part.vectors.size(), sum_into(sum_), part.vectors, read_only(part.targets),
           read_only(part.weights));
    std::ranges::copy(to_host(queue_, on_device), energies.begin() + part.entries[0].first_sample);
  }
  return to_host(queue_, sum_)[0];
}

void Batches::gradient(std::span<const double> by_energies, bool with_forces, const VisitGradient& visit) {
  for (Part& part : parts_) {
    context_->poll();
    const Span<double> slopes = workspace_span(queue_, by_frames_, part.batch.sizes().frame);
    const Span<double> on_device = workspace_span(queue_, gradient_, part.batch.sizes().parameter);
    copy(queue_, slopes, by_energies.subspan(part.entries[0].first_sample, slopes.size()));
    part.batch.parameter_gradient(queue_, on_device, part.positions,
                                  {slopes, part.vectors.span().rows(0, with_forces ? part.vectors.size() : 0)});
    std::vector<double> all = to_host(queue_, on_device);
    for (Index e = 0; e < std::ssize(part.entries); ++e) {
      const Index first = part.batch.start_of(e).parameter;
      visit(part.entries[e].molecule, rows_of(all, first, part.batch.start_of(e + 1).parameter - first));
    }
  }
}

void Batches::frame_gradients(const std::function<void(Index, Vectors)>& fill, const VisitGradient& visit) {
  for (Part& part : parts_) {
    context_->poll();
    molecular::LossSlopes<double> slopes;
    std::vector<Vec3<double>> vectors(fill ? part.vectors.size() : 0);
    if (fill) {
      each_sample(part, [&](Index sample, const BatchIndices& start, const BatchIndices& size) {
        fill(sample, rows_of(vectors, start.atom, size.atom));
      });
      copy(queue_, part.vectors, vectors);
      slopes.by_forces = part.vectors;
    } else {
      slopes.by_energies = workspace_span(queue_, by_frames_, part.batch.sizes().frame);
      adjoin::fill(queue_, by_frames_, 1.0);
    }
    const Span<double> on_device = workspace_span(queue_, gradient_, part.batch.sizes().frame_parameter);
    part.batch.frame_gradients(queue_, on_device, part.positions, slopes);
    std::vector<double> all = to_host(queue_, on_device);
    each_sample(part, [&](Index sample, const BatchIndices& start, const BatchIndices& size) {
      visit(sample, rows_of(all, start.frame_parameter, size.frame_parameter));
    });
  }
}

}  // namespace adjoin::fit::detail
