/* A ready host for models that vitric compiled: threads, an allocator and a clock. It is the same for every model, so a
 * program needs one copy. Build it with gcc or clang, and -pthread. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

enum {
    MOST_THREADS = 1024,
    MOST_TASKS_AT_ONCE = 1 << 30,
    STACK_BYTES = 8 << 20,
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20,
    /* From here on, a waiting thread offers its core to others. */
    YIELD_AFTER_NS = 100000,
    /* Waking is slow, so a worker stays awake across serial steps and between runs. */
    SLEEP_AFTER_NS = 2000000
};

#define NO_FAILURE UINT64_MAX

typedef struct host host;

/* One worker, and its share of a job's tasks. A thread reads the job only while it holds an unfinished task. */
typedef struct seat {
    uint64_t unclaimed; /* The first number above the end, so that the owner and a thief cannot claim the same. */
    uint64_t failure;   /* A task's number above its status, so that the least is the first failure. */
    uint32_t unfinished;
    uint32_t asleep;
    vitric_task *task;
    const uint64_t *arguments;
    int64_t first;
    host *owner;
    pthread_t thread;
} __attribute__((aligned(2 * CACHE_LINE))) seat;

/* What lies in the cache line before each block. */
typedef struct block {
    size_t capacity, bytes;
    struct block *next;
} block;

struct host {
    vitric_host table;
    seat *seats;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    block *spare; /* Kept, so that a later run need not fault fresh pages in. */
    uint32_t closing;
    char apart[2 * CACHE_LINE];
    uint32_t busy;
};

static int64_t read_clock(vitric_host *table) {
    struct timespec now;
    (void)table;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Threads. Each starts on its own run of tasks, so that a core keeps its data from step to step. */

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void use_default_float_mode(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(0x1f80);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, xzr");
#endif
}

static int has_tasks(uint64_t range) { return range >> 32 < (range & UINT32_MAX); }

static int is_wanted(seat *own) {
    return has_tasks(__atomic_load_n(&own->unclaimed, __ATOMIC_SEQ_CST)) ||
           __atomic_load_n(&own->owner->closing, __ATOMIC_SEQ_CST);
}

static int is_finished(seat *share) { return __atomic_load_n(&share->unfinished, __ATOMIC_ACQUIRE) == 0; }

/* Whether the condition came to hold in time. */
static int spin_until(int (*holds)(seat *), seat *subject, int64_t limit_ns) {
    for (int64_t start = -1;;) {
        for (int spin = 0; spin < 128; spin++) {
            if (holds(subject)) return 1;
            relax();
        }
        int64_t now = read_clock(NULL);
        if (start < 0) start = now;
        if (now - start > limit_ns) return 0;
        if (now - start > YIELD_AFTER_NS) sched_yield();
    }
}

static int exchange(uint64_t *word, uint64_t *expected, uint64_t next) {
    return __atomic_compare_exchange_n(word, expected, next, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* The owner takes tasks from the front, and others from the back. */
static void run_share(seat *share, int64_t worker, int is_owner) {
    uint32_t finished = 0;
    uint64_t range = __atomic_load_n(&share->unclaimed, __ATOMIC_RELAXED);
    while (has_tasks(range)) {
        uint64_t number = is_owner ? range >> 32 : (range & UINT32_MAX) - 1;
        if (!exchange(&share->unclaimed, &range, is_owner ? range + ((uint64_t)1 << 32) : range - 1)) continue;
        uint32_t status = share->task(share->arguments, share->first + (int64_t)number, worker);
        uint64_t failure = number << 32 | status, least = NO_FAILURE;
        while (status != 0 && failure < least && !exchange(&share->failure, &least, failure)) {
        }
        finished++;
        range = __atomic_load_n(&share->unclaimed, __ATOMIC_RELAXED);
    }
    if (finished > 0) __atomic_fetch_sub(&share->unfinished, finished, __ATOMIC_RELEASE);
}

static void work(host *self, int64_t worker) {
    int64_t workers = self->table.workers;
    for (int64_t step = 0; step < workers; step++) run_share(&self->seats[(worker + step) % workers], worker, step == 0);
}

static void *serve(void *argument) {
    seat *own = (seat *)argument;
    host *self = own->owner;
    use_default_float_mode();
    for (;;) {
        if (!spin_until(is_wanted, own, SLEEP_AFTER_NS)) {
            pthread_mutex_lock(&self->lock);
            __atomic_store_n(&own->asleep, 1, __ATOMIC_SEQ_CST);
            if (!is_wanted(own)) pthread_cond_wait(&self->wake, &self->lock);
            __atomic_store_n(&own->asleep, 0, __ATOMIC_RELAXED);
            pthread_mutex_unlock(&self->lock);
            continue;
        }
        if (__atomic_load_n(&self->closing, __ATOMIC_RELAXED)) return NULL;
        work(self, own - self->seats);
    }
}

static void wake_all(host *self) {
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

static uint32_t fork_and_join(host *self, vitric_task *task, const uint64_t *arguments, int64_t first, uint64_t count) {
    uint64_t workers = (uint64_t)self->table.workers;
    uint32_t any_asleep = 0, status = 0;
    for (uint64_t worker = 0; worker < workers; worker++) {
        seat *share = &self->seats[worker];
        uint64_t start = (count * worker + workers - 1) / workers, end = (count * (worker + 1) + workers - 1) / workers;
        share->task = task;
        share->arguments = arguments;
        share->first = first;
        __atomic_store_n(&share->failure, NO_FAILURE, __ATOMIC_RELAXED);
        __atomic_store_n(&share->unfinished, (uint32_t)(end - start), __ATOMIC_RELAXED);
        /* Either the worker sees its share, or we see that it sleeps. */
        __atomic_store_n(&share->unclaimed, start << 32 | end, __ATOMIC_SEQ_CST);
        if (start < end && __atomic_load_n(&share->asleep, __ATOMIC_SEQ_CST)) {
            any_asleep |= __atomic_exchange_n(&share->asleep, 0, __ATOMIC_RELAXED);
        }
    }
    if (any_asleep) wake_all(self);
    work(self, 0);
    for (uint64_t worker = 0; worker < workers; worker++) {
        spin_until(is_finished, &self->seats[worker], INT64_MAX);
        uint64_t failure = __atomic_load_n(&self->seats[worker].failure, __ATOMIC_RELAXED);
        if (status == 0 && failure != NO_FAILURE) status = (uint32_t)failure;
    }
    return status;
}

static uint32_t run_tasks(vitric_host *table, vitric_task *task, const uint64_t *arguments, int64_t count) {
    host *self = (host *)table;
    uint32_t status = 0;
    if (count <= 1 || table->workers == 1 || __atomic_exchange_n(&self->busy, 1, __ATOMIC_ACQUIRE)) {
        for (int64_t number = 0; number < count && status == 0; number++) status = task(arguments, number, 0);
        return status;
    }
    for (int64_t first = 0; first < count && status == 0; first += MOST_TASKS_AT_ONCE) {
        int64_t left = count - first, most = MOST_TASKS_AT_ONCE;
        status = fork_and_join(self, task, arguments, first, (uint64_t)(left < most ? left : most));
    }
    __atomic_store_n(&self->busy, 0, __ATOMIC_RELEASE);
    return status;
}

/* Memory. A request that no spare block fits replaces one, so there are never more than were once in use together. */

static block *block_of(void *data) { return (block *)(void *)((char *)data - CACHE_LINE); }

static block *new_block(size_t capacity) {
    void *start;
    size_t total = capacity + CACHE_LINE;
    if (posix_memalign(&start, total < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, total) != 0) return NULL;
#ifdef MADV_HUGEPAGE
    if (total >= HUGE_PAGE) madvise(start, total, MADV_HUGEPAGE);
#endif
    ((block *)start)->capacity = capacity;
    return (block *)start;
}

/* The tightest spare block that fits, or else the largest, or else null. */
static block *take_spare(host *self, size_t bytes) {
    block **best = NULL, *taken = NULL;
    pthread_mutex_lock(&self->lock);
    for (block **link = &self->spare; *link; link = &(*link)->next) {
        size_t own = (*link)->capacity, other = best ? (*best)->capacity : 0;
        if (!best || (other < bytes ? own > other : own >= bytes && own < other)) best = link;
    }
    if (best) {
        taken = *best;
        *best = taken->next;
    }
    pthread_mutex_unlock(&self->lock);
    return taken;
}

static void free_block(vitric_host *table, void *data) {
    host *self = (host *)table;
    if (!data) return;
    pthread_mutex_lock(&self->lock);
    block_of(data)->next = self->spare;
    self->spare = block_of(data);
    pthread_mutex_unlock(&self->lock);
}

static void *allocate_block(vitric_host *table, void *previous, int64_t wanted, uint64_t hint) {
    size_t bytes = (size_t)wanted;
    (void)hint;
    if ((uint64_t)wanted > SIZE_MAX / 4) return NULL;
    if (previous && block_of(previous)->capacity >= bytes) {
        block_of(previous)->bytes = bytes;
        return previous;
    }
    block *chosen = take_spare((host *)table, bytes);
    if (!chosen || chosen->capacity < bytes) {
        free(chosen);
        /* With headroom, so that a block that keeps growing seldom moves. */
        chosen = new_block(bytes + bytes / 4);
        if (!chosen) return NULL;
    }
    chosen->bytes = bytes;
    if (previous) memcpy((char *)chosen + CACHE_LINE, previous, block_of(previous)->bytes);
    free_block(table, previous);
    return (char *)chosen + CACHE_LINE;
}

#include "cpus.c"

/* Where the system refuses a thread, the host has fewer. */
static void start_workers(host *self, long threads) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (; self->table.workers < threads; self->table.workers++) {
        seat *next = &self->seats[self->table.workers];
        next->owner = self;
        if (pthread_create(&next->thread, &attributes, serve, next) != 0) break;
    }
    pthread_attr_destroy(&attributes);
}

vitric_host *vitric_host_create(int wanted) {
    long threads = wanted > 0 ? wanted : fewer_cpus(cpus_by_affinity(), cpus_by_quota());
    threads = threads < 1 ? 1 : threads > MOST_THREADS ? (long)MOST_THREADS : threads;
    void *seats;
    host *self = (host *)calloc(1, sizeof *self);
    if (!self || posix_memalign(&seats, 2 * CACHE_LINE, (size_t)threads * sizeof(seat)) != 0) {
        free(self);
        return NULL;
    }
    self->seats = (seat *)memset(seats, 0, (size_t)threads * sizeof(seat));
    self->table.parallel = run_tasks;
    self->table.allocate = allocate_block;
    self->table.free = free_block;
    self->table.clock = read_clock;
    self->table.workers = 1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->wake, NULL);
    start_workers(self, threads);
    return &self->table;
}

void vitric_host_destroy(vitric_host *table) {
    host *self = (host *)table;
    if (!self) return;
    __atomic_store_n(&self->closing, 1, __ATOMIC_SEQ_CST);
    wake_all(self);
    for (int64_t worker = 1; worker < table->workers; worker++) pthread_join(self->seats[worker].thread, NULL);
    for (block *next; self->spare; self->spare = next) {
        next = self->spare->next;
        free(self->spare);
    }
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    free(self->seats);
    free(self);
}

void *vitric_read_weights(vitric_host *table, const char *path, int64_t bytes) {
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    void *weights = table->allocate(table, NULL, bytes, 0);
    int error = weights ? 0 : ENOMEM;
    if (weights && (fread(weights, 1, (size_t)bytes, file) != (size_t)bytes || fgetc(file) != EOF)) {
        error = ferror(file) ? errno : EINVAL;
        table->free(table, weights);
        weights = NULL;
    }
    fclose(file);
    if (error) errno = error;
    return weights;
}
