// Reports errors.
#include "failure.hpp"

#include <fmt/format.h>

#include <adjoin/io.hpp>
#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <cstdio>

namespace adjoin::app {
namespace {

// Whether the reader accepts the file. A pipe counts as unreadable, since it cannot be read a second time.
bool can_read(const std::string& path, const auto& read) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  try {
    read(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

template <class E>
bool is_a(const std::exception& error) {
  return dynamic_cast<const E*>(&error) != nullptr;
}

}  // namespace

int report_failure(const std::exception& error) {
  std::fprintf(stderr, "adjoin: %s\n", is_a<std::bad_alloc>(error) ? "the host is out of memory" : error.what());
  if (is_a<UsageError>(error)) return misuse;
  if (is_a<io::detail::DiskError>(error)) return failure;
  return is_a<io::FileError>(error) || is_a<ArgumentError>(error) || is_a<molecular::DynamicsError>(error) ? bad_data
                                                                                                           : failure;
}

void with_hint_if_swapped(const std::string& system, const std::string& coordinates,
                          const std::function<void()>& command) {
  try {
    command();
  } catch (const io::FileError& error) {
    const bool swapped = std::string_view(error.what()).starts_with(system + ':') &&
                         can_read(system, io::read_coordinates) && can_read(coordinates, io::read_system);
    if (!swapped) throw;
    throw io::FileError(
        fmt::format("{}\nIt has coordinates, and {} is a System: the two are swapped.", error.what(), coordinates));
  }
}

}  // namespace adjoin::app
