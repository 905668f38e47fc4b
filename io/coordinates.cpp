// Recognises the format of a file of coordinates, and calls its reader.
#include <adjoin/io/formats.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::io {
namespace {

using namespace std::string_view_literals;

enum class Format { xml, xyz, other };

Format format_of(detail::Input& input) {
  // The first character that matters may follow a byte-order mark, the zero bytes of UTF-16, and white space.
  constexpr std::string_view padding = "\xef\xbb\xbf\xfe\xff\0 \t\r\n"sv;
  std::string_view start = input.peek();
  if (start.empty()) detail::fail_in(input.path(), "the file is empty");
  start.remove_prefix(std::min(start.find_first_not_of(padding), start.size()));
  if (start.starts_with('<')) return Format::xml;
  if (start.starts_with("data_")) detail::fail_in(input.path(), "PDBx/mmCIF is not supported; save it as PDB or XYZ");
  const std::string_view line = detail::trimmed(start.substr(0, start.find_first_of("\r\n")));
  return !line.empty() && line.find_first_not_of("0123456789") == std::string_view::npos ? Format::xyz : Format::other;
}

}  // namespace

molecular::Box detail::reduced(molecular::Box box) {
  if (box.a[1] != 0 || box.a[2] != 0 || box.b[2] != 0) return box;
  const auto shorten = [](Vec3<double>& vector, const Vec3<double>& by, int axis) {
    if (by[axis] > 0 && 2 * std::abs(vector[axis]) > by[axis]) vector -= std::round(vector[axis] / by[axis]) * by;
  };
  shorten(box.c, box.b, 1);
  shorten(box.c, box.a, 0);
  shorten(box.b, box.a, 0);
  return box;
}

bool detail::read_first_frames(const std::filesystem::path& path, std::span<molecular::GlobalParameter> globals,
                               std::size_t most, bool with_motion,
                               const std::function<void(molecular::Snapshot)>& visit) {
  Input input(path);
  const Format format = format_of(input);
  if (format == Format::xml) {
    visit(read_state(input, globals, with_motion));
    return false;
  }
  constexpr const char* no_atoms = "there are no atoms; this is not XML of a State, nor PDB, nor XYZ";
  Lines lines(input);
  std::size_t count = 0;
  const auto take = [&](Coordinates frame) {
    if (count++ == 0 && frame.positions.empty()) fail_in(path, no_atoms);
    visit({.positions = std::move(frame.positions), .box = frame.box});
  };
  bool has_more = false;
  if (format == Format::other) {
    has_more = read_pdb(lines, most, take);
  } else {
    for (std::optional<Frame> frame; count < most && (frame = read_xyz_frame(lines, {}));)
      take({std::move(frame->positions), frame->box});
    std::optional<std::string_view> line = lines.next();
    while (line && trimmed(*line).empty()) line = lines.next();
    has_more = line && parse_integer(trimmed(*line));
  }
  if (count == 0) fail_in(path, no_atoms);
  input.verify_rest();
  return has_more;
}

Coordinates read_coordinates(const std::filesystem::path& path) { return read_coordinates_and_globals(path, {}); }

Coordinates read_coordinates_and_globals(const std::filesystem::path& path,
                                         std::span<molecular::GlobalParameter> globals) {
  Coordinates first;
  detail::read_first_frames(path, globals, 1, false,
                            [&](molecular::Snapshot frame) { first = {std::move(frame.positions), frame.box}; });
  return first;
}

std::optional<std::string_view> Frame::value_of(std::string_view key) const {
  for (const auto& [name, value] : keys) {
    if (detail::lower_case(name) == detail::lower_case(key)) return value;
  }
  return std::nullopt;
}

void read_frames(const std::filesystem::path& path, const std::function<void(Frame)>& visit) {
  read_frames_in({}, path, visit);
}

void read_frames_in(const FrameFormat& format, const std::filesystem::path& path,
                    const std::function<void(Frame)>& visit) {
  detail::Input input(path);
  if (format_of(input) == Format::xml)
    detail::fail_at(path, 1, "this is XML, where frames in extended XYZ are needed; the System comes first");
  detail::Lines lines(input);
  std::optional<Frame> frame = detail::read_xyz_frame(lines, format);
  if (!frame) detail::fail_in(path, "the file is empty");
  for (; frame; frame = detail::read_xyz_frame(lines, format)) visit(std::move(*frame));
}

}  // namespace adjoin::io
