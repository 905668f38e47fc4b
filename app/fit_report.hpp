// What `adjoin fit` prints: its progress, and its results.
#pragma once

#include <adjoin/fit/fit.hpp>

#include "stopwatch.hpp"

namespace adjoin::app {

// Shows progress on standard error. On a terminal it rewrites one line. Elsewhere it is silent, unless `always` is set,
// and then it adds a line each second.
class Progress {
 public:
  Progress(bool is_first_rank, bool always);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void say(std::string_view text) const;
  void show(std::span<const double> losses);

  // Prints a message on a line of its own, whether or not progress is shown. Of those about the data, only the first
  // few are.
  void tell(const fit::Message& message, bool is_about_result);

  // Erases the line from a terminal, so that other messages can follow, and shows nothing more.
  void clear();

 private:
  bool is_first_rank_;
  bool on_terminal_;
  bool shown_;
  Stopwatch since_last_;
  int messages_ = 0;
};

// What is printed beside the library's result.
struct RunInfo {
  int ranks = 1;
  double seconds = 0;
  std::string output;
  std::vector<std::optional<std::string>> files;  // By molecule, if it was written.
};

void print_table(const fit::Result& result, const RunInfo& run);
void print_json(const fit::Result& result, const RunInfo& run);

}  // namespace adjoin::app
