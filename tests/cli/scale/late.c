/* Many launches, of which one has a fault if its macro gives that launch's number. */
#include <stdio.h>
#include <stdlib.h>

#ifndef RACE
#define RACE 0
#endif
#ifndef STALE
#define STALE 0
#endif
#ifndef SHORTER
#define SHORTER 0
#endif

int main(int argc, char **argv) {
    static double a[65], rate[1] = {1};
    int launches = argc > 1 ? atoi(argv[1]) : 200;
#pragma acc data copy(a) copyin(rate)
    for (int launch = 1; launch <= launches; launch++) {
        int shift = launch == RACE, n = launch == SHORTER ? 32 : 64;
        if (launch == STALE) rate[0] = 2;
#pragma acc parallel loop
        for (int i = 0; i < n; i++) a[i] = a[i + shift] + rate[0]; /* FAULT */
        if (launch == STALE) rate[0] = 1;
    }
    printf("%g\n", a[0]);
}
