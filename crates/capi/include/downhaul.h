/* Loads and runs programs that `downhaul compile` has written. It needs no LLVM.
 *
 * A function that can fail returns NULL on success, and otherwise an error that the caller frees.
 * A compiled program is native code: trust it as you would a shared library.
 */
#ifndef DOWNHAUL_H
#define DOWNHAUL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct downhaul_program downhaul_program;
typedef struct downhaul_error downhaul_error;
typedef struct downhaul_results downhaul_results;

/* Stands for a size that is known only at run time. */
#define DOWNHAUL_OPEN SIZE_MAX

/* An input or an output. It lives as long as its program. */
typedef struct {
  const char *name;
  const char *element; /* as StableHLO spells it: "f32", "i64", "ui8", "i1", "complex<f32>" */
  size_t rank;
  const size_t *shape; /* outermost first; a dimension may be DOWNHAUL_OPEN */
  size_t bytes;        /* DOWNHAUL_OPEN if any dimension is */
} downhaul_parameter;

/* Elements in row-major order, aligned for their type. One narrower than a byte takes a byte. */
typedef struct {
  const void *data;
  size_t bytes;
} downhaul_input;

typedef struct {
  void *data;
  size_t bytes;
} downhaul_output;

/* Elements as above, with their shape. Their type is that of the input or output. */
typedef struct {
  const void *data;
  size_t bytes;
  size_t rank;
  const size_t *shape;
} downhaul_tensor;

/* Maps a file, checks it and links it. No code of the program runs.
 *
 * `weights` names a .safetensors or .npz file with the weights that the program does not hold, or
 * is NULL. Runs use at most `threads` threads; 0 means one for each core. Neither file may be
 * rewritten in place while the program lives. On failure, `*program` is NULL. */
downhaul_error *downhaul_load(const char *path, const char *weights, size_t threads,
                              downhaul_program **program);

/* The same for a file in memory, which is copied. */
downhaul_error *downhaul_load_bytes(const void *data, size_t bytes, const char *weights,
                                    size_t threads, downhaul_program **program);

/* Compares the program's constants with their checksum again, as loading did. That finds a mapped
 * file that has changed since. */
downhaul_error *downhaul_verify_weights(const downhaul_program *program);

/* Makes `stablehlo.rng` repeatable: each run draws new numbers, but the runs after this call always
 * draw the same ones. Without it, the system seeds each run. No run may be under way. */
downhaul_error *downhaul_seed(downhaul_program *program, uint64_t seed);

/* Stores an array in `*parameters`, in the order that a run takes, and returns its length. */
size_t downhaul_inputs(const downhaul_program *program, const downhaul_parameter **parameters);
size_t downhaul_outputs(const downhaul_program *program, const downhaul_parameter **parameters);

/* The name of an open dimension of one of the program's parameters, or NULL for any other. Those of
 * inputs that share a name must have the same size. The name lives as long as its program. */
const char *downhaul_dimension_name(const downhaul_program *program,
                                    const downhaul_parameter *parameter, size_t axis);

/* Runs a program that has no open dimensions. The outputs may overlap nothing else.
 *
 * Several threads may run one program at once. Nothing is copied. After the first run nothing is
 * allocated either, for up to 256 buffers. */
downhaul_error *downhaul_run(const downhaul_program *program, const downhaul_input *inputs,
                             size_t input_count, const downhaul_output *outputs,
                             size_t output_count);

/* Runs any program, on inputs of any sizes that it takes, and allocates its outputs.
 *
 * Several threads may run one program at once. An input is copied only if it is not aligned. On
 * failure, `*results` is NULL. */
downhaul_error *downhaul_run_tensors(const downhaul_program *program, const downhaul_tensor *inputs,
                                     size_t input_count, downhaul_results **results);

/* Stores the array of outputs in `*tensors`, and returns its length. They live as long as the
 * results, and may be the inputs of another run. */
size_t downhaul_results_tensors(const downhaul_results *results, const downhaul_tensor **tensors);

/* Takes NULL too. Results may outlive their program. Later runs reuse their memory. */
void downhaul_results_free(downhaul_results *results);

/* Takes NULL too. No run may be under way. */
void downhaul_program_free(downhaul_program *program);

/* UTF-8 text that lives as long as the error. */
const char *downhaul_error_message(const downhaul_error *error);

/* Takes NULL too. */
void downhaul_error_free(downhaul_error *error);

/* The library's version, such as "0.1.0". */
const char *downhaul_version(void);

#ifdef __cplusplus
}
#endif

#endif
