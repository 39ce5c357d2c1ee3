/* A long sum that the device adds up in another order than the CPU, in each of its launches. */

#include <stdio.h>

int main(void) {
    for (int launch = 0; launch < 3; launch++) {
        double sum = 0;
        #pragma acc parallel loop reduction(+:sum)
        for (int i = 0; i < 300000; i++) sum += 0.1 + launch;
        printf("%.3f\n", sum);
    }
    return 0;
}
