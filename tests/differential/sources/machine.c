/* A small stack machine. It uses what makes real C hard to read once it is LLVM IR. */
#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef float Lanes __attribute__((vector_size(16)));
enum Opcode { PUSH, ADD, JUMP, HALT };

typedef struct Cell {
  unsigned kind : 3, marked : 1;
  union { int64_t whole; double real; struct Cell *next; };
  char name[20];
} Cell;

struct __attribute__((packed)) Header { uint8_t tag; uint32_t length; uint8_t bytes[]; };

static _Thread_local int depth;
static _Atomic long steps;
static jmp_buf escape;
volatile int interrupted;
const char *const opcode_names[] = {"push", "add", "jump", "halt"};
Cell nil = {.kind = 1, .next = &nil, .name = "nil"};
int limit __attribute__((section(".settings"), aligned(64), used)) = 100;
extern void trace(const Cell *) __attribute__((weak));

__attribute__((constructor)) static void start(void) { limit += getenv("DEEP") != NULL; }

__attribute__((cold, format(printf, 1, 2))) _Noreturn void fail(const char *format, ...) {
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  vfprintf(stderr, format, again);
  va_end(again);
  va_end(arguments);
  longjmp(escape, 1);
}

double total(int count, ...) {
  va_list terms;
  double sum = 0;
  va_start(terms, count);
  while (count--) sum += va_arg(terms, double);
  va_end(terms);
  return sum;
}

Cell renamed(Cell cell, const char *name) {
  strncpy(cell.name, name, sizeof cell.name - 1);
  cell.marked = true;
  if (trace) trace(&cell);
  return cell;
}

int64_t run(const uint8_t *code, size_t room) {
  static const void *const targets[] = {&&push, &&add, &&jump, &&halt};
  int64_t stack[room], *top = stack;
  if (++depth > limit) fail("deeper than %d", limit);
  goto *targets[*code++];
push:
  *top++ = (int8_t)*code++;
  goto *targets[*code++];
add:
  top--;
  if (__builtin_expect(__builtin_add_overflow(top[-1], *top, top - 1), 0)) __builtin_trap();
  goto *targets[*code++];
jump:
  atomic_fetch_add_explicit(&steps, 1, memory_order_relaxed);
  code += interrupted ? 1 : (int8_t)*code;
  goto *targets[*code++];
halt:
  depth--;
  return top[-1];
}
int64_t execute(const uint8_t *, size_t) __attribute__((alias("run")));

bool attempt(const struct Header *header) {
  long seen = atomic_load(&steps);
  while (!atomic_compare_exchange_weak(&steps, &seen, 0)) __asm__ volatile("" ::: "memory");
  atomic_thread_fence(memory_order_release);
  return !setjmp(escape) && run(header->bytes, header->length) != 0;
}

int width(enum Opcode opcode) {
  switch (opcode) {
  case PUSH: case JUMP: return 2;
  case ADD: return 1;
  case HALT: return 0;
  }
  __builtin_unreachable();
}

static inline void step(float *restrict to, const float *restrict from, float by) { *to += *from * by; }

void scale(float *to, const float *from, float by, size_t count) {
  to = __builtin_assume_aligned(to, 16);
#pragma clang loop vectorize(enable) interleave_count(2)
  for (size_t at = 0; at < count; at++) to[at] = fmaxf(to[at], fabsf(from[at]));
  for (size_t at = 0; at < count; at++) step(to + at, from + at, by);
}

uint32_t checksum(const uint32_t *words, size_t count) {
  uint32_t sum = 0;
  for (size_t at = 0; at < count; at++) sum += __builtin_bswap32(words[at] << 5 | words[at] >> 27);
  return sum ^ __builtin_popcount(sum) ^ __builtin_clz(sum | 1);
}

Lanes reversed(Lanes x) { return __builtin_shufflevector(x, -x, 3, 2, 5, 4); }
unsigned __int128 mixed(uint64_t a, uint64_t b) { return (unsigned __int128)a * b + ((unsigned __int128)1 << 100); }
long double precise(long double x) { return isnan(x) ? 0.1L : x * x; }
double complex turned(double complex z, _Float16 by) { return z * cexp(I * (double)by); }
