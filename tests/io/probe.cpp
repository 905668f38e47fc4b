// Calls the readers and the writer for the tests, and prints what they give as JSON.
//
//   coordinates FILE | frames FILE | system FILE | write ORIGINAL OUTPUT [NAME "VALUE..."]... | survive FILE...
//
// With `localized` before these, it takes the environment's locale, which must have a decimal comma.
#include <fmt/format.h>

#include <adjoin/io.hpp>
#include <adjoin/io/rows.hpp>
#include <charconv>
#include <clocale>
#include <locale>
#include <sstream>

namespace {

using namespace adjoin;

std::string json_of(const std::vector<Vec3<double>>& rows) {
  std::string text;
  for (const auto& row : rows) text += fmt::format("{}[{},{},{}]", text.empty() ? "" : ",", row[0], row[1], row[2]);
  return '[' + text + ']';
}

std::string fields_of(const io::Coordinates& coordinates) {
  const auto& box = coordinates.box;
  return fmt::format(R"("positions":{},"box":{})", json_of(coordinates.positions),
                     box ? json_of({box->a, box->b, box->c}) : "null");
}

void print_frames(const std::string& path) {
  std::string text;
  io::read_frames(path, [&](const io::Frame& frame) {
    text += fmt::format(R"({}{{{},"forces":{},"energy":{}}})", text.empty() ? "" : ",", fields_of(frame),
                        json_of(frame.forces), frame.energy ? fmt::format("{}", *frame.energy) : "null");
  });
  fmt::print("[{}]\n", text);
}

void write(const std::vector<std::string>& arguments) {
  std::vector<io::NamedValues> columns;
  for (std::size_t k = 3; k + 1 < arguments.size(); k += 2) {
    columns.push_back({arguments[k], {}});
    std::istringstream words(arguments[k + 1]);
    for (std::string word; words >> word;) {
      double& value = columns.back().values.emplace_back();
      std::from_chars(word.data(), word.data() + word.size(), value);
    }
  }
  io::SystemWriter(arguments.at(1), arguments.at(2)).write(columns);
}

// For C and for streams. `std::locale("")` would do both, but glibc then leaks its search path.
void localize() {
  struct Comma : std::numpunct<char> {
   protected:
    [[nodiscard]] char do_decimal_point() const override { return ','; }
  };
  std::locale::global(std::locale(std::locale(), new Comma));
  std::setlocale(LC_NUMERIC, "");
  if (std::to_string(0.5) != "0,500000") throw Error("the locale has no decimal comma");
}

// Each reader must take the file, or refuse it with a FileError that starts with its path.
int count_refusals(const std::string& path) {
  int refusals = 0;
  const auto attempt = [&](const auto& read) {
    try {
      read(path);
    } catch (const io::FileError& error) {
      if (!std::string_view(error.what()).starts_with(path)) throw;
      ++refusals;
    }
  };
  attempt(io::read_coordinates);
  attempt(io::read_system);
  attempt([](const std::string& file) {
    molecular::System system;
    system.barostat.emplace();
    io::read_snapshot(file, system);
  });
  attempt(io::detail::read_rows);
  attempt([](const std::string& file) { io::read_frames(file, [](const io::Frame& /*frame*/) {}); });
  return refusals;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "localized") {
    localize();
    arguments.erase(arguments.begin());
  }
  const std::string& command = arguments.at(0);
  if (command == "coordinates") fmt::print("{{{}}}\n", fields_of(io::read_coordinates(arguments.at(1))));
  if (command == "frames") print_frames(arguments.at(1));
  if (command == "system") fmt::print("{}\n", io::read_system(arguments.at(1)).atom_count());
  if (command == "write") write(arguments);
  for (std::size_t k = 1; command == "survive" && k < arguments.size(); ++k)
    fmt::print("{}\n", count_refusals(arguments[k]));
  return 0;
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
