/* onnx-mlir's C interface to a model that vitric compiled. Build it with gcc or clang and -pthread, and link it with
 * the model. OMP_NUM_THREADS limits its threads, and OM_CONSTANT_PATH names the folder of a file of weights. */

/* Several models' files may be linked together. Their own functions end in their names. */
#define SHARED __attribute__((weak))
#pragma weak vitric_host_create
#pragma weak vitric_host_destroy
#pragma weak vitric_read_weights

#include "$host_file"

/* onnx-mlir loads libraries into one namespace, where another model may have the same prefix. Keep to our own. */
static const char own_messages[] =$messages;
#define $model_messages own_messages
#if $is_linked_in
#pragma GCC visibility push(protected)
#endif
#include "$header"
#if $is_linked_in
#pragma GCC visibility pop
#endif

$tensors

$printing

/* The model. */

static pthread_once_t started = PTHREAD_ONCE_INIT;
static vitric_host *shared_host;
static void *shared_weights;
static pid_t starter;
/* The number of runs under way, so that a process may exit in the middle of one. */
static uint32_t users;
enum { STOPPED = 1 << 30 };

#ifdef $MODEL_WEIGHTS_FILE
static char *weights_when_loaded;

/* An absolute path for the caller to free, or null if there is no such file. */
static char *locate_weights(const char *folder) {
    char *path, *absolute;
    if (!folder || asprintf(&path, "%s/%s", folder, $MODEL_WEIGHTS_FILE) < 0) return NULL;
    absolute = realpath(path, NULL);
    free(path);
    return absolute;
}

/* Some of onnx-mlir's sessions set the variable only while they load a library, and others only afterwards. */
__attribute__((constructor(101))) static void note_weights(void) {
    weights_when_loaded = locate_weights(getenv("OM_CONSTANT_PATH"));
}

__attribute__((destructor(101))) static void forget_weights(void) {
    free(__atomic_exchange_n(&weights_when_loaded, NULL, __ATOMIC_ACQ_REL));
}

/* Frees the path. Another model's file may have the same name. */
static void try_weights(char *path) {
    if (path && shared_host && !shared_weights) {
        uint64_t *weights = vitric_read_weights(shared_host, path, $MODEL_WEIGHTS_BYTES);
        if (weights && *weights == UINT64_C($fingerprint)) shared_weights = weights;
        else shared_host->free(shared_host, weights);
    }
    free(path);
}
#endif

static void start(void) {
    starter = getpid();
    const char *threads = getenv("OMP_NUM_THREADS");
    shared_host = vitric_host_create(threads ? atoi(threads) : 0);
#ifdef $MODEL_WEIGHTS_FILE
    try_weights(__atomic_exchange_n(&weights_when_loaded, NULL, __ATOMIC_ACQ_REL));
    try_weights(locate_weights(getenv("OM_CONSTANT_PATH")));
    try_weights(locate_weights("."));
#endif
}

/* The workers must not outlive a library that is unloaded. They do not exist in a forked process. */
__attribute__((destructor(101))) static void stop(void) {
    if (!shared_host || starter != getpid() || __atomic_fetch_or(&users, STOPPED, __ATOMIC_ACQ_REL) != 0) return;
    shared_host->free(shared_host, shared_weights);
    vitric_host_destroy(shared_host);
}

/* As in onnx-mlir, the data is taken to be dense, whatever the strides say. */
static inline void *take(const OMTensorList *list, int64_t index, int64_t *shape, int64_t rank, int type, int *fits) {
    const OMTensor *tensor = list->tensors[index];
    if (!tensor || tensor->rank != rank || tensor->type != type) {
        *fits = 0;
        return NULL;
    }
    for (int64_t axis = 0; axis < rank; axis++) shape[axis] = tensor->shape[axis];
    return tensor->data;
}

static inline void give(OMTensorList *list, int64_t index, const void *data, const int64_t *shape, int64_t rank,
                        int type, int *fits) {
    OMTensor *tensor = list->tensors[index] = omTensorCreateEmpty(shape, rank, type);
    if (tensor) memcpy(tensor->data, data, (size_t)omTensorGetBufferSize(tensor));
    *fits &= tensor != NULL;
}

static int unpack_list(const OMTensorList *list, $model_inputs *inputs) {
    int fits = 1;
    if (!list || list->size != $input_count) return 0;
$take
    return fits;
}

static OMTensorList *pack_list(const $model_outputs *outputs) {
    OMTensorList *list = empty_list($output_count);
    int fits = 1;
    if (!list) return NULL;
$give
    if (fits) return list;
    omTensorListDestroy(list);
    return NULL;
}

static OMTensorList *fail(int error, const char *message) {
    fprintf(stderr, "run_main_graph: %s\n", message);
    errno = error;
    return NULL;
}

#ifdef $MODEL_SEED
static uint64_t seed, calls;
static pthread_once_t seeded = PTHREAD_ONCE_INIT;

static void choose_seed(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    seed = $has_seed ? $MODEL_SEED : ((uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec) ^ (uint64_t)getpid() << 40;
}

/* The draws go on from call to call. */
static int run_model(const $model_inputs *inputs, $model_outputs *outputs, void *workspace, int64_t bytes,
                     const void *weights, vitric_host *host) {
    pthread_once(&seeded, choose_seed);
    const uint64_t call = __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
    return $model_run_seeded(inputs, outputs, workspace, bytes, weights, host, seed, call);
}
#else
#define run_model $model_run
#endif

static OMTensorList *run_list(OMTensorList *list) {
    $model_inputs inputs;
    $model_outputs outputs;
    memset(&inputs, 0, sizeof inputs);
    if (!unpack_list(list, &inputs)) return fail(EINVAL, "the inputs' number, types or ranks are not the model's");
    pthread_once(&started, start);
    vitric_host *host = __atomic_fetch_add(&users, 1, __ATOMIC_ACQ_REL) & STOPPED ? NULL : shared_host;
    int64_t bytes = 0;
    int status = host ? $model_workspace(&inputs, host, &bytes) : VITRIC_NO_MEMORY;
    void *workspace = status == VITRIC_OK ? host->allocate(host, NULL, bytes, 0) : NULL;
    if (status == VITRIC_OK) {
        status = workspace ? run_model(&inputs, &outputs, workspace, bytes, shared_weights, host) : VITRIC_NO_MEMORY;
    }
    OMTensorList *results = NULL;
    if (status == VITRIC_OK) {
        results = pack_list(&outputs);
        $model_release(&outputs, host);
        if (!results) status = VITRIC_NO_MEMORY;
    }
    if (workspace) host->free(host, workspace);
    __atomic_fetch_sub(&users, 1, __ATOMIC_ACQ_REL);
    return results ? results : fail(status == VITRIC_NO_MEMORY ? ENOMEM : EINVAL, $model_message(status));
}

static const char *const entry_points[] = {$entry_points, NULL};

static const char *const *query_entry_points(int64_t *count) {
    if (count) *count = sizeof entry_points / sizeof *entry_points - 1;
    return entry_points;
}

static int is_entry_point(const char *name) {
    const char *const *known = entry_points;
    while (name && *known && strcmp(name, *known) != 0) known++;
    return name && *known;
}

static const char *inputs_json(const char *name) { return is_entry_point(name) ? $input_signature : NULL; }

static const char *outputs_json(const char *name) { return is_entry_point(name) ? $output_signature : NULL; }

static const char compilation_info[] =$compilation;

/* It prints what a model's probes have recorded, and a compiled model has none. */
SHARED void omInstrumentPrint(void) {}

#define EXPORT(linkage, tag)                                                                                    \
    linkage OMTensorList *run_main_graph##tag(OMTensorList *list) { return run_list(list); }                    \
    linkage const char *const *omQueryEntryPoints##tag(int64_t *count) { return query_entry_points(count); }    \
    linkage const char *omInputSignature##tag(const char *name) { return inputs_json(name); }                   \
    linkage const char *omOutputSignature##tag(const char *name) { return outputs_json(name); }                 \
    linkage const char *omCompilationInfo##tag(void) { return compilation_info; }

/* Only the assembler can give a name with dots or hyphens, and gcc leaves the quoting to us. */
#ifdef __clang__
#define NAMED(symbol) __asm__(symbol)
#else
#define NAMED(symbol) __asm__("\"" symbol "\"")
#endif

#define EXPORT_NAMED(tag)                                                                       \
    OMTensorList *run_main_graph__named(OMTensorList *) NAMED("run_main_graph" tag);            \
    const char *const *omQueryEntryPoints__named(int64_t *) NAMED("omQueryEntryPoints" tag);    \
    const char *omInputSignature__named(const char *) NAMED("omInputSignature" tag);            \
    const char *omOutputSignature__named(const char *) NAMED("omOutputSignature" tag);          \
    const char *omCompilationInfo__named(void) NAMED("omCompilationInfo" tag);                  \
    EXPORT(SHARED, __named)

$exports
