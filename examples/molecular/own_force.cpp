// Three ways to add a force to a system: as text, as a list of terms, and with a kernel of one's own.
#include <adjoin/molecular.hpp>

#include "../expect.hpp"
#include "potentials.hpp"

using namespace adjoin;
using namespace adjoin::molecular;

struct AddFieldEnergy {
  Index first_charge;
  bool by_parameters;

  ADJOIN_KERNEL void operator()(auto item, auto totals, auto gradient, auto slopes, auto x, auto parameters) const {
    const auto frame = static_cast<int>(item.indices()[0]);
    const Index place = first_charge + item.indices()[1];
    const auto charge = parameters[place];
    const auto position = x[item.index()];
    using Real = real_t<decltype(x)>;
    totals.add(item.index(), frame, -charge * position[2]);
    if (totals.wants_virial())
      totals.add(item.index(), frame,
                 Virial<Real>{0, 0, charge * position[2], 0, charge * position[0] / 2, charge * position[1] / 2});
    gradient.add(item.index(), Vec3<Real>{0, 0, -charge});
    if (by_parameters) slopes.add(frame * parameters.size() + place, -position[2]);
  }
};

// A unit electric field along z.
struct ElectricField {
  std::vector<double> charges;

  static std::string name() { return "ElectricField"; }
  void list_parameters(ParameterList& list) { list.add("ElectricField.Particle.q", charges); }

  static void prepare(ForceSetup& setup) {
    setup.add([first = setup.first_of("ElectricField.Particle.q")](const auto& evaluation) {
      launch(evaluation.queue(), AddFieldEnergy{first, evaluation.wants_parameter_gradients()},
             NDRange{evaluation.frame_count(), evaluation.atom_count()}, evaluation.totals(), evaluation.gradient(),
             evaluation.parameter_gradients(), evaluation.positions(), evaluation.parameters());
    });
  }
};

int main() try {
  Queue queue;
  System system;
  system.masses = {12, 12};
  system.globals = {{"lambda", 0.5}};
  system.forces.emplace_back(CustomTerms{.energy = "lambda*k*r^4", .members = {{0, 1}}, .parameters = {{"k", {3}}}});
  system.forces.emplace_back(TermForce<Morse, 2>{"Morse", {"depth", "width", "length"}, {{{0, 1}}, {{10, 1, 2}}}});
  system.forces.emplace_back(ElectricField{{-1, 1}});

  ForceField<double> field(queue, system);
  const auto x = to_device<Vec3<double>>(queue, {{0, 0, 0}, {0, 0, 2}});
  Array<double> energies(queue, 3);
  Array<Vec3<double>> forces(queue, 2);
  Array<double> gradient(queue, field.parameters().size());
  field.evaluate(queue, {.forces = forces, .parameter_gradients = gradient, .force_energies = energies}, x, system.box);

  const bool right = expect<double>("energies", to_host(queue, energies), {24, 0, -2}, 1e-12) &&
                     expect<double>("force", {to_host(queue, forces)[1][2]}, {-47}, 1e-12) &&
                     expect<double>("gradient", to_host(queue, gradient), {8, 0, 0, 0, 0, -2, 48}, 1e-12);
  return right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
