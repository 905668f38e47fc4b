// The parts of OpenMM's XML that a System and a State share.
#pragma once

#include <adjoin/io/xml.hpp>
#include <adjoin/kernels/molecular/system/box.hpp>
#include <array>

namespace adjoin::io::detail {

// Fails unless the root is an object of this type. If a System and a State were swapped, the message says so.
void require_root(const Element& root, std::string_view type);

void require_version(const Element& element, std::string_view type, int newest);

Vec3<double> read_vector(const Element& element);

// Collects the children of <PeriodicBoxVectors>.
class BoxReader {
 public:
  void read(const Element& element);
  [[nodiscard]] molecular::Boundary finish(const std::filesystem::path& file) const;

 private:
  std::array<std::optional<Vec3<double>>, 3> vectors_;
  std::size_t line_ = 0;
};

}  // namespace adjoin::io::detail
