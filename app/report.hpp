// The results of `adjoin eval`, and the two ways to print them.
#pragma once

#include <adjoin/backends/machine/device.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace adjoin::app {

struct Report {
  using Rows = std::vector<Vec3<double>>;
  using Columns = std::vector<std::pair<std::string, std::vector<double>>>;

  double energy = 0;
  std::vector<std::pair<std::string, double>> terms;    // By OpenMM's force class.
  std::vector<std::pair<std::string, double>> globals;  // The values that were used.
  Rows forces;
  std::optional<Rows> hessian_product;
  std::optional<Rows> virial;
  std::optional<molecular::PmeSettings> pme;
  std::optional<Columns> parameter_gradients;  // By "Class.Element.attribute".
  molecular::Boundary box;
  bool box_is_default = false;  // Whether the box came from the System, since the coordinates have none.
  std::string precision;
  DeviceInfo device;
  double first_seconds = 0;   // The first evaluation, which includes the neighbour search.
  double repeat_seconds = 0;  // A second evaluation, which reuses the neighbour list.
};

void print_table(const Report& report);
void print_json(const Report& report);

// The table has a line for each frame, and the JSON object a list of what `print_json` prints.
void print_table_of_frames(const std::vector<Report>& reports);
void print_json_of_frames(const std::vector<Report>& reports);

// Such as "Kokkos 5.2.2" or "standalone".
std::string runtime_name(const BuildInfo& build);

}  // namespace adjoin::app
