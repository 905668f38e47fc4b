// Gives global parameters their values from the command line.
#include "globals.hpp"

#include <fmt/format.h>

#include <adjoin/io/input.hpp>
#include <algorithm>

#include "failure.hpp"

namespace adjoin::app {

void set_globals(molecular::System& system, const std::string& system_path, const std::vector<std::string>& settings) {
  using io::detail::printable;
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.rfind('=');
    const auto value =
        equals == std::string_view::npos ? std::nullopt : io::detail::parse_real(setting.substr(equals + 1));
    if (!value)
      throw UsageError(fmt::format("--global: \"{}\" is not NAME=VALUE with a finite number", printable(setting)));
    const std::string_view name = io::detail::trimmed(setting.substr(0, equals));
    const auto global = std::ranges::find(system.globals, name, &molecular::GlobalParameter::name);
    if (global == system.globals.end()) {
      std::string names;
      for (const auto& other : system.globals) names += (names.empty() ? "; it has " : ", ") + printable(other.name);
      throw UsageError(
          fmt::format("--global: {} has no global parameter \"{}\"{}", system_path, printable(name), names));
    }
    global->value = *value;
  }
}

}  // namespace adjoin::app
