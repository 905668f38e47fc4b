// The module itself: its errors, what it says of its build, and the helpers of bindings.hpp.
#include <adjoin/backends/machine/fork.hpp>
#include <adjoin/io/error.hpp>

#include "bindings.hpp"

namespace adjoin::python {
namespace {

nb::object copy_to_numpy(const void* data, std::initializer_list<std::size_t> shape) {
  // NumPy takes a null pointer, as an empty vector has, for a failure.
  static const double nothing = 0;
  auto* const reals = const_cast<double*>(data == nullptr ? &nothing : static_cast<const double*>(data));
  return nb::ndarray<nb::numpy, double>(reals, shape).cast(nb::rv_policy::copy);
}

void raise(nb::handle type, const std::exception& error) { PyErr_SetObject(type.ptr(), to_text(error.what()).ptr()); }

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto own = [](const char* name) -> nb::object { return nb::module_::import_("adjoin._errors").attr(name); };
  try {
    std::rethrow_exception(thrown);
  } catch (const io::FileError& error) {
    raise(own("FileError"), error);
  } catch (const molecular::DynamicsError& error) {
    raise(own("DynamicsError"), error);
  } catch (const DerivativeError& error) {
    raise(own("DerivativeError"), error);
  } catch (const IndexError& error) {
    raise(PyExc_IndexError, error);
  } catch (const ArgumentError& error) {
    raise(PyExc_ValueError, error);
  } catch (const AllocationError& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace

nb::object to_numpy(std::span<const double> values) { return copy_to_numpy(values.data(), {values.size()}); }
nb::object to_numpy(std::span<const Vec3<double>> rows) { return copy_to_numpy(rows.data(), {rows.size(), 3}); }
nb::object to_numpy(const molecular::Boundary& box) { return box ? copy_to_numpy(&*box, {3, 3}) : nb::none(); }

nb::object to_text(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

void SignalPoll::operator()() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < std::chrono::milliseconds(50)) return;
  last_ = now;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace adjoin::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param,modernize-*): the macro is nanobind's.
  using namespace adjoin;
  using namespace adjoin::python;
  // The caches of PyTorch and JAX keep models until after the module has gone.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  // Another library may start OpenMP's threads before our first queue, and a forked child would wait for them.
  if (!on_gpu) detail::watch_for_forks();

  const BuildInfo build = build_info();
  module.attr("version") = build.version;
  module.attr("backend") = build.backend;
  module.attr("runtime") = build.runtime;
  module.attr("kokkos_version") = build.kokkos_version;
  module.def("device_count", device_count);
  module.def("device_name", [](int device) { return device_info(device).name; });
  module.def(
      "wait_for_default_stream",
      [](int device) {
        const detail::native::Handle event = detail::native::create_event(device);
        detail::native::record(event.get(), nullptr);
        detail::native::wait_on_host(event.get());
      },
      WithoutGil());
  bind_files(module);
  bind_arrays(module);
  bind_dynamics(module);
  bind_fit(module);
}
