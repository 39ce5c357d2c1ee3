/* The program's end of the channel to the runner. It sends requests, carries out the runner's commands
 * until each is answered, and decides nothing. runner/runtime/channel is the other end. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "openacc.h"
#include "shim.h"

enum { PROGRAM, RUNNER, WORDS = 8000, THREAD_SLOTS = 64 };
/* The staging area, here with the pinned pool that follows it. */
enum { STAGING_OFFSET = 1 << 16, STAGING = (32 + 256) << 20 };
/* The room for stacks.c's table, which follows those. */
enum { STACK_TABLE = 32 << 20 };
enum request { DIRECTIVE, RESUME, LEAVE, API, COMMAND_DONE, HOOK, CUDA_LIBRARY, OPENCL, HEAP };
enum command { ANSWER, READ, WRITE, MAP_IMAGE, RUN_REGION, CALL, PRINT, QUERY, INVOKE, PEEK, PROTECT, REALLOCATE, RETRY, EXIT,
               GUARD_IMAGE, UNGUARD_IMAGE, ALLOW_TRACING, READ_WORDS };
/* The bits in the argument of RUN_REGION. */
enum { PRINTS = 1, HAS_JOB = 2 };

static struct channel {
    accscope_word staging, started, exited, device[2], child[2], thread, origin[9], clock[THREAD_SLOTS], waiting, padding[6];
    unsigned turn, asleep[2], spin_microseconds;
    accscope_word kind, argument, count, words[WORDS];
} *channel;
/* The channel, from the first request on. Unlike `channel`, it stays set in a forked child. */
static const struct channel *known_channel;
/* In a forked child, the channel that was its parent's. */
static struct channel *parent_channel;

static char *staging;
static int doorbell, image, muted_output = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* This thread is running a region for the runner to compare with, and holds the lock. */
static __thread int in_reference;
/* What this thread does to memory is on the runner's behalf, and is not watched. guard.c's assembly reads it. */
__attribute__((used)) static __thread int in_shim;
static __thread int could_be_cancelled, must_retry;
/* The runner has answered while this thread stood before a region's text, which workers have run in its place. */
static __thread int has_resumed;
/* How many requests all threads have made. */
static accscope_word request_count;
/* Where the executable lies. */
static accscope_word load_bias;
void accscope_connect(void);

/* From image_guard.c. */
static void guard_image(const accscope_word *words, const accscope_word *end);
static int unguard_image(void);

/* From thread_order.c. */
static void describe_origin(void);

/* From stacks.c. */
static void start_stacks(void *table), stop_stacks(void), note_request_stack(accscope_word site);

/* From hooks.c, or else from unwatched.c. */
static void start_watch(void *states, size_t size);
static void finish_accesses(void), before_request(void);
static void note_devices(accscope_word start, accscope_word end), note_stored(accscope_word address, size_t size);
static accscope_word answer_query(accscope_word query, int helpers, const accscope_word *words);

/* Records for the runner the first request that a forked child could not make. */
static void note_unchecked_child(enum request kind, accscope_word argument) {
    if (!parent_channel || parent_channel->child[0]) return;
    parent_channel->child[1] = argument;
    parent_channel->child[0] = kind + 1;
}

__attribute__((noreturn)) static void die(const char *why) {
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
static void hand_over(void) {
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
        if (heard < 0 && errno == EBADF) die("the program has closed the descriptor by which it reaches the device");
        if (heard == 0 || (heard < 0 && errno != EINTR)) die(NULL);
    }
    __atomic_store_n(&channel->asleep[PROGRAM], 0, __ATOMIC_SEQ_CST);
}

void _gfortran_flush_i4(int *unit) __attribute__((weak));

/* Fortran keeps a buffer of its own for the standard output. */
static void flush_output(void) {
    fflush(stdout);
    if (_gfortran_flush_i4) _gfortran_flush_i4(&(int){6});
}

/* What a region prints has been printed by the device already. */
static void mute(void) {
    int nowhere = open("/dev/null", O_WRONLY);
    flockfile(stdout);
    flush_output();
    muted_output = dup(STDOUT_FILENO);
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
}

static void unmute(void) {
    flush_output();
    dup2(muted_output, STDOUT_FILENO);
    close(muted_output);
    muted_output = -1;
    funlockfile(stdout);
}

static accscope_word call_generated(const char *library, void **arguments) {
    void (*entry)(void **);
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle || !(*(void **)&entry = dlsym(handle, "acc_serial_entry"))) return 0;
    entry(arguments);
    return 1;
}

/* One core moves a fraction of what the bus to a GPU takes, so helpers share a large copy or query a slice at
 * a time. They get none of the program's signals, and end when they have been idle for a second. */

enum { SPIN_MICROSECONDS = 500, SLICE = 256 << 10 };

typedef void slice_work(accscope_word start, size_t size, accscope_word argument);

static struct {
    slice_work *work;
    accscope_word start, end, argument;
    int unclaimed, unfinished, helpers, asleep;
} shared_job;

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_SEQ_CST)

/* Takes one slice, if any is left. The job stays as it is until every claimed slice is finished. */
static int work_on_slice(void) {
    int left = LOAD(shared_job.unclaimed);
    while (left && !__atomic_compare_exchange_n(&shared_job.unclaimed, &left, left - 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    if (!left) return 0;
    accscope_word start = (shared_job.start / SLICE + left - 1) * SLICE, end = start + SLICE;
    if (start < shared_job.start) start = shared_job.start;
    if (end > shared_job.end) end = shared_job.end;
    shared_job.work(start, end - start, shared_job.argument);
    ADD(shared_job.unfinished, -1);
    return 1;
}

static void *run_helper(void *nothing) {
    in_shim = 1;
    pthread_detach(pthread_self());
    for (int is_wanted = 1; is_wanted;) {
        for (long busy = microseconds(); microseconds() - busy < SPIN_MICROSECONDS;)
            if (work_on_slice()) busy = microseconds();
            else if (microseconds() - busy > SPIN_MICROSECONDS / 4) sched_yield();
        ADD(shared_job.asleep, 1);
        is_wanted = !syscall(SYS_futex, &shared_job.unclaimed, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){1, 0}) || errno != ETIMEDOUT;
        ADD(shared_job.asleep, -1);
    }
    ADD(shared_job.helpers, -1);
    return nothing;
}

static void start_helpers(int helpers) {
    sigset_t all, before;
    pthread_t thread;
    /* A blocked fault would end the process, even one on a page that the guard of another thread's library call has protected. */
    sigfillset(&all), sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (LOAD(shared_job.helpers) < helpers && !pthread_create(&thread, NULL, run_helper, NULL)) ADD(shared_job.helpers, 1);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Slices end at multiples of their size. */
static void work_in_parallel(int helpers, slice_work *work, accscope_word start, size_t size, accscope_word argument) {
    if (!helpers || size < SLICE) {
        work(start, size, argument);
        return;
    }
    shared_job.work = work, shared_job.start = start, shared_job.end = start + size, shared_job.argument = argument;
    ADD(shared_job.unclaimed, ADD(shared_job.unfinished, (start % SLICE + size + SLICE - 1) / SLICE));
    if (LOAD(shared_job.asleep)) syscall(SYS_futex, &shared_job.unclaimed, FUTEX_WAKE_PRIVATE, helpers);
    if (LOAD(shared_job.helpers) < helpers) start_helpers(helpers);
    while (work_on_slice()) {}
    for (long began = microseconds(); LOAD(shared_job.unfinished);)
        if (microseconds() - began > SPIN_MICROSECONDS / 4) sched_yield();
}

static void copy_slice(accscope_word to, size_t size, accscope_word distance) { memcpy((void *)to, (void *)(to + distance), size); }

static void copy_in_parallel(int helpers, char *to, char *from, size_t size) {
    work_in_parallel(helpers, copy_slice, (accscope_word)to, size, (accscope_word)from - (accscope_word)to);
}

/* Stages as many of these bytes as can be read. They lie in at most two pages. */
static accscope_word peek(char *start, size_t size) {
    size_t sure = getpagesize() - (size_t)start % getpagesize();
    struct iovec to = {staging, size}, from[] = {{start, sure < size ? sure : size}, {start + sure, size - sure}};
    ssize_t length = process_vm_readv(getpid(), &to, 1, from, 1 + (sure < size), 0);
    if (length >= 0 || errno == EFAULT) return length < 0 ? 0 : length;
    /* A container may forbid that call. */
    memcpy(staging, start, from->iov_len);
    return from->iov_len;
}

/* Sends what is in the channel, and carries out commands until the runner answers or wants the region run. */
static accscope_word run_commands(accscope_word *operands) {
    int saved_errno = errno;
    for (;; channel->kind = COMMAND_DONE) {
        hand_over();
        accscope_word *words = channel->words, *end = words + channel->count;
        switch (channel->kind) {
        case READ:
            for (; words < end; words += 3)
                copy_in_parallel(channel->argument, staging + words[1], (char *)words[0], words[2]);
            break;
        case READ_WORDS:
            for (; words < end; words++) {
                accscope_word value = 0;
                memcpy(&value, (void *)(*words << 8 >> 8), *words >> 56);
                *words = value;
            }
            break;
        case WRITE:
            for (; words < end; words += 3) {
                copy_in_parallel(channel->argument, (char *)words[0], staging + words[1], words[2]);
                note_stored(words[0], words[2]);
            }
            break;
        case MAP_IMAGE:
            channel->argument = (accscope_word)mmap((void *)words[0], words[1], PROT_READ | PROT_WRITE,
                                                    MAP_SHARED | MAP_NORESERVE, image, words[2]);
            break;
        case GUARD_IMAGE:
            guard_image(words, end);
            break;
        case UNGUARD_IMAGE:
            channel->argument = unguard_image();
            break;
        case CALL:
            channel->argument = call_generated(staging + channel->argument, (void **)words);
            break;
        case QUERY:
            channel->argument = answer_query(channel->argument & 0xff, channel->argument >> 8, words);
            break;
        case INVOKE:
            channel->argument = ((accscope_word (*)(accscope_word *))channel->argument)(words);
            break;
        case PEEK:
            channel->argument = peek((char *)words[0], channel->argument);
            break;
        case PROTECT:
            for (; words < end; words += 3) channel->argument |= mprotect((void *)words[0], words[1], words[2]);
            break;
        case REALLOCATE:
            channel->argument = (accscope_word)realloc((void *)channel->argument, words[0]);
            break;
        case ALLOW_TRACING:
            prctl(PR_SET_PTRACER, (unsigned long)channel->argument, 0ul, 0ul, 0ul);
            channel->argument = (accscope_word)getpid() << 32 | syscall(SYS_gettid);
            break;
        case PRINT:
            if (_gfortran_flush_i4) flush_output();
            fwrite(staging, 1, channel->argument, stdout);
            if (_gfortran_flush_i4) flush_output();
            break;
        case EXIT:
            /* No exit handler runs, since one might make a request in the middle of this one. */
            if (_gfortran_flush_i4) _gfortran_flush_i4(NULL);
            fwrite(staging, 1, channel->argument, stderr);
            fflush(NULL);
            _exit(words[0]);
        default:
            note_devices(channel->device[0], channel->device[1]);
            if (operands) memcpy(operands, words, channel->count * sizeof *words);
            must_retry = channel->kind == RETRY;
            in_shim = in_reference = channel->kind == RUN_REGION;
            if (in_reference && channel->argument & PRINTS) mute();
            accscope_word answer = in_reference ? 1 : channel->argument;
            if (!in_reference) {
                pthread_mutex_unlock(&lock);
                pthread_setcancelstate(could_be_cancelled, NULL);
            }
            errno = saved_errno;
            return answer;
        }
    }
}

static accscope_word request_once(enum request kind, accscope_word argument, accscope_word *operands, unsigned count) {
    static accscope_word threads;
    static __thread accscope_word thread;
    /* A shared library's constructors run before the executable's. */
    if (!channel) accscope_connect();
    if (!channel) note_unchecked_child(kind, argument);
    if (!channel) die("only the process that accscope started can use the device");
    if (count > WORDS) die("a directive has too many operands");
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_be_cancelled);
    if (pthread_mutex_trylock(&lock)) {
        ADD(channel->waiting, 1);
        pthread_mutex_lock(&lock);
        ADD(channel->waiting, -1);
    }
    if (!thread) thread = ++threads;
    /* A store would take the line from the runner's cache. */
    if (channel->thread != thread) channel->thread = thread;
    if (kind == DIRECTIVE || kind == API) describe_origin();
    ADD(request_count, 1);
    in_shim = 1;
    known_channel = channel;
    if (kind != HEAP) note_request_stack(kind == HOOK ? operands[2] : argument);
    channel->kind = kind;
    channel->argument = argument;
    channel->count = count;
    if (count) memcpy(channel->words, operands, count * sizeof *operands);
    return run_commands(operands);
}

/* The runner has a long wait retried when other threads want the channel, and they get it first. */
static accscope_word request(enum request kind, accscope_word argument, accscope_word *operands, unsigned count) {
    before_request();
    for (;; usleep(50)) {
        accscope_word answer = request_once(kind, argument, operands, count);
        if (!must_retry) return answer;
    }
}

int accscope_request(accscope_word directive, accscope_word *operands, unsigned count) {
    return request(DIRECTIVE, directive, operands, count);
}

void accscope_resume(accscope_word directive) {
    if (!in_reference) {
        if (!has_resumed) request(RESUME, directive, NULL, 0);
        has_resumed = 0;
        return;
    }
    if (muted_output >= 0) unmute();
    channel->kind = COMMAND_DONE;
    run_commands(NULL);
}

void accscope_leave(int *block) { request(LEAVE, *block, NULL, 0); }

int accscope_is_device(const void *address) {
    const struct channel *known = known_channel;
    return known && (accscope_word)address >= known->device[0] && (accscope_word)address < known->device[1];
}

/* For the stubs that take the place of the functions of CUDA's libraries. */
accscope_word accscope_foreign(void *caller, accscope_word *words, unsigned count) {
    return request(CUDA_LIBRARY, (accscope_word)caller - load_bias, words, count);
}

/* A stream is a word that names a queue. runner/runtime/cudalib reads it. */
__attribute__((weak)) void *acc_get_cuda_stream(int queue) { return (void *)(0x7acc0000ul << 32 | (unsigned)queue); }

__attribute__((weak)) int acc_set_cuda_stream(int queue, void *stream) {
    accscope_word words[] = {queue, (accscope_word)stream};
    return accscope_foreign(__builtin_return_address(0), words, 2);
}

/* For managed.c, which may be called where the runner cannot be asked. */
accscope_word accscope_heap(accscope_word operation, accscope_word a, accscope_word b, accscope_word c) {
    accscope_word words[] = {operation, a, b, c};
    return channel && !channel->exited && !in_shim ? request(HEAP, 0, words, 4) : 0;
}
