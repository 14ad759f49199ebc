#include "server/rpc/poller.h"

#include <utility>

namespace tenon {
namespace {

// A burst of more calls than this waits briefly inside gRPC.
constexpr int kListeningCalls = 64;
constexpr std::chrono::microseconds kLongestWaitForFlush(200);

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

void Poller::FlushSoon(Call& call) {
  if (unflushed_.empty()) flush_by_ = Clock::now() + kLongestWaitForFlush;
  unflushed_.push_back(&call);
}

void Poller::Run() {
  for (int i = 0; i < kListeningCalls; ++i) Call::Listen(*this);
  void* tag = nullptr;
  bool ok = false;
  // Some calls are always listening, until the server shuts down.
  while (!calls_.empty()) {
    const gpr_timespec wait =
        unflushed_.empty() ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : gpr_time_0(GPR_CLOCK_MONOTONIC);
    const bool idle = queue_->AsyncNext(&tag, &ok, wait) != grpc::CompletionQueue::GOT_EVENT;
    if (!idle) static_cast<Event*>(tag)->Happen(ok);
    if (!unflushed_.empty() && (idle || Clock::now() >= flush_by_)) {
      for (Call* call : std::exchange(unflushed_, {})) call->Flush();
    }
  }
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
