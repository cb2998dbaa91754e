/* Reads the digits in pi.npy, with no part of vitric at hand. README.md says how to build it. */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

enum { NPY_HEADER_BYTES = 128, MOST_IMAGES = 100 };

int main(int argc, char **argv) {
    static uint8_t images[MOST_IMAGES][8][8];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || fseek(file, NPY_HEADER_BYTES, SEEK_SET) != 0) {
        fprintf(stderr, "usage: %s pi.npy\n", argv[0]);
        return 1;
    }
    int64_t count = (int64_t)fread(images, sizeof images[0], MOST_IMAGES, file);
    fclose(file);

    /* With no host, all runs on this thread. For more, link vitric_host.c and call vitric_host_create(0). */
    vitric_host *host = NULL;
    digits_inputs inputs = {.images = {&images[0][0][0], {count, 8, 8}}};
    digits_outputs outputs;
    int64_t bytes;
    void *workspace = NULL;
    int status = digits_workspace(&inputs, host, &bytes);
    if (status == VITRIC_OK) {
        workspace = malloc((size_t)bytes);
        status = digits_run(&inputs, &outputs, workspace, bytes, NULL, host);
    }
    if (status == VITRIC_OK) {
        for (int64_t image = 0; image < outputs.digits.shape[0]; image++) printf("%d", (int)outputs.digits.data[image]);
        printf("\n");
    } else {
        fprintf(stderr, "%s\n", digits_message(status));
    }
    free(workspace);
    return status != VITRIC_OK;
}
