// The standard library in device code. It prints what its serial build does.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <complex>
#include <cstdio>
#include <limits>
#include <span>
#include <stdexcept>
#include <vector>

static void halve(std::span<double> values) {
    double *first = values.data();
#pragma acc parallel loop copy(first[0:values.size()]) firstprivate(values)
    for (std::size_t i = 0; i < values.size(); i++) values[i] /= 2;
}

int main() {
    const int n = 48;
    std::vector<double> x(n, 1.0), y(n);
    std::vector<std::complex<double>> z(n);
    std::array<float, 3> weights{1, 2, 3};
    double largest = std::numeric_limits<double>::lowest();
    std::complex<double> total;
#pragma acc parallel loop copy(x.data()[0:n], y.data()[0:n], z.data()[0:n]) reduction(max : largest) reduction(+ : total)
    for (std::size_t i = 0; i < x.size(); i++) {
        assert(!x.empty());
        double a = std::sqrt(double(i)) + std::pow(i, 2) + std::abs(-1.5f) + std::floor(std::exp(0.01 * i)), b = std::fmax(3, i);
        std::swap(a, b);
        x[i] = std::min(a, 20.0) + std::max<double>(b, 7) + std::max({1, int(i), 9}) + std::clamp(int(i), 2, 5);
        y[i] = std::isnan(a) + (a < std::numeric_limits<float>::epsilon());
        std::array<int, 2> pair = {int(i), 1};
        for (float weight : weights) y[i] += weight * std::get<0>(pair) + pair.back();
        std::complex<double> w{1, double(i)};
        z[i] = std::conj(w) * w / 2.0 + std::complex<double>(0, std::abs(w) > 5) - w.imag();
        total += z[i];
        largest = std::max(largest, x[i]);
    }
#pragma acc parallel loop copy(y.data()[0:n])
    for (double &value : y) value += 1;
    halve(x);
    try {
#pragma acc data copy(weights)
        {
#pragma acc serial
            weights[1] = 8;
            throw std::runtime_error("stop");
        }
    } catch (const std::exception &error) {
        printf("%s %g\n", error.what(), weights[1]);
    }
    printf("%.6g %g %g%+gi %.6g %g%+gi\n", x[n - 1], y[n - 1], z[7].real(), z[7].imag(), largest, total.real(), total.imag());
}
