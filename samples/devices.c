// Four host threads share a heat equation among all the devices there are. Each has a strip of the
// rod on one of them, and passes its edges to its neighbours through the host.
//
// Usage: devices [STEPS]

#include <math.h>
#include <openacc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, STRIP = 512, LENGTH = THREADS * STRIP };

static double rod[LENGTH], edges[THREADS][2];
static int steps, devices, used[THREADS];
static pthread_barrier_t together;

static void *work(void *given) {
    int number = (int *)given - used;
    acc_set_device_num(number % devices, acc_device_default);
    used[number] = acc_get_device_num(acc_device_default);

    double *own = rod + number * STRIP, *next = malloc(STRIP * sizeof *next);
    #pragma acc data copy(own[0:STRIP]) create(next[0:STRIP])
    for (int step = 0; step < steps; step++) {
        #pragma acc update self(own[0:1], own[STRIP - 1:1])
        edges[number][0] = own[0], edges[number][1] = own[STRIP - 1];
        pthread_barrier_wait(&together);
        double left = edges[(number + THREADS - 1) % THREADS][1], right = edges[(number + 1) % THREADS][0];
        pthread_barrier_wait(&together);

        #pragma acc parallel loop
        for (int i = 0; i < STRIP; i++)
            next[i] = 0.5 * own[i] + 0.25 * ((i > 0 ? own[i - 1] : left) + (i < STRIP - 1 ? own[i + 1] : right));

        #pragma acc parallel loop
        for (int i = 0; i < STRIP; i++) own[i] = next[i];
    }
    free(next);
    return NULL;
}

int main(int argc, char **argv) {
    steps = argc > 1 ? atoi(argv[1]) : 5;
    devices = acc_get_num_devices(acc_device_not_host);
    // Each step only scales a wave, so the exact answer is known.
    double angle = 2 * M_PI * 37 / LENGTH, gain = pow(0.5 + 0.5 * cos(angle), steps), error = 0;
    for (int i = 0; i < LENGTH; i++) rod[i] = sin(angle * i);

    pthread_t threads[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int number = 0; number < THREADS; number++)
        if (pthread_create(&threads[number], NULL, work, &used[number])) exit(2);
    for (int number = 0; number < THREADS; number++) pthread_join(threads[number], NULL);

    for (int i = 0; i < LENGTH; i++) error = fmax(error, fabs(rod[i] - gain * sin(angle * i)));
    printf("on devices %d %d %d %d: %s\n", used[0], used[1], used[2], used[3], error < 1e-12 ? "right" : "wrong");
    return !(error < 1e-12);
}
