// Transforms by FFTW.
#include <fftw3.h>

#include <adjoin/backends/algorithms/fft.hpp>
#include <mutex>

namespace adjoin::detail {
namespace {

template <class T>
struct Fftw;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_FFTW(Real, prefix)                              \
  template <>                                                         \
  struct Fftw<Real> {                                                 \
    using Plan = prefix##_plan;                                       \
    using Complex = prefix##_complex;                                 \
    static constexpr auto init_threads = prefix##_init_threads;       \
    static constexpr auto threads = prefix##_planner_nthreads;        \
    static constexpr auto set_threads = prefix##_plan_with_nthreads;  \
    static constexpr auto plan_forward = prefix##_plan_many_dft_r2c;  \
    static constexpr auto plan_backward = prefix##_plan_many_dft_c2r; \
    static constexpr auto execute = prefix##_execute;                 \
    static constexpr auto destroy = prefix##_destroy_plan;            \
  };
// NOLINTEND(bugprone-macro-parentheses)

ADJOIN_DETAIL_FFTW(float, fftwf)
ADJOIN_DETAIL_FFTW(double, fftw)

// FFTW makes and destroys plans on one thread at a time.
std::mutex planner;

template <class T>
std::shared_ptr<void> owned(typename Fftw<T>::Plan plan) {
  if (plan == nullptr) return nullptr;
  return {plan, [](typename Fftw<T>::Plan done) {
            const std::scoped_lock lock(planner);
            Fftw<T>::destroy(done);
          }};
}

}  // namespace

// Plans are estimated, since measured ones would take seconds and differ from run to run.
template <std::floating_point T>
void RealFft<T>::plan(Queue& queue, Vec3<int> size, int count, bool reproducible) {
  using Api = Fftw<T>;
  auto* const spectra = reinterpret_cast<typename Api::Complex*>(spectra_.data());
  const auto points = static_cast<int>(grids_.size() / count);
  const auto modes = static_cast<int>(spectra_.size() / count);
  std::unique_lock lock(planner);
  if (Api::init_threads() == 0) throw DeviceError("FFTW could not start its threads");
  const int threads_before = Api::threads();
  Api::set_threads(reproducible ? 1 : queue.info().compute_units);
  const auto there = Api::plan_forward(3, size.components, count, grids_.data(), nullptr, 1, points, spectra, nullptr,
                                       1, modes, FFTW_ESTIMATE);
  const auto back = Api::plan_backward(3, size.components, count, spectra, nullptr, 1, modes, grids_.data(), nullptr, 1,
                                       points, FFTW_ESTIMATE);
  Api::set_threads(threads_before);
  lock.unlock();
  forward_ = owned<T>(there);
  backward_ = owned<T>(back);
  if (!forward_ || !backward_) throw DeviceError("FFTW could not plan a transform");
}

template <std::floating_point T>
void RealFft<T>::forward(Queue& /*queue*/) {
  Fftw<T>::execute(static_cast<typename Fftw<T>::Plan>(forward_.get()));
}

template <std::floating_point T>
void RealFft<T>::backward(Queue& /*queue*/) {
  Fftw<T>::execute(static_cast<typename Fftw<T>::Plan>(backward_.get()));
}

template class RealFft<float>;
template class RealFft<double>;

}  // namespace adjoin::detail
