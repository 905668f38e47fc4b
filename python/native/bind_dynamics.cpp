// Binds a simulation, its states, and the minimiser.
#include <adjoin/fit.hpp>
#include <adjoin/io.hpp>
#include <mutex>
#include <variant>

#include "bindings.hpp"

namespace adjoin::python {
namespace {

using namespace molecular;

// Positions, velocities, the box, the step and the time.
using SnapshotParts = std::tuple<Reals, std::optional<Reals>, std::optional<Reals>, Index, double>;

Snapshot snapshot_of(const SnapshotParts& parts) {
  const auto& [positions, velocities, box, step, time] = parts;
  return {elements_of<Vec3<double>>(positions),
          velocities ? elements_of<Vec3<double>>(*velocities) : std::vector<Vec3<double>>(), box_of(box), step, time};
}

nb::tuple parts_of(const Snapshot& snapshot) {
  return nb::make_tuple(to_numpy(snapshot.positions),
                        snapshot.velocities.empty() ? nb::none() : to_numpy(snapshot.velocities),
                        to_numpy(snapshot.box), snapshot.step, snapshot.time);
}

nb::tuple read_snapshot(const std::filesystem::path& path, System system) {
  const Snapshot snapshot = io::read_snapshot(path, system);
  return nb::make_tuple(parts_of(snapshot), to_numpy(parameters_of(system)));
}

// A simulation in either precision, which one thread uses at a time.
class Run {
 public:
  Run(System system, const SnapshotParts& start, const nb::dict& settings)
      : queue_({.device = nb::cast<int>(settings["device"])}) {
    const double temperature =
        molecular::detail::set_conditions(system, nb::cast<std::optional<double>>(settings["temperature"]),
                                          nb::cast<std::optional<double>>(settings["pressure"]));
    const Langevin scheme{nb::cast<double>(settings["time_step"]), temperature, nb::cast<double>(settings["friction"]),
                          nb::cast<std::uint64_t>(settings["seed"])};
    const SimulationOptions options{.deterministic = nb::cast<bool>(settings["deterministic"])};
    const bool is_single = nb::cast<bool>(settings["is_single"]);
    const Snapshot snapshot = snapshot_of(start);
    const nb::gil_scoped_release unlocked;
    if (is_single)
      simulation_ = std::make_unique<Simulation<float>>(queue_, system, scheme, snapshot, options);
    else
      simulation_ = std::make_unique<Simulation<double>>(queue_, system, scheme, snapshot, options);
  }

  template <class Work>
  auto with(const Work& work) {
    const nb::gil_scoped_release unlocked;
    const std::scoped_lock lock(mutex_);
    return std::visit([&](const auto& simulation) { return work(*simulation); }, simulation_);
  }

 private:
  Queue queue_;
  std::mutex mutex_;
  std::variant<std::unique_ptr<Simulation<float>>, std::unique_ptr<Simulation<double>>> simulation_;
};

nb::tuple minimize(const System& system, const Reals& start, const std::optional<Reals>& box, double tolerance,
                   int max_evaluations, int device) {
  std::vector<Vec3<double>> positions = elements_of<Vec3<double>>(start);
  const Box sides = box_of(box).value_or(system.box);
  fit::Minimization done;
  {
    const nb::gil_scoped_release unlocked;
    Queue queue({.device = device});
    SignalPoll poll;
    const auto goes_on = [&](const fit::Minimization& /*so_far*/) {
      poll();
      return true;
    };
    done = fit::minimize_energy(queue, system, positions, sides, {tolerance, max_evaluations, goes_on});
  }
  return nb::make_tuple(to_numpy(positions), done.energy, done.force, done.evaluations, done.converged);
}

}  // namespace

void bind_dynamics(nb::module_& module) {
  nb::class_<Run>(module, "Simulation")
      .def(nb::init<System, const SnapshotParts&, const nb::dict&>())
      .def("advance", [](Run& run, Index steps) { run.with([&](auto& it) { it.advance(steps); }); })
      .def("snapshot", [](Run& run) { return parts_of(run.with([](auto& it) { return it.snapshot(); })); })
      .def("potential_energy",
           [](Run& run) { return run.with([](auto& it) { return it.potential_energy().total(); }); })
      .def("kinetic_energy", [](Run& run) { return run.with([](auto& it) { return it.kinetic_energy(); }); })
      .def("averages", [](Run& run) {
        const Averages averages = run.with([](auto& it) { return it.averages(); });
        return std::pair(averages.temperature, averages.density);
      });
  module.def("read_snapshot", read_snapshot);
  module.def("write_snapshot", [](const std::filesystem::path& path, const SnapshotParts& parts, const System& system) {
    io::write_snapshot(path, snapshot_of(parts), system);
  });
  module.def("minimize", minimize, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace adjoin::python
