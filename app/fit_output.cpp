// Chooses the paths of the outputs, and decides when an existing one may be replaced.
#include "fit_output.hpp"

#include <fmt/format.h>

#include <adjoin/io/output.hpp>
#include <algorithm>
#include <map>
#include <set>

#include "failure.hpp"

namespace adjoin::app {
namespace {

namespace fs = std::filesystem;

fs::path whole_path(const fs::path& path) {
  std::error_code failed;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path), failed);
  return failed ? path : whole;
}

// Each System keeps its file's name. If two have the same, all keep their paths from the folder that they share.
std::vector<fs::path> names_in_folder(std::span<const fit::Molecule> molecules) {
  std::set<std::string> systems;
  std::set<fs::path> file_names;
  std::vector<fs::path> paths;
  for (const fit::Molecule& molecule : molecules) {
    systems.insert(molecule.name);
    file_names.insert(paths.emplace_back(fs::absolute(molecule.name).lexically_normal()).filename());
  }
  fs::path shared = paths[0].parent_path();
  for (const fs::path& path : paths) {
    while (*path.lexically_relative(shared).begin() == "..") shared = shared.parent_path();
  }
  for (fs::path& path : paths)
    path = file_names.size() == systems.size() ? path.filename() : path.lexically_relative(shared);
  return paths;
}

}  // namespace

Output::NewFolders::~NewFolders() {
  std::error_code not_empty;
  while (!paths.empty()) {
    fs::remove(paths.back(), not_empty);
    paths.pop_back();
  }
}

void Output::NewFolders::make(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return;
  make(folder.parent_path());
  if (fs::create_directory(folder, error)) paths.push_back(folder);
  if (error) throw io::FileError(fmt::format("{}: cannot be made a folder: {}", folder.string(), error.message()));
}

Output::Output(const fit::Ranks& ranks, const FitOptions& options, std::span<const fit::Molecule> molecules)
    : options_(&options) {
  if (ranks.rank != 0) return;
  std::set<fs::path> taken;
  for (const std::string& path : {options.list, options.fit.groups_path}) {
    if (!path.empty()) taken.insert(whole_path(path));
  }
  for (const fit::Molecule& molecule : molecules) taken.insert(whole_path(molecule.frames_path));
  const auto claim = [&](const fs::path& path) {
    if (!taken.insert(whole_path(path)).second)
      throw UsageError(fmt::format("the output would replace {}", path.string()));
  };
  const bool is_folder = molecules.size() > 1 || !options.list.empty();
  const std::vector<fs::path> names = names_in_folder(molecules);
  std::map<std::string, std::size_t> file_of_name;
  for (Index molecule = 0; molecule < std::ssize(molecules); ++molecule) {
    const auto [found, is_new] = file_of_name.try_emplace(molecules[molecule].name, files_.size());
    file_of_molecule_.push_back(found->second);
    if (!is_new) continue;
    const fs::path path = is_folder ? options.output / names[molecule] : fs::path(options.output);
    claim(path);
    if (is_folder) folders_.make(path.parent_path());
    std::error_code absent;
    files_.push_back({path, molecule, {molecules[molecule].name, path}, fs::is_regular_file(path, absent)});
  }
  if (options.report.empty()) return;
  for (const fit::Molecule& molecule : molecules) taken.insert(whole_path(molecule.name));
  claim(options.report);
  io::detail::require_writable(options.report);
}

// A search that ended before it improved anything must not replace the result of an earlier one, or the input.
bool Output::may_replace(const fit::Result& result) const {
  if (result.status != fit::Status::converged && !result.has_improved) return false;
  return options_->replace_if_worse || !result.is_worse();
}

// A pipe or a device can be written only once, so it gets no checkpoints.
void Output::checkpoint(const fit::Fit& fit) {
  for (const File& file : files_) {
    if (std::error_code absent; !fs::is_other(file.path, absent) && (!file.existed || may_replace(fit.result())))
      file.writer.write(fit.fitted_columns(file.molecule));
  }
}

bool Output::finish(const fit::Fit& fit) {
  if (files_.empty()) return true;
  const fit::Result& result = fit.result();
  // A folder must not hold a mixture of two fits.
  const bool writes = may_replace(result) || std::ranges::none_of(files_, &File::existed);
  for (File& file : files_) {
    if (writes) file.writer.write(fit.fitted_columns(file.molecule));
    file.is_current = writes;
  }
  if (!options_->report.empty() && !result.losses.empty())
    io::detail::write_atomically(options_->report, fit::html_report(result));

  const std::string outcome = options_->output + (writes ? " has the best parameters so far" : " is left as it was");
  const bool is_refused = !writes && (result.has_improved || result.status == fit::Status::converged);
  if (result.status == fit::Status::unconverged) {
    fmt::print(stderr, "adjoin: the fit has not converged in {} evaluations; raise --max-evaluations; {}\n",
               result.losses.size(), outcome);
  } else if (result.status == fit::Status::interrupted) {
    fmt::print(stderr, "adjoin: interrupted after {} evaluations; {}\n", result.losses.size(), outcome);
  }
  if (is_refused)
    fmt::print(stderr,
               "adjoin: the result is worse than the start, and does not replace {}; use --replace-if-worse, or a new "
               "output\n",
               options_->output);
  return !is_refused;
}

std::vector<std::optional<std::string>> Output::written_files() const {
  std::vector<std::optional<std::string>> paths;
  for (const std::size_t file : file_of_molecule_) {
    auto& path = paths.emplace_back();
    if (files_[file].is_current) path = files_[file].path.string();
  }
  return paths;
}

}  // namespace adjoin::app
