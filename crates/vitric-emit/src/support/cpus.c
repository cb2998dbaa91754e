/* CPUs. A quota limits a control group and all below it, in either version of Linux's interface. */

static long fewer_cpus(long one, long other) { return one < other ? one : other; }

static int is_listed(const char *list, const char *word) {
    for (;; list++) {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && strncmp(list, word, length) == 0) return 1;
        list += length;
        if (!*list) return 0;
    }
}

/* Leaves alone the numbers that the file lacks. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return;
    FILE *file = fopen(path, "re");
    free(path);
    for (int at = 0; file && at < 2 && fscanf(file, "%lld", &numbers[at]) == 1; at++) {
    }
    if (file) fclose(file);
}

/* The whole CPUs that a group and its ancestors allow, as far up as they are mounted. */
static long quota_below(const char *mount, const char *group) {
    long cpus = MOST_THREADS;
    char *folder;
    if (asprintf(&folder, "%s%s/", mount, group) < 0) return cpus;
    for (char *end; (end = strrchr(folder + strlen(mount), '/')) != NULL;) {
        long long quota_and_period[3] = {0, 0, 0};
        *end = 0;
        read_numbers(folder, "cpu.max", quota_and_period);
        read_numbers(folder, "cpu.cfs_quota_us", quota_and_period);
        read_numbers(folder, "cpu.cfs_period_us", quota_and_period + 1);
        long long quota = quota_and_period[0], period = quota_and_period[1];
        if (quota > 0 && period > 0 && quota / period < cpus) cpus = (long)(quota / period);
    }
    free(folder);
    return cpus;
}

/* The table of mounts has spaces and the like as octal escapes. */
static char *unescaped(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        int is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = is_escape ? (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0')) : *from;
        if (is_escape) from += 3;
    }
    *to = 0;
    return text;
}

/* A hierarchy is at its usual place, or wherever the table says. A container may have only a part of it mounted. */
static long quota_of_group(const char *group, int is_v2) {
    long cpus = quota_below(is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group);
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    for (size_t capacity = 0; mounts && getline(&line, &capacity, mounts) > 0;) {
        char *kind = strstr(line, is_v2 ? " - cgroup2 " : " - cgroup "), *rest = line, *fields[5];
        line[strcspn(line, "\n")] = 0;
        if (!kind || !(is_v2 || is_listed(strrchr(line, ' ') + 1, "cpu"))) continue;
        for (int at = 0; at < 5; at++) fields[at] = strsep(&rest, " ");
        if (!rest) continue;
        const char *top = unescaped(fields[3]);
        size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
        if (strncmp(group, top, length) != 0 || (group[length] != '/' && group[length] != 0)) continue;
        cpus = fewer_cpus(cpus, quota_below(unescaped(fields[4]), group + length));
    }
    free(line);
    if (mounts) fclose(mounts);
    return cpus;
}

static long cpus_by_quota(void) {
    long cpus = MOST_THREADS;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char *line = NULL;
    for (size_t capacity = 0; groups && getline(&line, &capacity, groups) > 0;) {
        char *group = line;
        line[strcspn(line, "\n")] = 0;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group || (*controllers && !is_listed(controllers, "cpu"))) continue;
        cpus = fewer_cpus(cpus, quota_of_group(group, !*controllers));
    }
    free(line);
    if (groups) fclose(groups);
    return cpus;
}

static long cpus_by_affinity(void) {
#ifdef CPU_COUNT_S
    cpu_set_t cpus[8]; /* One set is refused on a machine with over 1024 CPUs. */
    if (sched_getaffinity(0, sizeof cpus, cpus) == 0) return CPU_COUNT_S(sizeof cpus, cpus);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}
