/* Has the runner make a call at the far end of a link, and calls the program's callbacks for it. It
 * follows layer.c where the device is remote, and runner/opencl/far is the other end. */

static word forward(int slot, word a, word b, word c, word d) {
    struct call call = {.arguments = {a, b, c, d}};
    return perform(slot, &call);
}

static void *await_event(void *given) {
    enum { STATUS = 0x11d3 };
    word *words = given, event = words[0];
    int status = -1;
    pthread_detach(pthread_self());
    forward(AT_clWaitForEvents, 1, W(&event), 0, 0);
    forward(AT_clGetEventInfo, event, STATUS, sizeof status, W(&status));
    ((void (*)(word, int, word))words[2])(event, status < 0 ? status : (int)words[1], words[3]);
    forward(AT_clReleaseEvent, event, 0, 0, 0);
    free(given);
    return NULL;
}

/* Each has a thread, which waits for the command's end whichever status it is for. */
static word set_event_callback(const word *arguments) {
    enum { OUT_OF_HOST_MEMORY = -6, INVALID_VALUE = -30 };
    if (!arguments[2] || (unsigned)arguments[1] > 2) return INVALID_VALUE;
    word status = forward(AT_clRetainEvent, arguments[0], 0, 0, 0), *copy;
    pthread_t thread;
    if ((int)status) return status;
    if (!(copy = malloc(4 * sizeof *copy))) return OUT_OF_HOST_MEMORY;
    return pthread_create(&thread, NULL, await_event, memcpy(copy, arguments, 4 * sizeof *copy)) ? OUT_OF_HOST_MEMORY : 0;
}

static word perform(int slot, struct call *call) {
    const word *arguments = call->arguments;
    if (slot == AT_clSetEventCallback) return set_event_callback(arguments);
    call->invoke = W(invoke);
    strncpy(call->name, functions[slot].name, sizeof call->name - 1);
    if (tell(FORWARD, call) != DONE) {
        /* The runner ends the run, unless this process is not the one that it follows. */
        find_caller(call);
        tell(UNFORWARDED, call);
        return apply(find(slot), arguments);
    }
    int at = slot == AT_clBuildProgram ? 4 : slot == AT_clCompileProgram ? 7 : slot == AT_clLinkProgram ? 6 : 0;
    word program = slot == AT_clLinkProgram ? call->result : arguments[0];
    running = NULL;
    if (at && arguments[at] && program) ((void (*)(word, word))arguments[at])(program, arguments[at + 1]);
    return call->result;
}

/* ocl-icd starts no layer unless it has a platform. So the library is also a driver, whose platform
 * has no device and is never shown to the program. */

static int describe_platform(UNUSED void *platform, UNUSED unsigned question, size_t size, char *answer, size_t *needed) {
    static const char text[] = "cl_khr_icd";
    if (answer) strncpy(answer, text, size);
    if (needed) *needed = sizeof text;
    return 0;
}

static int list_no_device(void) { return -1; }

static int list_platform(UNUSED unsigned room, void **list, unsigned *count) {
    static void *table[SLOTS] = {[AT_clGetPlatformInfo] = describe_platform, [AT_clGetDeviceIDs] = list_no_device};
    static void *platform = table;
    if (list) *list = &platform;
    if (count) *count = 1;
    return 0;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
    if (name && !strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platform;
    return name && !strcmp(name, "clGetPlatformInfo") ? describe_platform : NULL;
}
