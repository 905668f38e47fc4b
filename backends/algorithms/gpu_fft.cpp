// Transforms by cuFFT or hipFFT, which differ only in their prefix.
#include <adjoin/backends/algorithms/fft.hpp>
#include <adjoin/backends/machine/gpu/vendor.hpp>

#if ADJOIN_BACKEND_CUDA
#include <cufft.h>
#define ADJOIN_DETAIL_FFT(name) cufft##name
#define ADJOIN_DETAIL_FFT_CONSTANT(name) CUFFT_##name
#elif ADJOIN_DETAIL_HAS_HIPFFT
#include <hipfft/hipfft.h>
#define ADJOIN_DETAIL_FFT(name) hipfft##name
#define ADJOIN_DETAIL_FFT_CONSTANT(name) HIPFFT_##name
#endif

namespace adjoin::detail {

#ifdef ADJOIN_DETAIL_FFT

namespace {

using Plan = ADJOIN_DETAIL_FFT(Handle);

void check(ADJOIN_DETAIL_FFT(Result) status, const char* action) {
  if (status == ADJOIN_DETAIL_FFT_CONSTANT(SUCCESS)) return;
  const std::string cause = status == ADJOIN_DETAIL_FFT_CONSTANT(ALLOC_FAILED) ? "there is no room on the device"
                                                                               : "error " + std::to_string(status);
  throw DeviceError(std::string("the FFT library failed at ") + action + ": " + cause);
}

std::shared_ptr<void> make_plan(int device, Vec3<int> size, int count, ADJOIN_DETAIL_FFT(Type) type) {
  const gpu::DeviceScope scope(device);
  Plan plan{};
  check(ADJOIN_DETAIL_FFT(PlanMany)(&plan, 3, size.components, nullptr, 1, 0, nullptr, 1, 0, type, count), "planning");
  return {new Plan(plan), [device](Plan* done) {
            gpu::release_on(device, [&] { static_cast<void>(ADJOIN_DETAIL_FFT(Destroy)(*done)); });
            delete done;
          }};
}

Plan on_queue(const std::shared_ptr<void>& owner, const Queue& queue) {
  const Plan plan = *static_cast<Plan*>(owner.get());
  check(ADJOIN_DETAIL_FFT(SetStream)(plan, static_cast<gpu::StreamHandle>(queue.native_stream())), "choosing a stream");
  return plan;
}

auto* as_complex(Vec<float, 2>* data) { return reinterpret_cast<ADJOIN_DETAIL_FFT(Complex)*>(data); }
auto* as_complex(Vec<double, 2>* data) { return reinterpret_cast<ADJOIN_DETAIL_FFT(DoubleComplex)*>(data); }

}  // namespace

template <std::floating_point T>
void RealFft<T>::plan(Queue& queue, Vec3<int> size, int count, bool /*reproducible*/) {
  constexpr bool single = std::same_as<T, float>;
  forward_ = make_plan(queue.device(), size, count,
                       single ? ADJOIN_DETAIL_FFT_CONSTANT(R2C) : ADJOIN_DETAIL_FFT_CONSTANT(D2Z));
  backward_ = make_plan(queue.device(), size, count,
                        single ? ADJOIN_DETAIL_FFT_CONSTANT(C2R) : ADJOIN_DETAIL_FFT_CONSTANT(Z2D));
}

template <std::floating_point T>
void RealFft<T>::forward(Queue& queue) {
  const gpu::DeviceScope scope(queue.device());
  const Plan plan = on_queue(forward_, queue);
  if constexpr (std::same_as<T, float>)
    check(ADJOIN_DETAIL_FFT(ExecR2C)(plan, grids_.data(), as_complex(spectra_.data())), "a transform");
  else
    check(ADJOIN_DETAIL_FFT(ExecD2Z)(plan, grids_.data(), as_complex(spectra_.data())), "a transform");
}

template <std::floating_point T>
void RealFft<T>::backward(Queue& queue) {
  const gpu::DeviceScope scope(queue.device());
  const Plan plan = on_queue(backward_, queue);
  if constexpr (std::same_as<T, float>)
    check(ADJOIN_DETAIL_FFT(ExecC2R)(plan, as_complex(spectra_.data()), grids_.data()), "a transform");
  else
    check(ADJOIN_DETAIL_FFT(ExecZ2D)(plan, as_complex(spectra_.data()), grids_.data()), "a transform");
}

#else

namespace {

[[noreturn]] void refuse() {
  throw DeviceError("particle mesh Ewald needs hipFFT, which was not found when Adjoin was configured");
}

}  // namespace

template <std::floating_point T>
void RealFft<T>::plan(Queue& /*queue*/, Vec3<int> /*size*/, int /*count*/, bool /*reproducible*/) {
  refuse();
}

template <std::floating_point T>
void RealFft<T>::forward(Queue& /*queue*/) {
  refuse();
}

template <std::floating_point T>
void RealFft<T>::backward(Queue& /*queue*/) {
  refuse();
}

#endif

template class RealFft<float>;
template class RealFft<double>;

}  // namespace adjoin::detail
