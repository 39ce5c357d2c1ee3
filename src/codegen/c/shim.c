/* The program's end of the channel to the runner. It passes requests on, does as it is told until
 * each is answered, and decides nothing. runtime/channel.rs is the other end. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "openacc.h"
#include "shim.h"

enum { PROGRAM, RUNNER, HELPERS = 7, WORDS = 8000 };
/* The staging area, here with the depot that follows it. */
enum { STAGING_OFFSET = 1 << 16, STAGING = (32 + 256) << 20 };
enum request { DIRECTIVE, RESUME, LEAVE, LIBRARY, OBEYED, ACCESS, FOREIGN, OPENCL };
enum command { ANSWER, READ, WRITE, MAP_IMAGE, RUN_REGION, CALL, PRINT, BLOCK_SIZE, INVOKE };

static struct channel {
    unsigned turn, asleep[2], spin_microseconds;
    accscope_word staging, started, exited, kind, argument, count, words[WORDS];
} *channel;

static char *staging;
static int doorbell, image, muted_output = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* This thread is running a region for the runner to compare with, and holds the lock. */
static __thread int in_reference;
/* What this thread does to memory is on the runner's behalf, and is not watched. */
static __thread int in_shim;
/* For watch.c: the states of the host's memory if it is watched, and where the executable lies. */
static unsigned *directory;
static accscope_word load_bias;
static accscope_word block_size(const void *start);
void accscope_connect(void);

static void give_up(const char *why) {
    if (why) fprintf(stderr, "accscope: %s\n", why);
    fflush(NULL);
    _exit(1);
}

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int my_turn(void) { return __atomic_load_n(&channel->turn, __ATOMIC_SEQ_CST) == PROGRAM; }

/* Hands the channel to the runner and waits to get it back: spinning at first, since most answers
 * come sooner than a sleeping process can be woken. */
static void exchange(void) {
    char ring = 0;
    __atomic_store_n(&channel->turn, RUNNER, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&channel->asleep[RUNNER], __ATOMIC_SEQ_CST)) send(doorbell, &ring, 1, MSG_NOSIGNAL);
    for (long start = microseconds(), waited = 0; waited < channel->spin_microseconds; waited = microseconds() - start) {
        if (my_turn()) return;
        if (waited > channel->spin_microseconds / 64) sched_yield();
    }
    __atomic_store_n(&channel->asleep[PROGRAM], 1, __ATOMIC_SEQ_CST);
    while (!my_turn()) {
        ssize_t heard = read(doorbell, &ring, 1);
        if (heard == 0 || (heard < 0 && errno != EINTR)) give_up(NULL);
    }
    __atomic_store_n(&channel->asleep[PROGRAM], 0, __ATOMIC_SEQ_CST);
}

/* What a region prints has been printed by the device already. */
static void mute(void) {
    int nowhere = open("/dev/null", O_WRONLY);
    fflush(stdout);
    muted_output = dup(STDOUT_FILENO);
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
}

static void unmute(void) {
    fflush(stdout);
    dup2(muted_output, STDOUT_FILENO);
    close(muted_output);
    muted_output = -1;
}

static accscope_word call(const char *library, void **arguments) {
    void (*entry)(void **);
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle || !(*(void **)&entry = dlsym(handle, "acc_serial_entry"))) return 0;
    entry(arguments);
    return 1;
}

struct share {
    char *to, *from;
    size_t size;
};

static void *copy_share(void *given) {
    struct share *share = given;
    return memcpy(share->to, share->from, share->size);
}

/* One core moves a fraction of what the bus to a GPU takes. The helpers are gone on return, and get
 * none of the program's signals. */
static void copy_with(unsigned helpers, char *to, char *from, size_t size) {
    struct share shares[HELPERS];
    pthread_t threads[HELPERS];
    unsigned started = 0;
    size_t each = size / (helpers + 1);
    if (helpers) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        for (; started < helpers && started < HELPERS; started++, to += each, from += each, size -= each) {
            shares[started] = (struct share){to, from, each};
            if (pthread_create(&threads[started], NULL, copy_share, &shares[started])) break;
        }
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    memcpy(to, from, size);
    while (started) pthread_join(threads[--started], NULL);
}

/* Sends what is in the channel and obeys until the runner answers, or wants the region run. */
static accscope_word converse(accscope_word *operands) {
    int saved_errno = errno;
    for (;; channel->kind = OBEYED) {
        exchange();
        accscope_word *words = channel->words, *end = words + channel->count;
        switch (channel->kind) {
        case READ:
            for (; words < end; words += 3)
                copy_with(channel->argument, staging + words[1], (char *)words[0], words[2]);
            break;
        case WRITE:
            for (; words < end; words += 3)
                copy_with(channel->argument, (char *)words[0], staging + words[1], words[2]);
            break;
        case MAP_IMAGE:
            channel->argument = (accscope_word)mmap((void *)words[0], words[1], PROT_READ | PROT_WRITE,
                                                    MAP_SHARED | MAP_NORESERVE, image, 0);
            break;
        case CALL:
            channel->argument = call(staging + channel->argument, (void **)words);
            break;
        case BLOCK_SIZE:
            channel->argument = block_size((void *)channel->argument);
            break;
        case INVOKE:
            channel->argument = ((accscope_word (*)(accscope_word *))channel->argument)(words);
            break;
        case PRINT:
            fwrite(staging, 1, channel->argument, stdout);
            break;
        default:
            if (operands) memcpy(operands, words, channel->count * sizeof *words);
            in_shim = in_reference = channel->kind == RUN_REGION;
            if (in_reference && channel->argument) mute();
            accscope_word answer = in_reference ? 1 : channel->argument;
            if (!in_reference) pthread_mutex_unlock(&lock);
            errno = saved_errno;
            return answer;
        }
    }
}

static accscope_word ask(enum request kind, accscope_word argument, accscope_word *operands, unsigned count) {
    /* A shared library's constructors run before the executable's. */
    if (!channel) accscope_connect();
    if (!channel) give_up("only the process that accscope started can use the device");
    if (count > WORDS) give_up("a directive has too many operands");
    pthread_mutex_lock(&lock);
    in_shim = 1;
    channel->kind = kind;
    channel->argument = argument;
    channel->count = count;
    if (count) memcpy(channel->words, operands, count * sizeof *operands);
    return converse(operands);
}

int accscope_request(accscope_word directive, accscope_word *operands, unsigned count) {
    return ask(DIRECTIVE, directive, operands, count);
}

void accscope_resume(accscope_word directive) {
    if (!in_reference) {
        ask(RESUME, directive, NULL, 0);
        return;
    }
    if (muted_output >= 0) unmute();
    channel->kind = OBEYED;
    converse(NULL);
}

void accscope_leave(int *block) { ask(LEAVE, *block, NULL, 0); }
