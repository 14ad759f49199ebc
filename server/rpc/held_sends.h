// gRPC sends each call's answer by itself, and for a small one the packet, with the waking of its
// reader, costs as much as all the rest of the call. gRPC has no option for this and does not tell
// its sockets, so the server wraps sendmsg: while a thread holds its sends, they carry MSG_MORE,
// and the kernel keeps the last, partly filled packet of each connection until it is pushed.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"

namespace tenon {

// For one thread, which must Push before it waits for anything.
class HeldSends {
 public:
  // Holds what this thread sends during `work`.
  void During(absl::FunctionRef<void()> work);
  void Push();
  bool empty() const { return sockets_.empty(); }

 private:
  std::vector<int> sockets_;
};

}  // namespace tenon
