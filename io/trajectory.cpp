// A DCD file is a sequence of Fortran records in the machine's byte order: each has its length before and after it. The
// header is three of them. A frame has one for the cell if there is a box, and one for each axis, in ångströms.
#include <fmt/format.h>

#include <adjoin/io/formats.hpp>
#include <adjoin/io/output.hpp>
#include <adjoin/io/trajectory.hpp>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>

namespace adjoin::io {
namespace {

// As it lies in the file, with the lengths of its records.
struct Header {
  std::int32_t controls_start = 84;
  std::array<char, 4> kind{'C', 'O', 'R', 'D'};
  std::int32_t frames = 0;
  std::int32_t first_step = 0;
  std::int32_t interval = 0;
  std::int32_t last_step = 0;
  std::array<std::int32_t, 5> unused{};
  float time_step = 0;
  std::int32_t has_box = 0;
  std::array<std::int32_t, 8> also_unused{};
  std::int32_t charmm_version = 24;
  std::int32_t controls_end = 84;

  std::int32_t title_start = 84;
  std::int32_t title_lines = 1;
  std::array<char, 80> title{"Written by Adjoin"};
  std::int32_t title_end = 84;

  std::int32_t atoms_start = 4;
  std::int32_t atoms = 0;
  std::int32_t atoms_end = 4;

  bool operator==(const Header&) const = default;
};

Header header_of(const TrajectoryFormat& format, Index atoms, Index first_step, Index frames) {
  constexpr double ps_per_akma_time = 0.04888821;
  constexpr Index most = std::numeric_limits<std::int32_t>::max();
  return {.frames = static_cast<std::int32_t>(frames),
          .first_step = static_cast<std::int32_t>(first_step),
          .interval = static_cast<std::int32_t>(format.interval),
          .last_step = static_cast<std::int32_t>(std::min(first_step + (frames - 1) * format.interval, most)),
          .time_step = static_cast<float>(format.time_step / ps_per_akma_time),
          .has_box = format.has_box ? 1 : 0,
          .atoms = static_cast<std::int32_t>(atoms)};
}

template <class T>
void append_record(std::string& bytes, const std::vector<T>& values) {
  const auto length = static_cast<std::int32_t>(values.size() * sizeof(T));
  const std::string_view marker(reinterpret_cast<const char*>(&length), sizeof(length));
  bytes.append(marker).append(reinterpret_cast<const char*>(values.data()), length).append(marker);
}

// The three sides and the cosines of the angles between them, in DCD's order.
std::vector<double> cell_of(const molecular::Box& box) {
  const auto length = [](const Vec3<double>& v) { return std::sqrt(dot(v, v)); };
  const auto cosine = [&](const Vec3<double>& u, const Vec3<double>& v) { return dot(u, v) / (length(u) * length(v)); };
  const auto side = [&](const Vec3<double>& v) { return detail::angstroms_per_nm * length(v); };
  return {side(box.a), cosine(box.a, box.b), side(box.b), cosine(box.a, box.c), cosine(box.b, box.c), side(box.c)};
}

}  // namespace

TrajectoryWriter::TrajectoryWriter(std::filesystem::path path, const molecular::Snapshot& start,
                                   const TrajectoryFormat& format)
    : path_(std::move(path)), format_(format), atom_count_(std::ssize(start.positions)), first_step_(start.step) {
  if (format.interval < 1 || !std::in_range<std::int32_t>(format.interval))
    throw ArgumentError(fmt::format("the interval between frames is {}", format.interval));
  if (continue_from(start.step)) return;
  if (!std::in_range<std::int32_t>(start.step))
    detail::fail_in(path_, fmt::format("DCD cannot start at step {}", start.step));
  if (!std::ofstream(path_, std::ios::binary)) detail::fail_to_write(path_, errno);
  add(start);
}

Index TrajectoryWriter::bytes_of(Index frames) const {
  constexpr Index markers = 8;
  constexpr Index cell = 6 * sizeof(double) + markers;
  return Index{sizeof(Header)} +
         frames * ((format_.has_box ? cell : 0) + 3 * (atom_count_ * Index{sizeof(float)} + markers));
}

// Returns false if there is nothing to keep.
bool TrajectoryWriter::continue_from(Index step) {
  std::error_code absent;
  if (step == 0 || !std::filesystem::is_regular_file(path_, absent)) return false;
  Header old;
  if (!std::ifstream(path_, std::ios::binary).read(reinterpret_cast<char*>(&old), sizeof(old))) return false;
  if (old.kind != Header{}.kind || old.first_step >= step) return false;

  TrajectoryFormat format = format_;
  if (format.takes_old_interval && old.interval > 0) format.interval = old.interval;
  const Index kept = (step - old.first_step) / format.interval + 1;
  const bool fits = old == header_of(format, atom_count_, old.first_step, old.frames) &&
                    static_cast<Index>(std::filesystem::file_size(path_)) >= bytes_of(kept);
  if (!fits) {
    detail::fail_in(
        path_, fmt::format("it has frames from before step {}, and cannot be continued from there: they end earlier, "
                           "or have other atoms, time steps or intervals; choose another name, or remove it",
                           step));
  }
  format_ = format;
  first_step_ = old.first_step;
  frames_ = kept;
  write({});
  return true;
}

void TrajectoryWriter::add(const molecular::Snapshot& frame) {
  if (std::ssize(frame.positions) != atom_count_ || frame.step != next_step() || (format_.has_box && !frame.box)) {
    throw ArgumentError(fmt::format("the next frame of {} must be of step {}, with {} atoms{}", path_.string(),
                                    next_step(), atom_count_, format_.has_box ? " and a box" : ""));
  }
  std::string bytes;
  if (format_.has_box && frame.box) append_record(bytes, cell_of(*frame.box));
  std::vector<float> axis(frame.positions.size());
  for (int d = 0; d < 3; ++d) {
    for (std::size_t atom = 0; atom < axis.size(); ++atom)
      axis[atom] = static_cast<float>(detail::angstroms_per_nm * frame.positions[atom][d]);
    append_record(bytes, axis);
  }
  write(bytes);
}

// The header counts a frame only once that is in the file. Anything after the counted frames is cut off.
void TrajectoryWriter::write(std::string_view frame) {
  const Index frames = frames_ + (frame.empty() ? 0 : 1);
  const Header header = header_of(format_, atom_count_, first_step_, frames);
  std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(bytes_of(frames_)) << frame << std::flush;
  file.seekp(0).write(reinterpret_cast<const char*>(&header), sizeof(header)).flush();
  const int error = errno;
  file.close();
  if (file) frames_ = frames;
  std::error_code ignored;
  std::filesystem::resize_file(path_, frames_ > 0 ? bytes_of(frames_) : 0, ignored);
  if (!file) detail::fail_to_write(path_, error);
}

}  // namespace adjoin::io
