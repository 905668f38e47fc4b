// Binds what works on the caller's arrays, which come by DLPack: models, scatter and gather.
#include "bindings.hpp"
#include "model.hpp"
#include "segments.hpp"

namespace adjoin::python {
namespace {

using AnyArray = nb::ndarray<nb::ro>;
using Address = std::optional<std::uintptr_t>;

Number number_in(const AnyArray& array) {
  const auto [code, bits, lanes] = array.dtype();
  const auto is = [&, kind = static_cast<nb::dlpack::dtype_code>(code), width = bits](auto wanted, int wanted_width) {
    return kind == wanted && width == wanted_width;
  };
  using enum nb::dlpack::dtype_code;
  if (is(Float, 16)) return Number::float16;
  if (is(Bfloat, 16)) return Number::bfloat16;
  if (is(Float, 32)) return Number::float32;
  if (is(Float, 64)) return Number::float64;
  if (is(Int, 32)) return Number::int32;
  return is(Int, 64) ? Number::int64 : Number::other;
}

// Keeps the arrays of one call alive. The Python half has checked them, and says more of what is wrong.
class Borrowed {
 public:
  Buffer operator()(nb::handle object) {
    if (object.is_none()) return {};
    const AnyArray& array = arrays_.emplace_back(nb::cast<AnyArray>(object, false));
    const bool is_on_host =
        array.device_type() == nb::device::cpu::value || array.device_type() == nb::device::cuda_host::value;
    if (!is_on_host && !on_gpu) throw ArgumentError("an array is on a GPU, and this build is for the CPU");
    std::int64_t dense = 1;
    for (std::size_t d = array.ndim(); d-- > 0 && array.size() > 0;
         dense *= static_cast<std::int64_t>(array.shape(d))) {
      if (array.shape(d) > 1 && array.stride(d) != dense) throw ArgumentError("an array is not contiguous");
    }
    return {const_cast<void*>(array.data()), static_cast<Index>(array.nbytes()), number_in(array), is_on_host};
  }

 private:
  std::vector<AnyArray> arrays_;
};

CallersStream stream_at(Address address) {
  return address ? CallersStream(std::bit_cast<void*>(*address)) : std::nullopt;
}

// The operands are the box, and then the point, the slopes and the directions, with two arrays for each.
void run_model(Model& model, Index frames, const nb::list& results, const nb::list& operands, Address stream) {
  if (frames < 0 || results.size() > 4 || operands.size() < 5 || operands.size() % 2 == 0)
    throw ArgumentError("the operands of a model are malformed");
  Borrowed borrow;
  const auto pair_at = [&](std::size_t k) { return Pair{borrow(operands[k]), borrow(operands[k + 1])}; };
  Arguments given{.frames = frames,
                  .boxes = borrow(operands[0]),
                  .point = pair_at(1),
                  .slopes = pair_at(3),
                  .directions = {},
                  .results = {},
                  .has_slopes = !operands[3].is_none() || !operands[4].is_none(),
                  .stream = stream_at(stream),
                  .poll = [poll = std::make_shared<SignalPoll>()] { (*poll)(); }};
  for (std::size_t k = 5; k < operands.size(); k += 2) given.directions.push_back(pair_at(k));
  for (std::size_t k = 0; k < results.size(); ++k) given.results[k] = borrow(results[k]);
  const nb::gil_scoped_release unlocked;
  model.run(given);
}

std::unique_ptr<Model> batch_of(const std::vector<std::pair<SharedSystem, Reals>>& given, bool is_single, int device) {
  std::vector<Entry> entries;
  for (const auto& [system, boxes] : given) entries.push_back({system, elements_of<molecular::Box>(boxes)});
  const nb::gil_scoped_release unlocked;
  return model_of(entries, {is_single, device, false});
}

// nanobind needs a whole type to bind.
struct PlanHandle {
  std::shared_ptr<const Plan> plan;
};

PlanHandle plan_on(Device& device, nb::handle indices, Index rows, Index size, Address stream) {
  Borrowed borrow;
  const RowIndices given{rows, size, borrow(indices), nullptr};
  const nb::gil_scoped_release unlocked;
  Call call(device, stream_at(stream));
  return {make_plan(call, given)};
}

void move_rows_on(Device& device, RowOperation operation, nb::handle result, nb::handle source, nb::handle indices,
                  const std::array<Index, 3>& sizes, Address stream) {
  const auto [rows, size, columns] = sizes;
  Borrowed borrow;
  const bool is_planned = nb::isinstance<PlanHandle>(indices);
  const RowIndices given{rows, size, is_planned ? Buffer{} : borrow(indices),
                         is_planned ? nb::cast<const PlanHandle&>(indices).plan.get() : nullptr};
  const Buffer to = borrow(result);
  const Buffer from = borrow(source);
  const nb::gil_scoped_release unlocked;
  Call call(device, stream_at(stream));
  move_rows(call, operation, to, from, columns, given);
  call.finish();
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<Model>(module, "Model").def("run", run_model, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("model_of", [](const SharedSystem& system, bool is_single, int device, bool deterministic) {
    return model_of(system, {is_single, device, deterministic});
  });
  module.def("batch_of", batch_of);
  using enum RowOperation;
  nb::enum_<RowOperation>(module, "RowOperation")
      .value("gather", gather)
      .value("sum", sum)
      .value("mean", mean)
      .value("min", min)
      .value("max", max);
  const nb::class_<PlanHandle> plan(module, "Plan");
  nb::class_<Device>(module, "Device")
      .def(nb::init<int>())
      .def("plan", plan_on, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("move_rows", move_rows_on, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace adjoin::python
