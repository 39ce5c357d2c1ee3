/* Asynchronous regions must see each value that a present scalar gets, however it gets it. */

#include <assert.h>
#include <openacc.h>

static int seen[6], scale = 1, other = 5;

static void look(int at) {
    #pragma acc parallel loop present(scale, seen) async
    for (int i = at; i <= at; i++) seen[i] = scale;
}

int main(void) {
    int *pointer = &scale;
    #pragma acc data copyin(scale, other) copyout(seen)
    {
        look(0);
        scale = 2;
        #pragma acc update device(scale) async
        look(1);
        #pragma acc serial present(scale) async
        scale++;
        look(2);
        #pragma acc serial present(pointer[0:1]) async
        *pointer = 4;
        look(3);
        #pragma acc wait
        acc_memcpy_device(acc_deviceptr(&scale), acc_deviceptr(&other), sizeof scale);
        look(4);
        #pragma acc wait
        scale = 6;
        #pragma acc update device(scale)
        look(5);
        #pragma acc wait
    }
    for (int i = 0; i < 6; i++) assert(seen[i] == i + 1);
}
