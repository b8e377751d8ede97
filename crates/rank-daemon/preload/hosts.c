/* Programs pass MPI_Get_processor_name's answer around to open sockets of their own. So the name of
 * a simulated host resolves, to the machine on which its first rank really runs. */
#include "real.h"

#include <netdb.h>
#include <netinet/in.h>

/* Mirrors `Locate` in the rank daemon. Nonzero if it wrote the host's address, in numbers. */
typedef int locate_function(const char *host, char (*address)[INET6_ADDRSTRLEN]);

static locate_function *_Atomic locate;

void smpi_attach_hosts(locate_function *attached) { locate = attached; }

#define RESOLVER(type, name, parameters, arguments)                                                \
  type name(const char *host UNPACK parameters) {                                                  \
    char address[INET6_ADDRSTRLEN];                                                                \
    return REAL(name)(host && locate && locate(host, &address) ? address : host UNPACK arguments); \
  }
#define RESULTS struct hostent *entry, char *buffer, size_t size, struct hostent **result, int *error

RESOLVER(int, getaddrinfo, (, const char *service, const struct addrinfo *hints, struct addrinfo **result),
         (, service, hints, result))
RESOLVER(struct hostent *, gethostbyname, (), ())
RESOLVER(struct hostent *, gethostbyname2, (, int family), (, family))
RESOLVER(int, gethostbyname_r, (, RESULTS), (, entry, buffer, size, result, error))
RESOLVER(int, gethostbyname2_r, (, int family, RESULTS), (, family, entry, buffer, size, result, error))
