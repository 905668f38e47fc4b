// `adjoin info`: how the library was built, its devices, and how it does each atomic.
#include <fmt/format.h>

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/backends/machine/table.hpp>
#include <adjoin/core/complex.hpp>
#include <array>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "report.hpp"

namespace adjoin::app {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json methods_for() {
  constexpr std::array operations{
      "load", "store", "exchange", "compare_exchange", "add", "sub", "mul", "div", "min", "max", "and",
      "or",   "xor",   "modify"};
  constexpr std::array methods{"native", "cas", "componentwise", "refused"};
  static_assert(operations.size() == static_cast<std::size_t>(AtomicOp::modify) + 1);
  Json row;
  for (std::size_t op = 0; op < operations.size(); ++op) {
    row[operations.at(op)] = methods.at(static_cast<std::size_t>(atomic_method<T>(static_cast<AtomicOp>(op))));
  }
  return row;
}

Json atomics_table() {
  return {{"int8", methods_for<std::int8_t>()},
          {"uint8", methods_for<std::uint8_t>()},
          {"int16", methods_for<std::int16_t>()},
          {"uint16", methods_for<std::uint16_t>()},
          {"int32", methods_for<std::int32_t>()},
          {"uint32", methods_for<std::uint32_t>()},
          {"int64", methods_for<std::int64_t>()},
          {"uint64", methods_for<std::uint64_t>()},
          {"Half", methods_for<Half>()},
          {"BFloat16", methods_for<BFloat16>()},
          {"float", methods_for<float>()},
          {"double", methods_for<double>()},
          {"Complex<float>", methods_for<Complex<float>>()},
          {"Complex<double>", methods_for<Complex<double>>()},
          {"Vec<float, 2>", methods_for<Vec<float, 2>>()},
          {"Vec<float, 3>", methods_for<Vec<float, 3>>()},
          {"Vec<float, 4>", methods_for<Vec<float, 4>>()},
          {"PaddedVec3<float>", methods_for<PaddedVec3<float>>()},
          {"Vec<double, 3>", methods_for<Vec<double, 3>>()},
          {"Dual<float, 1>", methods_for<Dual<float, 1>>()},
          {"Dual<double, 1>", methods_for<Dual<double, 1>>()},
          {"Dual<float, 8>", methods_for<Dual<float, 8>>()}};
}

void print_atomics(const Json& table) {
  const auto print_row = [](const std::string& name, const Json& row, bool heading) {
    fmt::print("  {:<18}", name);
    for (const auto& entry : row.items()) {
      const auto method = entry.value().get<std::string>();
      const std::string brief = method == "componentwise" ? "parts" : (method == "refused" ? "-" : method);
      fmt::print(" {:>{}}", heading ? entry.key() : brief, std::max<std::size_t>(entry.key().size(), 6));
    }
    fmt::print("\n");
  };
  fmt::print("\nAtomics (native: one instruction; cas: a compare-and-swap loop; parts: componentwise; -: refused)\n");
  print_row("", table.front(), true);
  for (const auto& entry : table.items()) print_row(entry.key(), entry.value(), false);
}

}  // namespace

void run_info(bool json) {
  const BuildInfo build = build_info();
  std::vector<DeviceInfo> devices;
  for (int device = 0, count = device_count(); device < count; ++device) devices.push_back(device_info(device));
  if (json) {
    Json result{{"version", build.version},
                {"backend", build.backend},
                {"architecture", build.architecture},
                {"runtime", build.runtime},
                {"kokkos_version", build.kokkos_version.empty() ? Json() : Json(build.kokkos_version)},
                {"bounds_checks", build.bounds_checks},
                {"devices", Json::array()},
                {"atomics", atomics_table()}};
    for (const DeviceInfo& device : devices) {
      result["devices"].push_back({{"name", device.name},
                                   {"architecture", device.architecture},
                                   {"compute_units", device.compute_units},
                                   {"subgroup_width", device.subgroup_width},
                                   {"max_group_size", device.max_group_size},
                                   {"max_local_bytes", device.max_local_bytes},
                                   {"memory_bytes", device.memory_bytes}});
    }
    fmt::print("{}\n", result.dump(2));
    return;
  }
  fmt::print("Adjoin     {}{}\nBackend    {} ({})\nRuntime    {}\n", build.version,
             build.bounds_checks ? ", with bounds checks" : "", build.backend, build.architecture, runtime_name(build));
  if (devices.empty()) fmt::print("Device     none found\n");
  for (const DeviceInfo& device : devices) {
    fmt::print("Device     {} ({}): {} compute units, sub-groups of {}, groups up to {}, {} KiB local, {} MiB memory\n",
               device.name, device.architecture, device.compute_units, device.subgroup_width, device.max_group_size,
               device.max_local_bytes >> 10, device.memory_bytes >> 20);
  }
  print_atomics(atomics_table());
}

}  // namespace adjoin::app
