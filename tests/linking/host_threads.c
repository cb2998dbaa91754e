/* Prints how many threads the ready host starts on a machine of 64 CPUs, of which so many are allowed as the argument
 * says, and whose /proc and /sys lie in the current folder. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static int allowed;

static int mock_affinity(size_t bytes, cpu_set_t *cpus) {
    CPU_ZERO_S(bytes, cpus);
    for (int cpu = 0; cpu < allowed; cpu++) CPU_SET_S(63 - cpu, bytes, cpus);
    return 0;
}

#define sched_getaffinity(process, bytes, cpus) mock_affinity(bytes, cpus)
#define fopen(path, mode) fopen(&(path)[1], mode)
#include "vitric_host.c"

int main(int count, char **arguments) {
    allowed = atoi(arguments[count - 1]);
    vitric_host *host = vitric_host_create(0);
    printf("%d\n", (int)host->workers);
    vitric_host_destroy(host);
    return 0;
}
