// The `adjoin` program, a thin client of the libraries. This file parses the command line; read `run` first.
//
// Each command fills a struct of options (commands.hpp), and has a file of its own:
//
//   eval.cpp  Takes `EvalOptions`, evaluates a force field, and fills a `Report`, which report.cpp prints.
//   run.cpp   Takes `RunOptions`, advances a `Simulation`, and writes its trajectory and its last State.
//   fit.cpp   Takes `FitOptions` through fit_input.cpp, and runs a `fit::Fit`, whose `fit::Result` fit_output.cpp
//             writes and fit_report.cpp prints. It gets its MPI ranks from launcher.hpp, and requests to stop from
//             signals.hpp.
//   info.cpp  Describes the build and the devices.
//
// Errors are exceptions, which failure.hpp turns into a message and an `ExitCode`.
#include <fmt/format.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include <CLI/CLI.hpp>
#include <adjoin/config.hpp>
#include <adjoin/io/input.hpp>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "commands.hpp"
#include "failure.hpp"

namespace adjoin::app {
namespace {

constexpr const char* eval_examples =
    "  adjoin eval system.xml state.xml\n"
    "  adjoin eval system.xml.gz protein.pdb --parameter-gradients --precision single --json\n";

constexpr const char* run_examples =
    "  adjoin run system.xml protein.pdb --minimize --steps 50000 --pressure 1 -o warm.xml\n"
    "  adjoin run system.xml warm.xml --steps 500000 --trajectory run.dcd -o final.xml\n";

// Where /proc is not mounted, as in a bare chroot, this uses the path by which the program was started.
// POSIX has no way to ask, so on other systems it is where the program is to be installed.
std::filesystem::path program_path() {
#ifdef __linux__
  std::error_code missing;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", missing);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return missing ? std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN))) : path;
#else
  return ADJOIN_INSTALLED_PROGRAM;
#endif
}

// The bundled data lies at the same place relative to the program in the build tree and in an installation.
std::filesystem::path bundled(const char* name) {
  return (program_path().parent_path() / ADJOIN_DATA_FROM_BIN / name).lexically_normal();
}

// A line for a shell, which fits the bundled sample.
std::string sample_fit() {
  std::string path = "'";
  for (const char c : bundled("peptides/list.txt").string()) path += c == '\'' ? "'\\''" : std::string(1, c);
  return "  adjoin fit --list " + path +
         "' -o fitted --fit HarmonicBondForce.Bond.k,HarmonicBondForce.Bond.d --report fit.html\n";
}

std::string footer(const std::string& examples) {
  return "Examples:\n" + examples +
         "\nExit status: 0 success, 1 the machine failed, 2 misuse, 3 bad or unsupported data, 4 a fit that was "
         "not\nwritten because it is worse than its start, 128 + N signal N.";
}

// Prints the footer as it is written. From version 2.5, CLI11 would wrap it, and so break the examples' command lines.
struct HelpFormatter : CLI::Formatter {
  std::string make_footer(const CLI::App* /*app*/) const override { return {}; }

  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    return Formatter::make_help(app, std::move(name), mode) + Formatter::make_footer(app);
  }
};

// Checks a real option. CLI11's own range check accepts NaN, and its message prints the largest double in full.
CLI::Validator number(const std::string& wanted, bool (*accepts)(double)) {
  return {[=](const std::string& text) {
            const auto value = io::detail::parse_real(text);
            return value && accepts(*value) ? "" : fmt::format("\"{}\" is not {}", io::detail::printable(text), wanted);
          },
          ""};
}

// Checks an integer, and rewrites it without leading zeros, which CLI11 would take to mean octal.
CLI::Validator count(int least = 1) {
  return {[=](std::string& text) -> std::string {
            const int value = io::detail::parse_integer(text).value_or(-1);
            if (value < least)
              return fmt::format("\"{}\" is not a whole number {}", io::detail::printable(text),
                                 least > 0 ? "above 0" : "from 0 to 2147483647");
            text = std::to_string(value);
            return "";
          },
          ""};
}

// An empty name is most often a shell variable that was not set.
CLI::Validator file_name() {
  return {[](const std::string& text) { return text.empty() ? "the file's name is empty" : ""; }, ""};
}

EvalOptions default_job() {
  const auto folder = bundled("villin-water");
  EvalOptions options;
  options.system = folder / "system.xml.gz";
  options.coordinates = folder / "state.xml.gz";
  options.parameter_gradients = true;
  return options;
}

void run_demonstration() {
  fmt::print(
      "With no arguments, adjoin evaluates a bundled system: the villin headpiece in water, in an Amber force field.\n"
      "It finds the energy, the forces, and the energy's gradient in every parameter.\n\n");
  run_eval(default_job());
  fmt::print(
      "\nNext, fit two bundled peptides to their quantum-chemical forces, or evaluate a System of your own:\n{}"
      "  adjoin eval system.xml state.xml\nadjoin --help has the rest.\n",
      sample_fit());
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
  eval->add_flag("--all-frames", options.all_frames, "Evaluate every frame of an XYZ file or model of a PDB file");
  eval->add_flag("--json", options.json, "Print all results as one JSON object");
  return eval;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* const run = app.add_subcommand("run", "Run Langevin dynamics of an OpenMM System");
  run->footer(footer(run_examples));
  const auto not_negative = number("a number of at least 0", [](double value) { return value >= 0; });
  run->add_option("SYSTEM", options.system, "System XML, plain or gzipped")->required()->check(file_name());
  run->add_option("COORDINATES", options.coordinates, "State XML, whose velocities and step are kept; or PDB or XYZ")
      ->required()
      ->check(file_name());
  run->add_option("--steps", options.steps, "How many steps to take")->required()->transform(count(0));
  run->add_option("-o,--output", options.output, "The last State, gzipped if the name ends in .gz")
      ->required()
      ->check(file_name())
      ->type_name("FINAL.xml");
  run->add_option("--time-step", options.time_step, "In ps")
      ->check(number("a number above 0", [](double value) { return value > 0; }))
      ->capture_default_str();
  run->add_option("--temperature", options.temperature, "In K; by default the barostat's, or 300")->check(not_negative);
  run->add_option("--friction", options.friction, "In 1/ps; 0 keeps the energy constant")
      ->check(not_negative)
      ->capture_default_str();
  run->add_option("--pressure", options.pressure,
                  "In bar; by default that of the System's barostat, or a constant volume")
      ->check(number("a number", [](double /*value*/) { return true; }));
  run->add_flag("--minimize", options.minimize, "Minimise the energy first");
  run->add_option("--seed", options.seed, "Of all random numbers; by default a new one")
      ->check(CLI::TypeValidator<std::uint64_t>(""));
  run->add_option("--precision", options.precision, "Precision of the kernels")
      ->check(CLI::IsMember({"double", "single"}))
      ->capture_default_str();
  run->add_flag("--deterministic", options.deterministic, "Give the same bits for the same seed, more slowly");
  CLI::Option* const trajectory =
      run->add_option("--trajectory", options.trajectory,
                      "Write frames to this file, or go on with one that leads up to the State")
          ->check(file_name())
          ->type_name("FILE.dcd");
  run->add_option("--trajectory-interval", options.trajectory_interval,
                  "The steps between frames; by default 100, or a thousandth of a long run")
      ->transform(count())
      ->needs(trajectory);
  add_global_option(*run, options.globals);
  run->add_flag("--quiet", options.quiet, "Show no progress");
  run->add_flag("--json", options.json, "Print the results as one JSON object");
  return run;
}

CLI::Validator weight() {
  return number("a weight from 0 to 1e12", [](double value) { return value >= 0 && value <= 1e12; });
}

CLI::Option* add_repeated(CLI::App& command, const char* name, std::vector<std::string>& values, const char* form,
                          const char* help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->option_text(form);
}

void add_parameter_options(CLI::App& command, FitOptions& options) {
  fit::Options& settings = options.fit;
  command.option_defaults()->group("Parameters");
  add_repeated(command, "--fit", settings.parameters, "Class.Element.attribute",
               "A parameter to fit; repeat for more. With none, the choices are listed.")
      ->delimiter(',');
  command
      .add_option("--groups", settings.groups_path,
                  "Terms that share a value: on each line, a parameter and its terms' numbers")
      ->check(file_name())
      ->type_name("FILE");
  const auto set_tying = [&](const std::string& rule) {
    settings.tying = rule == "type" ? fit::Tying::by_type : fit::Tying::by_value;
  };
  CLI::Option* const tie =
      command
          .add_option_function<std::string>(
              "--tie", set_tying, "Which terms share a value; by default value for one System, and type for several")
          ->transform(CLI::IsMember({"value", "type"}, CLI::ignore_case));
  command.add_flag_callback(
             "--untied", [&] { settings.tying = fit::Tying::none; }, "Fit each term by itself")
      ->excludes(tie);
  command.add_flag("--priors,!--no-priors", options.priors,
                   "Hold each value near its start, unless the frames call for more; on by default");
  command.add_option("--prior-weight", settings.prior_weight, "The strength of the priors, of which 1 is the usual")
      ->check(weight());
  add_repeated(command, "--prior-width", options.prior_widths, "PARAMETER=WIDTH",
               "How far a parameter may plausibly move");
  add_repeated(command, "--bounds", options.bounds, "PARAMETER=LOW:HIGH", "Keep a parameter between these values");
  command.add_flag("--free-charges", settings.free_charges, "Let the net charge of a molecule change");
  command.add_flag("--fixed-exceptions", settings.fixed_exceptions,
                   "Keep 1-4 pairs and solvent charges from following their particles");
  add_global_option(command, options.globals);
}

void add_frame_options(CLI::App& command, FitOptions& options) {
  fit::Options& settings = options.fit;
  command.option_defaults()->group("Frames");
  command.add_option("--forces-key", settings.format.forces_key, "The column of the forces, such as REF_forces")
      ->type_name("NAME");
  command.add_option("--energy-key", settings.format.energy_key, "The key of the energy")->type_name("NAME");
  command
      .add_option("--weight-key", settings.weight_key,
                  "The key of a frame's weight, in place of weight or config_weight")
      ->type_name("NAME");
  command.add_option("--length-unit", options.length_unit, "In place of angstrom: nm, bohr or pm")->type_name("UNIT");
  command.add_option("--energy-unit", options.energy_unit, "In place of eV: kJ/mol, kcal/mol, hartree or rydberg")
      ->type_name("UNIT");
  command.add_option("--force-unit", options.force_unit, "In place of eV/angstrom, as in hartree/bohr")
      ->type_name("UNIT");
  command.add_flag("--gradients", options.gradients,
                   "The column of the forces holds gradients, with the opposite sign");
  add_repeated(command, "--skip-frames", options.skipped_frames, "[FILE:]3,7-9",
               "Leave out these frames, counted from 0");
  command.add_flag("--drop-outliers", settings.drop_outliers, "Leave out the frames that the checks single out");
  command.add_flag("--trust-frames", settings.trust_frames, "Only warn of frames that the checks would refuse");
  command.add_option("--weights", options.weights, "One for each molecule")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(weight())
      ->option_text("W,W,...");
  command.add_option("--energy-weight", settings.energy_weight, "The weight of the energies against the forces")
      ->check(weight())
      ->capture_default_str();
  command.add_option("--holdout", settings.holdout, "The share, from the end, that only tests the fit")
      ->check(number("a fraction from 0 to below 1", [](double value) { return value >= 0 && value < 1; }))
      ->capture_default_str();
  const auto set_holdout = [&](const std::string& unit) {
    settings.holdout_by = unit == "frame" ? fit::HoldOut::frames : fit::HoldOut::molecules;
  };
  command
      .add_option_function<std::string>("--holdout-by", set_holdout,
                                        "Whether that is a share of each molecule's frames, or of the molecules")
      ->transform(CLI::IsMember({"frame", "molecule"}, CLI::ignore_case));
  command.add_option("--seed", settings.seed, "Choose that share at random, by this seed")
      ->check(CLI::TypeValidator<std::uint64_t>(""));
}

CLI::App* add_fit(CLI::App& app, FitOptions& options) {
  CLI::App* const fit = app.add_subcommand("fit", "Fit parameters of OpenMM Systems to forces and energies");
  fit->footer(footer(sample_fit() +
                     "  adjoin fit system.xml frames.xyz -o fitted.xml --fit NonbondedForce.Particle.q\n"
                     "  mpirun -n 4 adjoin fit a.xml a.xyz b.xml b.xyz.gz -o fitted --groups groups.txt --json\n"));
  fit->add_option("FILES", options.files, "Each SYSTEM as XML, and then its FRAMES as extended XYZ; plain or gzipped")
      ->check(file_name());
  fit->add_option("--list", options.list,
                  "More of them: on each line a System, its frames, and perhaps a weight and an offset")
      ->check(file_name())
      ->type_name("FILE");
  fit->add_option("-o,--output", options.output,
                  "The fitted System, gzipped if the name ends in .gz; a folder for several, or for a list")
      ->required()
      ->check(file_name())
      ->type_name("PATH");
  fit->add_option("--report", options.report, "Write a page with charts, the worst frames and each parameter")
      ->check(file_name())
      ->type_name("FILE.html");
  fit->add_flag("--replace-if-worse", options.replace_if_worse,
                "Replace an existing output even by a result that is worse than its start");
  fit->add_option("--max-evaluations", options.fit.max_evaluations, "Stop after so many evaluations of the loss")
      ->transform(count())
      ->capture_default_str();
  fit->add_flag("--progress", options.progress, "Show progress even if standard error is not a terminal");
  fit->add_flag("--json", options.json, "Print the results as one JSON object");
  add_parameter_options(*fit, options);
  add_frame_options(*fit, options);
  return fit;
}

int run(int argc, char** argv) {
  CLI::App app(
      "Energies, forces and parameter gradients of molecular systems, their dynamics, and fits of their force fields.\n"
      "With no arguments, evaluates the bundled villin in water.",
      "adjoin");
  app.set_version_flag("--version", "adjoin " ADJOIN_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer(footer(std::string(eval_examples) + run_examples + sample_fit() + "  adjoin info\n"));
  app.failure_message([](const CLI::App* root, const CLI::Error& error) {
    const auto commands = root->get_subcommands();
    return commands.empty()
               ? fmt::format("adjoin: {}\nThe commands are eval, run, fit and info; see adjoin --help.\n", error.what())
               : fmt::format("adjoin: {}\nSee adjoin {} --help.\n", error.what(), commands[0]->get_name());
  });

  EvalOptions eval_options;
  RunOptions run_options;
  FitOptions fit_options;
  bool info_as_json = false;
  const CLI::App* const eval = add_eval(app, eval_options);
  const CLI::App* const dynamics = add_run(app, run_options);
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
  int status = success;
  if (*dynamics) {
    with_hint_if_swapped(run_options.system, run_options.coordinates, [&] { status = run_dynamics(run_options); });
  } else if (*info) {
    run_info(info_as_json);
  } else if (*eval) {
    with_hint_if_swapped(eval_options.system, eval_options.coordinates, [&] { run_eval(eval_options); });
  } else {
    run_demonstration();
  }
  return status;
}

}  // namespace
}  // namespace adjoin::app

int main(int argc, char** argv) try {
  // A write beyond the limit on a file's size then fails with an error, and does not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = adjoin::app::run(argc, argv);
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return status;
} catch (const std::exception& error) {
  return adjoin::app::report_failure(error);
}
