// Heat spreading through a square plate from one hot edge.
//
// This is the sound twin of heat.c: no sweep reads a cell that it also writes.
//
// Usage: heat_fixed [N [STEPS]]

#include <stdio.h>
#include <stdlib.h>

// Diffusivity * dt / dx^2. The explicit scheme is stable up to 0.25.
#define ALPHA 0.2

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 128;
    int steps = argc > 2 ? atoi(argv[2]) : 20;
    if (n < 3 || steps < 0) {
        fprintf(stderr, "usage: %s [N >= 3 [STEPS]]\n", argv[0]);
        return 2;
    }

    double (*t)[n] = malloc(sizeof(double[n][n]));
    double (*next)[n] = malloc(sizeof(double[n][n]));
    if (!t || !next) {
        perror("malloc");
        return 1;
    }
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            t[j][i] = next[j][i] = j == 0 ? 100.0 : 20.0;

    double total = 0.0;
    #pragma acc data copy(t[0:n][0:n]) copyin(next[0:n][0:n])
    {
        for (int step = 0; step < steps; step++) {
            // Advance one time step. The edges keep their temperatures.
            #pragma acc parallel loop collapse(2)
            for (int j = 1; j < n - 1; j++)
                for (int i = 1; i < n - 1; i++) {
                    double around = t[j-1][i] + t[j+1][i] + t[j][i-1] + t[j][i+1];
                    next[j][i] = t[j][i] + ALPHA * (around - 4.0 * t[j][i]);
                }

            // Smooth away ripples on the scale of the grid.
            #pragma acc parallel loop collapse(2)
            for (int j = 1; j < n - 1; j++)
                for (int i = 1; i < n - 1; i++)
                    t[j][i] = (next[j-1][i] + next[j+1][i] + next[j][i-1] + next[j][i+1]) / 4;
        }

        #pragma acc parallel loop collapse(2) reduction(+:total)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                total += t[j][i];
    }

    printf("after %d steps: mean %.6f C, beside the hot edge %.6f C\n", steps, total / n / n,
           t[1][n / 2]);
    free(t);
    free(next);
    return 0;
}
