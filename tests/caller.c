/* Runs any compiled model on files of tensors, for c_caller.py, which defines HEADER, INPUTS and OUTPUTS. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include HEADER

enum { MOST_CALLS = 1 << 20 };

static model_inputs inputs;
static model_outputs outputs;
static double times[MOST_CALLS];

/* The ready host's allocator, and how many of its blocks are held. */
static vitric_host ready;
static int held;

static void *count_allocation(vitric_host *host, void *previous, int64_t bytes, uint64_t hint) {
    void *block = ready.allocate(host, previous, bytes, hint);
    held += block && !previous;
    return block;
}

static void count_free(vitric_host *host, void *block) {
    held -= block != NULL;
    ready.free(host, block);
}

static FILE *open_next(const char *role, int *number, const char *mode) {
    char name[32];
    snprintf(name, sizeof name, "%s_%d.bin", role, (*number)++);
    FILE *file = fopen(name, mode);
    if (!file) abort();
    return file;
}

/* A file holds the rank, the number of bytes, the sizes and the elements. */
static inline void *load(int64_t *shape, size_t rank) {
    static int number;
    FILE *file = open_next("input", &number, "rb");
    int64_t head[2];
    void *data;
    if (fread(head, 8, 2, file) != 2 || (size_t)head[0] != rank) abort();
    if (rank > 0 && fread(shape, 8, rank, file) != rank) abort();
    if (posix_memalign(&data, 64, (size_t)head[1]) != 0) abort();
    if (fread(data, 1, (size_t)head[1], file) != (size_t)head[1]) abort();
    fclose(file);
    return data;
}

static inline void save(const void *data, size_t bytes, const int64_t *shape, int64_t rank) {
    static int number;
    FILE *file = open_next("output", &number, "wb");
    fwrite(&rank, 8, 1, file);
    for (int64_t axis = 0; axis < rank; axis++) {
        fwrite(&shape[axis], 8, 1, file);
        bytes *= (size_t)shape[axis];
    }
    fwrite(data, 1, bytes, file);
    fclose(file);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Leaves the outputs of the last call, and prints the median time. */
static int repeat(void *workspace, int64_t bytes, const void *weights, vitric_host *host, double seconds) {
    size_t calls = 0;
    for (double end = now() + seconds; calls < 3 || (calls < MOST_CALLS && now() < end); calls++) {
        if (calls > 0) model_release(&outputs, host);
        double start = now();
        int status = model_run(&inputs, &outputs, workspace, bytes, weights, host);
        if (status != VITRIC_OK) return status;
        times[calls] = now() - start;
    }
    qsort(times, calls, sizeof *times, ascending);
    printf("%f\n", 1e3 * times[calls / 2]);
    return VITRIC_OK;
}

int main(int argc, char **argv) {
    if (argc != 3) abort();
    vitric_host *storage = vitric_host_create(atoi(argv[1]) > 0 ? atoi(argv[1]) : 1);
    vitric_host *host = atoi(argv[1]) > 0 ? storage : NULL;
    ready = *storage;
    storage->allocate = count_allocation;
    storage->free = count_free;
    void *weights = NULL;
#ifdef MODEL_WEIGHTS_FILE
    weights = vitric_read_weights(storage, MODEL_WEIGHTS_FILE, MODEL_WEIGHTS_BYTES);
#endif
#define TENSOR(it) it.data = load(it.shape, sizeof it.shape / 8);
#define SCALAR(it) it.data = load(NULL, 0);
    INPUTS
#undef TENSOR
#undef SCALAR

    int64_t bytes = 0;
    int status = model_workspace(&inputs, host, &bytes);
    char *workspace = storage->allocate(storage, NULL, bytes + 8, 0);
    /* It need be neither aligned nor cleared. */
    memset(workspace, 0xff, (size_t)bytes + 8);
    if (status == VITRIC_OK) status = repeat(workspace + 8, bytes, weights, host, atof(argv[2]));
    if (status == VITRIC_OK) {
#define TENSOR(it) save(it.data, sizeof *it.data, it.shape, sizeof it.shape / 8);
#define SCALAR(it) save(it.data, sizeof *it.data, NULL, 0);
        OUTPUTS
        model_release(&outputs, host);
    } else {
        printf("%d %s\n", status, model_message(status));
    }
    storage->free(storage, workspace);
    storage->free(storage, weights);
    vitric_host_destroy(storage);
    if (held != 0) fprintf(stderr, "%d blocks are still held\n", held);
    return held != 0 || status != VITRIC_OK;
}
