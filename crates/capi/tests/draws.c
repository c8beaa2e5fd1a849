/* Each run draws new numbers, and a seed repeats them. Takes a compiled draws.mlir. */
#include <assert.h>

#include "downhaul.h"

static double draw(const downhaul_program *program) {
  double samples[2];
  assert(!downhaul_run(program, NULL, 0, &(downhaul_output){samples, sizeof samples}, 1));
  return samples[0];
}

int main(int argc, char **argv) {
  downhaul_program *program;
  const downhaul_parameter *outputs;
  assert(argc == 2 && !downhaul_load(argv[1], NULL, 1, &program));
  assert(downhaul_outputs(program, &outputs) == 1);
  assert(draw(program) != draw(program));

  assert(!downhaul_seed(program, 7));
  double first = draw(program), second = draw(program);
  assert(first != second);
  assert(!downhaul_seed(program, 7));
  assert(draw(program) == first && draw(program) == second);
  assert(outputs->shape[0] == 2);
  downhaul_program_free(program);
  return 0;
}
