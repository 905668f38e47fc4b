// What `adjoin fit` prints: its progress, and its results.
#pragma once

#include <chrono>

#include "minimize.hpp"

namespace adjoin::app {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// One line of standard error, rewritten on a terminal. Elsewhere it adds a line each second if `always` is set.
class Progress {
 public:
  Progress(bool is_first_rank, bool always);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void say(std::string_view text) const;
  void show(const Search& search);

 private:
  bool on_terminal_;
  bool shown_;
  Stopwatch since_last_;
};

struct Summary {
  struct Set {
    Index frames = 0;
    Errors before;
    Errors after;
  };

  Set training;
  Set held_out;
  std::vector<Group> groups;
  Search search;
  std::string status;
  int ranks = 1;
  std::string device;
  double seconds = 0;
};

void print_warnings(const Summary& summary);
void print_table(const Summary& summary, const std::string& output);
void print_json(const Summary& summary);

}  // namespace adjoin::app
