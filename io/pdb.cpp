// Reads the first model of a PDB file. Serial numbers are not read, since programs differ in how they go past 99,999.
#include <fmt/format.h>

#include <adjoin/io/formats.hpp>
#include <cmath>
#include <numbers>
#include <unordered_map>

namespace adjoin::io::detail {
namespace {

// The numbers that are read end at this column, in both ATOM and CRYST1 records.
constexpr std::size_t last_column = 54;

// Columns count from 1 and include the last, as in the format's description.
std::string_view columns(std::string_view line, std::size_t first, std::size_t last) {
  return line.substr(first - 1, last - first + 1);
}

double real_in(const Lines& lines, std::string_view line, std::size_t first, std::size_t last) {
  if (const auto value = parse_real(columns(line, first, last))) return *value;
  lines.fail(fmt::format("columns {} to {} hold \"{}\", which is not a finite number", first, last,
                         printable(columns(line, first, last))));
}

void require_length(const Lines& lines, std::string_view line) {
  if (line.size() >= last_column) return;
  lines.fail(fmt::format("the record ends at column {}, and its numbers reach column {}; it is truncated or misaligned",
                         line.size(), last_column));
}

molecular::Boundary read_cell(const Lines& lines, std::string_view line) {
  require_length(lines, line);
  const Vec3<double> edges{real_in(lines, line, 7, 15), real_in(lines, line, 16, 24), real_in(lines, line, 25, 33)};
  // By convention, a structure that is not a crystal has a cube of 1 Å or a cell of zeros.
  if (edges == Vec3<double>{1, 1, 1} || edges[0] * edges[1] * edges[2] == 0) return std::nullopt;
  const auto cosine = [&](std::size_t first) {
    return std::sin((90 - real_in(lines, line, first, first + 6)) * std::numbers::pi / 180);  // Exactly 0 at 90°.
  };
  const double alpha = cosine(34);
  const double beta = cosine(41);
  const double gamma = cosine(48);
  const double b_y = std::sqrt(1 - gamma * gamma);
  const double c_y = (alpha - beta * gamma) / b_y;
  const double c_z = std::sqrt(1 - beta * beta - c_y * c_y);
  if (!(c_z > 0) || edges[0] < 0 || edges[1] < 0 || edges[2] < 0)
    lines.fail("no cell has the edges and angles of this CRYST1 record");
  const Vec3<double> nm = edges / angstroms_per_nm;
  return reduced({{nm[0], 0, 0}, nm[1] * Vec3<double>{gamma, b_y, 0}, nm[2] * Vec3<double>{beta, c_y, c_z}});
}

// Recognises alternate locations. As in OpenMM, only the first location of each atom is kept, and only the first
// residue at each place in the chain.
class Locations {
 public:
  bool is_alternate(std::string_view line) {
    const std::string_view place = columns(line, 22, 27);
    const std::string_view residue = columns(line, 18, 21);
    const char location = line[16];
    if (place != place_ || (residue != residue_ && location == ' ')) {
      first_.clear();
      place_ = place;
      residue_ = residue;
    }
    // A file may also list several residues in location A and then all of them again in B, so `first_in_chain_`
    // remembers locations beyond the current residue.
    const auto differs = [&](auto& firsts, std::string key) {
      return firsts.try_emplace(std::move(key), location).first->second != location;
    };
    const std::string name(columns(line, 13, 16));
    return residue != residue_ || differs(first_, name) || (location != ' ' && differs(first_in_chain_, name + place_));
  }

 private:
  std::string place_;
  std::string residue_;
  std::unordered_map<std::string, char> first_;           // The first location of each atom of this residue.
  std::unordered_map<std::string, char> first_in_chain_;  // The same for the chain, by name and place.
};

}  // namespace

bool read_pdb(Lines& lines, std::size_t most, const std::function<void(Coordinates)>& visit) {
  Coordinates result;
  Locations locations;
  bool has_cell = false;
  bool model_ended = false;
  std::size_t models = 0;
  bool has_more = false;
  // A model keeps the cell of the one before. Those that come before any cell wait for the first.
  std::vector<std::vector<Vec3<double>>> waiting;
  const auto finish_model = [&] {
    waiting.push_back(std::exchange(result.positions, {}));
    ++models;
    locations = {};
    model_ended = false;
  };
  const auto visit_waiting = [&] {
    for (auto& positions : std::exchange(waiting, {})) visit({std::move(positions), result.box});
  };
  while (const auto next = lines.next()) {
    const std::string_view line = *next;
    const std::string_view record = trimmed(line.substr(0, 6));
    if (record.starts_with("ATOM") || record == "HETATM") {
      if (model_ended) finish_model();
      has_more = models == most;
      if (has_more && has_cell) break;
      if (has_more) continue;
      if (!line.starts_with(record)) lines.fail("the record does not start in column 1");
      require_length(lines, line);
      if (locations.is_alternate(line)) continue;
      if (result.positions.size() == max_atoms) fail_for_atom_count(lines.path(), lines.number());
      const Vec3<double> position{real_in(lines, line, 31, 38), real_in(lines, line, 39, 46),
                                  real_in(lines, line, 47, 54)};
      result.positions.push_back(position / angstroms_per_nm);
    } else if (record == "CRYST1" && (models < most || !has_cell)) {
      result.box = read_cell(lines, line);
      has_cell = true;
    } else if (record == "TER") {
      locations = {};
    } else if (!result.positions.empty() && (record == "END" || record == "ENDMDL" || record == "MODEL")) {
      model_ended = true;
    }
    if (model_ended && has_cell) finish_model();
    if (has_cell) visit_waiting();
  }
  if (!result.positions.empty()) finish_model();
  visit_waiting();
  return has_more;
}

}  // namespace adjoin::io::detail
