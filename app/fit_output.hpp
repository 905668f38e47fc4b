// The files that `adjoin fit` writes: the fitted Systems, and the report.
#pragma once

#include <adjoin/fit.hpp>

#include "commands.hpp"

namespace adjoin::app {

// Only the first rank writes; on the others these functions do nothing.
class Output {
 public:
  // Throws unless every file can be written, so that this is known before the fit.
  Output(const fit::Ranks& ranks, const FitOptions& options, std::span<const fit::Molecule> molecules);

  // Saves the best values now and then, because launchers and batch systems may kill a job with little or no warning.
  void checkpoint(const fit::Fit& fit);

  // Writes all that may be written, and says so where that is not all. Returns false if a file was kept because the
  // result is worse than the start.
  bool finish(const fit::Fit& fit);

  // For each molecule, the file that has its result, or nothing.
  [[nodiscard]] std::vector<std::optional<std::string>> written_files() const;

 private:
  struct File {
    std::filesystem::path path;
    Index molecule;
    io::SystemWriter writer;
    bool existed;
    bool is_current = false;
  };

  // The folders that were made for the output, which are removed again if they stay empty.
  struct NewFolders {
    NewFolders() = default;
    NewFolders(const NewFolders&) = delete;
    NewFolders& operator=(const NewFolders&) = delete;
    ~NewFolders();

    void make(const std::filesystem::path& folder);

    std::vector<std::filesystem::path> paths;
  };

  [[nodiscard]] bool may_replace(const fit::Result& result) const;

  const FitOptions* options_;
  NewFolders folders_;
  std::vector<File> files_;
  std::vector<std::size_t> file_of_molecule_;
};

}  // namespace adjoin::app
