// Findings about results, transfers and loops, in C++'s own forms. Each is marked.
#include <array>
#include <cmath>
#include <complex>

#include "either.h"

// ON_DEVICE is 1 in a kernel and 0 on the CPU, because the program replaces a function of the C library.
int broken_ilogb(double) __asm__("ilogb");
int broken_ilogb(double) { return 0; }
double three = 3;
#define ON_DEVICE ilogb(three)

namespace model {

struct Wave {
    std::array<std::complex<double>, N> modes;
    void excite() {
#pragma acc parallel loop copyout(modes) // mismatch: `*this`
        for (int i = 0; i < N; i++)
            modes[i] = {1.0 * i, 1.0 * (i == 9) * EITHER(ON_DEVICE, 0)};
    }
};

// Sums of small integers are exact in any order.
template <class Real> Real reordered_sum(Real term = EITHER(0.1, 2)) {
    Real sum = 0;
#pragma acc parallel loop reduction(+ : sum) // rounding: `sum`
    for (int i = 0; i < 40000; i++) sum += term;
    return sum;
}

struct Queue {
    // The threads of one warp tend to come in order.
    static constexpr int LENGTH = 1000;
    int count = 0, items[LENGTH];
    void push(int item) {
        int slot;
#pragma acc atomic capture
        slot = count++;
        items[slot] = item;
    }
};

static void filled_in_any_order() {
    Queue queue;
#pragma acc EITHER(parallel, serial) loop copy(queue) // order-dependent: `queue`
    for (int i = 0; i < Queue::LENGTH; i++) queue.push(i);
}

struct Buffer {
    double *values = new double[N]();
    void map() {
#pragma acc enter data copyin(values[0:N]) // leak: never unmapped
    }
    void unmap() {
#pragma acc exit data delete(values[0:N]) if(EITHER(false, true))
    }
    bool has(double wanted) const {
        bool found = false;
#pragma acc parallel loop present(values[0:N]) EITHER(, copy(found))
        for (int i = 0; i < N; i++)
            if (values[i] == wanted && i == 5)
                found = true; // lost-write: never reaches the host
        return found;
    }
    void accumulate() {
#pragma acc kernels present(values[0:N])
        for (int i = 1; i < N; i++) // sequential-loop: values
            values[i] += values[EITHER(i - 1, i)];
    }
};

static double copied_at_every_step(const std::array<double, 1000> &table) {
    double sum = 0;
#pragma acc data copyin(table) if(EITHER(false, true))
    for (int step = 0; step < 5; step++) {
#pragma acc parallel loop copyin(table) reduction(+ : sum) // redundant-transfer: again and again
        for (const auto &entry : table) sum += entry * step;
    }
    return sum;
}

} // namespace model

int main() {
    model::Wave().excite();
    float sum = model::reordered_sum<float>();
    model::filled_in_any_order();
    static model::Buffer buffer;
    buffer.map();
    sum += buffer.has(0);
    buffer.accumulate();
    buffer.unmap();
#ifdef FAULTY
#pragma ac wait // unknown-pragma: ignored
#endif
    return sum + model::copied_at_every_step({}) < 0;
}
