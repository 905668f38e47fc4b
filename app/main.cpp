// The `adjoin` program, a thin client of the libraries. This file parses the command line; read `run` first.
//
// Each command fills a struct of options (commands.hpp), and has a file of its own:
//
//   eval.cpp  Takes `EvalOptions`, evaluates a force field, and fills a `Report`, which report.cpp prints.
//   fit.cpp   Takes `FitOptions`, and runs a `fit::Fit`, whose `fit::Result` fit_report.cpp prints. It gets its MPI
//             ranks from launcher.hpp, and its requests to stop from signals.hpp.
//   info.cpp  Describes the build and the devices.
//
// Errors are exceptions, which failure.hpp turns into a message and an `ExitCode`.
#include <fmt/core.h>
#include <sys/auxv.h>

#include <CLI/CLI.hpp>
#include <adjoin/config.hpp>
#include <adjoin/io/input.hpp>
#include <cstdio>
#include <filesystem>

#include "commands.hpp"
#include "failure.hpp"

namespace adjoin::app {
namespace {

constexpr const char* eval_examples =
    "  adjoin eval system.xml state.xml\n"
    "  adjoin eval system.xml.gz protein.pdb --parameter-gradients --precision single --json\n";

constexpr const char* fit_examples =
    "  adjoin fit system.xml frames.xyz -o fitted.xml --fit HarmonicBondForce.Bond.k --fit HarmonicAngleForce.Angle.k\n"
    "  mpirun -n 4 adjoin fit system.xml frames.xyz.gz -o fitted.xml --groups charges.txt --json\n";

std::string footer(const std::string& examples) {
  return "Examples:\n" + examples +
         "\nExit status: 0 success, 1 the machine failed, 2 misuse, 3 bad or unsupported data, 128 + N signal N.";
}

// Checks a real option. CLI11's own range check accepts NaN, and its message prints the largest double in full.
CLI::Validator number(const std::string& wanted, bool (*accepts)(double)) {
  return {[=](const std::string& text) {
            const auto value = io::detail::parse_real(text);
            return value && accepts(*value) ? "" : fmt::format("\"{}\" is not {}", io::detail::printable(text), wanted);
          },
          ""};
}

// Checks a positive integer, and rewrites it without leading zeros, which CLI11 would take to mean octal.
CLI::Validator count() {
  return {[](std::string& text) -> std::string {
            const int value = io::detail::parse_integer(text).value_or(0);
            if (value < 1) return fmt::format("\"{}\" is not a whole number above 0", io::detail::printable(text));
            text = std::to_string(value);
            return "";
          },
          ""};
}

// An empty name is most often a shell variable that was not set.
CLI::Validator file_name() {
  return {[](const std::string& text) { return text.empty() ? "the file's name is empty" : ""; }, ""};
}

// Where /proc is not mounted, as in a bare chroot, this uses the path by which the program was started.
std::filesystem::path program_path() {
  std::error_code missing;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", missing);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return missing ? std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN))) : path;
}

// With no arguments the program evaluates the bundled system, which lies at the same place relative to the program in
// the build tree and in an installation.
EvalOptions default_job() {
  const auto folder = (program_path().parent_path() / ADJOIN_DATA_FROM_BIN / "villin-water").lexically_normal();
  EvalOptions options;
  options.system = folder / "system.xml.gz";
  options.coordinates = folder / "state.xml.gz";
  options.parameter_gradients = true;
  return options;
}

void add_global_option(CLI::App& command, std::vector<std::string>& settings) {
  command.add_option("--global", settings, "The value of a global parameter, in place of the files'; repeat for more")
      ->allow_extra_args(false)
      ->option_text("NAME=VALUE");
}

CLI::App* add_eval(CLI::App& app, EvalOptions& options) {
  CLI::App* const eval = app.add_subcommand("eval", "Evaluate an OpenMM System at one set of coordinates");
  eval->footer(footer(eval_examples));
  eval->add_option("SYSTEM", options.system, "System XML, plain or gzipped")->required()->check(file_name());
  eval->add_option("COORDINATES", options.coordinates, "State XML, PDB or XYZ, plain or gzipped")
      ->required()
      ->check(file_name());
  eval->add_option("--precision", options.precision, "Precision of the kernels")
      ->check(CLI::IsMember({"double", "single"}))
      ->capture_default_str();
  eval->add_flag("--parameter-gradients", options.parameter_gradients, "Add the gradient in every real parameter");
  eval->add_flag("--virial", options.virial, "Add the virial tensor");
  eval->add_flag("--deterministic", options.deterministic, "Give the same bits on every run, more slowly");
  eval->add_option("--pme-grid", options.pme_grid, "The PME grid, in place of the file's or the tolerance's")
      ->expected(3)
      ->allow_extra_args(false)
      ->transform(count())
      ->option_text("NX NY NZ");
  eval->add_option("--hvp", options.direction,
                   "Add the Hessian's product with the vector in this file, x y z to a line")
      ->check(file_name())
      ->type_name("DIRECTION");
  add_global_option(*eval, options.globals);
  eval->add_flag("--json", options.json, "Print all results as one JSON object");
  return eval;
}

CLI::App* add_fit(CLI::App& app, FitOptions& options) {
  CLI::App* const fit = app.add_subcommand("fit", "Fit parameters of an OpenMM System to forces and energies");
  fit->footer(footer(fit_examples));
  fit->add_option("SYSTEM", options.system, "System XML, plain or gzipped")->required()->check(file_name());
  fit->add_option("FRAMES", options.fit.frames_path, "Extended XYZ with forces, in Å and eV, plain or gzipped")
      ->required()
      ->check(file_name());
  fit->add_option("-o,--output", options.output, "The fitted System; gzipped if the name ends in .gz")
      ->required()
      ->check(file_name())
      ->type_name("FILE");
  fit->add_option("--fit", options.fit.parameters,
                  "A parameter to fit; repeat for more. With none, the choices are listed.")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->option_text("Class.Element.attribute");
  fit->add_option("--groups", options.fit.groups_path,
                  "Terms that share a value: on each line, a parameter and its terms' numbers")
      ->check(file_name())
      ->type_name("FILE");
  fit->add_flag("--untied", options.fit.untied, "Fit each term by itself, and not with those of equal starting value");
  fit->add_option("--holdout", options.fit.holdout, "The share of the frames, from the end, that only tests the fit")
      ->check(number("a fraction from 0 to below 1", [](double value) { return value >= 0 && value < 1; }))
      ->capture_default_str();
  fit->add_option("--energy-weight", options.fit.energy_weight, "The weight of the energies against the forces")
      ->check(number("a weight from 0 to 1e12", [](double value) { return value >= 0 && value <= 1e12; }))
      ->capture_default_str();
  fit->add_option("--max-evaluations", options.fit.max_evaluations, "Stop after so many evaluations of the loss")
      ->transform(count())
      ->capture_default_str();
  add_global_option(*fit, options.globals);
  fit->add_flag("--progress", options.progress, "Show progress even if standard error is not a terminal");
  fit->add_flag("--json", options.json, "Print the results as one JSON object");
  return fit;
}

int run(int argc, char** argv) {
  CLI::App app(
      "Energies, forces and parameter gradients of molecular systems, and fits of their force fields.\n"
      "With no arguments, evaluates the bundled villin in water.",
      "adjoin");
  app.set_version_flag("--version", "adjoin " ADJOIN_VERSION);
  app.require_subcommand(0, 1);
  app.footer(footer(std::string(eval_examples) + fit_examples + "  adjoin info\n"));
  app.failure_message([](const CLI::App* root, const CLI::Error& error) {
    const auto commands = root->get_subcommands();
    return commands.empty()
               ? fmt::format("adjoin: {}\nThe commands are eval, fit and info; see adjoin --help.\n", error.what())
               : fmt::format("adjoin: {}\nSee adjoin {} --help.\n", error.what(), commands[0]->get_name());
  });

  EvalOptions eval_options;
  FitOptions fit_options;
  bool info_as_json = false;
  const CLI::App* const eval = add_eval(app, eval_options);
  const CLI::App* const fit = add_fit(app, fit_options);
  CLI::App* const info =
      app.add_subcommand("info", "Show the backend, the runtime, the device and the table of atomics");
  info->footer(footer("  adjoin info --json\n"));
  info->add_flag("--json", info_as_json, "Print one JSON object");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : misuse;
  }
  if (*fit) return run_fit(fit_options);
  if (*info) {
    run_info(info_as_json);
  } else {
    const EvalOptions options = *eval ? eval_options : default_job();
    with_hint_if_swapped(options.system, options.coordinates, [&] { run_eval(options); });
  }
  return success;
}

}  // namespace
}  // namespace adjoin::app

int main(int argc, char** argv) try {
  const int status = adjoin::app::run(argc, argv);
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return status;
} catch (const std::exception& error) {
  return adjoin::app::report_failure(error);
}
