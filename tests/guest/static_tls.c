/* A library with as much initial-exec thread-local data as a sanitizer has. */
static __thread __attribute__((tls_model("initial-exec"))) char data[300000];

char *thread_data(void) { return data; }
