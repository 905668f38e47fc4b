// Transforms by FFTW.
#include <fftw3.h>
#include <omp.h>
#include <pthread.h>

#include <adjoin/backends/algorithms/fft.hpp>
#include <adjoin/backends/machine/fork.hpp>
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

// FFTW makes and destroys plans on one thread at a time. Its own lock, `fftw_make_planner_thread_safe`, does nothing in
// its OpenMP library, so the application's calls cannot be kept out.
std::mutex planner;

// A fork waits for the planner, or the child could inherit it locked and half updated.
std::unique_lock<std::mutex> lock_planner() {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { planner.lock(); }, [] { planner.unlock(); }, [] { planner.unlock(); });
  return std::unique_lock(planner);
}

// A plan opens its own parallel regions, which in a forked child must not ask for the parent's threads.
template <class T>
void execute(const std::shared_ptr<void>& plan) {
  const int levels = omp_get_max_active_levels();
  if (is_forked_child()) omp_set_max_active_levels(0);
  Fftw<T>::execute(static_cast<typename Fftw<T>::Plan>(plan.get()));
  if (is_forked_child()) omp_set_max_active_levels(levels);
}

template <class T>
std::shared_ptr<void> owned(typename Fftw<T>::Plan plan) {
  if (plan == nullptr) return nullptr;
  return {plan, [](typename Fftw<T>::Plan done) {
            const auto lock = lock_planner();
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
  auto lock = lock_planner();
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
void RealFft<T>::forward(Queue& queue) {
  QueueAccess::require_not_captured(queue);
  execute<T>(forward_);
}

template <std::floating_point T>
void RealFft<T>::backward(Queue& queue) {
  QueueAccess::require_not_captured(queue);
  execute<T>(backward_);
}

template class RealFft<float>;
template class RealFft<double>;

}  // namespace adjoin::detail
