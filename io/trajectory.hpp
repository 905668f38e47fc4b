// Writes a trajectory in CHARMM's DCD format, as OpenMM does.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <filesystem>

namespace adjoin::io {

struct TrajectoryFormat {
  Index interval;    ///< The steps between frames.
  double time_step;  ///< In ps.
  bool has_box;
  bool takes_old_interval = false;  ///< Whether a file that is continued decides the interval.
};

/// The file is whole after each call, and after each that fails. All throw `FileError`.
class TrajectoryWriter {
 public:
  /// Starts a file whose first frame is `start`. If the file already has frames from before the start's step, it keeps
  /// those up to that step, and goes on from there. It refuses one that cannot be of the same run.
  TrajectoryWriter(std::filesystem::path path, const molecular::Snapshot& start, const TrajectoryFormat& format);

  /// The step that the next frame must be of.
  [[nodiscard]] Index next_step() const { return first_step_ + frames_ * format_.interval; }
  [[nodiscard]] Index frame_count() const { return frames_; }

  void add(const molecular::Snapshot& frame);

 private:
  [[nodiscard]] Index bytes_of(Index frames) const;
  bool continue_from(Index step);
  void write(std::string_view frame);

  std::filesystem::path path_;
  TrajectoryFormat format_;
  Index atom_count_;
  Index first_step_;
  Index frames_ = 0;
};

}  // namespace adjoin::io
