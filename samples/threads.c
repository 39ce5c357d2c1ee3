// Four host threads, each of which smooths its own signal on a queue of its own. They share one set
// of weights on the device.
//
// Usage: threads [PASSES]

#include <math.h>
#include <openacc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, LENGTH = 2048 };

static double weights[3] = {0.25, 0.5, 0.25};
static int passes;

struct job {
    int number;
    double error;
};

static void *smooth(void *given) {
    struct job *job = given;
    double *signal = malloc(LENGTH * sizeof *signal), *next = malloc(LENGTH * sizeof *next);
    // Each pass only scales a wave, so the exact answer is known.
    double angle = 2 * M_PI * 16 * (job->number + 1) / LENGTH;
    for (int i = 0; i < LENGTH; i++) signal[i] = sin(angle * i);

    // Each thread has its own default queue.
    acc_set_default_async(job->number + 1);
    #pragma acc data copyin(signal[0:LENGTH]) create(next[0:LENGTH]) present(weights)
    {
        for (int pass = 0; pass < passes; pass++) {
            #pragma acc parallel loop async
            for (int i = 0; i < LENGTH; i++)
                next[i] = weights[0] * signal[(i + LENGTH - 1) % LENGTH] + weights[1] * signal[i] +
                          weights[2] * signal[(i + 1) % LENGTH];

            #pragma acc parallel loop async
            for (int i = 0; i < LENGTH; i++) signal[i] = next[i];
        }
        #pragma acc update self(signal[0:LENGTH]) async
        #pragma acc wait(job->number + 1)

        double gain = pow(weights[1] + 2 * weights[0] * cos(angle), passes);
        for (int i = 0; i < LENGTH; i++) job->error = fmax(job->error, fabs(signal[i] - gain * sin(angle * i)));
    }
    free(signal);
    free(next);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    struct job jobs[THREADS];
    int right = 0;
    passes = argc > 1 ? atoi(argv[1]) : 5;

    #pragma acc data copyin(weights)
    {
        for (int number = 0; number < THREADS; number++) {
            jobs[number] = (struct job){.number = number};
            if (pthread_create(&threads[number], NULL, smooth, &jobs[number])) exit(2);
        }
        for (int number = 0; number < THREADS; number++) {
            pthread_join(threads[number], NULL);
            right += jobs[number].error < 1e-12;
        }
    }
    printf("%d of %d threads are right\n", right, THREADS);
    return right != THREADS;
}
