// Binds a fit. Its options come as a dict, and its result leaves as one.
#include <fmt/format.h>

#include <adjoin/fit.hpp>

#include "bindings.hpp"

namespace adjoin::python {
namespace {

template <class T>
void take(const nb::dict& from, const char* key, T& to) {
  if (!nb::try_cast(from[key], to)) throw nb::type_error(fmt::format("{} has the wrong type or size", key).c_str());
}

io::Frame frame_of(nb::handle given) {
  using Parts = std::tuple<Reals, std::optional<Reals>, std::optional<double>, std::optional<Reals>>;
  const auto [positions, forces, energy, box] = nb::cast<Parts>(given);
  io::Frame frame;
  frame.positions = elements_of<Vec3<double>>(positions);
  frame.box = box_of(box);
  if (forces) frame.forces = elements_of<Vec3<double>>(*forces);
  frame.energy = energy;
  return frame;
}

fit::Molecule molecule_of(const nb::dict& given) {
  fit::Molecule molecule;
  take(given, "name", molecule.name);
  take(given, "system", molecule.system);
  take(given, "weight", molecule.weight);
  take(given, "energy_offset", molecule.energy_offset);
  take(given, "skipped_frames", molecule.skipped_frames);
  molecule.frames_path = nb::cast<std::filesystem::path>(given["path"]).string();
  for (const nb::handle frame : given["frames"]) molecule.frames.push_back(frame_of(frame));
  return molecule;
}

io::FrameFormat format_of(const nb::dict& given) {
  io::FrameFormat format;
  const auto take_unit = [&](const char* key, double& unit, const auto& find) {
    std::string name;
    take(given, key, name);
    const std::optional<double> found = find(name);
    if (!found) throw ArgumentError(fmt::format("{}: \"{}\" is not a known unit", key, name));
    unit = *found;
  };
  take_unit("length_unit", format.lengths_per_nm, fit::lengths_per_nm);
  take_unit("energy_unit", format.energy_unit, fit::energy_unit);
  take_unit("force_unit", format.force_unit, fit::force_unit);
  if (nb::cast<bool>(given["gradients"])) format.force_unit *= -1;
  take(given, "forces_key", format.forces_key);
  take(given, "energy_key", format.energy_key);
  return format;
}

fit::Options options_of(const nb::dict& given) {
  fit::Options options{.format = format_of(given)};
  take(given, "parameters", options.parameters);
  options.groups_path = nb::cast<std::filesystem::path>(given["groups"]).string();
  if (const auto tying = nb::cast<std::optional<int>>(given["tying"])) options.tying = static_cast<fit::Tying>(*tying);
  options.holdout_by = static_cast<fit::HoldOut>(nb::cast<int>(given["holdout_by"]));
  take(given, "holdout", options.holdout);
  take(given, "seed", options.seed);
  take(given, "energy_weight", options.energy_weight);
  take(given, "max_evaluations", options.max_evaluations);
  take(given, "prior_weight", options.prior_weight);
  take(given, "prior_widths", options.prior_widths);
  std::vector<std::pair<std::string, std::pair<double, double>>> bounds;
  take(given, "bounds", bounds);
  for (const auto& [name, range] : bounds) options.bounds.emplace_back(name, fit::Interval{range.first, range.second});
  take(given, "free_charges", options.free_charges);
  take(given, "fixed_exceptions", options.fixed_exceptions);
  take(given, "weight_key", options.weight_key);
  take(given, "drop_outliers", options.drop_outliers);
  take(given, "trust_frames", options.trust_frames);
  return options;
}

nb::tuple parts_of(const fit::Accuracy& accuracy) {
  const auto errors = [](const fit::Errors& of) { return nb::make_tuple(of.forces, of.energies); };
  return nb::make_tuple(accuracy.frames, errors(accuracy.before), errors(accuracy.after), errors(accuracy.scale));
}

nb::dict result_of(const fit::Fit& fit) {
  const fit::Result& result = fit.result();
  nb::list parameters;
  nb::list groups;
  nb::list messages;
  for (Index k = 0; k < std::ssize(result.molecules); ++k)
    parameters.append(to_numpy(molecular::parameters_of(fit.fitted_system(k))));
  for (const fit::Group& group : result.groups) {
    groups.append(nb::make_tuple(to_text(group.name), group.column(), group.start, group.value, group.is_on_bound,
                                 group.is_hardly_determined));
  }
  for (const fit::Message& message : result.messages)
    messages.append(nb::make_tuple(message.is_warning, to_text(message.text)));
  nb::dict all;
  all["converged"] = result.status == fit::Status::converged;
  all["is_worse"] = result.is_worse();
  all["parameters"] = parameters;
  all["groups"] = groups;
  all["messages"] = messages;
  all["training"] = parts_of(result.training);
  all["held_out"] = parts_of(result.held_out);
  all["losses"] = to_numpy(result.losses);
  all["report"] = to_text(fit::html_report(result));
  return all;
}

nb::dict run_fit(const std::vector<nb::dict>& given, const nb::dict& settings) {
  std::vector<fit::Molecule> molecules;
  for (const nb::dict& molecule : given) molecules.push_back(molecule_of(molecule));
  fit::Options options = options_of(settings);
  std::optional<fit::Fit> fit;
  {
    const nb::gil_scoped_release unlocked;
    SignalPoll poll;
    const auto stop_code = [&] {
      poll();
      return 0;
    };
    fit.emplace(std::move(molecules), std::move(options)).run({.stop_code = stop_code});
  }
  return result_of(*fit);
}

}  // namespace

void bind_fit(nb::module_& module) { module.def("fit", run_fit); }

}  // namespace adjoin::python
