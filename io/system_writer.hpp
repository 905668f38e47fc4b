// Writes an OpenMM System again, with new values for some of its parameters.
#pragma once

#include <adjoin/io/error.hpp>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace adjoin::io {

/// The values of one attribute, such as "HarmonicBondForce.Bond.k", in the file's order.
struct NamedValues {
  std::string name;
  std::vector<double> values;
};

class SystemWriter {
 public:
  /// Reads the original, which may afterwards change or be the output. Throws `FileError` if it cannot be read or the
  /// output cannot be made, so that this is known before the work that finds the values.
  SystemWriter(std::filesystem::path original, std::filesystem::path output);

  /// Writes the original with every byte kept, but for the values that differ. The output is replaced atomically, and
  /// is gzipped if its name ends in .gz. Throws `ArgumentError` if the values are not finite, or not as many as the
  /// original's, and `FileError`.
  void write(std::span<const NamedValues> columns) const;

 private:
  std::filesystem::path original_;
  std::filesystem::path output_;
  std::string contents_;
};

}  // namespace adjoin::io
