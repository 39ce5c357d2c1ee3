// Launches that each write a few elements at both ends of a large array.
//
// Usage: boundary LENGTH LAUNCHES

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 32 };

int main(int argc, char **argv) {
    long n = argc > 1 ? atol(argv[1]) : 1000000;
    int launches = argc > 2 ? atoi(argv[2]) : 1000;
    double *a = calloc(n, sizeof *a);

    #pragma acc data copy(a[0:n])
    for (int launch = 0; launch < launches; launch++) {
        #pragma acc parallel loop
        for (int i = 0; i < WIDTH; i++) {
            a[i] += a[n - 2 * WIDTH + i] + 1;
            a[n - WIDTH + i] += a[WIDTH + i] + 1;
        }
    }
    printf("%g\n", a[0] + a[n - 1]);
    free(a);
    return 0;
}
