/* Runs affine.mlir, after `downhaul compile affine.mlir -o affine.dhl`. */
#include <stdio.h>
#include <stdlib.h>

#include "downhaul.h"

static void check(downhaul_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", downhaul_error_message(error));
    downhaul_error_free(error);
    exit(1);
  }
}

int main(int argc, char **argv) {
  downhaul_program *program;
  check(downhaul_load(argc > 1 ? argv[1] : "affine.dhl", NULL, 0, &program));

  float x[3] = {1, 10, 100}, y[2];
  downhaul_input input = {x, sizeof x};
  downhaul_output output = {y, sizeof y};
  check(downhaul_run(program, &input, 1, &output, 1));

  const downhaul_parameter *outputs;
  downhaul_outputs(program, &outputs);
  printf("%s = [%g, %g]\n", outputs[0].name, y[0], y[1]);
  downhaul_program_free(program);
  return 0;
}
