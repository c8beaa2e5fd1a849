/* One program takes any number of rows, and its results go back in. Takes a compiled open.mlir. */
#include <assert.h>
#include <string.h>

#include "downhaul.h"

static int is_refused(const downhaul_program *program, downhaul_tensor input, const char *cause) {
  downhaul_results *results;
  downhaul_error *error = downhaul_run_tensors(program, &input, 1, &results);
  int names_cause = error && !results && strstr(downhaul_error_message(error), cause);
  downhaul_error_free(error);
  return names_cause;
}

int main(int argc, char **argv) {
  downhaul_program *program;
  assert(argc == 2 && !downhaul_load(argv[1], NULL, 2, &program));
  const downhaul_parameter *inputs;
  assert(downhaul_inputs(program, &inputs) == 1 && inputs->bytes == DOWNHAUL_OPEN);
  assert(inputs->rank == 2 && inputs->shape[0] == DOWNHAUL_OPEN && inputs->shape[1] == 2);
  assert(downhaul_dimension_name(program, inputs, 0));
  assert(!downhaul_dimension_name(program, inputs, 1));

  float row[2] = {3, 4};
  downhaul_tensor first = {row, sizeof row, 2, (size_t[]){1, 2}};
  const downhaul_tensor *grown = &first;
  downhaul_results *results = NULL, *next;
  for (size_t rows = 2; rows <= 1 << 16; rows *= 2) {
    assert(!downhaul_run_tensors(program, grown, 1, &next));
    downhaul_results_free(results);
    assert(downhaul_results_tensors(results = next, &grown) == 1);
    assert(grown->rank == 2 && grown->shape[0] == rows && grown->bytes == rows * sizeof row);
    assert(!memcmp((const float *)grown->data + 2 * (rows - 1), row, sizeof row));
  }
  downhaul_results_free(results);

  downhaul_tensor empty = {NULL, 0, 2, (size_t[]){0, 2}};
  assert(!downhaul_run_tensors(program, &empty, 1, &results));
  assert(downhaul_results_tensors(results, &grown) == 1 && grown->shape[0] == 0 && !grown->bytes);
  downhaul_results_free(results);

  assert(is_refused(program, (downhaul_tensor){row, 8, 2, (size_t[]){2, 1}}, "tensor<?x2xf32>"));
  assert(is_refused(program, (downhaul_tensor){row, 8, 2, (size_t[]){2, 2}}, "16 bytes"));
  assert(is_refused(program, (downhaul_tensor){row, 8, 2, NULL}, "`shape` is NULL"));
  float out[4];
  downhaul_error *error =
      downhaul_run(program, &(downhaul_input){row, 8}, 1, &(downhaul_output){out, 16}, 1);
  assert(strstr(downhaul_error_message(error), "open dimensions"));
  downhaul_error_free(error);
  downhaul_program_free(program);
  return 0;
}
