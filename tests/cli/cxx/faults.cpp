// A fault of each kind, in C++'s own forms. Each is marked, and is there only when FAULTY is defined.
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "either.h"

#define COMMA ,

template <class T> struct Field {
    T *values = new T[N];
    T scale = 1;
    Field() {
        for (int i = 0; i < N; i++) values[i] = i;
#pragma acc enter data copyin(this, values[0:N])
    }
    ~Field() {
#pragma acc exit data delete(values[0:N], this)
        delete[] values;
    }
    T &operator()(int i) { return values[i]; }

    T sum() const {
        T total = 0;
#pragma acc parallel loop default(present) EITHER(copy(total), reduction(+ : total))
        for (int i = 0; i < N; i++)
            total += values[i]; // race: `total`
        return total;
    }
    void rescale(T factor) {
        scale = factor;
#pragma acc update device(scale) if(EITHER(false, true))
#pragma acc parallel loop default(present)
        for (int i = 0; i < N; i++)
            values[i] *= scale; // stale-device: `this->scale`
    }
};

template <class Body> void for_each(int n, Body body) {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) body(i);
}

static void race_in_a_lambda() {
    int *bins = new int[N]();
#pragma acc data copy(bins[0:N])
    for_each(N, [=](int i) {
        bins[EITHER(i / 2, i)] += 1; // race: `body.bins`
    });
    delete[] bins;
}

static void past_the_end_of_a_vector() {
    std::vector<double> v(N);
#pragma acc parallel loop copy(v.data()[0:N])
    for (std::size_t i = 0; i < v.size(); i++)
        v[EITHER(i + 1, i)] = 1; // out-of-bounds: `v[64]`
}

static double read_by_an_algorithm() {
    std::vector<double> v(N);
    double *first = v.data();
#pragma acc enter data copyin(first[0:N])
#pragma acc parallel loop present(first[0:N])
    for (int i = 0; i < N; i++) first[i] = i + 1;
#pragma acc update self(first[0:N]) if(EITHER(false, true))
    double sum = std::accumulate(v.begin(), v.end(), 0.0); // stale-host: `first[0]`
#pragma acc exit data delete(first[0:N])
    return sum;
}

struct Particle {
    double mass, speed;
    explicit Particle(double m) : mass(m) EITHER(, COMMA speed(0)) {}
    double momentum() const {
        return mass * speed; // uninitialized: speed
    }
};

static void member_that_no_constructor_sets() {
    double out[N];
#pragma acc parallel loop copyout(out)
    for (int i = 0; i < N; i++) out[i] = Particle(i).momentum();
}

static double read_before_the_wait() {
    Field<double> field;
#pragma acc parallel loop present(field) async(1)
    for (int i = 0; i < N; i++) field(i) += 1;
#pragma acc update self(field.values[0:N]) async(1)
#pragma acc wait(1) if(EITHER(false, true))
    double first = field.values[0]; // missing-wait: `values[0]`
#pragma acc wait
    return first;
}

static void root_of_a_negative_number() {
    std::vector<float> v(N, 4);
#pragma acc parallel loop copy(v.data()[0:N])
    for (float &value : v)
        value = std::sqrt(EITHER(-value, value)); // non-finite: NaN
}

static void elements_that_no_clause_names() {
    std::vector<int> v(N);
#pragma acc parallel loop EITHER(, copy(v.data()[0:N])) // portability: `v`
    for (int i = 0; i < N; i++) v[i] = i;
}

static void vectors_in_an_array() {
    std::array<std::vector<int>, 2> v{std::vector<int>(N, 1), std::vector<int>(N, 2)};
#pragma acc parallel loop EITHER(, copy(v[0].data()[0:N], v[1].data()[0:N])) // portability: `v[0]`, `v[1]`
    for (int i = 0; i < N; i++) v[0][i] += v[1][i];
}

static void vector_that_grows_while_mapped() {
    std::vector<double> v(N);
    v.reserve(EITHER(N, N + 1));
    double *first = v.data();
#pragma acc enter data copyin(first[0:N])
    v.push_back(1);
#pragma acc exit data copyout(first[0:N]) // invalid-access: after its memory was freed
}

int main() {
    Field<double> wide;
    Field<float> narrow;
    double sums = wide.sum() + narrow.sum();
    wide.rescale(2);
    race_in_a_lambda();
    past_the_end_of_a_vector();
    sums += read_by_an_algorithm();
    member_that_no_constructor_sets();
    sums += read_before_the_wait();
    root_of_a_negative_number();
    elements_that_no_clause_names();
    vectors_in_an_array();
    vector_that_grows_while_mapped();
    return sums < 0;
}
