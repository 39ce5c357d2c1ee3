/* Tells whether a region on the CPU writes parts of the image that the device has not written, which the runner then
 * need not compare. Those parts are read-only while the region runs. This follows shim.c. */

static struct {
    /* From the first guarded byte to the last. */
    accscope_word start, end;
    struct sigaction previous_action;
    volatile sig_atomic_t was_written;
} image_guard;

static int open_image(void) { return mprotect((void *)image_guard.start, image_guard.end - image_guard.start, PROT_READ | PROT_WRITE); }

/* The first write opens all parts. Any other fault goes to the previous handler, or recurs with none. */
static void on_image_fault(int signal, siginfo_t *info, void *context) {
    int is_guarded = (accscope_word)info->si_addr - image_guard.start < image_guard.end - image_guard.start;
    if (is_guarded && !open_image()) image_guard.was_written = 1;
    else if (image_guard.previous_action.sa_flags & SA_SIGINFO) image_guard.previous_action.sa_sigaction(signal, info, context);
    else sigaction(signal, &image_guard.previous_action, NULL);
}

/* Guards the pages between each pair of words, which are in order. A part that cannot be guarded counts as written. */
static void guard_image(const accscope_word *words, const accscope_word *end) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    image_guard.start = words[0], image_guard.end = end[-1], image_guard.was_written = sigismember(&blocked, SIGSEGV);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_image_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, &image_guard.previous_action);
    for (; words < end && !image_guard.was_written; words += 2)
        if (mprotect((void *)words[0], words[1] - words[0], PROT_READ)) image_guard.was_written = 1;
}

/* Returns whether a guarded part has been written. */
static int unguard_image(void) {
    if (open_image()) die("the image of device memory cannot be made writable again");
    sigaction(SIGSEGV, &image_guard.previous_action, NULL);
    return image_guard.was_written;
}
