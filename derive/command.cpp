// Picks from a compiler's command line the flags that the generator must follow.
#include "command.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>

namespace adjoin::derive {
namespace {

using namespace llvm;

// These take a value, in the same word or the next.
constexpr StringLiteral flags_with_values[] = {"-isystem",  "-iquote", "-idirafter", "-imacros", "-include",
                                               "--sysroot", "-I",      "-D",         "-U"};

// Flags that start so are passed on as they are.
constexpr StringLiteral kept_flags[] = {"-std=",
                                        "-stdlib=",
                                        "-march=",
                                        "-mcpu=",
                                        "-mavx",
                                        "-mno-avx",
                                        "-msse",
                                        "-mfma",
                                        "-mno-fma",
                                        "-fopenmp",
                                        "-pthread",
                                        "-funsigned-char",
                                        "-fsigned-char",
                                        "-fshort-enums",
                                        "-fshort-wchar",
                                        "-fwrapv",
                                        "-fpack-struct",
                                        "-fno-exceptions",
                                        "-fno-char8_t",
                                        "-fms-extensions",
                                        "-ftemplate-depth",
                                        "-fconstexpr-depth",
                                        "--gcc-toolchain="};

constexpr StringLiteral obstacles[] = {"-fsingle-precision-constant", "-malign-double", "-mms-bitfields"};

// nvcc wraps the host compiler's flags in one of its own, and has its own way to name a file of flags.
Words unwrapped(const Words& words) {
  SmallVector<const char*> pointers;
  Words renamed;
  for (std::size_t k = 0; k < words.size(); ++k)
    renamed.push_back(words[k] == "--options-file" && k + 1 < words.size() ? "@" + words[++k] : words[k]);
  for (const std::string& word : renamed) pointers.push_back(word.c_str());
  BumpPtrAllocator allocator;
  // The compiler will complain of a file that cannot be read.
  consumeError(cl::ExpansionContext(allocator, cl::TokenizeGNUCommandLine).expandResponseFiles(pointers));

  Words result;
  for (std::size_t k = 0; k < pointers.size(); ++k) {
    StringRef word = pointers[k];
    if (!word.consume_front("-Xcompiler") && !word.consume_front("--compiler-options")) {
      result.push_back(word.str());
      continue;
    }
    if (!word.consume_front("=") && k + 1 < pointers.size()) word = pointers[++k];
    while (!word.empty()) {
      const StringRef flag = word.take_until([](char letter) { return letter == ',' || letter == ' '; });
      if (!flag.empty()) result.push_back(flag.str());
      word = word.substr(flag.size() + 1);
    }
  }
  return result;
}

}  // namespace

CompileCommand parse_compile_command(const Words& words) {
  const Words all = unwrapped(words);
  CompileCommand command;
  bool is_wanted = false;
  bool is_optimised = false;
  for (std::size_t k = 1; k < all.size(); ++k) {
    const StringRef word = all[k];
    const auto starts_word = [&](StringRef flag) { return word.starts_with(flag); };
    const auto next = [&] { return k + 1 < all.size() ? all[++k] : ""; };
    if (word == "-c") {
      command.source = next();
    } else if (word == "-o") {
      command.object = next();
    } else if (word == "-Xclang" || word == "-MT" || word == "-MF" || word == "-include-pch") {
      next();
    } else if (word.starts_with("-DADJOIN_DETAIL_GENERATE=")) {
      is_wanted = true;
      command.is_strict = word.ends_with("=2");
    } else if (const auto* const flag = find_if(flags_with_values, starts_word); flag != std::end(flags_with_values)) {
      StringRef attached = word.substr(flag->size());
      attached.consume_front("=");
      const std::string value = attached.empty() ? next() : attached.str();
      // clang's driver would take g++'s precompiled form of an included header for its own.
      append_range(command.flags,
                   *flag == "-include" ? Words{"-Xclang", "-include", "-Xclang", value} : Words{flag->str(), value});
    } else if (any_of(kept_flags, starts_word)) {
      command.flags.push_back(word.str());
    } else if (is_contained(obstacles, word)) {
      command.obstacle = word.str();
    } else if (word == "-ffast-math" || word == "-Ofast") {
      command.flags.emplace_back("-D__FAST_MATH__");
    }
    if (word.starts_with("-O")) is_optimised = word != "-O0";
  }
  if (!is_optimised) command.flags.emplace_back("-U__OPTIMIZE__");
  if (!is_wanted || command.object.empty()) command.source.clear();
  return command;
}

}  // namespace adjoin::derive
