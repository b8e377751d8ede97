/* Measures a cluster for `smpi calibrate`. Build it with the MPI that your programs use, and run it
 * on two or more nodes, with as many ranks on each as your jobs have:
 *
 *     mpicc -O2 probe.c -o probe
 *     mpiexec ./probe > probe.txt
 *     smpi calibrate -o cluster.toml probe.txt
 *
 * It ends within a minute, or within about SECONDS as `./probe SECONDS`. On one node it measures
 * only that node. Rank 0 leads: it orders each test, times it, and prints the result. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200112L
#endif
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The CPU time of a sparse matrix's products with a vector. Its indirect loads and ordered sums
 * leave a compiler little to vectorise, so flags other than -O0 change it little. It returns the best
 * of all calls so far, since a core can be slow for a while. */
static double kernel_seconds(void) {
  enum { ROWS = 2048, PER_ROW = 8, PRODUCTS = 200, TRIALS = 20 };
  static double value[ROWS * PER_ROW], vector[2][ROWS];
  static unsigned column[ROWS * PER_ROW];
  static volatile double sink;
  static double best = 1e9;
  for (unsigned i = 0; i < ROWS * PER_ROW; i++) {
    column[i] = (i * 2654435761u >> 8) % ROWS;
    value[i] = 1.0 / PER_ROW;
    vector[0][i % ROWS] = 1 + i % 7;
  }
  for (int trial = 0; trial < TRIALS; trial++) {
    clock_t start = clock();
    for (int product = 0; product < PRODUCTS; product++)
      for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int i = row * PER_ROW; i < (row + 1) * PER_ROW; i++)
          sum += value[i] * vector[product % 2][column[i]];
        vector[1 - product % 2][row] = sum;
      }
    sink = sink + vector[0][trial];
    double spent = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (spent < best) best = spent;
  }
  return best;
}

#ifdef KERNEL_ONLY /* `smpi calibrate` builds this part, to compare its own machine. */
int main(void) {
  for (int i = 0; i < 15; i++) kernel_seconds();
  return printf("%e\n", kernel_seconds()) < 0;
}
#else
#include <mpi.h>

enum { MAX_BYTES = 4 << 20, INBOX_BYTES = 4 * MAX_BYTES, MAX_WINDOW = 1024, MAX_SAMPLES = 101 };
enum { ORDER_TAG, SIGNAL_TAG, DATA_TAG };
enum { NETWORK, NODE };
enum { PINGPONG, OVERHEAD, UNMATCHED, UNATTENDED, STREAM, EXCHANGE, LATE_EXCHANGE, REST, STOP };

/* Pairs of ranks, across two nodes or within one. Rank 0 is the first of the first pair. */
typedef struct {
  const char *name;
  int pairs, *first, *second;
  int partner, is_first; /* of this rank */
  MPI_Comm firsts;
} Channel;

typedef struct {
  int test, channel, pairs, bytes, messages, samples, pause_us;
} Order;
enum { ORDER_INTS = sizeof(Order) / sizeof(int) };

static Channel channels[2];
static char *outbox, *inbox;
static MPI_Request requests[2 * MAX_WINDOW];
static MPI_Status statuses[2 * MAX_WINDOW];
static int lines_printed;

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

static int compare(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median(double *values, int count) {
  qsort(values, (size_t)count, sizeof *values, compare);
  return values[(count - 1) / 2];
}

static void *allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (!memory) {
    fputs("probe: out of memory\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
  }
  return memory;
}

static void report(const char *format, ...) {
  char line[256];
  va_list values;
  va_start(values, format);
  vsnprintf(line, sizeof line, format, values);
  va_end(values);
  printf("smpi-probe %s\n", line);
  fflush(stdout);
  lines_printed++;
}

static void nap(int microseconds) {
  struct timespec time;
  time.tv_sec = microseconds / 1000000;
  time.tv_nsec = microseconds % 1000000 * 1000L;
  nanosleep(&time, NULL);
}

/* Unlike a nap, it keeps the core awake and its caches warm. */
static void spin(int microseconds) {
  double end = MPI_Wtime() + microseconds * 1e-6;
  while (MPI_Wtime() < end) continue;
}

static void signal_to(int rank) { MPI_Send(outbox, 0, MPI_BYTE, rank, SIGNAL_TAG, MPI_COMM_WORLD); }

static void await_signal(int rank) {
  MPI_Recv(outbox, 0, MPI_BYTE, rank, SIGNAL_TAG, MPI_COMM_WORLD, statuses);
}

static void send_data(int rank, int bytes) {
  MPI_Send(inbox, bytes, MPI_BYTE, rank, DATA_TAG, MPI_COMM_WORLD);
}

static void receive_data(int rank, int bytes) {
  MPI_Recv(inbox, bytes, MPI_BYTE, rank, DATA_TAG, MPI_COMM_WORLD, statuses);
}

/* These two append to `requests`, and return the new count. */
static int post_sends(const Order *order, int rank, int posted) {
  for (int i = 0; i < order->messages; i++)
    MPI_Isend(outbox, order->bytes, MPI_BYTE, rank, DATA_TAG, MPI_COMM_WORLD, &requests[posted++]);
  return posted;
}

static int post_receives(const Order *order, int rank, int posted) {
  for (int i = 0; i < order->messages; i++)
    MPI_Irecv(inbox + (size_t)i * (size_t)order->bytes, order->bytes, MPI_BYTE, rank, DATA_TAG,
              MPI_COMM_WORLD, &requests[posted++]);
  return posted;
}

/* ---- The tests. Both ranks of a pair run each, and the first one's result counts. ---- */

/* The time one way. The pause lets a traffic shaper recover, so that the link is idle. */
static double pingpong(const Order *order, const Channel *channel) {
  if (channel->is_first) spin(order->pause_us);
  double start = MPI_Wtime();
  for (int i = 0; i < order->messages; i++) {
    if (channel->is_first) send_data(channel->partner, order->bytes);
    receive_data(channel->partner, order->bytes);
    if (!channel->is_first) send_data(channel->partner, order->bytes);
  }
  return (MPI_Wtime() - start) / (2 * order->messages);
}

/* The time in a send, and in the receive of a reply that has arrived during the pause. */
static double overhead(const Order *order, const Channel *channel, double *receiving) {
  if (!channel->is_first) return pingpong(order, channel);
  double before = MPI_Wtime(), start = MPI_Wtime(), reading = start - before;
  send_data(channel->partner, order->bytes);
  double sending = MPI_Wtime() - start;
  spin(order->pause_us);
  start = MPI_Wtime();
  receive_data(channel->partner, order->bytes);
  *receiving = MPI_Wtime() - start - reading;
  return sending - reading;
}

/* 1 if a send completes with no receive posted. The receive follows anyway, so nothing hangs. */
static double unmatched(const Order *order, const Channel *channel) {
  int done = 0;
  if (!channel->is_first) {
    await_signal(channel->partner);
    signal_to(channel->partner);
    await_signal(channel->partner);
    receive_data(channel->partner, order->bytes);
    return 0;
  }
  post_sends(order, channel->partner, 0);
  /* This round trip travels behind the message, so an eager one has left by its end. */
  signal_to(channel->partner);
  await_signal(channel->partner);
  for (int poll = 0; poll < 10 && !done; poll++) {
    spin(order->pause_us);
    MPI_Test(requests, &done, statuses);
  }
  signal_to(channel->partner);
  MPI_Wait(requests, statuses);
  return done;
}

/* The time to receive from a sender that leaves MPI for the pause. */
static double unattended(const Order *order, const Channel *channel) {
  if (channel->is_first) {
    await_signal(channel->partner);
    double start = MPI_Wtime();
    receive_data(channel->partner, order->bytes);
    return MPI_Wtime() - start;
  }
  signal_to(channel->partner);
  post_sends(order, channel->partner, 0);
  nap(order->pause_us);
  MPI_Wait(requests, statuses);
  return 0;
}

/* The slowest pair's time for a window of messages and its acknowledgement. In an exchange both
 * ranks send. They post their sends first, so that no handshake gets behind data. In a late
 * exchange the second rank answers the first one's handshake before it starts its own. */
static double window(const Order *order, const Channel *channel) {
  int partner = channel->partner, posted = 0, done;
  if (!channel->is_first) {
    if (order->test == STREAM) posted = post_receives(order, partner, posted);
    signal_to(partner);
    if (order->test == EXCHANGE) {
      await_signal(partner);
      posted = post_receives(order, partner, post_sends(order, partner, posted));
    } else if (order->test == LATE_EXCHANGE) {
      MPI_Probe(partner, DATA_TAG, MPI_COMM_WORLD, statuses);
      posted = post_receives(order, partner, posted);
      MPI_Test(requests, &done, statuses);
      posted = post_sends(order, partner, posted);
    }
    MPI_Waitall(posted, requests, statuses);
    signal_to(partner);
    return 0;
  }
  await_signal(partner);
  if (order->pairs > 1) MPI_Barrier(channel->firsts);
  double start = MPI_Wtime();
  if (order->test == EXCHANGE) signal_to(partner);
  posted = post_sends(order, partner, posted);
  if (order->test != STREAM) posted = post_receives(order, partner, posted);
  MPI_Waitall(posted, requests, statuses);
  await_signal(partner);
  double own = MPI_Wtime() - start, slowest = own;
  if (order->pairs > 1) MPI_Allreduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, channel->firsts);
  return slowest;
}

typedef struct {
  double value, receiving;
} Medians;

static Medians carry_out(const Order *order) {
  const Channel *channel = &channels[order->channel];
  double values[MAX_SAMPLES], receiving[MAX_SAMPLES] = {0};
  /* No sample may include the time that the order took to arrive. */
  if (order->test == PINGPONG || order->test == OVERHEAD)
    (channel->is_first ? await_signal : signal_to)(channel->partner);
  for (int i = 0; i < order->samples; i++) switch (order->test) {
      case PINGPONG: values[i] = pingpong(order, channel); break;
      case OVERHEAD: values[i] = overhead(order, channel, &receiving[i]); break;
      case UNMATCHED: values[i] = unmatched(order, channel); break;
      case UNATTENDED: values[i] = unattended(order, channel); break;
      default: values[i] = window(order, channel);
    }
  Medians medians = {median(values, order->samples), median(receiving, order->samples)};
  return medians;
}

/* A resting rank naps between polls, since it may share its core with one that measures. */
static void follow_orders(void) {
  Order order = {REST, 0, 0, 0, 0, 0, 0};
  while (order.test != STOP) {
    int arrived = order.test != REST;
    while (!arrived) {
      nap(10000);
      MPI_Iprobe(0, ORDER_TAG, MPI_COMM_WORLD, &arrived, statuses);
    }
    MPI_Recv(&order, ORDER_INTS, MPI_INT, 0, ORDER_TAG, MPI_COMM_WORLD, statuses);
    if (order.test < REST) carry_out(&order);
  }
}

/* ---- Rank 0 ---- */

/* What is known so far of the channel that is being measured. */
static struct {
  int channel, eager_limit;
  const char *name;
  double latency, byte_time;
} known;

static Order order_of(int test, int bytes) {
  Order order = {test, known.channel, 1, bytes, 1, 1, 0};
  return order;
}

static void tell(Order *order, int rank) {
  if (rank != 0) MPI_Send(order, ORDER_INTS, MPI_INT, rank, ORDER_TAG, MPI_COMM_WORLD);
}

static void announce(Order order) {
  for (int pair = 0; pair < order.pairs; pair++) {
    tell(&order, channels[order.channel].first[pair]);
    tell(&order, channels[order.channel].second[pair]);
  }
}

static Medians run(Order order) {
  announce(order);
  return carry_out(&order);
}

/* Warms up with one sample, and takes as many more as fit in `seconds`, but at least one. */
static Medians measure(Order order, double seconds, int max_samples) {
  double start = MPI_Wtime();
  run(order);
  order.samples = (int)most(1, least(max_samples, seconds / most(MPI_Wtime() - start, 1e-9) - 1));
  return run(order);
}

static double expected_one_way(int bytes) { return 3 * known.latency + bytes * known.byte_time; }

static int is_eager(int bytes) {
  Order order = order_of(UNMATCHED, bytes);
  order.pause_us = 100;
  return run(order).value > 0;
}

/* If time runs out, the limit is the smallest size that was seen to wait. */
static void find_eager_limit(double seconds) {
  double end = MPI_Wtime() + seconds;
  int eager = 0, waits = 1024;
  while (waits <= MAX_BYTES && is_eager(waits)) {
    eager = waits, waits *= 2;
    if (MPI_Wtime() > end) return;
  }
  while (waits <= MAX_BYTES && waits - eager > 1 && MPI_Wtime() < end) {
    int middle = (eager + waits) / 2;
    *(is_eager(middle) ? &eager : &waits) = middle;
  }
  known.eager_limit = waits;
  report("%s eager_limit %d", known.name, waits);
}

/* Sizes grow faster while they are small, and where each one costs long round trips. */
static int next_size(int bytes, int stops_at_limit) {
  int next = 8;
  while (next <= bytes) next *= next < 512 || (known.latency > 2e-3 && next < MAX_BYTES / 2) ? 4 : 2;
  for (int edge = known.eager_limit; stops_at_limit && edge >= known.eager_limit - 1; edge--)
    if (bytes < edge && edge < next) next = edge;
  return next;
}

/* An equal part of the time until `end` for each size from this one on. */
static double share_of(double end, int bytes) {
  int sizes = 0;
  for (; bytes <= MAX_BYTES; bytes = next_size(bytes, 0)) sizes++;
  return (end - MPI_Wtime()) / sizes;
}

static void measure_pingpongs(double seconds) {
  double end = MPI_Wtime() + seconds;
  for (int bytes = 0; bytes <= MAX_BYTES; bytes = next_size(bytes, 1)) {
    if (bytes > 0 && MPI_Wtime() + 4 * expected_one_way(bytes) > end) break;
    Order order = order_of(PINGPONG, bytes);
    /* Reading the clock would be a large part of one quick round trip. */
    if (known.latency > 3e-6) order.pause_us = (int)least(1000, 20 + bytes / 10);
    else if (bytes < 16384) order.messages = 8;
    double time = measure(order, share_of(end, bytes), bytes < 65536 ? MAX_SAMPLES : 21).value;
    report("%s pingpong %d %.4e", known.name, bytes, time);
    if (bytes >= 4096) known.byte_time = most(time - known.latency, 0) / bytes;
  }
}

static void measure_overheads(double seconds) {
  Order order = order_of(OVERHEAD, 8);
  order.pause_us = (int)(20 + 4e6 * known.latency);
  Medians medians = measure(order, seconds, MAX_SAMPLES);
  /* A coarse clock gives zero. */
  if (medians.value > 0) report("%s send_overhead %.4e", known.name, medians.value);
  if (medians.receiving > 0) report("%s receive_overhead %.4e", known.name, medians.receiving);
}

static void observe_handshakes(double seconds) {
  int bytes = (int)most(2.0 * known.eager_limit, 128 << 10);
  if (!known.eager_limit || bytes > MAX_BYTES || 10 * expected_one_way(bytes) > 3 * seconds) return;
  Order order = order_of(UNATTENDED, bytes);
  double pause = 4 * expected_one_way(bytes) + least(0.05, seconds / 20);
  order.pause_us = (int)(pause * 1e6);
  order.samples = 8 * pause < seconds ? 3 : 1;
  report("%s moves_unattended %d", known.name, run(order).value < 0.75 * pause);
  double together = measure(order_of(EXCHANGE, bytes), seconds / 4, 15).value;
  double late = measure(order_of(LATE_EXCHANGE, bytes), seconds / 4, 15).value;
  report("%s takes_turns %d", known.name, late > 1.3 * together);
}

static void measure_windows(int test, int pairs, int smallest, double seconds) {
  double end = MPI_Wtime() + seconds;
  for (int bytes = smallest; bytes <= MAX_BYTES; bytes = next_size(bytes, 0)) {
    double each = most(bytes * known.byte_time * pairs, 1e-7), share = share_of(end, bytes);
    /* The window must last long enough to stand out from the round trip that ends it. */
    double length = least(share / 4, most(0.03, 8 * known.latency));
    double room = least(known.latency < 5e-6 ? 64 : MAX_WINDOW, INBOX_BYTES / bytes);
    Order order = order_of(test, bytes);
    order.pairs = pairs;
    order.messages = (int)least(room, most(4, length / each));
    if (MPI_Wtime() + 2 * (order.messages * each + 6 * known.latency) > end) break;
    double time = measure(order, share, bytes < 65536 ? 31 : 7).value;
    report("%s %s %d %.6e %d %d", known.name, test == STREAM ? "stream" : "exchange", bytes, time,
           order.messages, pairs);
  }
}

static void measure_channel(int channel, double seconds) {
  int pairs = channels[channel].pairs;
  if (pairs == 0) return;
  memset(&known, 0, sizeof known);
  known.channel = channel;
  known.name = channels[channel].name;
  run(order_of(PINGPONG, 0)); /* It wakes the partner, and connects to it. */
  known.latency = measure(order_of(PINGPONG, 0), 0.02 * seconds, MAX_SAMPLES).value;
  find_eager_limit(0.15 * seconds);
  measure_pingpongs(0.25 * seconds);
  kernel_seconds();
  measure_overheads(0.03 * seconds);
  observe_handshakes(0.1 * seconds);
  measure_windows(STREAM, 1, 8, 0.2 * seconds);
  kernel_seconds();
  measure_windows(EXCHANGE, 1, 128 << 10, 0.1 * seconds);
  /* A link is full when one node's ranks all send. Memory is when all ranks send and receive. */
  if (pairs > 1 && channel == NETWORK) measure_windows(STREAM, pairs, 8, 0.15 * seconds);
  if (pairs > 1 && channel == NODE) measure_windows(EXCHANGE, pairs, 32 << 10, 0.15 * seconds);
  Order rest = order_of(REST, 0);
  rest.pairs = pairs;
  announce(rest);
}

static void measure_core(void) {
  enum { SAMPLES = 15, BYTES = 1 << 20 };
  void *(*volatile copy)(void *, const void *, size_t) = memcpy; /* not to be optimised away */
  double copying[SAMPLES], reducing[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) {
    char *from = outbox + i % (MAX_BYTES / BYTES) * BYTES, *to = inbox + i * BYTES;
    double start = MPI_Wtime();
    copy(to, from, BYTES);
    double middle = MPI_Wtime();
    MPI_Reduce_local(from, to, BYTES / 8, MPI_DOUBLE, MPI_SUM);
    reducing[i] = MPI_Wtime() - middle;
    copying[i] = middle - start;
  }
  double copy_time = median(copying, SAMPLES), reduce_time = median(reducing, SAMPLES);
  /* A shorter time means that the clock does not count this work. */
  if (copy_time > 1e-6) report("copy_bandwidth %.4e", BYTES / copy_time);
  if (reduce_time > 1e-6) report("reduce_bandwidth %.4e", BYTES / reduce_time);
}

/* Linux's id for this boot. If `smpi calibrate` finds the same, it need not compare speeds. */
static void report_boot(void) {
  char id[64];
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "r");
  if (!file) return;
  if (fscanf(file, "%63s", id) == 1) report("boot %s", id);
  fclose(file);
}

static void lead(int ranks, int nodes, int ranks_here, double seconds) {
  static char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(library, &length);
  library[strcspn(library, ",\n")] = 0;
  report("version 1");
  report("library %.100s", library);
  report("nodes %d", nodes);
  report("ranks_per_node %d", ranks_here);
  report_boot();
  measure_core();
  kernel_seconds();
  double node_part = channels[NODE].pairs == 0 ? 0 : nodes == 1 ? 1 : 0.2;
  measure_channel(NETWORK, (1 - node_part) * seconds);
  measure_channel(NODE, node_part * seconds);
#ifdef __OPTIMIZE__
  report("optimised_kernel %.4e", kernel_seconds());
#else
  report("unoptimised_kernel %.4e", kernel_seconds());
#endif
  report("end %d", lines_printed + 1);
  Order stop = order_of(STOP, 0);
  for (int rank = 1; rank < ranks; rank++) tell(&stop, rank);
}

static void pair_up(Channel *channel, const char *name, int pairs, int *first, int *second, int rank) {
  Channel made = {name, pairs, first, second, MPI_PROC_NULL, 0, MPI_COMM_NULL};
  for (int pair = 0; pair < pairs; pair++) {
    if (first[pair] == rank) made.partner = second[pair], made.is_first = 1;
    if (second[pair] == rank) made.partner = first[pair];
  }
  MPI_Comm_split(MPI_COMM_WORLD, made.is_first ? 0 : MPI_UNDEFINED, rank, &made.firsts);
  *channel = made;
}

int main(int argc, char **argv) {
  int rank, ranks, leader, nodes = 0, here = 0, there = 0, other_leader = 0;
  MPI_Comm node;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  double seconds = argc > 1 ? atof(argv[1]) : 60;
  if (ranks < 2 || argc > 2 || !(seconds > 0)) {
    if (rank == 0) fputs("usage: mpiexec -n RANKS ./probe [SECONDS], with 2 ranks or more\n", stderr);
    MPI_Finalize();
    return 2;
  }

  /* A node is known by its lowest rank. The network is measured between the first two nodes. */
  int *leaders = allocate(5 * (size_t)ranks * sizeof(int));
  int *local = leaders + ranks, *remote = local + ranks, *even = remote + ranks, *odd = even + ranks;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
  MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, node);
  MPI_Comm_free(&node);
  MPI_Allgather(&leader, 1, MPI_INT, leaders, 1, MPI_INT, MPI_COMM_WORLD);
  for (int other = 0; other < ranks; other++) {
    nodes += leaders[other] == other;
    if (other_leader == 0) other_leader = leaders[other];
    if (leaders[other] == 0) {
      (here % 2 ? odd : even)[here / 2] = other;
      local[here++] = other;
    } else if (leaders[other] == other_leader) {
      remote[there++] = other;
    }
  }
  pair_up(&channels[NETWORK], "network", here < there ? here : there, local, remote, rank);
  pair_up(&channels[NODE], "node", here / 2, even, odd, rank);

  outbox = allocate(MAX_BYTES + INBOX_BYTES);
  inbox = outbox + MAX_BYTES;
  /* Untouched memory is all one page, which would stay in the cache. */
  if (leader == 0 || leader == other_leader) memset(outbox, 1, MAX_BYTES + INBOX_BYTES);
  /* The rest of the time is for starting, and for tests that take longer than expected. */
  if (rank == 0) lead(ranks, nodes, here, 0.7 * seconds);
  else follow_orders();

  for (int channel = NETWORK; channel <= NODE; channel++)
    if (channels[channel].is_first) MPI_Comm_free(&channels[channel].firsts);
  free(outbox);
  free(leaders);
  MPI_Finalize();
  return 0;
}
#endif
