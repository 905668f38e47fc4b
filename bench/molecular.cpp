// A force field's evaluations in single precision, on each system that run.py has linked into the folder.
#include <adjoin/io.hpp>
#include <adjoin/kernels/molecular/force_field.hpp>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

void evaluate(Queue& queue, const std::filesystem::path& system_folder) {
  const std::string name = system_folder.stem();
  const molecular::System system = io::read_system(system_folder / "system.xml.gz");
  const io::Coordinates coordinates = io::read_state(system_folder / "state.xml.gz");
  const molecular::Box box = coordinates.box.value_or(system.box);
  std::vector<Vec3<float>> positions;
  positions.reserve(coordinates.positions.size());
  for (const auto& position : coordinates.positions) positions.push_back(convert<Vec3<float>>(position));
  const auto x = to_device(queue, positions);
  molecular::ForceField<float> field(queue, system);
  Array<molecular::Energies> energies(queue, 1);
  Array<Vec3<float>> forces(queue, x.size());
  Array<float> gradient(queue, field.parameters().size());

  report(name + " forces", "adjoin", median_ms(queue, [&] { field.evaluate(queue, {energies, forces}, x, box); }));
  save(system_folder.parent_path() / (name + ".forces"), reals_of(queue, forces));
  report(name + " forces and parameter gradients", "adjoin",
         median_ms(queue, [&] { field.evaluate(queue, {energies, forces, {}, gradient}, x, box); }));
  report(name + " Hessian product", "adjoin",
         median_ms(queue, [&] { field.hessian_product(queue, forces, x, x, box); }));
  report(name + " forces with a new list", "adjoin", median_ms(queue, [&] {
           field.invalidate_neighbors();
           field.evaluate(queue, {energies, forces}, x, box);
         }));
}

void run(Queue& queue, const std::string& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".system") evaluate(queue, entry.path());
  }
}

const Suite suite("molecular", run);

}  // namespace
}  // namespace bench
