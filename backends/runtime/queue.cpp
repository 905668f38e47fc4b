// The state of a queue: its stream, its workspaces and its channel for faults.
#include <fmt/format.h>

#include <adjoin/backends/machine/fork.hpp>
#include <adjoin/backends/runtime/capture.hpp>
#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/backends/runtime/queue.hpp>
#include <array>
#include <cstdio>
#include <utility>

namespace adjoin {
namespace {

std::string describe(const detail::FaultRecord::Report& record) {
  const auto& [first, second, third] = record.numbers;
  return fmt::format("{}: {}", record.source, fmt::format(fmt::runtime(record.fault->message), first, second, third));
}

std::shared_ptr<detail::runtime::Stream> open(const QueueOptions& options) {
  detail::require_device(options.device == QueueOptions::default_device ? 0 : options.device);
  return detail::runtime::open(options.device, static_cast<int>(options.priority));
}

}  // namespace

struct Queue::State {
  struct Buffer {
    detail::native::Handle data;
    Index bytes = 0;
  };

  std::shared_ptr<detail::runtime::Stream> stream;
  DeviceInfo info;
  detail::native::Handle record_memory;
  detail::native::Handle channel_memory;
  std::array<Buffer, static_cast<std::size_t>(detail::Workspace::count)> workspaces;

  explicit State(std::shared_ptr<detail::runtime::Stream> opened)
      : stream(std::move(opened)),
        info(device_info(stream->device)),
        record_memory(detail::allocate_pinned(sizeof(detail::FaultRecord))),
        channel_memory(detail::allocate(*stream, sizeof(detail::FaultChannel))) {
    detail::watch_for_forks();
    if (!on_gpu) info.compute_units = stream->concurrency;
    reset_faults();
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  // A destructor cannot throw, and a fault must not pass unseen.
  ~State() {
    if (on_gpu && detail::is_forked_child()) return;
    try {
      detail::runtime::fence(*stream);
      if (record().first.fault != nullptr) throw Error(describe(first_report()));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "adjoin: a queue was destroyed with an error that nobody had seen: %s\n", error.what());
    }
  }

  [[nodiscard]] detail::FaultRecord& record() const { return *static_cast<detail::FaultRecord*>(record_memory.get()); }

  // The stream must be idle.
  [[nodiscard]] detail::FaultRecord::Report first_report() const {
    detail::GreatestReport greatest{};
    detail::runtime::copy(*stream, &greatest, &static_cast<detail::FaultChannel*>(channel_memory.get())->greatest,
                          sizeof(greatest), detail::runtime::Direction::to_host);
    detail::runtime::fence(*stream);
    auto report = record().first;
    if (greatest.fault == report.fault && greatest.source == reinterpret_cast<std::uintptr_t>(report.source))
      report.numbers[0] = greatest.number;
    return report;
  }

  void reset_faults() const {
    record() = {};
    const detail::FaultChannel channel{
        .sink = {}, .claimed = 0, .high_water_mark = 0, .record = &record(), .greatest = {}};
    detail::runtime::copy(*stream, channel_memory.get(), &channel, sizeof(channel),
                          detail::runtime::Direction::to_device);
    detail::runtime::fence(*stream);
  }
};

void Event::wait() const {
  if (handle_) detail::native::wait_on_host(handle_.get());
}

bool Event::done() const { return !handle_ || detail::native::is_done(handle_.get()); }

Queue::Queue() : Queue(QueueOptions{}) {}
Queue::Queue(const QueueOptions& options) : Queue(open(options)) {}
Queue::Queue(std::shared_ptr<detail::runtime::Stream> stream) : state_(std::make_shared<State>(std::move(stream))) {}

void Queue::synchronize() {
  detail::runtime::fence(detail::QueueAccess::stream(*this));
  if (state_->record().first.fault == nullptr) return;
  const auto record = state_->first_report();
  state_->reset_faults();
  record.fault->raise(describe(record));
}

Event Queue::record() {
  Event event;
  record(event);
  return event;
}

void Queue::record(Event& event) {  // NOLINT(readability-make-member-function-const): it adds work.
  // A copy of the event keeps the point that it had.
  if (event.handle_.use_count() != 1 || event.device_ != device()) {
    event.handle_ = detail::native::create_event(device());
    event.device_ = device();
  }
  detail::native::record(event.handle_.get(), native_stream());
}

void Queue::wait(const Event& event) {  // NOLINT(readability-make-member-function-const): it adds work.
  if (event.handle_) detail::native::wait_on_stream(native_stream(), event.handle_.get());
}

int Queue::device() const { return state_->stream->device; }
const DeviceInfo& Queue::info() const { return state_->info; }
void* Queue::native_stream() const { return detail::QueueAccess::stream(*this).native; }

namespace detail {

Queue QueueAccess::from(std::shared_ptr<runtime::Stream> stream) { return Queue(std::move(stream)); }

const runtime::Stream& QueueAccess::launch_stream(const Queue& queue) { return *queue.state_->stream; }

const runtime::Stream& QueueAccess::stream(const Queue& queue) {
  require_not_captured(queue);
  return launch_stream(queue);
}

void QueueAccess::require_not_captured(const Queue& queue) {
  if (launch_stream(queue).capture == nullptr) return;
  throw ArgumentError(
      "adjoin::Replay: only launch, forward, fill, clear and copies on the device can be captured; this call waits for "
      "the queue, allocates memory or works on the host, so make it before or after the replay");
}

void QueueAccess::copy(Queue& queue, void* to, const void* from, std::size_t bytes, runtime::Direction direction) {
  const runtime::Stream& on = direction == runtime::Direction::on_device ? launch_stream(queue) : stream(queue);
  const auto step = [=, &on] { runtime::copy(on, to, from, bytes, direction); };
  if (on.capture == nullptr) return step();
  on.capture->steps.emplace_back(step);
}

void QueueAccess::clear(Queue& queue, void* data, std::size_t bytes) {
  const runtime::Stream& on = launch_stream(queue);
  const auto step = [=, &on] { native::clear(on.native, data, bytes); };
  if (on.capture == nullptr) return step();
  on.capture->steps.emplace_back(step);
}

void QueueAccess::require_not_lent(const Queue& queue, const char* operation) {
  if (launch_stream(queue).lent != &queue) return;
  throw DerivativeError(std::string(operation) +
                        ": a program used the queue that is differentiating it, so no derivative would pass; use the "
                        "queue that the program is given, or its unrecorded()");
}

FaultChannel* QueueAccess::faults(const Queue& queue) {
  return static_cast<FaultChannel*>(queue.state_->channel_memory.get());
}

int QueueAccess::take_high_water_mark(Queue& queue) {
  runtime::fence(stream(queue));
  if (!std::exchange(queue.state_->record().mark_raised, false)) return 0;
  int level = 0;
  runtime::copy(stream(queue), &level, &faults(queue)->high_water_mark, sizeof(level), runtime::Direction::to_host);
  native::clear(queue.native_stream(), &faults(queue)->high_water_mark, sizeof(level));
  // Items that raise the mark also note their needs, which must not reach the message of a later launch.
  if (queue.state_->record().first.fault == nullptr)
    native::clear(queue.native_stream(), &faults(queue)->greatest, sizeof(GreatestReport));
  runtime::fence(stream(queue));
  return level;
}

std::byte* QueueAccess::workspace(Queue& queue, Workspace which, Index bytes) {
  require_not_captured(queue);
  return launch_workspace(queue, which, bytes);
}

std::byte* QueueAccess::launch_workspace(Queue& queue, Workspace which, Index bytes) {
  auto& buffer = queue.state_->workspaces.at(static_cast<std::size_t>(which));
  if (bytes > buffer.bytes) {
    buffer = {};
    buffer = {allocate(launch_stream(queue), bytes), bytes};
  }
  if (runtime::Capture* const capture = launch_stream(queue).capture) capture->workspaces.push_back(buffer.data);
  return static_cast<std::byte*>(buffer.data.get());
}

}  // namespace detail
}  // namespace adjoin
