// Reads coordinates and frames from plain or gzipped files. The results are in nm and kJ/mol.
// input.hpp describes how this folder fits together.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <filesystem>
#include <functional>
#include <vector>

namespace adjoin::io {

struct Coordinates {
  std::vector<Vec3<double>> positions;
  molecular::Boundary box;
};

/// Reads an OpenMM State, the first model of a PDB file or the first frame of an XYZ file, which it tells apart by
/// their contents. Throws `FileError`.
Coordinates read_coordinates(const std::filesystem::path& path);

/// The same. If the file is a State, those of a system's global parameters that it has take its values.
Coordinates read_coordinates_and_globals(const std::filesystem::path& path,
                                         std::span<molecular::GlobalParameter> globals);

struct Frame : Coordinates {
  std::vector<Vec3<double>> forces;  ///< Empty if the frame has none.
  std::optional<double> energy;
  std::size_t line = 0;  ///< Where the frame starts in its file, counted from 1.
};

/// Calls `visit` with each frame of an extended XYZ file, which is in Å and eV. Throws `FileError`.
void read_frames(const std::filesystem::path& path, const std::function<void(Frame)>& visit);

}  // namespace adjoin::io
