/* Runs machine code for the tests in emulator.rs, which describes the messages. It is built for AArch64. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16, MOST = 64, BLOCK = 256, NUMBER = -1, HOST = -2 };

typedef uint32_t (*Task)(const int64_t *arguments, int64_t task, int64_t worker);

/* It behaves as the host of the random kernels does, and so counts the same calls. */
typedef struct Host {
    uint32_t (*parallel)(struct Host *, Task, const int64_t *, int64_t);
    uint8_t *(*allocate)(struct Host *, uint8_t *, int64_t, int64_t);
    void (*free)(struct Host *, uint8_t *);
    int64_t (*clock)(struct Host *);
    int64_t workers;
    uint32_t cancelled;
    uint64_t calls;
} Host;

/* Also spoils all that a callee may spoil of the vector registers. */
static void note(Host *host, int64_t weight) {
    host->calls = host->calls * 3 + weight + 1;
    __asm__ volatile(".irp n, 8,9,10,11,12,13,14,15; mov v\\n\\().d[1], xzr; .endr");
}

static uint32_t parallel(Host *host, Task task, const int64_t *arguments, int64_t count) {
    uint32_t status = 0;
    note(host, count);
    for (int64_t number = 0; number < count && status == 0; number++) status = task(arguments, number, number % 2);
    return status;
}

static uint8_t *allocate(Host *host, uint8_t *previous, int64_t bytes, int64_t purpose) {
    uint8_t *block = aligned_alloc(64, BLOCK);
    note(host, bytes + purpose);
    return previous ? memcpy(block, previous, BLOCK) : memset(block, 0xff, BLOCK);
}

static void release(Host *host, uint8_t *block) {
    note(host, block[8]);
    memset(block, 0xff, BLOCK);
}

static int64_t read_clock(Host *host) {
    note(host, 0);
    return host->calls;
}

/* Calls with a mark in each register that must be preserved, and traps if one is lost. */
uint32_t checked_call(const int64_t *arguments, int64_t task, int64_t worker, Task function);
#define EACH_GENERAL ".irp n, 19,20,21,22,23,24,25,26,27,28,29; "
#define EACH_FLOAT ".irp n, 8,9,10,11,12,13,14,15; "
__asm__(".text; checked_call: sub sp, sp, #256; str x30, [sp];"
        EACH_GENERAL "str x\\n, [sp, #8 * \\n]; mov x\\n, #\\n; .endr;"
        EACH_FLOAT "str d\\n, [sp, #8 * \\n]; fmov d\\n, #\\n\\().0; .endr;"
        "blr x3;"
        EACH_GENERAL "cmp x\\n, #\\n; b.ne 1f; ldr x\\n, [sp, #8 * \\n]; .endr;"
        EACH_FLOAT "fmov d0, #\\n\\().0; fcmp d\\n, d0; b.ne 1f; ldr d\\n, [sp, #8 * \\n]; .endr;"
        "ldr x30, [sp]; add sp, sp, #256; ret; 1: brk #1");

static int64_t receive(void) {
    int64_t word;
    if (fread(&word, sizeof word, 1, stdin) != 1) exit(0);
    return word;
}

typedef struct {
    uint8_t *pages, *start;
    size_t mapped, bytes;
} Region;

/* It ends where a page that faults begins. */
static Region receive_region(void) {
    size_t bytes = receive(), usable = (bytes + PAGE - 1) / PAGE * PAGE;
    uint8_t *pages = mmap(NULL, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + usable, PAGE, PROT_NONE)) abort();
    if (fread(pages + usable - bytes, 1, bytes, stdin) != bytes) abort();
    return (Region){pages, pages + usable - bytes, usable + PAGE, bytes};
}

int main(void) {
    for (;;) {
        Host host = {parallel, allocate, release, read_clock, .workers = 2};
        Region regions[MOST], *code = regions;
        int64_t arguments[MOST], count = receive();
        for (int64_t n = 0; n < count; n++) regions[n] = receive_region();
        if (mprotect(code->pages, code->mapped, PROT_READ | PROT_EXEC)) abort();
        __builtin___clear_cache(code->start, code->start + code->bytes);
        for (int64_t n = 0, words = receive(); n < words; n++) {
            int64_t base = receive(), number = receive();
            arguments[n] = base == HOST ? (int64_t)&host : number + (base == NUMBER ? 0 : (int64_t)regions[base].start);
        }

        int64_t reply[2] = {checked_call(arguments, 0, 0, (Task)(code->start + receive()))};
        reply[1] = host.calls;
        fwrite(reply, sizeof reply, 1, stdout);
        for (int64_t n = 1; n < count; n++) fwrite(regions[n].start, 1, regions[n].bytes, stdout);
        fflush(stdout);
        for (int64_t n = 0; n < count; n++) munmap(regions[n].pages, regions[n].mapped);
    }
}
