// A gRPC server that only moves bytes: a call to "/N" is answered with N of them, whatever it sent.
// No server on this gRPC can do less. Usage: bare_grpc HOST:PORT MOST_BYTES
#include <absl/synchronization/mutex.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>

#include <cstdint>
#include <string>

namespace {

struct Shared {
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  grpc::Slice bytes;
};

class Exchange {
 public:
  explicit Exchange(Shared& shared) : shared_(shared) {
    shared.service.RequestCall(&context_, &stream_, shared.queue.get(), shared.queue.get(), this);
  }

  void Advance() {
    if (stage_ == Stage::kAwaited) {
      new Exchange(shared_);
      stage_ = Stage::kReading;
      stream_.Read(&request_, this);
    } else if (stage_ == Stage::kReading) {
      const grpc::Slice reply = shared_.bytes.sub(0, std::stoul(context_.method().substr(1)));
      stage_ = Stage::kWriting;
      request_.Clear();
      stream_.WriteAndFinish({&reply, 1}, {}, grpc::Status::OK, this);
    } else {
      delete this;
    }
  }

 private:
  enum class Stage : uint8_t { kAwaited, kReading, kWriting };

  Shared& shared_;
  Stage stage_ = Stage::kAwaited;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer request_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  // As in Tenon: otherwise each of gRPC's locks is slow, and each large message faults its pages
  // in.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Shared shared = {.bytes = std::string(std::stoul(argv[2]), 'x')};
  grpc::ServerBuilder builder;
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials())
      .SetMaxReceiveMessageSize(-1)
      .RegisterAsyncGenericService(&shared.service)
      .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  shared.queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  for (int i = 0; i < 64; ++i) new Exchange(shared);
  void* tag = nullptr;
  for (bool ok = false; shared.queue->Next(&tag, &ok);) static_cast<Exchange*>(tag)->Advance();
}
