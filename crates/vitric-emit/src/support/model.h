/* The interface of a model that vitric compiled for the target $target.
 *
 *     $model_inputs inputs = ...;
 *     $model_outputs outputs;
 *     int64_t bytes;
 *     int status = $model_workspace(&inputs, host, &bytes);
 *     ...
 *     status = $model_run(&inputs, &outputs, workspace, bytes, weights, host);
 *     if (status != VITRIC_OK) puts($model_message(status));
 *
 * The model keeps no state, so threads may run it at once, each with a workspace of its own. */
#ifndef VITRIC_HEADER_OF_$model
#define VITRIC_HEADER_OF_$model

$common

#ifdef __cplusplus
extern "C" {
#endif

/* The caller sets each tensor's data, which is dense and in row-major order, and all of its sizes. Sizes of one name
 * are equal, and at least 1. A bool is 0 or 1, and an element that C has no type for is given as its bits.$conditions */
typedef struct $model_inputs {
$inputs
} $model_inputs;

/* A run that succeeds sets all of this. Data lies in the workspace unless its comment says otherwise, and lasts until
 * that is used again. To feed an output to the next run, copy it or alternate between two workspaces. */
typedef struct $model_outputs {
$outputs
} $model_outputs;

$constants$strings
/* Sets `bytes` to the size of the workspace that a run with this host needs. It reads only the inputs' sizes. */
int $model_workspace(const $model_inputs *inputs, const vitric_host *host, int64_t *bytes);

/* Computes the outputs, and returns VITRIC_OK or why it could not.
 *
 * workspace  Any `bytes` bytes that no input lies in. They need be neither aligned nor cleared.
 * weights    The contents of the file of weights, best at a multiple of 64. Null if they are inside the model.
 * host       If it is null, or has no `parallel`, all runs on the calling thread. */
int $model_run(const $model_inputs *inputs, $model_outputs *outputs, void *workspace, int64_t bytes,
    const void *weights, vitric_host *host);
$seeded
/* Frees those outputs of a successful run that come from the host's allocator, if there are any. */
static inline void $model_release($model_outputs *outputs, vitric_host *host) {
$release
}

/* The format's version, the target, and the names, types and sizes of the inputs and outputs, as JSON. */
extern const char $model_signature[];

/* A string for each status from 0 on, end to end, and then an empty one. */
extern const char $model_messages[];

/* What a status means. */
static inline const char *$model_message(int status) {
    const char *message = $model_messages;
    for (; status > 0 && *message; status--) {
        while (*message++) {
        }
    }
    return status == 0 && *message ? message : "unknown status";
}

#ifdef __cplusplus
}
#endif

#endif
