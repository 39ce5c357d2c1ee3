// OpenMP's target regions in members, templates and lambdas.
#include <cstdio>
#include <stdexcept>

constexpr int n = 100;

template <class T> class Stream {
    T *a = new T[n], *b = new T[n];
    T scalar;

public:
    explicit Stream(T scalar) : scalar(scalar) {
#pragma omp target enter data map(alloc : a[0:n], b[0:n])
#pragma omp target teams distribute parallel for simd
        for (int i = 0; i < n; i++) a[i] = b[i] = i;
    }
    ~Stream() {
#pragma omp target exit data map(release : a[0:n], b[0:n])
        delete[] a;
        delete[] b;
    }
    void triad() {
#pragma omp target teams loop
        for (int i = 0; i < n; i++) a[i] += scalar * b[i];
    }
    T dot() const {
        T sum{};
#pragma omp target teams distribute parallel for map(tofrom : sum) reduction(+ : sum)
        for (int i = 0; i < n; i++) sum += a[i] * b[i];
        return sum;
    }
};

template <class T> void count(T &counter) {
#pragma omp atomic
    counter++;
}

struct Totals {
    long sum = 1, last = 0, calls = 0;
    void gather() {
#pragma omp target teams distribute parallel for reduction(+ : sum) lastprivate(last)
        for (int i = 0; i < n; i++) {
            sum += last = i;
            count(calls);
        }
    }
};

template <class Body> void for_each(Body body) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) body(i);
}

template <class Body> void for_each_with_copies(Body body) {
#pragma omp target teams distribute parallel for firstprivate(body)
    for (int i = 0; i < n; i++) body(i);
}

// An exception that leaves the construct ends it, and so copies `values` back.
static void fill_and_throw(int (&values)[n]) {
#pragma omp target data map(from : values)
    {
#pragma omp target teams loop
        for (int i = 0; i < n; i++) values[i] = 3 * i;
        throw std::runtime_error("early");
    }
}

int main() {
    Stream<double> wide(0.5);
    Stream<long> whole(3);
    wide.triad();
    whole.triad();
    std::printf("%g %ld\n", wide.dot(), whole.dot());

    Totals totals;
    totals.gather();
    std::printf("%ld %ld %ld\n", totals.sum, totals.last, totals.calls);

    int calls = 0, *counter = &calls;
#pragma omp target data map(calls)
    for_each([=](int) {
#pragma omp atomic
        ++*counter;
    });
    std::printf("%d\n", calls);

    int values[n], *first = values;
    try {
        fill_and_throw(values);
    } catch (const std::exception &error) {
        std::printf("%s %d\n", error.what(), values[9]);
    }
#pragma omp target data map(values)
    for_each([=](int i) { first[i] += i; });
#pragma omp target data map(values)
    for_each_with_copies([=](int i) { first[i] *= 2; });
    std::printf("%d\n", values[9]);
}
