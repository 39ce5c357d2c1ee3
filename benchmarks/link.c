// Stands for a network between this process's standard streams and a command's.
//
// Usage: link ROUND_TRIP_MS MEGABYTES_PER_SECOND COMMAND...

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PACKETS = 1 << 14, PACKET = 1 << 16 };

static double delay, rate;

static struct way {
    int from, to;
    sem_t full, free;
    struct { double due; ssize_t length; char *bytes; } packets[PACKETS];
} ways[2];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void sleep_until(double time) {
    struct timespec due = {time, (time - (long)time) * 1e9};
    if (time > now()) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

// A sender may be 4 MB ahead of the wire, as with a socket's buffer.
static void *take_in(void *given) {
    struct way *way = given;
    double sent = 0;
    for (size_t number = 0;; number = (number + 1) % PACKETS) {
        sem_wait(&way->free);
        sleep_until(sent - 4e6 / rate);
        char *bytes = malloc(PACKET);
        ssize_t length = read(way->from, bytes, PACKET);
        sent = (sent > now() ? sent : now()) + length / rate;
        way->packets[number].due = sent + delay, way->packets[number].length = length, way->packets[number].bytes = bytes;
        sem_post(&way->full);
        if (length <= 0) return NULL;
    }
}

static void *give_out(void *given) {
    struct way *way = given;
    for (size_t number = 0;; number = (number + 1) % PACKETS) {
        sem_wait(&way->full);
        sleep_until(way->packets[number].due);
        ssize_t length = way->packets[number].length;
        if (length <= 0 || write(way->to, way->packets[number].bytes, length) != length) break;
        free(way->packets[number].bytes);
        sem_post(&way->free);
    }
    close(way->to);
    return NULL;
}

int main(int argc, char **argv) {
    int up[2], down[2], status;
    if (argc < 4 || pipe2(up, O_CLOEXEC) || pipe2(down, O_CLOEXEC)) return 2;
    delay = atof(argv[1]) / 2e3, rate = atof(argv[2]) * 1e6;
    if (fork() == 0) {
        dup2(up[0], STDIN_FILENO), dup2(down[1], STDOUT_FILENO);
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    close(up[0]), close(down[1]);
    prctl(PR_SET_TIMERSLACK, 1);
    ways[0].from = STDIN_FILENO, ways[0].to = up[1], ways[1].from = down[0], ways[1].to = STDOUT_FILENO;
    pthread_t last;
    for (struct way *way = ways; way < ways + 2; way++) {
        sem_init(&way->full, 0, 0), sem_init(&way->free, 0, PACKETS);
        pthread_create(&last, NULL, take_in, way);
        pthread_create(&last, NULL, give_out, way);
    }
    pthread_join(last, NULL);
    return wait(&status) < 0 ? 2 : WEXITSTATUS(status);
}
