/* Stands between a program and OpenCL. It follows the shim, host.c and functions.h, in one
 * translation unit.
 *
 * It is both a preloaded library, for loaders that know no layers, and a layer, for programs that
 * look OpenCL's functions up for themselves. It tells the runner of calls, makes the calls that the
 * runner asks for, and decides nothing. runner/opencl/call.rs is the other end.
 *
 * Every argument of every function is an integer or a pointer, so all are passed on as words. */

#include <execinfo.h>

enum { ARGUMENTS = 14, FRAMES = 12, SLOTS = 149, NO_PLATFORM = -1001 };
enum hearing { FAILURES, RESULTS, AROUND };
enum stage { BEFORE, AFTER, FORWARD, UNFORWARDED };
/* The runner's answer before a call. To drain, the library finishes the queue in `result`.
 * After a call, it may ask to be left alone from then on. */
enum order { PROCEED, DONE, DRAIN, STAND_ASIDE };

typedef accscope_word word;
#define PARAMETERS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, word n
typedef word entry(PARAMETERS);

struct call {
    word arguments[ARGUMENTS];
    char name[40];
    word result, error;
    /* Room for an event that the runner wants and the program does not. */
    word event;
    /* The runner's own, from before the call to after it. */
    word note;
    /* Where this struct and `invoke` are. */
    word self, invoke;
    /* The guarded address that has been touched since the last call, if any. */
    word touched;
    void *frames[FRAMES];
    word script_line;
    char script[256];
};

static const struct function {
    const char *name;
    int error_at;
    enum hearing hearing;
} functions[SLOTS] = {
#define FUNCTION(slot, name, error_at, hearing) [slot] = {#name, error_at, hearing},
    FUNCTIONS
#undef FUNCTION
};

enum {
#define FUNCTION(slot, name, error_at, hearing) AT_##name = slot,
    FUNCTIONS
#undef FUNCTION
};

/* What a call goes on to: the loader's function, or the next layer's. */
static entry *onward[SLOTS];
/* The function that this thread is in. A loader hands a preloaded call back to the layer. */
static __thread const struct function *running;

/* Python's wheels bring a loader of their own, which only they can see. */
static int find_loader(struct dl_phdr_info *object, UNUSED size_t size, void *path) {
    if (!strstr(object->dlpi_name, "libOpenCL")) return 0;
    *(const char **)path = object->dlpi_name;
    return 1;
}

static entry *find(int slot) {
    const char *loader;
    if (!onward[slot]) onward[slot] = (entry *)dlsym(RTLD_NEXT, functions[slot].name);
    if (!onward[slot] && dl_iterate_phdr(find_loader, &loader))
        onward[slot] = (entry *)dlsym(dlopen(loader, RTLD_LAZY | RTLD_NOLOAD), functions[slot].name);
    return onward[slot];
}

static word apply(entry *function, const word *a) {
    if (!function) return NO_PLATFORM;
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

/* Calls a function for the runner, by the name that follows its arguments. */
static word invoke(word *words) {
    const char *name = (char *)(words + ARGUMENTS);
    const struct function *outer = running;
    int slot = 0;
    while (slot < SLOTS && !(functions[slot].name && !strcmp(functions[slot].name, name))) slot++;
    if (slot == SLOTS) return apply((entry *)dlsym(RTLD_DEFAULT, name), words);
    running = &functions[slot];
    word result = apply(find(slot), words);
    running = outer;
    return result;
}

/* Gives the path of the object that holds some code, and returns how far it was moved on loading.
 * No code stands for the loader's. */
EXPORTED word accscope_locate(void *code, char *path, size_t size) {
    Dl_info info;
    struct link_map *object;
    memset(path, 0, size);
    if (!dladdr1(code ? code : (void *)find(0), &info, (void **)&object, RTLD_DL_LINKMAP)) return 0;
    if (*object->l_name) strncpy(path, object->l_name, size - 1);
    else if (readlink("/proc/self/exe", path, size - 1) < 0) return 0;
    return object->l_addr;
}

/* The first process to call OpenCL takes the run's ticket, and with it the channel. */
static int has_ticket, has_left;

static void take_ticket(void) {
    const char *ticket = getenv("ACCSCOPE_OPENCL");
    has_ticket = ticket && !unlink(ticket);
    if (!has_ticket) fprintf(stderr, "accscope: only the first process that uses OpenCL is followed\n");
}

/* A program with a shim of its own replaces this. */
EXPORTED __typeof__(tell_of_opencl) *accscope_teller = tell_of_opencl;

static word tell(enum stage stage, struct call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_ticket);
    call->touched = take_touch();
    return has_ticket ? accscope_teller(stage, (word *)call, sizeof *call / sizeof(word)) : PROCEED;
}

static void find_caller(struct call *call) {
    call->script_line = script_line(call->script, sizeof call->script);
    if (!call->script_line) backtrace(call->frames, FRAMES);
}

#ifdef ACC_FAR
static word perform(int slot, struct call *call);
#else
static word perform(int slot, struct call *call) { return apply(find(slot), call->arguments); }
#endif

static word intercept(int slot, const word *arguments) {
    const struct function *function = &functions[slot], *outer = running;
    if (outer == function || has_left) return apply(find(slot), arguments);
    struct call call = {.self = W(&call), .invoke = W(invoke)};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    strncpy(call.name, function->name, sizeof call.name - 1);
    if (function->hearing == AROUND) {
        find_caller(&call);
        for (word order; (order = tell(BEFORE, &call)) != PROCEED;) {
            if (order == DONE) return call.result;
            running = &functions[AT_clFinish];
            perform(AT_clFinish, &(struct call){.arguments = {call.result}});
            running = outer;
        }
    }
    int own_error = 0, *error = &own_error;
    if (function->error_at && call.arguments[function->error_at]) error = (int *)call.arguments[function->error_at];
    else if (function->error_at) call.arguments[function->error_at] = W(error);
    running = function;
    in_opencl++;
    call.result = perform(slot, &call);
    in_opencl--;
    running = outer;
    call.error = function->error_at ? *error : (int)call.result;
    if (function->hearing != AROUND && (call.error || function->error_at)) find_caller(&call);
    if ((function->hearing != FAILURES || call.error) && tell(AFTER, &call) == STAND_ASIDE) has_left = 1;
    return call.result;
}

#define FUNCTION(slot, name, error_at, hearing) \
    EXPORTED word name(PARAMETERS) { return intercept(slot, (word[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n}); }
FUNCTIONS
#undef FUNCTION

__attribute__((destructor)) static void tell_of_last_touch(void) {
    if (touched) tell(AFTER, &(struct call){.name = "exit", .invoke = W(invoke)});
}

EXPORTED int clGetLayerInfo(unsigned question, size_t size, unsigned *answer, size_t *needed) {
    enum { API_VERSION = 0x4240, INVALID_VALUE = -30 };
    if (question != API_VERSION || (answer && size < sizeof *answer)) return INVALID_VALUE;
    if (answer) *answer = 100;
    if (needed) *needed = sizeof *answer;
    return 0;
}

EXPORTED int clInitLayer(unsigned count, entry *const *target, unsigned *own_count, entry *const **own) {
    static entry *table[SLOTS] = {
#define FUNCTION(slot, name, error_at, hearing) [slot] = name,
        FUNCTIONS
#undef FUNCTION
    };
    *own_count = count < SLOTS ? count : SLOTS;
    memcpy(onward, target, *own_count * sizeof *target);
    *own = table;
    return 0;
}
