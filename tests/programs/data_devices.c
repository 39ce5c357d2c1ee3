// `declare` at file scope, and the choice and shutdown of a device.

#include "expect.h"

extern int preset[];
#if BEYOND_GCC
#pragma acc declare create(preset)
#endif
int preset[] = {4, 5, 6}, linked[3] = {1, 2, 3};
#if BEYOND_GCC
#pragma acc declare link(linked)
#else
#pragma acc declare copyin(linked, preset)
#endif

#if BEYOND_GCC
#include <openacc.h>

static int runs_on_host(void) {
    int answer = -1;
    #pragma acc serial copyout(answer)
    answer = acc_on_device(acc_device_host);
    return answer;
}

static void on_the_host(void) {
    int a[2] = {1, 2}, *own = acc_malloc(sizeof a);
    EXPECT(acc_get_device_type() == acc_device_host && runs_on_host());
    EXPECT(acc_is_present(a, sizeof a) && acc_copyin(a, sizeof a) == a && acc_deviceptr(a) == a);
    acc_memcpy_to_device(own, a, sizeof a);
    #pragma acc parallel loop copyin(a) deviceptr(own)
    for (int i = 0; i < 2; i++) a[i] += own[i];
    EXPECT_EQ(a[1], 4);
    acc_free(own);
}

static void devices(void) {
    acc_set_device_type(acc_device_host);
    on_the_host();
    #pragma acc set device_type(nvidia) device_num(0)
    EXPECT(acc_get_device_type() == acc_device_nvidia && !runs_on_host());
    #pragma acc set device_type(host) if(0)
    EXPECT(!runs_on_host());
    #pragma acc set device_type(host)
    on_the_host();
    acc_set_device_num(0, acc_device_default);

    int from[2] = {7, 8}, to[2] = {0, 0};
    #pragma acc enter data copyin(from) create(to)
    acc_memcpy_d2d(to, from, sizeof to, 0, 0);
    #pragma acc update self(to)
    EXPECT_EQ(to[1], 8);
    #pragma acc shutdown
    EXPECT(!acc_is_present(from, sizeof from) && acc_is_present(preset, sizeof preset));
    #pragma acc init device_type(host)
    EXPECT(runs_on_host());
    #pragma acc init device_type(nvidia)
    #pragma acc init
    EXPECT(!runs_on_host());
}
#endif

#pragma acc routine seq
static int look_up(int i) { return linked[i]; }

int main(void) {
    int sum = 0;
    #pragma acc parallel loop copyin(linked) reduction(+:sum)
    for (int i = 0; i < 3; i++) sum += preset[i] * look_up(i);
    EXPECT_EQ(sum, 32);
#if BEYOND_GCC
    EXPECT(!acc_is_present(linked, sizeof linked));
    devices();
#endif
}
