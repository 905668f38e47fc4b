// Reads a list of molecules: a table whose columns are system, frames, weight and offset.
#include <fmt/format.h>

#include <adjoin/fit/common/fields.hpp>
#include <adjoin/fit/common/options.hpp>
#include <adjoin/io/openmm.hpp>
#include <algorithm>
#include <array>

namespace adjoin::fit {
namespace {

using io::detail::printable;

constexpr std::array<std::string_view, 4> column_names{"system", "frames", "weight", "offset"};

// Paths may have spaces in a table that has other separators. So the line is split in the first way that gives the
// names of two files, or else in the first that splits it at all.
std::vector<std::string> fields_of(const io::detail::Lines& lines, std::string_view line, bool has_header) {
  const auto is_file = [&](const std::string& field) {
    std::error_code absent;
    return std::filesystem::is_regular_file(lines.path().parent_path() / field, absent);
  };
  std::vector<std::string> first;
  for (const std::string_view separators : {";", "\t", ",", " \t"}) {
    auto fields = detail::split_fields(lines, line, separators);
    // People align columns with several tabs, while a spreadsheet has a header, and a field for each of its columns.
    if (separators == "\t" &&
        (!has_header || fields.size() > column_names.size() || std::ranges::count(fields, "") > 1))
      std::erase(fields, "");
    if (fields.empty() || (fields.size() > 1 && std::ranges::count_if(fields, is_file) > 1)) return fields;
    if (first.size() < 2) first = fields;
  }
  return first;
}

// If the line names its columns, gives the number of each among `column_names`.
bool read_header(const io::detail::Lines& lines, const std::vector<std::string>& fields,
                 std::vector<std::size_t>& order) {
  const auto number_of = [](const std::string& field) {
    return static_cast<std::size_t>(std::ranges::find(column_names, io::detail::lower_case(field)) -
                                    column_names.begin());
  };
  if (std::ranges::none_of(fields, [&](const std::string& field) { return number_of(field) == 0; })) return false;
  order.clear();
  for (const std::string& field : fields) {
    if (number_of(field) == column_names.size() || std::ranges::count(order, number_of(field)) > 0)
      lines.fail(fmt::format("the columns are system, frames, weight and offset, once each, and not \"{}\"",
                             printable(field)));
    order.push_back(number_of(field));
  }
  return true;
}

// A number may have a decimal comma, unless it could also be a separator of thousands.
double number_in(const io::detail::Lines& lines, std::string field) {
  const std::size_t comma = field.find(',');
  if (comma != std::string::npos && field.size() - comma == 4 && !field.starts_with("0,"))
    lines.fail(fmt::format("the comma in {} is ambiguous; write a decimal point, or none", printable(field)));
  if (comma != std::string::npos && field.find('.') == std::string::npos) field[comma] = '.';
  return lines.real(field);
}

}  // namespace

std::vector<Molecule> read_molecules(const std::filesystem::path& list) {
  io::detail::Input input(list);
  io::detail::Lines lines(input);
  std::vector<std::size_t> order{0, 1, 2, 3};
  bool has_header = false;
  std::vector<Molecule> molecules;
  while (const auto line = lines.next()) {
    const std::vector<std::string> fields = fields_of(lines, *line, has_header);
    if (fields.empty()) continue;
    if (read_header(lines, fields, order)) {
      has_header = true;
      continue;
    }
    if (fields.size() > order.size())
      lines.fail(fmt::format("the line has {} fields, and the list has {} columns", fields.size(), order.size()));
    std::array<std::string, column_names.size()> row;
    for (std::size_t k = 0; k < fields.size(); ++k) row.at(order[k]) = fields[k];
    const auto& [system, frames, weight, offset] = row;
    if (system.empty() || frames.empty())
      lines.fail("a line has a System and its frames, and then perhaps a weight and an offset");
    const auto existing = [&](const std::string& name) {
      const std::filesystem::path path = list.parent_path() / name;
      if (std::error_code absent; !std::filesystem::exists(path, absent))
        lines.fail(fmt::format("there is no file {}; paths start from the list's folder", printable(name)));
      return path.lexically_normal().string();
    };
    Molecule& molecule =
        molecules.emplace_back(Molecule{.name = existing(system), .system = {}, .frames_path = existing(frames)});
    if (!weight.empty()) molecule.weight = number_in(lines, weight);
    if (!offset.empty()) molecule.energy_offset = number_in(lines, offset);
    if (molecule.weight < 0) lines.fail(fmt::format("the weight {} is negative", molecule.weight));
    molecule.system = io::read_system(molecule.name);
  }
  if (molecules.empty()) io::detail::fail_in(list, "the list has no molecules");
  return molecules;
}

}  // namespace adjoin::fit
