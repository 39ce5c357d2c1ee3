// Launches from several of the host's threads.
#include "either.h"
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

int a[N], total;

static void own_parts_of_one_array(void) {
    #pragma omp target data map(a)
    #pragma omp parallel num_threads(2)
    {
        int first = omp_get_thread_num() * (N / 2 - EITHER(1, 0));
        #pragma omp target teams loop // race: the launches of two host threads
        for (int i = first; i < first + N / 2; i++)
            a[i] += i;
    }
}

static void a_critical_section(void) {
    #pragma omp parallel num_threads(2)
    {
        EITHER(, _Pragma("omp critical"))
        #pragma omp target map(total) // race: race on `total`
        total++;
    }
}

static void step(int from, int to) {
    #pragma omp target // race: race on `a`
    a[to] = a[from] + 1;
}

static void a_barrier(void) {
    #pragma omp target data map(a)
    #pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) step(0, 1);
        EITHER(, _Pragma("omp barrier"))
        if (omp_get_thread_num() == 1) step(1, 2);
    }
}

static void atomic_updates(void) {
    #pragma omp target data map(total)
    #pragma omp parallel num_threads(2)
    #pragma omp target map(total) // race: race on `total`
    {
        EITHER(, _Pragma("omp atomic"))
        total++;
    }
}

static void a_flag(void) {
    static atomic_int turn;
    #pragma omp parallel num_threads(2)
    {
        int own = omp_get_thread_num(), expected;
        memory_order order = EITHER(memory_order_relaxed, memory_order_seq_cst);
        do expected = own;
        while (!atomic_compare_exchange_strong_explicit(&turn, &expected, own, order, order));
        #pragma omp target map(total) // race: race on `total`
        total++;
        atomic_store_explicit(&turn, own + 1, order);
    }
}

// Both launches are on one line, since either may be the later.
static int use_limit(int writes) {
    static int limit;
    int seen = 0;
    if (writes) { _Pragma("omp target map(limit)") limit = 1; } else { _Pragma("omp target map(to: limit) map(from: seen)") seen = limit; } // race: race on `limit`
    return seen;
}

static void set_limit(void) { use_limit(1); }

static void a_scalar_that_is_set_once(void) {
    EITHER(, static pthread_once_t once = PTHREAD_ONCE_INIT;)
    #pragma omp parallel num_threads(2)
    {
        #pragma omp barrier
        EITHER(if (omp_get_thread_num() == 0) set_limit(), pthread_once(&once, set_limit));
        use_limit(0);
    }
}

static void dependent_tasks(void) {
    #pragma omp parallel num_threads(2)
    #pragma omp single
    for (int round = 0; round < 4; round++) {
        #pragma omp task depend(inout: total)
        #pragma omp target map(total)
        total++;
        #pragma omp target map(total) nowait depend(inout: total)
        total++;
    }
}

static void add_in_a_nested_team(void) {
    #pragma omp parallel num_threads(1)
    #pragma omp target map(total) // skipped: may race on `total`
    total++;
}

static void nested_teams(void) {
    #pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) add_in_a_nested_team();
        EITHER(, _Pragma("omp barrier"))
        if (omp_get_thread_num() == 1) add_in_a_nested_team();
    }
}

static void *add(void *mutex) {
    if (mutex) pthread_mutex_lock(mutex);
    #pragma omp target map(total) // skipped: may race on `total`
    total += 2;
    if (mutex) pthread_mutex_unlock(mutex);
    return NULL;
}

static void threads_of_no_team(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t other;
    pthread_create(&other, NULL, add, EITHER(NULL, &mutex));
    add(EITHER(NULL, &mutex));
    pthread_join(other, NULL);
}

int main(void) {
    own_parts_of_one_array();
    a_critical_section();
    a_barrier();
    atomic_updates();
    a_flag();
    a_scalar_that_is_set_once();
    dependent_tasks();
    nested_teams();
    threads_of_no_team();
}
