/* Notes where the program's own sockets lead. If one rank reaches an address that another serves,
 * they exchange data that is not simulated, and the launcher says so. */
#include "real.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* One address in common is enough for the warning, so the first few will do. */
#define REMEMBERED 64

/* Mirrors `Addresses` in the rank daemon. Each is a hash; 0 marks a free place. */
struct addresses {
  _Atomic uint64_t served[REMEMBERED], reached[REMEMBERED];
};

struct addresses smpi_socket_addresses;

static int type_of(int fd) {
  int type = 0;
  getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  return type;
}

/* A server often listens on every interface, so only the port or the path counts. */
static uint64_t hash(int type, const struct sockaddr *address, socklen_t length) {
  if (address->sa_family == AF_INET || address->sa_family == AF_INET6)
    return (uint64_t)type << 16 | ((const struct sockaddr_in *)address)->sin_port;
  if (address->sa_family != AF_UNIX) return 0;
  const char *path = ((const struct sockaddr_un *)address)->sun_path;
  uint64_t sum = 0;
  /* An abstract name starts with a zero byte, and ends only at its length. */
  for (size_t i = 0; offsetof(struct sockaddr_un, sun_path) + i < length && (path[i] || !path[0]); i++)
    sum = sum * 1000003 + (unsigned char)path[i];
  return sum;
}

static void note(_Atomic uint64_t *set, uint64_t address) {
  for (int i = 0; address && i < REMEMBERED; i++) {
    uint64_t found = 0;
    if (atomic_compare_exchange_strong(&set[i], &found, address) || found == address) return;
  }
}

static void note_served(int fd) {
  struct sockaddr_storage address;
  socklen_t length = sizeof address;
  if (getsockname(fd, (struct sockaddr *)&address, &length) == 0)
    note(smpi_socket_addresses.served, hash(type_of(fd), (struct sockaddr *)&address, length));
}

int accept(int fd, __SOCKADDR_ARG peer, socklen_t *restrict length) {
  int connection = REAL(accept)(fd, peer, length);
  if (connection >= 0) note_served(fd);
  return connection;
}

int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *restrict length, int flags) {
  int connection = REAL(accept4)(fd, peer, length, flags);
  if (connection >= 0) note_served(fd);
  return connection;
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length) {
  int result = REAL(bind)(fd, address, length);
  if (result == 0 && type_of(fd) == SOCK_DGRAM) note_served(fd);
  return result;
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length) {
  int result = REAL(connect)(fd, address, length);
  if (result == 0 || errno == EINPROGRESS) note(smpi_socket_addresses.reached, hash(type_of(fd), address.__sockaddr__, length));
  return result;
}

ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG address, socklen_t length) {
  ssize_t sent = REAL(sendto)(fd, data, size, flags, address, length);
  if (sent > 0 && address.__sockaddr__ && length) note(smpi_socket_addresses.reached, hash(SOCK_DGRAM, address.__sockaddr__, length));
  return sent;
}

/* The socket only brings two ranks together for MPI_Comm_join. Its place gets a value that no
 * address has. */
void smpi_forget_socket(int fd) {
  struct sockaddr_storage address;
  socklen_t length = sizeof address;
  if (getpeername(fd, (struct sockaddr *)&address, &length) != 0) return;
  uint64_t peer = hash(type_of(fd), (struct sockaddr *)&address, length);
  for (int i = 0; peer && i < REMEMBERED; i++)
    atomic_compare_exchange_strong(&smpi_socket_addresses.reached[i], &(uint64_t){peer}, UINT64_MAX);
}
