/* Every mistake that the API can notice is an error that names it. Takes a compiled affine.mlir. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "downhaul.h"

static void refused(downhaul_error *error, const char *cause) {
  const char *message = downhaul_error_message(error);
  if (!error || !strstr(message, cause)) {
    fprintf(stderr, "expected an error with \"%s\", found: %s\n", cause, message);
    assert(0);
  }
  downhaul_error_free(error);
}

int main(int argc, char **argv) {
  static char file[1 << 16];
  FILE *stream = argc == 2 ? fopen(argv[1], "rb") : NULL;
  assert(stream);
  size_t bytes = fread(file, 1, sizeof file, stream);
  fclose(stream);

  downhaul_program *program;
  refused(downhaul_load(NULL, NULL, 0, &program), "`path` is NULL");
  assert(!program);
  refused(downhaul_load(argv[1], NULL, 0, NULL), "`program` is NULL");
  refused(downhaul_load("absent.dhl", NULL, 0, &program), "absent.dhl");
  refused(downhaul_load(argv[1], "absent.npz", 0, &program), "absent.npz");
  refused(downhaul_load_bytes(file, bytes - 1, NULL, 0, &program), "damaged");
  assert(!downhaul_load_bytes(file, bytes, NULL, 2, &program));
  memset(file, 0, bytes);
  assert(!downhaul_verify_weights(program));

  const downhaul_parameter *inputs;
  assert(downhaul_inputs(program, &inputs) == 1);
  assert(!strcmp(inputs->name, "x") && !strcmp(inputs->element, "f32"));
  assert(inputs->rank == 1 && inputs->shape[0] == 3 && inputs->bytes == 12);

  float x[4] = {1, 0, 0}, y[2];
  downhaul_input input = {x, 12};
  downhaul_output output = {y, 8};
  refused(downhaul_run(NULL, &input, 1, &output, 1), "`program` is NULL");
  refused(downhaul_run(program, NULL, 1, &output, 1), "`inputs` is NULL");
  refused(downhaul_run(program, &input, 1, NULL, 0), "the number of outputs");
  refused(downhaul_run(program, &(downhaul_input){NULL, 12}, 1, &output, 1), "`data` is NULL");
  refused(downhaul_run(program, &(downhaul_input){x, 8}, 1, &output, 1), "12 bytes");
  refused(downhaul_run(program, &(downhaul_input){(char *)x + 1, 12}, 1, &output, 1), "aligned");
  refused(downhaul_run(program, &input, 1, &(downhaul_output){x + 2, 8}, 1), "overlaps");
  assert(!downhaul_run(program, &input, 1, &output, 1) && y[0] == 1.5f && y[1] == 3.5f);

  downhaul_program_free(program);
  downhaul_program_free(NULL);
  downhaul_error_free(NULL);
  assert(strchr(downhaul_version(), '.'));
  return 0;
}
