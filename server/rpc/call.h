// One gRPC call, as a stream of raw messages each way; a Handler gives them their meaning.
//
// A call belongs to one Poller, and everything here but Resume happens on that poller's thread. So
// neither calls nor handlers have locks. A call deletes itself once nothing more can happen to it.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "server/rpc/backend.h"

namespace tenon {

class Call;
class Poller;

class Handler {
 public:
  virtual ~Handler() = default;

  // Asked whenever something has happened and no message is being read.
  virtual bool WantsMessage() const = 0;
  virtual void OnMessage(grpc::ByteBuffer message) = 0;
  // The client will send no more.
  virtual void OnEndOfMessages() = 0;
  // The call is over: it has finished, its client has gone or its deadline has passed.
  virtual void OnClose() {}
  virtual void OnPhaseChange() {}
};

struct Route {
  enum Kind : uint8_t {
    kProbe,  // Needs no token.
    kQuery,
    kInference,  // Refused by a server that is stopping, and waited for if accepted before.
  };

  Kind kind = kQuery;
  std::function<std::unique_ptr<Handler>(Call&)> make_handler;
};

// By the method's path.
using Routes = absl::flat_hash_map<std::string, Route>;

// What a completion queue's tag points to.
class Event {
 public:
  virtual void Happen(bool ok) = 0;

 protected:
  ~Event() = default;
};

class Call {
 public:
  using Task = absl::AnyInvocable<void()>;

  // Runs a task at its time, unless cancelled first. It deletes itself in both cases.
  class Timer final : public Event {
   public:
    void Cancel();

   private:
    friend class Call;
    Timer(Call& call, Task task) : call_(call), task_(std::move(task)) {}
    void Happen(bool ok) override;

    Call& call_;
    Task task_;
    grpc::Alarm alarm_;
  };

  // Waits for the next call to arrive at `poller`.
  static void Listen(Poller& poller);

  Backend& backend() const;
  // Empty if the client sent none.
  absl::string_view Metadata(const char* key) const;
  Clock::time_point deadline() const;
  std::string peer() const { return context_.peer(); }

  // Messages go out in order, and then the status. Both do nothing once the call is over.
  void Write(grpc::ByteBuffer message);
  void Finish(const absl::Status& status);
  bool is_over() const { return status_.has_value() || cancelled_; }
  size_t unsent_messages() const { return outbox_.size() - sent_; }
  size_t unsent_bytes() const { return unsent_bytes_; }

  // Keeps the call and its handler alive for one Resume, which any thread may call.
  void Hold() { ++holds_; }
  void Resume(Task task);
  // Gives up a hold whose Resume will not come.
  void Unhold() { --holds_; }
  // Runs `work` on `pool`, and then `then` back here.
  void Offload(ThreadPool& pool, Task work, Task then);
  Timer* At(Clock::time_point time, Task task);

  // For its poller.
  void OnPhaseChange();
  void Flush();

 private:
  template <void (Call::*kMethod)(bool)>
  struct Tag final : Event {
    explicit Tag(Call* owner) : call(owner) {}
    void Happen(bool ok) override {
      (call->*kMethod)(ok);
      call->Release();
    }
    Call* call;
  };

  explicit Call(Poller& poller) : poller_(poller) {}

  void OnArrival(bool ok);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  void OnDone(bool ok);
  absl::Status Admit();
  absl::Status CheckToken() const;
  // Ends a hold, starts whatever can start, and deletes the call if nothing holds it.
  void Release();
  void StartWrite();
  Event* Held(Event& event);

  Poller& poller_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  const Route* route_ = nullptr;
  std::unique_ptr<Handler> handler_;

  grpc::ByteBuffer incoming_;
  std::vector<grpc::ByteBuffer> outbox_;
  size_t sent_ = 0;  // How many at the front of the outbox have gone.
  size_t unsent_bytes_ = 0;
  std::optional<grpc::Status> status_;

  int holds_ = 0;
  bool can_read_ = false;
  bool reading_ = false;
  bool writing_ = false;
  // While more requests may be at hand, answers wait for a flush, so that they go out together.
  bool awaits_flush_ = false;
  bool flushing_ = false;
  bool has_written_ = false;
  bool closed_ = false;  // Nothing more can be written.
  bool cancelled_ = false;

  Tag<&Call::OnArrival> arrival_{this};
  Tag<&Call::OnRead> read_{this};
  Tag<&Call::OnWritten> written_{this};
  Tag<&Call::OnDone> done_{this};
};

}  // namespace tenon
