
/* The seed that $model_run draws its random numbers with. Each of its runs draws the same ones. */
#define $MODEL_SEED UINT64_C($seed)

/* As $model_run, with the random numbers that `seed` and `call` decide. Count `call` up from 0 for new numbers in each
 * run. An operator with a seed of its own follows only `call`. */
int $model_run_seeded(const $model_inputs *inputs, $model_outputs *outputs, void *workspace, int64_t bytes,
    const void *weights, vitric_host *host, uint64_t seed, uint64_t call);
