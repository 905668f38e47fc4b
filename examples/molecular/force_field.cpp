// A whole system's energy, forces and parameter gradients: here a stretched bond.
#include <adjoin/force_field.hpp>

#include "../expect.hpp"

using namespace adjoin;
using namespace adjoin::molecular;

int main() try {
  Queue queue;
  System system;  // Or io::read_system("system.xml").
  system.masses = {12, 12};
  system.bonds = {.atoms = {{0, 1}}, .terms = {{.length = 0.25, .k = 64}}};

  ForceField<float> field(queue, system);
  const auto x = to_device<Vec3<float>>(queue, {{0, 0, 0}, {0.5, 0, 0}});
  Array<Vec3<float>> forces(queue, 2);
  Array<float> gradient(queue, field.parameters().size());
  field.evaluate(queue, {.forces = forces, .parameter_gradients = gradient}, x, system.box);

  const bool force = expect<float>("force", {to_host(queue, forces)[1][0]}, {-16}, 1e-5);
  return force && expect<float>("gradient in length and k", to_host(queue, gradient), {-16, 0.03125}, 1e-5) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
