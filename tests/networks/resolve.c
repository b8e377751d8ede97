/* Every rank looks up the name of the last rank's simulated host. */
#include <arpa/inet.h>
#include <mpi.h>
#include <netdb.h>

#include "../support/check.h"

static int is_loopback(const void *address) {
  return ((const struct in_addr *)address)->s_addr == htonl(INADDR_LOOPBACK);
}

int main(int argc, char **argv) {
  char name[MPI_MAX_PROCESSOR_NAME], buffer[1024];
  int size, length, error;
  struct hostent entry, *host;
  struct addrinfo *found;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_processor_name(name, &length);
  MPI_Bcast(name, sizeof name, MPI_CHAR, size - 1, MPI_COMM_WORLD);

  /* With this flag, no name server is asked if the name is not ours. */
  struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
  CHECK(getaddrinfo("no-such-host", NULL, &hints, &found) == EAI_NONAME);
  CHECK(getaddrinfo(name, NULL, &hints, &found) == 0);
  CHECK(is_loopback(&((struct sockaddr_in *)found->ai_addr)->sin_addr));
  freeaddrinfo(found);
  CHECK((host = gethostbyname(name)) && is_loopback(host->h_addr));
  CHECK(gethostbyname_r(name, &entry, buffer, sizeof buffer, &host, &error) == 0);
  CHECK(host && is_loopback(host->h_addr));
  MPI_Finalize();
  return 0;
}
