// The readers of each format of coordinates, and what they share.
#pragma once

#include <adjoin/io/coordinates.hpp>
#include <adjoin/io/lines.hpp>

namespace adjoin::io::detail {

inline constexpr double angstroms_per_nm = 10;

// Those of `globals` that the State has take its values.
Coordinates read_state(Input& input, std::span<molecular::GlobalParameter> globals);

// The result has no positions if the file has no atom records.
Coordinates read_pdb(Lines& lines);

// Returns nothing at the end of the file.
std::optional<Frame> read_xyz_frame(Lines& lines, const FrameFormat& format);

// Returns the same lattice in OpenMM's reduced form. The box is returned unchanged unless its first vector lies along x
// and its second in the xy plane.
molecular::Box reduced(molecular::Box box);

}  // namespace adjoin::io::detail
