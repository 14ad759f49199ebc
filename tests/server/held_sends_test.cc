#include "server/rpc/held_sends.h"

#include <gtest/gtest.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>

namespace tenon {
namespace {

TEST(HeldSendsTest, BytesWaitInTheKernelUntilPushed) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int sender = socket(AF_INET, SOCK_STREAM, 0);
  ASSERT_EQ(bind(listener, generic, size), 0);
  ASSERT_EQ(listen(listener, 1), 0);
  ASSERT_EQ(getsockname(listener, generic, &size), 0);
  ASSERT_EQ(connect(sender, generic, size), 0);
  const auto send_byte = [&] {
    char byte = 0;
    iovec part = {&byte, 1};
    const msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    EXPECT_EQ(sendmsg(sender, &message, 0), 1);
  };
  const auto unsent = [&] {
    int bytes = -1;
    ioctl(sender, SIOCOUTQNSD, &bytes);
    return bytes;
  };

  HeldSends held;
  // The kernel gives up waiting after 200 ms, which a busy machine may take to get here.
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  held.During(send_byte);
  held.During(send_byte);
  EXPECT_TRUE(unsent() == 2 || std::chrono::steady_clock::now() > patience);
  EXPECT_FALSE(held.empty());
  held.Push();
  EXPECT_EQ(unsent(), 0);
  send_byte();
  EXPECT_EQ(unsent(), 0);
  EXPECT_TRUE(held.empty());
  close(sender);
  close(listener);
}

}  // namespace
}  // namespace tenon
