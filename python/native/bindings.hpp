// What the files that bind to Python share. adjoin/_core.pyi declares all that they bind.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <adjoin/force_field.hpp>
#include <chrono>

namespace adjoin::python {

namespace nb = nanobind;

using Reals = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Copies an array into elements that consist of doubles, such as vectors or boxes.
template <class T>
std::vector<T> elements_of(const Reals& reals) {
  if (reals.nbytes() % sizeof(T) != 0) throw ShapeError("an array has the wrong shape");
  const std::span all(reinterpret_cast<const T*>(reals.data()), reals.nbytes() / sizeof(T));
  return {all.begin(), all.end()};
}

inline molecular::Boundary box_of(const std::optional<Reals>& reals) {
  return reals ? molecular::Boundary(elements_of<molecular::Box>(*reals).at(0)) : std::nullopt;
}

// These return copies, as NumPy's arrays.
nb::object to_numpy(std::span<const double> values);
nb::object to_numpy(std::span<const Vec3<double>> rows);
nb::object to_numpy(const molecular::Boundary& box);

// Messages quote files and their names, which need not be in UTF-8.
nb::object to_text(const std::string& text);

// Lets Python handle its signals, at most every 50 ms, and throws what a handler raises. The GIL need not be held.
class SignalPoll {
 public:
  void operator()();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

void bind_files(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_dynamics(nb::module_& module);
void bind_fit(nb::module_& module);

}  // namespace adjoin::python
