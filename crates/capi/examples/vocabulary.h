/* Text to tokens and back, by the vocab.json of a byte-level BPE tokenizer such as SmolLM2's. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 16, LONGEST_TOKEN = 255 };

static struct {
  unsigned char length;
  char bytes[LONGEST_TOKEN];
} vocabulary[MOST_TOKENS];

/* The file writes each byte that is not printable as a character from U+0100 on, in their order. */
static char byte_of(int character) {
  if (character < 256) return (char)character;
  int rank = character - 256;
  return (char)(rank <= 32 ? rank : rank <= 66 ? 127 + rank - 33 : 173);
}

/* Reads the next character of a JSON string, which takes at most two bytes of UTF-8 here. */
static int read_character(FILE *file, int first) {
  unsigned escaped;
  if (first >= 0xC0) return (first & 0x1F) << 6 | (getc(file) & 0x3F);
  if (first != '\\') return first;
  int second = getc(file);
  return second == 'u' && fscanf(file, "%4x", &escaped) == 1 ? (int)escaped : second;
}

/* Reads `{"token": number, ...}`, and returns whether it could. */
static int read_vocabulary(const char *path) {
  FILE *file = fopen(path, "rb");
  int count = 0, separator = 0;
  while (file && (separator = getc(file)) != '}' && separator != EOF) {
    if (separator != '"') continue;
    char bytes[LONGEST_TOKEN];
    int length = 0, token;
    for (int next; length < LONGEST_TOKEN && (next = getc(file)) != '"' && next != EOF;) {
      bytes[length++] = byte_of(read_character(file, next));
    }
    if (fscanf(file, " :%d", &token) != 1 || token < 0 || token >= MOST_TOKENS) break;
    vocabulary[token].length = (unsigned char)length;
    memcpy(vocabulary[token].bytes, bytes, (size_t)length);
    count++;
  }
  if (file) fclose(file);
  return count > 0 && separator == '}';
}

/* Writes the tokens of `text`, at most one for each byte, and returns how many there are.
 *
 * Tokens are numbered in the order in which training merged them, so each in turn gets the chance
 * to replace a pair of neighbours. A byte that has no token is left out. */
static size_t tokenize(const char *text, int64_t *tokens) {
  size_t count = 0;
  for (; *text; text++) {
    int token = 0;
    for (; token < MOST_TOKENS; token++) {
      if (vocabulary[token].length == 1 && vocabulary[token].bytes[0] == *text) break;
    }
    if (token < MOST_TOKENS) tokens[count++] = token;
  }
  for (int merged = 0; merged < MOST_TOKENS; merged++) {
    const char *wanted = vocabulary[merged].bytes;
    for (size_t at = 0; at + 1 < count; at++) {
      size_t left = vocabulary[tokens[at]].length, right = vocabulary[tokens[at + 1]].length;
      if (left + right == vocabulary[merged].length &&
          !memcmp(wanted, vocabulary[tokens[at]].bytes, left) &&
          !memcmp(wanted + left, vocabulary[tokens[at + 1]].bytes, right)) {
        tokens[at] = merged;
        memmove(&tokens[at + 1], &tokens[at + 2], (--count - at - 1) * sizeof *tokens);
      }
    }
  }
  return count;
}

static void print_token(int64_t token) {
  fwrite(vocabulary[token].bytes, 1, vocabulary[token].length, stdout);
  fflush(stdout);
}
