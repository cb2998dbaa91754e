/* onnx-mlir's C interface to a model that vitric compiled. Build it with gcc or clang and -pthread, and link it with
 * the model. OMP_NUM_THREADS limits its threads, and OM_CONSTANT_PATH names the folder of a file of weights. */

/* Several models' files may be linked together. Their own functions end in their names. */
#define SHARED __attribute__((weak))
#pragma weak vitric_host_create
#pragma weak vitric_host_destroy
#pragma weak vitric_read_weights

#include "$host_file"

#include "$header"

$tensors

/* The model. */

static pthread_once_t started = PTHREAD_ONCE_INIT;
static vitric_host *shared_host;
static void *shared_weights;
static pid_t starter;
/* The number of runs under way, so that a process may exit in the middle of one. */
static uint32_t users;
enum { STOPPED = 1 << 30 };

static void start(void) {
    starter = getpid();
    const char *threads = getenv("OMP_NUM_THREADS");
    shared_host = vitric_host_create(threads ? atoi(threads) : 0);
#ifdef $MODEL_WEIGHTS_FILE
    const char *folder = getenv("OM_CONSTANT_PATH");
    char *path;
    if (shared_host && asprintf(&path, "%s/%s", folder ? folder : ".", $MODEL_WEIGHTS_FILE) >= 0) {
        shared_weights = vitric_read_weights(shared_host, path, $MODEL_WEIGHTS_BYTES);
        free(path);
    }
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

OMTensorList *run_main_graph_$model(OMTensorList *list) {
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
        status = workspace ? $model_run(&inputs, &outputs, workspace, bytes, shared_weights, host) : VITRIC_NO_MEMORY;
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

static const char *const entry_points[] = {"run_main_graph", "run_main_graph_$model", NULL};

const char *const *omQueryEntryPoints_$model(int64_t *count) {
    if (count) *count = 2;
    return entry_points;
}

static int is_entry_point(const char *name) {
    return name && (strcmp(name, entry_points[0]) == 0 || strcmp(name, entry_points[1]) == 0);
}

const char *omInputSignature_$model(const char *entry_point) {
    return is_entry_point(entry_point) ? $input_signature : NULL;
}

const char *omOutputSignature_$model(const char *entry_point) {
    return is_entry_point(entry_point) ? $output_signature : NULL;
}

SHARED OMTensorList *run_main_graph(OMTensorList *list) { return run_main_graph_$model(list); }
SHARED const char *const *omQueryEntryPoints(int64_t *count) { return omQueryEntryPoints_$model(count); }
SHARED const char *omInputSignature(const char *entry_point) { return omInputSignature_$model(entry_point); }
SHARED const char *omOutputSignature(const char *entry_point) { return omOutputSignature_$model(entry_point); }
