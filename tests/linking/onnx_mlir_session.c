/* Loads and runs libraries as onnx-mlir's ExecutionSession does: with tags from their names, and tensors of its own.
 * The first argument says when OM_CONSTANT_PATH is set. */
#define _GNU_SOURCE
#include <assert.h>
#include <ctype.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *allocated, *aligned;
    int64_t offset, *shape, *strides, rank;
    int type;
    int64_t owning;
} tensor;

typedef struct {
    tensor **tensors;
    int64_t size;
    bool shallow;
} list;

static void look_up(void *function, void *library, const char *stem, const char *tag) {
    char name[256];
    assert(snprintf(name, sizeof name, "%s%s", stem, tag) < (int)sizeof name);
    void *address = dlsym(library, name);
    assert(address);
    memcpy(function, &address, sizeof address);
}

static void run(void *library, const char *tag) {
    const char *const *(*entry_points)(int64_t *);
    const char *(*inputs)(const char *), *(*outputs)(const char *), *(*compilation)(void);
    void (*print_probes)(void);
    list *(*entry)(list *);
    look_up(&entry_points, library, "omQueryEntryPoints", tag);
    look_up(&inputs, library, "omInputSignature", tag);
    look_up(&outputs, library, "omOutputSignature", tag);
    look_up(&compilation, library, "omCompilationInfo", tag);
    look_up(&print_probes, library, "omInstrumentPrint", "");
    look_up(&entry, library, "run_main_graph", tag);
    int64_t count;
    const char *const *names = entry_points(&count), *last = names[count - 1];
    assert(!strcmp(last + strlen("run_main_graph"), tag));
    assert(strstr(inputs(last), "\"x\"") && strstr(outputs(last), "\"y\""));
    puts(compilation());

    float numbers[] = {0, 1, 2, 3, 4};
    int64_t shape[] = {2, 2}, strides[] = {2, 1};
    tensor x = {numbers, numbers + 1, 0, shape, strides, 2, 1, 0}, *given = &x;
    list arguments = {&given, 1, false}, *results = entry(&arguments);
    assert(results && results->size == 1);
    print_probes();
    tensor *y = results->tensors[0];
    assert(y->rank == 2 && y->type == 1 && y->owning && y->offset == 0 && y->shape[0] == 2 && y->strides[0] == 2);
    const float *values = y->aligned;
    printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
    void *blocks[] = {y->allocated, y->shape, y->strides, y, results->tensors, results};
    for (int at = 0; at < 6; at++) free(blocks[at]);
}

int main(int count, char **arguments) {
    bool is_early = !strcmp(arguments[1], "while-loading");
    for (int at = 2; at < count; at++) {
        char *folder = strdup(arguments[at]), *tag = strdup(strrchr(folder, '/'));
        *strrchr(folder, '/') = *strrchr(tag, '.') = 0;
        for (char *letter = tag; *letter; letter++) *letter = *letter == '/' ? '_' : (char)tolower(*letter);
        if (is_early) setenv("OM_CONSTANT_PATH", folder, 1);
        void *library = dlopen(arguments[at], RTLD_LAZY | RTLD_GLOBAL);
        assert(library);
        if (is_early) unsetenv("OM_CONSTANT_PATH");
        else setenv("OM_CONSTANT_PATH", folder, 1);
        run(library, tag);
        free(folder);
        free(tag);
    }
    return 0;
}
