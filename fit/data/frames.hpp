// The reference frames. Every rank knows the particulars of all of them, and holds the coordinates of its own.
//
// Read `read_all_frames` in frames.cpp first, and then checks.cpp. Frames are set against a force field by `compare`
// (comparison.hpp), through `Batches` on the device.
#pragma once

#include <adjoin/ad/scalars/geometry.hpp>
#include <adjoin/fit/common/context.hpp>

namespace adjoin::fit::detail {

// The stiff bond of a frame whose length is furthest from its own, and the ratio of the two. That is 0 if there is
// none.
struct Stretch {
  Index bond = 0;
  double ratio = 0;

  // No thermal frame comes near these limits, and a harmonic bond describes nothing beyond them.
  [[nodiscard]] bool is_broken() const { return ratio != 0 && !(ratio > 0.6 && ratio < 1.5); }
};

struct FrameInfo {
  Index molecule = 0;
  Index number = 0;  // In its file.
  std::size_t line = 0;
  double weight = 0;  // Its own, times its molecule's.
  double energy = 0;
  bool has_energy = false;
  Role role = Role::training;
  double components = 0;  // Of its forces. It is 0 if it has none.
  double force_squares = 0;
  Stretch stretch{};
};

struct Sample {
  Index frame;  // Its place among all the frames.
  std::vector<Vec3<double>> positions;
  std::vector<Vec3<double>> forces;  // Empty if it has none. Those of virtual sites are 0.
  molecular::Box box;
};

struct Frames {
  std::vector<FrameInfo> all;
  std::vector<Index> starts;  // Of each molecule's, and last their count.
  std::vector<Sample> own;    // In the same order.

  [[nodiscard]] std::span<FrameInfo> of(Index molecule) {
    return std::span(all).subspan(starts[molecule], starts[molecule + 1] - starts[molecule]);
  }
};

// With at least as many molecules as ranks, each rank reads every n-th molecule. Otherwise all read all, and keep every
// n-th frame. Throws `io::FileError`.
Frames read_all_frames(Context& context);

// Gives the frames that are not left out their roles. Throws `io::FileError` if nothing is left to fit.
void hold_out(Context& context, Frames& frames);

// These start a message: with the file of a molecule's frames, and with the place of one frame in it.
std::string place_of(const Molecule& molecule);
std::string place_of(const Molecule& molecule, const FrameInfo& frame);

// Such as "the bond of atoms 3 and 9 is 0.45 nm long, where the System has 0.109".
std::string describe(const molecular::System& system, const Stretch& stretch);

}  // namespace adjoin::fit::detail
