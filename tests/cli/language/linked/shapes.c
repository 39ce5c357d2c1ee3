#include "shapes.h"

struct secret { char tag; int value; };
static const int offsets[] = {10, 20, 30};
static int own = 7;
double scale = 2, *bias;
int calls;
#pragma acc declare create(scale, calls) copyin(offsets, own)

point moved(point from, size by) {
    #pragma acc atomic
    calls++;
    return (point){from.x + scale * by.x, from.y + bias[1]}; // in moved
}

double area(const struct chain *link) { return link->extent.x * link->extent.y; }

double dot(int n, const double a[n], const double b[n]) {
    double sum = 0;
    #pragma acc loop vector reduction(+:sum)
    for (int j = 0; j < n; j++)
        sum += scale * a[j] * b[j]; // in dot
    return sum; // leaving dot
}

int is_odd(unsigned n) { return n ? is_even(n - 1) : own - 7; }
int code(int i) { return offsets[i % 3] + table[i % 4] + own; }
int reveal(struct secret *secret) { return secret->value; }

struct secret *make_secret(void) {
    static struct secret secret = {'s', 42};
    #pragma acc enter data copyin(secret)
    return &secret;
}
