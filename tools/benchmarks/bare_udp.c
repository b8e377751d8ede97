/* bare_udp pingpong|allreduce|halo PROCESSES ROUNDS: the datagrams of a workload between plain
 * processes, with no QUIC, MPI or simulation. No design with a socket for each rank can be faster. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 256, FAN = 16, SIDE = 4 };
enum kind { UP, DOWN, BORDER, KINDS };

static int sockets[MOST], me, arrived[KINDS];
static struct sockaddr_in addresses[MOST];

static void put(int to, enum kind kind) {
  char datagram[64] = {kind};
  sendto(sockets[me], datagram, sizeof datagram, 0, (struct sockaddr *)&addresses[to], sizeof *addresses);
}

static void get(enum kind kind, int count) {
  unsigned char datagram[64];
  while (arrived[kind] < count) {
    if (recv(sockets[me], datagram, sizeof datagram, 0) <= 0 || datagram[0] >= KINDS) exit(1);
    arrived[datagram[0]]++;
  }
  arrived[kind] -= count;
}

static void allreduce(int size) {
  int first = me * FAN + 1, end = first + FAN < size ? first + FAN : size;
  if (first < end) get(UP, end - first);
  if (me > 0) {
    put((me - 1) / FAN, UP);
    get(DOWN, 1);
  }
  for (int child = first; child < end; child++) put(child, DOWN);
}

static void halo(int size) {
  int steps[] = {1, size - 1, SIDE, size - SIDE};
  for (int i = 0; i < 4; i++) put((me + steps[i]) % size, BORDER);
  get(BORDER, 4);
  allreduce(size);
}

int main(int argc, char **argv) {
  int size = argc == 4 ? atoi(argv[2]) : 0, status, failed = 0;
  if (size < 2 || size > MOST) return 2;
  for (int i = 0; i < size; i++) {
    socklen_t length = sizeof *addresses;
    addresses[i] = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    sockets[i] = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(sockets[i], (struct sockaddr *)&addresses[i], length)) return 1;
    getsockname(sockets[i], (struct sockaddr *)&addresses[i], &length);
  }
  for (me = 0; me < size; me++) {
    if (fork() != 0) continue;
    /* Between two processes, the tree is a ping-pong. */
    for (int round = atoi(argv[3]); round > 0; round--) (strcmp(argv[1], "halo") ? allreduce : halo)(size);
    return 0;
  }
  while (wait(&status) > 0) failed |= status;
  return failed != 0;
}
