// The readers of each format of coordinates, and what they share.
#pragma once

#include <adjoin/io/coordinates.hpp>
#include <adjoin/io/lines.hpp>
#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>

namespace adjoin::io::detail {

inline constexpr double angstroms_per_nm = 10;

// Those of `globals` that the State has take its values. Its velocities, step and time are read only `with_motion`.
molecular::Snapshot read_state(Input& input, std::span<molecular::GlobalParameter> globals, bool with_motion);

// Calls `visit` with each of the first `most` models, and returns whether there are more.
bool read_pdb(Lines& lines, std::size_t most, const std::function<void(Coordinates)>& visit);

// The same for the frames of a State, PDB or XYZ file, which has at least one. Those of `globals` that a State has take
// its values.
bool read_first_frames(const std::filesystem::path& path, std::span<molecular::GlobalParameter> globals,
                       std::size_t most, bool with_motion, const std::function<void(molecular::Snapshot)>& visit);

// Returns nothing at the end of the file.
std::optional<Frame> read_xyz_frame(Lines& lines, const FrameFormat& format);

// Returns the same lattice in OpenMM's reduced form. The box is returned unchanged unless its first vector lies along x
// and its second in the xy plane.
molecular::Box reduced(molecular::Box box);

}  // namespace adjoin::io::detail
