// adjoin-derive, the adjoint generator. The build puts it in front of the command that compiles a source file:
//
//   adjoin-derive CLANG [CLANG'S FLAGS...] -- COMPILER FLAGS... -o OBJECT -c SOURCE
//
// It has clang compile the source to LLVM's IR with the same flags, writes the adjoints of its kernels to
// OBJECT.adjoints.hpp, and runs the compiler with that header named in a macro. Since that is one step of the build, an
// adjoint is never older than its kernel. Whatever fails before the compiler only leaves kernels to the tape.
//
// Read ad/generated/markers.hpp first, for what a *probe* is, and then `adjoint_of` in generate.cpp, which lists the
// steps. A `Probe` (probe.hpp) is simplified (simplify.hpp); `Memory`, `Accumulation` and `ReplayPlan` hold what is
// decided about it; control_flow.cpp and transpose.cpp write the result, which calls ad/generated/sweep.hpp.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/SourceMgr.h>

#include <filesystem>

#include "command.hpp"
#include "generate.hpp"
#include "probe.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// A kernel that takes this long is one that the generator is not made for.
constexpr unsigned most_seconds = 600;

std::string contents_of(const std::string& path) {
  const auto file = MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

// Runs a program and returns its exit status. All that it prints goes to the file `log`, if one is named.
int run(const Words& words, const std::string& log = {}, unsigned seconds = 0) {
  const ErrorOr<std::string> program = sys::findProgramByName(words.front());
  const std::optional<StringRef> output = log.empty() ? std::nullopt : std::optional<StringRef>(log);
  if (output && sys::fs::remove(log)) return 1;
  std::string failure = "it was not found";
  const int status = program ? sys::ExecuteAndWait(*program, std::vector<StringRef>(words.begin(), words.end()),
                                                   std::nullopt, {std::nullopt, output, output}, seconds, 0, &failure)
                             : -1;
  if (status >= 0) return status;
  std::error_code error;
  raw_fd_ostream(output.value_or("-"), error, sys::fs::OF_Append) << words.front() << ": error: " << failure << "\n";
  return 1;
}

std::string first_error(StringRef log) {
  for (const StringRef line : split(log, '\n')) {
    if (line.contains("error")) return line.str();
  }
  return log.split('\n').first.str();
}

Words joined(Words first, const Words& second) {
  append_range(first, second);
  return first;
}

// The generator proper. It runs as a process of its own, so that not even a crash in it can fail the build.
int generate_from(const std::string& bitcode, const std::string& header) {
  LLVMContext context;
  context.setDiagnosticHandlerCallBack([](const DiagnosticInfo* /*remark*/, void* /*unused*/) {});
  SMDiagnostic failure;
  const std::unique_ptr<Module> module = parseIRFile(bitcode, failure, context);
  if (!module) {
    failure.print("adjoin-derive", errs());
    return 1;
  }
  const Generated generated = generate(*module);
  for (const std::string& line : generated.declined) outs() << line << "\n";
  if (generated.header.empty()) return 0;
  Error error = writeToOutput(header, [&](raw_ostream& file) {
    file << generated.header;
    return Error::success();
  });
  if (!error) return 0;
  errs() << "error: " << toString(std::move(error)) << "\n";
  return 1;
}

class Launcher {
 public:
  Launcher(std::string self, Words clang, Words compiler)
      : self_(std::move(self)),
        clang_(std::move(clang)),
        compiler_(std::move(compiler)),
        command_(parse_compile_command(compiler_)) {
    // Another launcher may start by setting a variable, as it could in a shell.
    if (StringRef(compiler_.front()).split('/').first.contains('=')) compiler_.insert(compiler_.begin(), "env");
  }

  int compile() {
    if (command_.source.empty()) return run(compiler_);
    const char* const folder = sys::path::has_parent_path(command_.object) ? "" : "./";
    header_ = text(folder, command_.object, ".adjoints.hpp");
    log_ = command_.object + ".adjoints.log";
    const FileRemover remove_log(log_);
    if (const std::error_code error = sys::fs::remove(header_)) {
      errs() << header_ << ": error: adjoin: the old adjoints cannot be removed: " << error.message() << "\n";
      return 1;
    }
    write_adjoints();

    // The compiler speaks first. If the file has an error of its own, that is all that its author needs to hear.
    const int status = sys::fs::exists(header_) && compile_with_adjoints() ? 0 : run(compiler_);
    if (status != 0) return status;
    for (const std::string& line : declined_) {
      const auto [place, reason] = StringRef(line).split('\t');
      errs() << (place.empty() ? command_.source : place) << (command_.is_strict ? ": error" : ": note")
             << ": adjoin: " << reason << "\n";
    }
    if (!command_.is_strict || declined_.empty()) return 0;
    const FileRemover remove_object(command_.object);
    return 1;
  }

 private:
  void decline_file(const std::string& reason) {
    declined_ = {text("\tthe adjoints of this file are left to the tape, because ", reason)};
  }

  void write_adjoints() {
    // The source is optimised by the generator's own passes, but must be compiled as for an optimiser.
    const Words clang =
        joined(joined(clang_, {"-O2", "-Wno-everything", "-DADJOIN_DETAIL_DERIVING=1"}), command_.flags);
    // For an AMD GPU, the driver of clang 22 does not pass on where the list goes, and would print none.
    const bool is_listed =
        run(joined(clang, {"-M", "-MG", "-Xclang", "-dependency-file", "-Xclang", "-", command_.source}), log_) == 0;
    if (is_listed && !StringRef(contents_of(log_)).contains("ad/generated/probe.hpp")) return;
    if (!command_.obstacle.empty()) return decline_file(text("clang has no ", command_.obstacle));

    const std::string bitcode = header_ + ".bc";
    const FileRemover remove_bitcode(bitcode);
    if (run(joined(clang, {"-gline-tables-only", "-ffp-contract=on", "-fno-math-errno", "-fno-strict-aliasing",
                           "-ferror-limit=1", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", command_.source,
                           "-o", bitcode}),
            log_) != 0)
      return decline_file("clang cannot compile it: " + first_error(contents_of(log_)));
    if (run({self_, "--generate", bitcode, header_}, log_, most_seconds) != 0)
      return decline_file("the generator failed: " + first_error(contents_of(log_)));
    const std::string lines = contents_of(log_);
    for (const StringRef line : split(lines, '\n')) {
      if (line.contains('\t')) declined_.push_back(line.str());
    }
  }

  // The header is among the object's dependencies. Were it newer than the start of this step, Ninja would take the
  // object to be out of date. That is all that a failure here can cause.
  void backdate_header() const {
    std::error_code ignored;
    std::filesystem::last_write_time(header_, std::filesystem::last_write_time(command_.source, ignored), ignored);
  }

  bool compile_with_adjoints() {
    backdate_header();
    // The folder goes apart from the name, since not every launcher keeps a macro with a blank in it.
    const Words more{text("-I", sys::path::parent_path(header_)),
                     text("-DADJOIN_DETAIL_ADJOINTS=\"", sys::path::filename(header_), "\"")};
    if (run(joined(compiler_, more), log_) != 0) {
      decline_file("the compiler refused the generated code: " + first_error(contents_of(log_)));
      return false;
    }
    errs() << contents_of(log_);
    return true;
  }

  std::string self_;
  Words clang_;
  Words compiler_;
  CompileCommand command_;
  std::string header_;
  std::string log_;
  Words declined_;
};

}  // namespace
}  // namespace adjoin::derive

int main(int count, char** values) {
  using namespace adjoin::derive;
  const Words words(values + 1, values + count);
  if (words == Words{"--version"}) {
    llvm::outs() << "adjoin-derive, protocol " << marker::protocol_version << ", LLVM " << LLVM_VERSION_STRING << "\n";
    return 0;
  }
  if (words.size() == 3 && words[0] == "--generate") return generate_from(words[1], words[2]);
  const auto divider = std::ranges::find(words, "--");
  if (divider == words.begin() || divider == words.end() || divider + 1 == words.end()) {
    llvm::errs() << "usage: adjoin-derive CLANG [FLAG...] -- COMPILER [FLAG...] -o OBJECT -c SOURCE\n"
                    "       adjoin-derive --generate BITCODE HEADER\n"
                    "       adjoin-derive --version\n"
                    "In CMake, adjoin_compile_kernels(<target>) runs it.\n";
    return 2;
  }
  return Launcher(llvm::sys::fs::getMainExecutable(values[0], reinterpret_cast<void*>(&generate)),
                  {words.begin(), divider}, {divider + 1, words.end()})
      .compile();
}
