// Turns a call's buffers into a `Request`, and serves that by force fields or, where it can, by a batch's pool.
#include "model.hpp"

#include <adjoin/kernels/molecular/batch/frame_field.hpp>
#include <adjoin/kernels/molecular/batch/pool.hpp>
#include <map>

#include "conversions.hpp"

namespace adjoin::python {
namespace {

using namespace molecular;
using molecular::detail::FrameField;
using molecular::detail::rows_between;

template <class Real>
struct Request {
  molecular::detail::Frames<Real> frames;
  Span<const Real> parameters;  // Empty for the systems' own.
  bool has_slopes = false;
  LossSlopes<Real> slopes{};
  molecular::detail::FrameResults<Real> results{};
  molecular::detail::FrameGradients<Real> gradients{};

  // The part for some entries of a batch. A batch gives no virials, and no gradients by frame.
  [[nodiscard]] Request between(const BatchIndices& start, const BatchIndices& end) const {
    const auto of_frames = [&](auto span) { return rows_between(span, start.frame, end.frame); };
    const auto of_atoms = [&](auto span) { return rows_between(span, start.atom, end.atom); };
    const auto of_parameters = [&](auto span) { return rows_between(span, start.parameter, end.parameter); };
    Request part{.frames = {of_atoms(frames.positions),
                            frames.boxes.subspan(start.frame, end.frame - start.frame),
                            {},
                            frames.poll},
                 .parameters = of_parameters(parameters),
                 .has_slopes = has_slopes,
                 .slopes = {of_frames(slopes.by_energies), of_atoms(slopes.by_forces)},
                 .results = {.energies = of_frames(results.energies), .forces = of_atoms(results.forces)},
                 .gradients = {.by_positions = of_atoms(gradients.by_positions),
                               .by_parameters = of_parameters(gradients.by_parameters)}};
    for (const Direction<Real>& direction : frames.directions)
      part.frames.directions.push_back({of_atoms(direction.positions), of_parameters(direction.parameters)});
    return part;
  }
};

// The library keeps energies in double, so a float's are converted.
template <class Real>
Span<const double> in_double(Call& call, Span<const Real> reals) {
  if constexpr (std::same_as<Real, double>) {
    return reals;
  } else {
    const Span<double> wide = call.scratch<double>(reals.size());
    convert_reals(call.queue(), wide, reals);
    return wide;
  }
}

// Calls `serve` with the request, and finishes the call.
template <class Real>
void run_request(Call& call, const Arguments& given, const BatchIndices& sizes, std::span<const Box> boxes,
                 const std::function<void(const Request<Real>&)>& serve) {
  const auto of_atoms = [&](const Buffer& buffer) { return call.input<Real, Vec3<Real>>(buffer, sizes.atom); };
  const auto of_parameters = [&](const Buffer& buffer) { return call.input<Real>(buffer, sizes.parameter); };
  Request<Real> request{.frames = {of_atoms(given.point[0]), boxes, {}, given.poll},
                        .parameters = of_parameters(given.point[1]),
                        .has_slopes = given.has_slopes};
  require_size("adjoin", "the array of positions", request.frames.positions.size(), sizes.atom);
  for (const Pair& pair : given.directions)
    request.frames.directions.push_back({of_atoms(pair[0]), of_parameters(pair[1])});

  if (given.has_slopes) {
    request.slopes = {in_double(call, call.input<Real>(given.slopes[0], sizes.frame)), of_atoms(given.slopes[1])};
    request.gradients = {.by_positions = call.output<Real, Vec3<Real>>(given.results[0], sizes.atom),
                         .by_parameters = call.output<Real>(given.results[1], sizes.parameter)};
    clear(call.queue(), request.gradients.by_parameters);
    serve(request);
    return call.finish();
  }
  const Span<Real> energies = call.output<Real>(given.results[0], sizes.frame);
  const Span<Real> virials = call.output<Real>(given.results[2], 9 * sizes.frame);
  request.results = {.forces = call.output<Real, Vec3<Real>>(given.results[1], sizes.atom),
                     .virials = call.scratch<Virial<double>>(virials.size() / 9),
                     .parameter_gradients = call.output<Real>(given.results[3], sizes.frame_parameter)};
  if constexpr (std::same_as<Real, double>) {
    request.results.energies = energies;
    serve(request);
  } else {
    request.results.energies = call.scratch<double>(energies.size());
    serve(request);
    convert_reals<Real, double>(call.queue(), energies, request.results.energies);
  }
  expand_virials<Real>(call.queue(), virials, request.results.virials);
  call.finish();
}

// One system's force fields, each of which takes a certain number of frames at once. They are made when needed.
template <class Real>
class Fields {
 public:
  Fields(SharedSystem system, bool deterministic) : system_(std::move(system)), deterministic_(deterministic) {}

  void serve(Queue& queue, const Request<Real>& request) {
    if (request.frames.boxes.empty()) return;
    Kept& kept = for_frames(queue, std::ssize(request.frames.boxes));
    const bool wants_own = request.parameters.size() == 0;
    if (!std::exchange(kept.has_own_parameters, wants_own) || !wants_own)
      kept.field.set_parameters(queue, wants_own ? Span<const Real>(own_parameters_) : request.parameters);
    if (request.has_slopes)
      kept.field.add_gradients(queue, request.gradients, request.frames, request.slopes);
    else
      kept.field.store(queue, request.results, request.frames);
  }

 private:
  struct Kept {
    FrameField<Real> field;
    bool has_own_parameters = true;
  };

  Kept& for_frames(Queue& queue, Index frames) {
    if (fields_.empty()) {
      const std::vector<double> values = parameters_of(*system_);
      own_parameters_ = to_device(queue, std::vector<Real>(values.begin(), values.end()));
    }
    if (frames != last_frames_) at_once_ = molecular::detail::frames_at_once(*system_, last_frames_ = frames);
    if (const auto found = fields_.find(at_once_); found != fields_.end()) return found->second;
    constexpr std::size_t most_kept = 8;
    if (fields_.size() == most_kept) fields_.clear();
    return fields_.emplace(at_once_, Kept{{queue, *system_, {.frames = at_once_, .deterministic = deterministic_}}})
        .first->second;
  }

  SharedSystem system_;
  bool deterministic_;
  Array<Real> own_parameters_;
  std::map<Index, Kept> fields_;
  Index last_frames_ = 0;
  Index at_once_ = 0;
};

template <class Real>
class OneSystem final : public Model {
 public:
  OneSystem(const SharedSystem& system, const ModelOptions& options)
      : device_(options.device),
        fields_(system, options.deterministic),
        own_box_(system->box),
        atom_count_(system->atom_count()),
        parameter_count_(std::ssize(parameters_of(*system))) {}

  void run(const Arguments& given) override {
    Call call(device_, given.stream);
    const BatchIndices sizes{given.frames, given.frames * atom_count_, parameter_count_,
                             given.frames * parameter_count_};
    const std::vector<Box> boxes =
        given.boxes.number == Number::float32 ? boxes_of<float>(call, given) : boxes_of<double>(call, given);
    run_request<Real>(call, given, sizes, boxes, [&](const auto& request) { fields_.serve(call.queue(), request); });
  }

 private:
  // The host needs the boxes, so any that lie on a GPU make it wait.
  template <class Side>
  std::vector<Box> boxes_of(Call& call, const Arguments& given) const {
    std::vector<Box> boxes(given.frames, own_box_);
    if (given.boxes.bytes == 0) return boxes;
    const Index count = given.boxes.bytes == sizeof(Lattice<Side>) ? 1 : given.frames;
    require_size("adjoin", "the array of boxes, in bytes,", given.boxes.bytes, count * Index{sizeof(Lattice<Side>)});
    const auto* const first = static_cast<const Lattice<Side>*>(given.boxes.data);
    const std::vector<Lattice<Side>> all =
        given.boxes.is_on_host && given.boxes.number == number_of<Side>
            ? std::vector(first, first + count)
            : to_host(call.queue(), call.input<Side, Lattice<Side>>(given.boxes, count));
    for (Index frame = 0; frame < given.frames; ++frame) boxes[frame] = convert<Box>(all[frame % count]);
    return boxes;
  }

  Device device_;
  Fields<Real> fields_;
  Box own_box_;
  Index atom_count_;
  Index parameter_count_;
};

// Entries that follow one another and fit the pool, as one `Batch`. It serves all that force matching needs.
template <class Real>
class Pooled {
 public:
  Pooled(Queue& queue, const std::vector<BatchEntry>& entries)
      : batch_(queue, entries), own_parameters_(queue, batch_.sizes().parameter), entry_count_(std::ssize(entries)) {
    copy(queue, own_parameters_, batch_.parameters());
  }

  static bool can_serve(const Request<Real>& request) {
    return request.frames.directions.empty() &&
           (request.gradients.by_positions.size() == 0 || request.slopes.by_forces.size() == 0);
  }

  void serve(Queue& queue, const Request<Real>& request) {
    const Span<const Vec3<Real>> x = request.frames.positions;
    const bool wants_own = request.parameters.size() == 0;
    if (!std::exchange(has_own_parameters_, wants_own) || !wants_own)
      batch_.set_parameters(queue, wants_own ? Span<const Real>(own_parameters_) : request.parameters);
    if (!request.has_slopes) return batch_.evaluate(queue, request.results.energies, request.results.forces, x);
    if (request.gradients.by_parameters.size() > 0)
      batch_.parameter_gradient(queue, request.gradients.by_parameters, x, request.slopes);
    if (request.gradients.by_positions.size() == 0) return;
    if (frame_of_row_.size() == 0) prepare_weighing(queue);
    require_size("adjoin", "the array of slopes", request.slopes.by_energies.size(), energies_.size());
    batch_.evaluate(queue, energies_, request.gradients.by_positions, x);
    weigh_forces<Real>(queue, request.gradients.by_positions, request.slopes.by_energies, frame_of_row_);
  }

 private:
  void prepare_weighing(Queue& queue) {
    std::vector<Index> frames;
    for (Index entry = 0; entry < entry_count_; ++entry) {
      const BatchIndices start = batch_.start_of(entry);
      const BatchIndices end = batch_.start_of(entry + 1);
      for (Index frame = start.frame; frame < end.frame; ++frame)
        frames.insert(frames.end(), (end.atom - start.atom) / (end.frame - start.frame), frame);
    }
    energies_ = Array<double>(queue, batch_.sizes().frame);
    frame_of_row_ = to_device(queue, frames);
  }

  Batch<Real> batch_;
  Array<Real> own_parameters_;
  bool has_own_parameters_ = true;
  Index entry_count_;
  Array<double> energies_;
  Array<Index> frame_of_row_;
};

template <class Real>
class ManySystems final : public Model {
 public:
  ManySystems(const std::vector<Entry>& entries, const ModelOptions& options) : device_(options.device) {
    // The host takes a large batch in parts, so that an interrupt is soon seen.
    constexpr Index most_rows = on_gpu ? std::numeric_limits<Index>::max() : Index{1} << 19;
    std::vector<BatchEntry> pending;
    const auto close_part = [&] {
      if (!pending.empty()) parts_.push_back({fields_.size(), Pooled<Real>(device_.queue, pending)});
      pending.clear();
    };
    for (const auto& [system, boxes] : entries) {
      const bool fits = molecular::detail::fits_pool(device_.queue, *system);
      const BatchIndices start = starts_.back();
      if (!fits || start.atom - starts_[fields_.size() - pending.size()].atom > most_rows) close_part();
      const Index frames = std::ssize(boxes);
      starts_.push_back({start.frame + frames, start.atom + frames * system->atom_count(),
                         start.parameter + std::ssize(parameters_of(*system)), 0});
      boxes_.insert(boxes_.end(), boxes.begin(), boxes.end());
      fields_.emplace_back(system, false);
      if (fits)
        pending.push_back({*system, frames, boxes});
      else
        parts_.push_back({fields_.size(), std::nullopt});
    }
    close_part();
  }

  void run(const Arguments& given) override {
    Call call(device_, given.stream);
    run_request<Real>(call, given, starts_.back(), boxes_, [&](const Request<Real>& request) {
      std::size_t first = 0;
      for (auto& [end, pooled] : parts_) {
        if (first > 0) given.poll();
        if (pooled && Pooled<Real>::can_serve(request)) {
          pooled->serve(call.queue(), request.between(starts_[first], starts_[end]));
          first = end;
        }
        for (; first < end; ++first)
          fields_[first].serve(call.queue(), request.between(starts_[first], starts_[first + 1]));
      }
    });
  }

 private:
  // The entries from the end of the last part up to `end`.
  struct Part {
    std::size_t end;
    std::optional<Pooled<Real>> pooled;
  };

  Device device_;
  std::vector<BatchIndices> starts_{{}};  // And last of all the sizes.
  std::vector<Box> boxes_;
  std::vector<Fields<Real>> fields_;
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Model> model_of(const SharedSystem& system, const ModelOptions& options) {
  if (options.is_single) return std::make_unique<OneSystem<float>>(system, options);
  return std::make_unique<OneSystem<double>>(system, options);
}

std::unique_ptr<Model> model_of(const std::vector<Entry>& entries, const ModelOptions& options) {
  if (options.is_single) return std::make_unique<ManySystems<float>>(entries, options);
  return std::make_unique<ManySystems<double>>(entries, options);
}

}  // namespace adjoin::python
