// Even a poor force field has forces that point roughly as the true ones do, and are of their size to within a small
// factor. So a common factor shows a wrong unit, and a frame that differs from the rest is an outlier. Medians keep the
// outliers from hiding either.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <adjoin/fit/common/units.hpp>
#include <adjoin/fit/data/checks.hpp>
#include <adjoin/fit/data/frame_reader.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit::detail {
namespace {

constexpr double clear_correlation = 0.5;
constexpr double weak_correlation = 0.3;

// A factor beyond this is not the force field's fault, and one within that of a common unit's points to the unit.
constexpr double doubtful_factor = 5;
constexpr double unit_margin = 2.2;

// An outlier's error is so many times the usual one. It takes this many frames to say what is usual.
constexpr double outlier_factor = 5;
constexpr std::size_t least_frames = 4;

bool is_doubtful(double factor) { return !(factor < doubtful_factor && factor > 1 / doubtful_factor); }

class Checker {
 public:
  Checker(Context& context, Frames& frames, const Comparison& comparison, Index molecule)
      : context_(&context), molecule_(&context.molecules[molecule]), place_(place_of(*molecule_)) {
    for (Index k = frames.starts[molecule]; k < frames.starts[molecule + 1]; ++k) {
      if (frames.all[k].role != Role::left_out) frames_.push_back({&frames.all[k], comparison.frames[k]});
    }
  }

  void run() {
    for (Frame& frame : frames_) {
      if (!std::isfinite(frame.model.energy + frame.model.error_squares)) {
        if (!context_->options.drop_outliers)
          throw io::FileError(
              place_of(*molecule_, *frame.info) +
              ": the System's forces in this frame are not finite; look for atoms that lie on top of one another");
        frame.fault = "the System's forces are not finite";
      } else if (frame.info->stretch.is_broken()) {
        frame.fault = describe(molecule_->system, frame.info->stretch);
      }
    }
    check_bonds();
    check_forces();
    set_aside_placeholders();
    if (context_->options.energy_weight > 0) check_energies();
    report_outliers();
  }

 private:
  struct Frame {
    FrameInfo* info;
    Comparison::Frame model;
    std::string fault{};  // Why it is an outlier.

    [[nodiscard]] double correlation() const {
      return model.products / std::sqrt(model.squares * info->force_squares + 1e-300);
    }
    [[nodiscard]] double factor() const { return std::sqrt(info->force_squares / (model.squares + 1e-300)); }
    [[nodiscard]] double error() const { return std::sqrt(model.error_squares / info->components); }
    [[nodiscard]] double worst_error() const { return std::sqrt(model.worst_square); }
    [[nodiscard]] double strain() const { return info->stretch.ratio == 0 ? 0 : std::abs(info->stretch.ratio - 1); }
    [[nodiscard]] double size() const { return std::sqrt(info->force_squares / info->components); }
    [[nodiscard]] double reference_energy() const { return info->energy; }
    [[nodiscard]] double model_energy() const { return model.energy; }
  };

  template <class Wanted>
  std::vector<Frame*> sound_frames(const Wanted& wanted) {
    std::vector<Frame*> found;
    for (Frame& frame : frames_) {
      if (frame.fault.empty() && wanted(*frame.info)) found.push_back(&frame);
    }
    return found;
  }

  template <class Measure>
  static double quantile(std::span<Frame* const> frames, const Measure& measure, double share) {
    std::vector<double> values;
    for (const Frame* frame : frames) values.push_back(std::invoke(measure, *frame));
    return quantile_of(values, share);
  }

  template <class Measure>
  static double median(std::span<Frame* const> frames, const Measure& measure) {
    return quantile(frames, measure, 0.5);
  }

  // Tells of a common factor, and returns whether there is one.
  bool judge_factor(const char* what, Quantity quantity, double unit_read, double factor, double correlation) {
    if (!is_doubtful(factor)) return false;
    const std::string found =
        fmt::format("{}: the {} are {:.3g} times those of {}", place_, what, factor, molecule_->name);
    const std::vector<std::string> units = units_near(quantity, std::abs(unit_read) / factor, unit_margin);
    if (units.empty() || !(std::abs(correlation) > clear_correlation)) {
      context_->warn(found +
                     "; unless the frames lie near a minimum, look at their unit, at whether they come from one "
                     "method, and at the System");
    } else {
      context_->refuse(fmt::format("{}, so unless the System is that far off, they are in {}; {} {} converts them",
                                   found, fmt::join(units, ", or else "),
                                   context_->option(quantity == Quantity::force ? "force_unit" : "energy_unit"),
                                   units[0]));
    }
    return true;
  }

  // A bond need not be broken to outweigh all its other frames.
  void check_bonds() {
    const std::vector<Frame*> frames = sound_frames([](const FrameInfo& /*frame*/) { return true; });
    if (frames.size() < least_frames) return;
    const double limit = std::max(0.2, 3 * median(frames, &Frame::strain));
    for (Frame* frame : frames) {
      if (frame->strain() > limit) frame->fault = describe(molecule_->system, frame->info->stretch);
    }
  }

  void check_offset(std::span<Frame* const> frames) {
    constexpr double margin = 500;
    const std::optional<double> given = molecule_->energy_offset;
    if (!given || frames.empty()) return;
    const double best = median(frames, [](const Frame& frame) { return frame.info->energy - frame.model.energy; });
    if (std::abs(best - *given) > margin)
      context_->refuse(
          fmt::format("{}: the energy offset is given as {} kJ/mol, and the frames have one of about {:.0f}", place_,
                      *given, best));
  }

  void check_forces() {
    const std::vector<Frame*> frames = sound_frames([](const FrameInfo& frame) { return frame.components > 0; });
    if (frames.empty()) return;
    const Index constraints = std::max(molecule_->system.constraint_count, std::ssize(molecule_->system.constraints));
    if (constraints > 0) {
      context_->warn(fmt::format(
          "{} has {} constraints, which exert no force here, while reference forces usually include those of "
          "the constrained bonds; fit a System that was made without constraints",
          molecule_->name, constraints));
    }
    if (median(frames, [](const Frame& frame) { return frame.model.squares; }) == 0) return;
    const double correlation = median(frames, &Frame::correlation);
    const double factor = median(frames, &Frame::factor);
    if (factor == 0)
      return context_->warn(place_ +
                            ": most frames have forces that are all 0; if those are placeholders, remove their column");
    if (correlation < -weak_correlation) {
      const bool is_negated = context_->options.format.force_unit < 0;
      context_->refuse(
          fmt::format("{}: the forces have the opposite sign to those of {}, with a correlation of {:.2f}, so they are "
                      "probably {} {}",
                      place_, molecule_->name, correlation, is_negated ? "not gradients; leave out" : "gradients; use",
                      context_->option("gradients")));
    }
    if (judge_factor("forces", Quantity::force, context_->options.format.force_unit, factor, correlation)) return;
    if (std::abs(correlation) < weak_correlation && constraints == 0) {
      context_->warn(
          fmt::format("{}: the forces have little to do with those of {}, with a correlation of {:.2f}; that is to be "
                      "expected only near minima, or from a poor start",
                      place_, molecule_->name, correlation));
    }
    if (const double frozen =
            median(frames, [](const Frame& frame) { return static_cast<double>(frame.model.frozen_atoms); });
        frozen > 0)
      context_->warn(fmt::format(
          "{}: {} atoms have a force of exactly 0, as if they had been held fixed, and the fit takes that as true",
          place_, frozen));
    if (frames.size() < least_frames) return;
    const double usual_worst = median(frames, &Frame::worst_error);
    const double usual_error = median(frames, &Frame::error);
    const double usual_size = median(frames, &Frame::size);
    for (Frame* frame : frames) {
      if (frame->error() > std::max(outlier_factor * usual_error, usual_size))
        frame->fault = fmt::format("the error of the forces is {:.4g} kJ/mol/nm, where {:.4g} is usual", frame->error(),
                                   usual_error);
      else if (correlation > clear_correlation && frame->correlation() < -clear_correlation)
        frame->fault = "the forces have the opposite sign to the System's";
      else if (frame->correlation() > clear_correlation && is_doubtful(frame->factor() / factor))
        frame->fault = fmt::format("the forces are {:.3g} times the System's, as if in another unit", frame->factor());
      else if (frame->size() == 0 && frame->error() > usual_size / outlier_factor)
        frame->fault = "the forces are all 0";
      else if (frame->worst_error() > outlier_factor * std::max(usual_worst, usual_size / 2))
        frame->fault =
            fmt::format("the force on atom {} is off by {:.4g} kJ/mol/nm, where the worst is usually off by {:.4g}",
                        frame->model.worst_atom, frame->worst_error(), usual_worst);
    }
  }

  // A program that has no energy to give writes 0, or the same number for every frame.
  void set_aside_placeholders() {
    const std::vector<Frame*> frames = sound_frames([](const FrameInfo& frame) { return frame.has_energy; });
    if (frames.size() < 2) return;
    const auto range = [&](auto measure) {
      const auto [least, greatest] = std::ranges::minmax(frames, {}, measure);
      return std::invoke(measure, *greatest) - std::invoke(measure, *least);
    };
    const bool all_alike = range(&Frame::reference_energy) == 0 && range(&Frame::model_energy) > 1e-3;
    const auto zeros = std::ranges::count(frames, 0.0, &Frame::reference_energy);
    // One 0 may well be the lowest of relative energies.
    const bool has_zeros =
        zeros > 0 && zeros < std::ssize(frames) &&
        (zeros > 2 || std::abs(median(frames, &Frame::reference_energy)) > 100 * (1 + range(&Frame::model_energy)));
    if (!all_alike && !has_zeros) return;
    if (context_->options.energy_weight > 0) {
      context_->warn(
          all_alike
              ? fmt::format(
                    "{}: every frame has the same energy, which must be a placeholder; the energies are set aside",
                    place_)
              : fmt::format("{}: {} of the frames have an energy of exactly 0, which must be a placeholder; those "
                            "energies are set aside",
                            place_, zeros));
    }
    for (Frame& frame : frames_) {
      if (all_alike || frame.info->energy == 0) frame.info->has_energy = false;
      if (!frame.info->has_energy && frame.info->components == 0) frame.info->role = Role::left_out;
    }
  }

  void check_energies() {
    const std::vector<Frame*> frames = sound_frames([](const FrameInfo& frame) { return frame.has_energy; });
    check_offset(frames);
    if (frames.size() < least_frames) return;
    const double reference_middle = median(frames, &Frame::reference_energy);
    const double model_middle = median(frames, &Frame::model_energy);
    const auto reference = [&](const Frame& frame) { return frame.info->energy - reference_middle; };
    const auto model = [&](const Frame& frame) { return frame.model.energy - model_middle; };
    const auto spread = [&](const auto& measure, double share) {
      return quantile(frames, [&](const Frame& frame) { return std::abs(measure(frame)); }, share);
    };
    // Many outliers would widen the first measure, and many duplicates would narrow the second.
    const double model_spread = spread(model, 0.7);
    const bool is_widened =
        is_doubtful(spread(reference, 0.7) / model_spread) && !is_doubtful(spread(reference, 0.5) / spread(model, 0.5));
    const double reference_spread = spread(reference, is_widened ? 0.5 : 0.7);
    if (reference_spread == 0 || model_spread < 1e-3) return;

    // Each energy counts with at most three times the spread.
    Vec3<double> sums{};
    for (const Frame* frame : frames) {
      const double x = std::clamp(reference(*frame) / reference_spread, -3.0, 3.0);
      const double y = std::clamp(model(*frame) / model_spread, -3.0, 3.0);
      sums += Vec3<double>{x * y, x * x, y * y};
    }
    const double correlation = sums[0] / std::sqrt(sums[1] * sums[2]);
    // The energies of a scan may well be unlike those of a force field that has yet to be fitted to it.
    const bool are_thermal =
        std::ranges::any_of(frames, [](const Frame* frame) { return frame->info->components > 0; });
    const bool is_telling = frames.size() >= 2 * least_frames && (are_thermal || correlation > 0.9);
    if (judge_factor("differences between the energies", Quantity::energy, context_->options.format.energy_unit,
                     reference_spread / model_spread, is_telling ? correlation : 0))
      return;
    if (correlation < -clear_correlation && frames.size() > 2 * least_frames)
      context_->warn(
          fmt::format("{}: the energies fall where those of {} rise, with a correlation of {:.2f}; look at their sign",
                      place_, molecule_->name, correlation));
    if (std::abs(correlation) < weak_correlation && are_thermal && !is_widened && frames.size() > 5 * least_frames)
      context_->warn(
          fmt::format("{}: the energies have little to do with those of {}, with a correlation of {:.2f}; each may "
                      "belong to another frame",
                      place_, molecule_->name, correlation));
    const double limit = 3 * outlier_factor * std::max({reference_spread, model_spread, 1.0});
    for (Frame* frame : frames) {
      const double error = reference(*frame) - model(*frame);
      if (std::abs(error) > std::max(limit, std::min(std::abs(reference(*frame)), std::abs(model(*frame)))))
        frame->fault = fmt::format("the energy is off by {:.4g} kJ/mol against the other frames", error);
    }
  }

  void report_outliers() {
    std::vector<Frame*> outliers;
    for (Frame& frame : frames_) {
      if (!frame.fault.empty()) outliers.push_back(&frame);
    }
    if (outliers.empty()) return;
    const auto is_broken = [](const Frame* frame) { return frame->info->stretch.is_broken(); };
    constexpr std::size_t most_named = 20;
    std::vector<Index> numbers;
    for (const Frame* frame : std::span(outliers).first(std::min(outliers.size(), most_named)))
      numbers.push_back(frame->info->number);
    const auto broken = std::ranges::find_if(outliers, is_broken);
    const Frame& first = **(broken == outliers.end() ? outliers.begin() : broken);
    std::string text =
        fmt::format("{}: in frame {}, {}", place_of(*molecule_, *first.info), first.info->number, first.fault);
    if (outliers.size() > 1)
      text += fmt::format(". In all, {} frames are outliers: {}{}", outliers.size(), fmt::join(numbers, ","),
                          outliers.size() > most_named ? " and more" : "");
    const char* const them = outliers.size() > 1 ? "them" : "it";
    if (context_->options.drop_outliers) {
      for (Frame* frame : outliers) frame->info->role = Role::left_out;
      return context_->warn(fmt::format("{}; the fit leaves {} out", text, them));
    }
    text += fmt::format("; {} or {} leaves {} out", context_->option("drop_outliers"),
                        context_->option("skipped_frames"), them);
    broken == outliers.end() ? context_->warn(text) : context_->refuse(text);
  }

  Context* context_;
  const Molecule* molecule_;
  std::string place_;
  std::vector<Frame> frames_;
};

}  // namespace

void check_frames(Context& context, Frames& frames, const Comparison& comparison) {
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule)
    Checker(context, frames, comparison, molecule).run();
  std::erase_if(frames.own, [&](const Sample& sample) { return frames.all[sample.frame].role == Role::left_out; });
}

}  // namespace adjoin::fit::detail
