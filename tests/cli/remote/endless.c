// It has a race, says when that has run, and then goes on for ever.

#include <stdio.h>
#include <unistd.h>

static double a[64];

int main(void) {
    #pragma acc data copy(a)
    for (int step = 0;; step++) {
        #pragma acc parallel loop
        for (int i = 1; i < 64; i++) a[i] = a[i - 1] + 1;
        if (step == 1) fclose(fopen("running", "w"));
        usleep(10000);
    }
}
