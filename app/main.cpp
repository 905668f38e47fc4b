// The command line of the `adjoin` program.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <adjoin/config.hpp>
#include <adjoin/core/error.hpp>
#include <adjoin/io/error.hpp>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "commands.hpp"

namespace {

enum ExitCode : int { success = 0, failure = 1, misuse = 2, bad_data = 3 };

// The build tree and an installation both keep the bundled system at this place beside the program.
adjoin::app::EvalOptions main_job() {
  const auto folder =
      (std::filesystem::read_symlink("/proc/self/exe").parent_path() / ADJOIN_DATA_FROM_BIN / "villin-water")
          .lexically_normal();
  adjoin::app::EvalOptions options;
  options.system = folder / "system.xml.gz";
  options.coordinates = folder / "state.xml.gz";
  options.parameter_gradients = true;
  return options;
}

int run(int argc, char** argv) {
  CLI::App app(
      "Energies, forces and parameter gradients of molecular systems.\n"
      "With no arguments, evaluates the bundled villin in water.",
      "adjoin");
  app.set_version_flag("--version", "adjoin " ADJOIN_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  adjoin eval system.xml state.xml\n"
      "  adjoin eval system.xml.gz state.xml.gz --parameter-gradients --precision single --json\n"
      "  adjoin info\n\n"
      "Exit status: 0 success, 1 the machine failed, 2 misuse, 3 bad or unsupported data.");

  adjoin::app::EvalOptions options;
  CLI::App* const eval = app.add_subcommand("eval", "Evaluate an OpenMM System at the coordinates of a State");
  eval->add_option("SYSTEM", options.system, "System XML, plain or gzipped")->required();
  eval->add_option("COORDINATES", options.coordinates, "State XML, plain or gzipped")->required();
  eval->add_option("--precision", options.precision, "Precision of the kernels")
      ->check(CLI::IsMember({"double", "single"}))
      ->capture_default_str();
  eval->add_flag("--parameter-gradients", options.parameter_gradients, "Add the gradient in every real parameter");
  eval->add_flag("--virial", options.virial, "Add the virial tensor");
  eval->add_flag("--deterministic", options.deterministic, "Give the same bits on every run, more slowly");
  eval->add_option("--pme-grid", options.pme_grid, "The PME grid, in place of the file's or the tolerance's")
      ->expected(3)
      ->allow_extra_args(false)
      ->check(CLI::PositiveNumber)
      ->type_name("NX NY NZ");
  eval->add_option("--hvp", options.direction,
                   "Add the Hessian's product with the vector in this file, x y z to a line")
      ->type_name("DIRECTION");
  eval->add_flag("--json", options.json, "Print all results as one JSON object");

  CLI::App* const info =
      app.add_subcommand("info", "Show the backend, the runtime, the device and the table of atomics");
  info->add_flag("--json", options.json, "Print one JSON object");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : misuse;
  }
  if (*info) {
    adjoin::app::run_info(options.json);
  } else {
    adjoin::app::run_eval(*eval ? options : main_job());
  }
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return success;
}

int report(const std::exception& error, ExitCode code) {
  std::fprintf(stderr, "adjoin: %s\n", error.what());
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const adjoin::io::FileError& error) {
    return report(error, bad_data);
  } catch (const adjoin::ArgumentError& error) {
    return report(error, bad_data);
  } catch (const std::exception& error) {
    return report(error, failure);
  }
}
