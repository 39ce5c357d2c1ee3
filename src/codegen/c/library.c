/* The runtime library. It follows shim.c. A call goes to runtime/library.rs with its queue, its
 * caller and its name. */

#define W(value) ((accscope_word)(value))
#define WEAK __attribute__((weak))
#define UNUSED __attribute__((unused))
#define CALLER __builtin_return_address(0)
#define queued(name, a, b, c, queue) call_library(name, W(a), W(b), W(c), queue, CALLER)
#define library(name, a, b, c) queued(name, a, b, c, acc_async_sync)

static accscope_word call_library(const char *name, accscope_word a, accscope_word b, accscope_word c, int queue,
                                  void *caller) {
    accscope_word words[9] = {a, b, c, queue, W(caller) - load_bias};
    strncpy((char *)&words[5], name, 4 * sizeof *words - 1);
    return ask(LIBRARY, 0, words, 9);
}

#define MAPS(name, as) \
    WEAK void *acc_##name(void *data, size_t size) { return (void *)library(#as, data, size, 0); }
#define MAPS_ASYNC(name) \
    WEAK void acc_##name##_async(void *data, size_t size, int queue) { queued(#name, data, size, 0, queue); }
#define MOVES(name)                                                                  \
    WEAK void acc_##name(void *data, size_t size) { library(#name, data, size, 0); } \
    MAPS_ASYNC(name)
#define COPIES(name)                                                                             \
    WEAK void acc_##name(void *to, void *from, size_t size) { library(#name, to, from, size); } \
    WEAK void acc_##name##_async(void *to, void *from, size_t size, int queue) { queued(#name, to, from, size, queue); }
#define LINKS(name)                                                   \
    WEAK void acc_##name(void **slot) { library(#name, slot, 0, 0); } \
    WEAK void acc_##name##_async(void **slot, int queue) { queued(#name, slot, 0, 0, queue); }

MAPS(copyin, copyin) MAPS(pcopyin, copyin) MAPS(present_or_copyin, copyin) MAPS_ASYNC(copyin)
MAPS(create, create) MAPS(pcreate, create) MAPS(present_or_create, create) MAPS_ASYNC(create)
MOVES(copyout) MOVES(copyout_finalize) MOVES(delete) MOVES(delete_finalize)
MOVES(update_device) MOVES(update_self)
COPIES(memcpy_to_device) COPIES(memcpy_from_device) COPIES(memcpy_device)
LINKS(attach) LINKS(detach) LINKS(detach_finalize)

WEAK void *acc_malloc(size_t size) { return (void *)library("malloc", size, 0, 0); }
WEAK void acc_free(void *data) { library("free", W(data), 0, 0); }
WEAK void acc_map_data(void *host, void *device, size_t size) { library("map_data", W(host), W(device), size); }
WEAK void acc_unmap_data(void *host) { library("unmap_data", W(host), 0, 0); }
WEAK void *acc_deviceptr(void *host) { return (void *)library("deviceptr", W(host), 0, 0); }
WEAK void *acc_hostptr(void *device) { return (void *)library("hostptr", W(device), 0, 0); }
WEAK int acc_is_present(void *host, size_t size) { return library("is_present", W(host), size, 0); }
WEAK int acc_get_default_async(void) { return library("get_default_async", 0, 0, 0); }
WEAK void acc_set_default_async(int queue) { library("set_default_async", queue, 0, 0); }

WEAK size_t acc_get_property(UNUSED int number, UNUSED acc_device_t kind, acc_device_property_t property) {
    return library("get_property", property, 0, 0);
}

WEAK const char *acc_get_property_string(UNUSED int number, UNUSED acc_device_t kind, acc_device_property_t property) {
    static char texts[4][256];
    char *text = texts[property % 4];
    return library("get_property_string", property, W(text), sizeof *texts - 1) ? text : NULL;
}

/* There is one device, which is always ready. */

WEAK int acc_get_num_devices(acc_device_t kind) { return kind != acc_device_none && kind != acc_device_radeon; }
WEAK acc_device_t acc_get_device_type(void) { return acc_device_nvidia; }
WEAK int acc_get_device_num(UNUSED acc_device_t kind) { return 0; }
WEAK void acc_set_device_type(UNUSED acc_device_t kind) {}
WEAK void acc_set_device_num(UNUSED int number, UNUSED acc_device_t kind) {}
WEAK void acc_init(UNUSED acc_device_t kind) {}
WEAK void acc_init_device(UNUSED int number, UNUSED acc_device_t kind) {}
WEAK void acc_shutdown(UNUSED acc_device_t kind) {}
WEAK void acc_shutdown_device(UNUSED int number, UNUSED acc_device_t kind) {}

/* A test that succeeds counts as a wait. */

WEAK void acc_wait(int queue) { library("wait", queue, 0, 0); }
WEAK void acc_wait_async(int queue, int on) { queued("wait", queue, 0, 0, on); }
WEAK void acc_wait_all(void) { library("wait_all", 0, 0, 0); }
WEAK void acc_wait_all_async(int on) { queued("wait_all", 0, 0, 0, on); }
WEAK int acc_async_test(int queue) { return library("test", queue, 0, 0); }
WEAK int acc_async_test_all(void) { return library("test_all", 0, 0, 0); }

WEAK int acc_wait_any(int count, int queues[]) {
    for (int busy = 1; busy;) {
        busy = 0;
        for (int position = 0; position < count; position++) {
            if (queues[position] == acc_async_sync) continue;
            if (acc_async_test(queues[position])) return position;
            busy = 1;
        }
    }
    return -1;
}

/* The CPU's run of a region stands for the device's, so it must take the same branches. */
WEAK int acc_on_device(acc_device_t kind) {
    return in_reference ? kind == acc_device_not_host || kind == acc_device_nvidia : kind == acc_device_host;
}
