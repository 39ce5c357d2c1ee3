// Faults where the checks save work: on arrays that the loops' counters alone index, and in long unrolled code.
#include "either.h"

double row[N + 1], scratch[N], unset[N];

static void in_every_gang(void) {
    #pragma acc parallel num_gangs(EITHER(4, 1)) copy(scratch)
    {
        #pragma acc loop vector
        for (int i = 0; i < N; i++)
            scratch[i] += 1; // race: scratch
    }
}

#define FOUR(code) code code code code
#define MANY FOUR(FOUR(FOUR(sum += row[at] * scratch[i];)))

static void unrolled(void) {
    #pragma acc parallel loop copyin(row) copy(scratch)
    for (int i = 0; i < N; i++) {
        double sum = 0;
        int at = i;
        MANY
        at += EITHER(2, 1);
        sum += row[at]; // out-of-bounds: row
        scratch[i] = sum;
    }
    #pragma acc parallel loop copyin(row) copy(scratch) create(unset)
    for (int i = 0; i < N; i++) {
        double sum = 0;
        int at = i;
        MANY
        scratch[i] = EITHER(unset, row)[i];
        scratch[i] = sum + scratch[i]; // uninitialized: scratch
    }
}

int main(void) {
    in_every_gang();
    unrolled();
}
