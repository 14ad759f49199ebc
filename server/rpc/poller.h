// A thread with a completion queue of its own, and the calls that arrive on it. gRPC does its
// network work on whichever poller is waiting, so nothing slow may run here.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/rpc/call.h"
#include "server/rpc/held_sends.h"

namespace tenon {

class Poller final : private Event {
 public:
  Poller(std::unique_ptr<grpc::ServerCompletionQueue> queue, grpc::AsyncGenericService& service,
         const Routes& routes, Backend& backend)
      : queue_(std::move(queue)), service_(service), routes_(routes), backend_(backend) {}
  ~Poller();

  // Once the gRPC server has started.
  void Start();
  // Once it has shut down: waits until every call is gone.
  void Join();

  // For any thread.
  void Post(Call::Task task);
  void AnnouncePhase();
  bool has_inference_calls() const { return inference_calls_ > 0; }

  // For its calls.
  grpc::ServerCompletionQueue& queue() const { return *queue_; }
  grpc::AsyncGenericService& service() const { return service_; }
  const Routes& routes() const { return routes_; }
  Backend& backend() const { return backend_; }
  void Add(Call& call) { calls_.insert(&call); }
  // A call has stopped listening: it has arrived, or the server has shut down.
  void NoteArrival(bool arrived);
  void Remove(Call& call);
  // Flushes the call once no event is left, or a moment has passed.
  void FlushSoon(Call& call) { unflushed_.push_back(&call); }
  void CountInferenceCalls(int change) { inference_calls_ += change; }

 private:
  void Run();
  void ListenUpTo(int calls);
  bool has_unflushed() const { return !unflushed_.empty() || !held_sends_.empty(); }
  void Flush();
  // Runs the posted tasks.
  void Happen(bool ok) override;

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::AsyncGenericService& service_;
  const Routes& routes_;
  Backend& backend_;
  absl::flat_hash_set<Call*> calls_;
  int listening_ = 0;
  bool has_shut_down_ = false;
  std::atomic<int> inference_calls_ = 0;
  std::vector<Call*> unflushed_;
  HeldSends held_sends_;

  std::mutex mutex_;
  std::vector<Call::Task> posted_;  // The alarm is set while there are any.
  std::vector<Call::Task> running_;
  grpc::Alarm alarm_;

  std::thread thread_;
};

}  // namespace tenon
