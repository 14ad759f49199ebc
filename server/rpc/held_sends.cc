#include "server/rpc/held_sends.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace tenon {
namespace {

thread_local std::vector<int>* held_sockets = nullptr;

}  // namespace

void HeldSends::During(absl::FunctionRef<void()> work) {
  held_sockets = &sockets_;
  work();
  held_sockets = nullptr;
}

void HeldSends::Push() {
  // gRPC has set this already; setting it again flushes. If the socket has been closed meanwhile,
  // the call fails, or harmlessly flushes the next one to have its number.
  const int on = 1;
  for (const int socket : sockets_) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  sockets_.clear();
}

}  // namespace tenon

// The dynamic linker gives gRPC this one in place of the C library's.
extern "C" ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  if (std::vector<int>* const held = tenon::held_sockets) {
    if (std::ranges::count(*held, socket) == 0) held->push_back(socket);
    flags |= MSG_MORE;
  }
  return syscall(SYS_sendmsg, socket, message, flags);
}
