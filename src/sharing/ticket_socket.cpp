#include "sharing/ticket_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace gpuprep {
namespace {

Descriptor abstract_socket(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  if (made && attach(made.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) made.reset();
  return made;
}

}  // namespace

Descriptor listen_as(const std::string& name) {
  Descriptor listener = abstract_socket(name, bind);
  if (listener && listen(listener.get(), SOMAXCONN) != 0) listener.reset();
  return listener;
}

Descriptor connect_to(const std::string& name) { return abstract_socket(name, connect); }

}  // namespace gpuprep
