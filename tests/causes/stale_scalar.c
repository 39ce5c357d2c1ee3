// A routine reads a declared scalar, which the host sets after the device has its copy.
#include <stdio.h>

double scale, a[100];
#pragma acc declare create(scale)

#pragma acc routine seq
static double scaled(int i) {
    return scale * i; // stale-device: the host has changed
}

int main(void) {
    scale = 3;
#ifndef FAULTY
    #pragma acc update device(scale)
#endif
    #pragma acc parallel loop copyout(a)
    for (int i = 0; i < 100; i++)
        a[i] = scaled(i);
    printf("%g\n", a[99]);
}
