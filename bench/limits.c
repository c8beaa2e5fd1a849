/* Measures what this machine can do at most: `limits THREADS` prints f32 GFLOP/s and the GB/s at
 * which main memory is read. Compile with -O3 -march=native -ffp-contract=fast -pthread. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, SUMS = 12 };
#else
enum { LANES = 4, SUMS = 12 };
#endif
enum { STEPS = 4 << 20, BYTES = 256 << 20, STREAMS = 4, ROUNDS = 15, MOST_THREADS = 256 };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

/* Both kinds of work leave their result in `memory`, so that none of it can be skipped. */
static void *multiply(void *memory) {
  Vector *data = memory, sums[SUMS], factor = data[SUMS];
  for (int i = 0; i < SUMS; i++) sums[i] = data[i];
  for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
  for (int i = 0; i < SUMS; i++) data[i] = sums[i];
  return NULL;
}

static void *read_all(void *memory) {
  Vector *data = memory, sums[STREAMS] = {0};
  const size_t length = BYTES / sizeof(Vector) / STREAMS;
  for (size_t at = 0; at < length; at++)
    for (int i = 0; i < STREAMS; i++) sums[i] += data[i * length + at];
  for (int i = 0; i < STREAMS; i++) data[i] = sums[i];
  return NULL;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double least_seconds(void *(*work)(void *), int threads, void **memory) {
  double least = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    pthread_t workers[MOST_THREADS];
    double start = now();
    for (int i = 0; i < threads; i++)
      if (pthread_create(&workers[i], NULL, work, memory[i])) abort();
    for (int i = 0; i < threads; i++) pthread_join(workers[i], NULL);
    double seconds = now() - start;
    if (seconds < least) least = seconds;
  }
  return least;
}

int main(int count, char **arguments) {
  int threads = count == 2 ? atoi(arguments[1]) : 0;
  if (threads < 1 || threads > MOST_THREADS) {
    fputs("usage: limits THREADS\n", stderr);
    return 2;
  }
  void *memory[MOST_THREADS];
  for (int i = 0; i < threads; i++) {
    if (!(memory[i] = aligned_alloc(64, BYTES))) abort();
    /* Pages of zeros would all be one page. These bytes are floats of about 0.75. */
    memset(memory[i], 0x3f, BYTES);
  }
  double flops = 2e-9 * LANES * SUMS * STEPS * threads / least_seconds(multiply, threads, memory);
  double bytes = 1e-9 * BYTES * threads / least_seconds(read_all, threads, memory);
  printf("%.0f %.1f\n", flops, bytes);
  return 0;
}
