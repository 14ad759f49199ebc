#include "server/rpc/poller.h"

#include <sched.h>

#include <utility>

namespace tenon {
namespace {

// A burst of more calls than this waits briefly inside gRPC.
constexpr int kListeningCalls = 64;
constexpr int kCallsReplacedLate = 8;
constexpr std::chrono::microseconds kLongestWaitForFlush(200);

// While runs are queued, a poller waits for one's time slice to end. To interrupt it for each
// packet took up to a quarter of the core. At other times that wait would only add latency.
class Preemption {
 public:
  void Allow(bool allowed) {
    if (!is_ours_to_set_ || allowed == std::exchange(allowed_, allowed)) return;
    const sched_param no_priority = {};
    sched_setscheduler(0, allowed ? SCHED_OTHER : SCHED_BATCH, &no_priority);
  }

 private:
  const bool is_ours_to_set_ = sched_getscheduler(0) == SCHED_OTHER;
  bool allowed_ = true;
};

}  // namespace

Poller::~Poller() {
  queue_->Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
  }
}

void Poller::Start() {
  thread_ = std::thread([this] { Run(); });
}

void Poller::Join() {
  if (thread_.joinable()) thread_.join();
}

void Poller::Post(Call::Task task) {
  std::unique_lock lock(mutex_);
  const bool first = posted_.empty();
  posted_.push_back(std::move(task));
  lock.unlock();
  if (first) alarm_.Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), static_cast<Event*>(this));
}

void Poller::AnnouncePhase() {
  Post([this] {
    for (Call* call : std::vector(calls_.begin(), calls_.end())) call->OnPhaseChange();
  });
}

// While there are plenty, a listening call is replaced only after its answer, which it would delay.
void Poller::NoteArrival(bool arrived) {
  --listening_;
  has_shut_down_ = has_shut_down_ || !arrived;
  ListenUpTo(kListeningCalls - kCallsReplacedLate);
}

void Poller::Remove(Call& call) {
  calls_.erase(&call);
  ListenUpTo(kListeningCalls);
}

void Poller::ListenUpTo(int calls) {
  for (; listening_ < calls && !has_shut_down_; ++listening_) Call::Listen(*this);
}

void Poller::Run() {
  Preemption preemption;
  ListenUpTo(kListeningCalls);
  void* tag = nullptr;
  bool ok = false;
  const auto handle = [&] { static_cast<Event*>(tag)->Happen(ok); };
  Clock::time_point flush_by;
  // Some calls are always listening, until the server shuts down.
  while (!calls_.empty()) {
    const bool must_flush = has_unflushed();
    preemption.Allow(!backend_.scheduler.has_backlog());
    const gpr_timespec wait = (must_flush ? gpr_time_0 : gpr_inf_future)(GPR_CLOCK_MONOTONIC);
    const bool idle = queue_->AsyncNext(&tag, &ok, wait) != grpc::CompletionQueue::GOT_EVENT;
    // A lone call has no answer for its own to share a packet with.
    if (!idle) inference_calls_ > 1 ? held_sends_.During(handle) : handle();
    if (must_flush) {
      if (idle || Clock::now() >= flush_by) Flush();
    } else if (has_unflushed()) {
      flush_by = Clock::now() + kLongestWaitForFlush;
    }
  }
  held_sends_.Push();
}

void Poller::Flush() {
  held_sends_.Push();
  for (Call* call : std::exchange(unflushed_, {})) call->Flush();
}

void Poller::Happen(bool) {
  {
    const std::lock_guard lock(mutex_);
    running_.swap(posted_);
  }
  for (Call::Task& task : running_) task();
  running_.clear();
}

}  // namespace tenon
