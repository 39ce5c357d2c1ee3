/* Threads that end, or end the process, while others are at work on the device. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic int launches;

static void *work(void *unused) {
    for (;; launches++) {
        int a[64];
        #pragma acc parallel loop copyout(a)
        for (int i = 0; i < 64; i++) a[i] = i;
        if (a[63] != 63) abort();
        pthread_testcancel();
    }
    return unused;
}

static void let_them_work(void) {
    for (int until = launches + 6; launches < until;) usleep(1000);
}

int main(void) {
    pthread_t threads[3];
    for (int number = 0; number < 3; number++) pthread_create(&threads[number], NULL, work, NULL);
    for (int number = 0; number < 2; number++) {
        let_them_work();
        pthread_cancel(threads[number]);
        pthread_join(threads[number], NULL);
    }
    let_them_work();
    printf("leaving\n");
    exit(0);
}
