// Reads coordinates and frames from plain or gzipped files. The results are in nm and kJ/mol.
// input.hpp describes how this folder fits together.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <filesystem>
#include <functional>
#include <string>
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
  std::size_t line = 0;                                     ///< Where the frame starts in its file, counted from 1.
  std::vector<std::string> species{};                       ///< As the file spells them. Empty if it has none.
  std::vector<std::pair<std::string, std::string>> keys{};  ///< All the keys and values of the comment line.
  std::vector<std::string> vector_columns{};                ///< The names of the unread columns of three numbers.

  /// The value of a key, in any letter case.
  [[nodiscard]] std::optional<std::string_view> value_of(std::string_view key) const;
};

/// The elementary charge times Avogadro's number, both exact in the SI.
inline constexpr double kj_per_mol_per_ev = 1.602176634e-19 * 6.02214076e23 / 1000;

/// What a file of frames calls its results, and its units. As it stands it is ASE's.
struct FrameFormat {
  std::string forces_key{};  ///< Empty for "forces" or "force".
  std::string energy_key{};  ///< Empty for "energy".
  double lengths_per_nm = 10;
  double energy_unit = kj_per_mol_per_ev;      ///< In kJ/mol.
  double force_unit = 10 * kj_per_mol_per_ev;  ///< In kJ/mol/nm. It is negative if the file has gradients.
};

/// Calls `visit` with each frame of an extended XYZ file, which is in Å and eV. Throws `FileError`.
void read_frames(const std::filesystem::path& path, const std::function<void(Frame)>& visit);

/// The same, with other names or units.
void read_frames_in(const FrameFormat& format, const std::filesystem::path& path,
                    const std::function<void(Frame)>& visit);

}  // namespace adjoin::io
