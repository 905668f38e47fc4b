// Finds the σ of water's oxygen that gives a wanted density. Each round samples at constant pressure, and then takes
// Newton's steps on the reweighted average for as long as enough of the samples count. The argument is the folder of
// bundled data.
#include <adjoin/force_field.hpp>
#include <adjoin/io.hpp>
#include <algorithm>
#include <cstdio>

using namespace adjoin;
using namespace adjoin::molecular;

int main(int argc, char** argv) try {
  constexpr double wanted = 1.03;  // In g/mL. TIP3P has 0.98.
  constexpr double temperature = 300;
  constexpr double tolerance = 0.01;  // About twice the error of one round's average.
  constexpr int most_rounds = 15;
  constexpr int samples = 100;

  Queue queue;
  const std::string folder = std::string(argc > 1 ? argv[1] : "data") + "/water/";
  System system = io::read_system(folder + "system.xml.gz");
  Snapshot state = io::read_snapshot(folder + "state.xml.gz", system);
  system.barostat = {.pressure = 1, .temperature = temperature, .interval = 5};

  // Every third particle is an oxygen.
  const std::vector<Column> columns = parameter_columns(system);
  const Index first_sigma = std::ranges::find(columns, "NonbondedForce.Particle.sig", &Column::name)->first;
  std::vector<double> parameters = parameters_of(system);
  const auto each_oxygen = [&](const auto& visit) {
    for (Index atom = 0; atom < system.atom_count(); atom += 3) visit(first_sigma + atom);
  };

  for (int round = 0; round < most_rounds; ++round) {
    set_parameters(system, parameters);
    Simulation<float> simulation(queue, system,
                                 {.time_step = 0.004, .temperature = temperature, .friction = 1, .seed = 1}, state);
    simulation.advance(1000);
    Ensemble ensemble(queue, system, temperature);
    std::vector<double> densities;
    for (int sample = 0; sample < samples; ++sample) {
      simulation.advance(50);
      state = simulation.snapshot();
      ensemble.add(state);
      densities.push_back(density_of(system, state.box.value_or(system.box)));
    }

    EnsembleAverage average = ensemble.average(densities, parameters);
    std::printf("sigma %.5f nm: density %.4f g/mL\n", parameters[first_sigma], average.value);
    if (std::abs(average.value - wanted) < tolerance) return 0;
    for (int step = 0; step < 10 && average.effective_samples > samples / 10.0; ++step) {
      double slope = 0;
      each_oxygen([&](Index place) { slope += average.gradient[place]; });
      const double change = std::clamp((wanted - average.value) / slope, -3e-4, 3e-4);
      each_oxygen([&](Index place) { parameters[place] += change; });
      average = ensemble.average(densities, parameters);
    }
  }
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
