#include <stddef.h>
#include <stdint.h>

#ifndef VITRIC_FORMAT
#define VITRIC_FORMAT 1

#ifdef __cplusplus
extern "C" {
#endif

/* What a model's functions return. From VITRIC_FIRST_CHECK on, a status names a node whose check failed: an index was
 * out of range, say. */
enum {
    VITRIC_OK = 0,
    VITRIC_WRONG_PROCESSOR = 1, /* It lacks instructions that the model was compiled for. */
    VITRIC_WRONG_ARGUMENT = 2,  /* A pointer is null, or the host has over 4096 workers. */
    VITRIC_WRONG_SHAPE = 3,     /* The model does not take inputs of these sizes. */
    VITRIC_WRONG_VALUE = 4,     /* An input that was fixed when compiling has another value. */
    VITRIC_WRONG_WORKSPACE = 5, /* It is missing or too small. */
    VITRIC_WRONG_WEIGHTS = 6,   /* They are missing, or come from another compilation. */
    VITRIC_NO_MEMORY = 7,       /* The host's allocator failed, or there is none. */
    VITRIC_CANCELLED = 8,
    VITRIC_FIRST_CHECK = 16
};

/* One part of a step. It returns 0, or else a status. */
typedef uint32_t vitric_task(const uint64_t *arguments, int64_t task, int64_t worker);

/* All that a model needs from outside. Any function may be null, and a run calls them only on the thread that started
 * it. To give them state of your own, make the table the first member of a larger struct. */
typedef struct vitric_host vitric_host;
struct vitric_host {
    /* Runs tasks 0 to count - 1, and returns 0 or the status of the lowest that failed. Tasks that run at the same
     * time get different numbers for `worker`, all below `workers`. Other threads must be in the default
     * floating-point mode. */
    uint32_t (*parallel)(vitric_host *host, vitric_task *task, const uint64_t *arguments, int64_t count);
    /* As realloc, but null means failure even for 0 bytes. Blocks at multiples of 64 are fastest. `hint` is 1 for a
     * block that is known to become an output. */
    void *(*allocate)(vitric_host *host, void *previous, int64_t bytes, uint64_t hint);
    /* Does nothing for null. */
    void (*free)(vitric_host *host, void *block);
    /* Nanoseconds on a monotonic clock. */
    int64_t (*clock)(vitric_host *host);
    /* It must not change during a run. */
    int64_t workers;
    /* While this is not 0, runs stop at their next large step or trip of a loop. Any thread may set it. */
    volatile uint32_t cancelled;
};

/* The next three are defined in vitric_host.c, which only a program that calls them needs. */

/* A host with so many threads, the caller's included, or for 0 with one for each CPU that the process's affinity and
 * quota allow. Null on failure. Any number of models and threads may share it; one run at a time has the help of its
 * threads. */
vitric_host *vitric_host_create(int threads);

/* Free its blocks first. Does nothing for null. */
void vitric_host_destroy(vitric_host *host);

/* The contents of a file of weights, in a block from the host's allocator. Null, with errno set, if it cannot be read
 * or has another size. */
void *vitric_read_weights(vitric_host *host, const char *path, int64_t bytes);

#ifdef __cplusplus
}
#endif

#elif VITRIC_FORMAT != 1
#error "models of different formats cannot share a source file"
#endif
