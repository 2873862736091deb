/*
 * Launchers see each other through one file, in which each locks as many bytes as it holds slots.
 * So a launcher that is killed gives its slots back.
 */

#include "client/launcher/slots.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/random.h>

#include "protocol/base/io.h"
#include "protocol/paths.h"

#define MOST_SLOTS 256
/* Between two of its commands, a build leaves a core idle for less than this. */
#define GAP_USEC 250000
#define RETRY_MS 10
#define CROWDED_RETRY_MS 50
/* Ninja starts a command through a shell, and CMake may put itself in between. */
#define ANCESTORS_SEARCHED 4

/* The last, as a sub-make appends its own. */
static const char *make_flag(const char *name) {
    const char *found = NULL;

    for (const char *at = getenv("MAKEFLAGS") ?: ""; (at = strstr(at, name)); at++)
        found = at + strlen(name);
    return found;
}

static bool are_one_pipe(int reader, int writer) {
    struct stat a, b;

    return reader >= 0 && writer >= 0 && fstat(reader, &a) == 0 && fstat(writer, &b) == 0 &&
           S_ISFIFO(a.st_mode) && a.st_ino == b.st_ino;
}

/* Opened anew, so that it does not block for us and still does for the others. */
static int open_jobserver(void) {
    const char *auth = make_flag("--jobserver-auth=") ?: "", *fifo = startswith(auth, "fifo:");
    char path[PATH_MAX], *end;
    int reader = (int)strtol(auth, &end, 10);

    if (fifo)
        (void)snprintf(path, sizeof path, "%.*s", (int)strcspn(fifo, " "), fifo);
    /* Before 4.4, make closes them for a command that it does not take for a sub-make. */
    else if (*end == ',' && are_one_pipe(reader, (int)strtol(end + 1, NULL, 10)))
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", reader);
    else
        return -1;

    _cleanup_close_ int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return are_one_pipe(fd, fd) ? TAKE_FD(fd) : -1;
}

static void read_about(pid_t pid, const char *name, Buffer *text) {
    char path[64];

    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    buffer_truncate(text, 0);
    read_file(path, MIB, text);
}

/* From `-j N` or `-jN` among words that each end in a NUL. */
static unsigned long jobs_in(const Buffer *words) {
    const char *text = (const char *)words->data;
    unsigned long jobs = 0;

    for (size_t at = 0; at < words->size; at += strlen(text + at) + 1)
        if (startswith(text + at, "-j") && at + 3 < words->size)
            jobs = strtoul(text + at + (text[at + 2] ? 2 : 3), NULL, 10);
    return jobs;
}

/* Ninja tells its commands nothing. 0 if there is none, or it has no -j. */
static unsigned long jobs_of_ninja(void) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    pid_t pid = getppid();

    for (int i = 0; i < ANCESTORS_SEARCHED && pid > 1; i++) {
        read_about(pid, "cmdline", &text);
        if (startswith(basename(buffer_string(&text)), "ninja"))
            return jobs_in(&text);

        read_about(pid, "status", &text);
        const char *parent = strstr(buffer_string(&text), "\nPPid:");
        pid = parent ? (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10) : 0;
    }
    return 0;
}

static unsigned find_limit(void) {
    unsigned long jobs = jobs_of_ninja() ?: strtoul(make_flag(" -j") ?: "", NULL, 10);
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return 1;
    return (unsigned)MIN(MIN(jobs ?: MOST_SLOTS, MOST_SLOTS), (unsigned)CPU_COUNT(&cores));
}

static int open_lock_file(void) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const char *folder = path_parent(path_of_default_socket(&arena), &arena);
    const char *path = folder ? arena_printf(&arena, "%s/slots", folder) : NULL;

    if (!path || make_directories(folder, 0700) < 0)
        return -1;
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static bool lock_slot(const Slots *slots, unsigned slot, short type) {
    struct flock lock = {.l_type = type, .l_start = slots->lock_start + slot, .l_len = 1};

    return fcntl(slots->lock_fd, F_OFD_SETLK, &lock) == 0;
}

/* The kernel names any one lock in a range, so both sides of it are searched. */
static off_t count_others(int fd, off_t start, off_t end) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};

    if (start >= end || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    if (lock.l_len <= 0)
        return MOST_SLOTS;
    return lock.l_len + count_others(fd, start, lock.l_start) +
           count_others(fd, lock.l_start + lock.l_len, end);
}

/* The fourth field of loadavg counts the threads that can run now, with the one that reads it. */
static bool is_a_core_idle(void) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    read_file("/proc/loadavg", KIB, &text);
    const char *digits = strchr(buffer_string(&text), '/');
    while (digits && digits > buffer_string(&text) && digits[-1] != ' ')
        digits--;
    return !digits || strtol(digits, NULL, 10) <= sysconf(_SC_NPROCESSORS_ONLN);
}

void slots_init(Slots *slots, unsigned jobs) {
    uint32_t place = 0;

    *slots = (Slots){.held = 1, .limit = MIN(jobs, MOST_SLOTS), .is_fixed = jobs > 0};
    slots->token_fd = jobs ? -1 : open_jobserver();
    if (!jobs)
        slots->limit = slots->token_fd >= 0 ? MOST_SLOTS : find_limit();

    (void)!getrandom(&place, sizeof place, 0);
    slots->lock_fd = open_lock_file();
    slots->lock_start = (off_t)place * MOST_SLOTS;
    lock_slot(slots, 0, F_WRLCK);
}

void slots_deinit(Slots *slots) {
    slots_trim(slots, 1);
    closep(&slots->token_fd);
    closep(&slots->lock_fd);
    buffer_deinit(&slots->tokens);
}

static bool take_token(Slots *slots) {
    uint8_t *token = buffer_extend(&slots->tokens, 1);

    if (token && read(slots->token_fd, token, 1) == 1)
        return true;
    buffer_truncate(&slots->tokens, slots->held - 1);
    return false;
}

static bool is_crowded(const Slots *slots) {
    return slots->crowded_usec && now_usec() - slots->crowded_usec < GAP_USEC;
}

static bool has_room(Slots *slots) {
    if (slots->held + count_others(slots->lock_fd, 0, INT64_MAX) >= slots->limit)
        slots->crowded_usec = now_usec();
    return !is_crowded(slots) && is_a_core_idle();
}

bool slots_reach(Slots *slots, unsigned count) {
    if (count <= slots->held || slots->held >= slots->limit)
        return count <= slots->held;

    /* Locked first, so that two launchers cannot both take the last. */
    lock_slot(slots, slots->held, F_WRLCK);
    if (slots->is_fixed || (slots->token_fd >= 0 ? take_token(slots) : has_room(slots)))
        slots->held++;
    else
        lock_slot(slots, slots->held, F_UNLCK);
    return count <= slots->held;
}

int slots_retry_ms(const Slots *slots) {
    if (slots->held >= slots->limit)
        return -1;
    return is_crowded(slots) ? CROWDED_RETRY_MS : RETRY_MS;
}

void slots_trim(Slots *slots, unsigned count) {
    while (slots->held > MAX(count, 1)) {
        lock_slot(slots, --slots->held, F_UNLCK);
        if (slots->token_fd >= 0) {
            write_all(slots->token_fd, BYTES(&slots->tokens.data[slots->held - 1], 1));
            buffer_truncate(&slots->tokens, slots->held - 1);
        }
    }
}
