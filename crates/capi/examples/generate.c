/* Answers a question with SmolLM2, after `downhaul compile model.onnx -o smol.dhl`:
 *
 *     generate smol.dhl vocab.json "What is the capital of France?"
 *
 * One program serves the whole prompt and then each token, while its cache grows.
 */
#include "downhaul.h"
#include "vocabulary.h"

enum { TURN_START = 1, TURN_END = 2, LONGEST_ANSWER = 200, CONTEXT = 8192, MOST_INPUTS = 256 };

static void fail(const char *message, const char *detail) {
  fprintf(stderr, "%s%s\n", message, detail);
  exit(1);
}

static void check(downhaul_error *error) {
  if (error) fail(downhaul_error_message(error), "");
}

/* The chat template: a turn of the user's, and the start of the assistant's. */
static size_t write_prompt(const char *question, int64_t *tokens) {
  size_t count = 0;
  tokens[count++] = TURN_START;
  count += tokenize("user\n", tokens + count);
  count += tokenize(question, tokens + count);
  tokens[count++] = TURN_END;
  count += tokenize("\n", tokens + count);
  tokens[count++] = TURN_START;
  return count + tokenize("assistant\n", tokens + count);
}

/* The output `present.N.key` is the next value of the input `past_key_values.N.key`. */
static size_t find_cache(const downhaul_program *program, const char *input) {
  const downhaul_parameter *outputs;
  size_t count = downhaul_outputs(program, &outputs);
  const char *layer = strchr(input, '.');
  for (size_t at = 0; layer && at < count; at++) {
    const char *other = strchr(outputs[at].name, '.');
    if (other && !strcmp(layer, other)) return at;
  }
  fail("the model has an input that a decoder does not: ", input);
  return 0;
}

/* Runs the model on `count` tokens that follow `seen` others, whose cache is in `earlier`. */
static downhaul_results *step(const downhaul_program *program, const int64_t *tokens, size_t count,
                              size_t seen, const downhaul_results *earlier) {
  static int64_t ones[CONTEXT], positions[CONTEXT];
  for (size_t at = seen; at < seen + count; at++) {
    ones[at] = 1;
    positions[at] = (int64_t)at;
  }
  const downhaul_parameter *parameters;
  size_t input_count = downhaul_inputs(program, &parameters);
  if (input_count > MOST_INPUTS) fail("the model has too many inputs", "");
  const downhaul_tensor *cache;
  downhaul_results_tensors(earlier, &cache);

  downhaul_tensor inputs[MOST_INPUTS];
  size_t fresh[2] = {1, count}, whole[2] = {1, seen + count}, empty[MOST_INPUTS][4];
  for (size_t at = 0; at < input_count; at++) {
    const downhaul_parameter *input = &parameters[at];
    if (!strcmp(input->name, "input_ids")) {
      inputs[at] = (downhaul_tensor){tokens, count * sizeof(int64_t), 2, fresh};
    } else if (!strcmp(input->name, "position_ids")) {
      inputs[at] = (downhaul_tensor){positions + seen, count * sizeof(int64_t), 2, fresh};
    } else if (!strcmp(input->name, "attention_mask")) {
      inputs[at] = (downhaul_tensor){ones, (seen + count) * sizeof(int64_t), 2, whole};
    } else if (earlier) {
      inputs[at] = cache[find_cache(program, input->name)];
    } else if (input->rank == 4) {
      size_t shape[4] = {1, input->shape[1], 0, input->shape[3]};
      inputs[at] = (downhaul_tensor){NULL, 0, 4, memcpy(empty[at], shape, sizeof shape)};
    } else {
      fail("the model has an input that a decoder does not: ", input->name);
    }
  }
  downhaul_results *results;
  check(downhaul_run_tensors(program, inputs, input_count, &results));
  return results;
}

/* The first output is the logits, as [1, tokens, vocabulary]. */
static int64_t likeliest_token(const downhaul_results *results) {
  const downhaul_tensor *logits;
  downhaul_results_tensors(results, &logits);
  if (logits->rank != 3 || logits->shape[2] > MOST_TOKENS) fail("the model gives no logits", "");
  size_t size = logits->shape[2], best = 0;
  const float *last = (const float *)logits->data + (logits->shape[1] - 1) * size;
  for (size_t token = 1; token < size; token++) {
    if (last[token] > last[best]) best = token;
  }
  return (int64_t)best;
}

int main(int argc, char **argv) {
  if (argc != 4) fail("usage: generate MODEL.dhl vocab.json QUESTION", "");
  if (!read_vocabulary(argv[2])) fail("cannot read a vocabulary from ", argv[2]);
  if (strlen(argv[3]) > CONTEXT / 2) fail("the question is too long", "");
  downhaul_program *program;
  check(downhaul_load(argv[1], NULL, 0, &program));

  static int64_t tokens[CONTEXT];
  size_t count = write_prompt(argv[3], tokens), seen = 0;
  downhaul_results *results = NULL;
  for (int length = 0; length < LONGEST_ANSWER; length++) {
    downhaul_results *next = step(program, tokens, count, seen, results);
    downhaul_results_free(results);
    results = next;
    seen += count;
    count = 1;
    tokens[0] = likeliest_token(results);
    if (tokens[0] == TURN_END) break;
    print_token(tokens[0]);
  }
  putchar('\n');
  downhaul_results_free(results);
  downhaul_program_free(program);
  return 0;
}
