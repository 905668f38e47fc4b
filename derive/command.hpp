// A command that compiles one source file, and the command that makes clang read the same file for the generator.
#pragma once

#include <string>
#include <vector>

namespace adjoin::derive {

using Words = std::vector<std::string>;

struct CompileCommand {
  std::string source;  // Empty if the command is not one that compiles C++ for the generator.
  std::string object;
  Words flags;           // Those that decide what the source means, as clang spells them.
  std::string obstacle;  // A flag that changes its meaning, and that clang lacks.
  bool is_strict = false;
};

// It knows the flags of g++, clang, nvcc and hipcc, behind any launchers, and reads files of flags.
CompileCommand parse_compile_command(const Words& words);

}  // namespace adjoin::derive
