// One array on two devices at once, with other values on each.

#include <assert.h>
#include <openacc.h>
#include <stdio.h>

enum { N = 64 };
static int a[N], b[N];

static void add(int amount) {
    #pragma acc parallel loop present(a) async(1)
    for (int i = 0; i < N; i++)
        a[i] += amount; // adds
}

int main(void) {
    assert(acc_get_num_devices(acc_device_nvidia) == 2 && acc_get_num_devices(acc_device_host) == 1);
    #pragma acc data copy(a)
    {
        add(1);
        #pragma acc set device_num(1)
        assert(acc_get_device_num(acc_device_nvidia) == 1 && !acc_is_present(a, sizeof a));
        #pragma acc enter data copyin(a) create(b)
        add(10);
        #pragma acc wait(devnum: 0: queues: 1)
        acc_wait(1);
        acc_memcpy_d2d(b, a, sizeof a, 1, 0);
        #pragma acc exit data copyout(a, b)
        printf("%d %d", a[N - 1], b[N - 1]);
    }
    printf(" %d\n", a[N - 1]);
}
