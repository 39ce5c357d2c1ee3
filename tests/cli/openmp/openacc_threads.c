// OpenACC's launches from several of the host's threads.
#include "either.h"
#include <omp.h>
#include <pthread.h>

int a[N], b[N], c[N];

static void own_parts_of_one_array(void) {
    #pragma acc data copy(a)
    #pragma omp parallel num_threads(2)
    {
        int first = omp_get_thread_num() * (N / 2 - EITHER(1, 0));
        #pragma acc parallel loop present(a) // race: the launches of two host threads
        for (int i = first; i < first + N / 2; i++)
            a[i] += i;
    }
}

static void one_queue(void) {
    #pragma acc data copy(b)
    #pragma omp parallel num_threads(2)
    {
        #pragma acc parallel loop present(b) EITHER(, async(1)) // race: race on `b`
        for (int i = 0; i < N; i++)
            b[i]++;
        #pragma omp barrier
        #pragma acc wait(1)
    }
}

static void *add(void *mutex) {
    if (mutex) pthread_mutex_lock(mutex);
    #pragma acc parallel loop present(c) // skipped: may race on `c`
    for (int i = 0; i < N; i++)
        c[i]++;
    if (mutex) pthread_mutex_unlock(mutex);
    return NULL;
}

static void threads_of_no_team(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t other;
    #pragma acc data copy(c)
    {
        pthread_create(&other, NULL, add, EITHER(NULL, &mutex));
        add(EITHER(NULL, &mutex));
        pthread_join(other, NULL);
    }
}

int main(void) {
    own_parts_of_one_array();
    one_queue();
    threads_of_no_team();
}
