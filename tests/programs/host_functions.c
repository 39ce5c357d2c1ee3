// Regions in every kind of function, using variables of every storage class.

#include <stdarg.h>

#include "expect.h"

extern int defined_later[];
static int file_scale = 3;

static double old_style(n, values, scale)
    int n;
    double values[];
    float scale;
{
    double sum = 0;
    int i;
    #pragma acc parallel loop copyin(values[0:n]) reduction(+:sum)
    for (i = 0; i < n; i++)
        sum += scale * values[i];
    return sum;
}

static int variadic(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--) {
        int n = va_arg(arguments, int);
        #pragma acc parallel loop reduction(+:sum)
        for (int i = 0; i < n; i++)
            sum += i;
    }
    va_end(arguments);
    return sum;
}

// A register variable has no address to hand to a runtime.
static int with_registers(register int n) {
    register int i;
    register double step = 0.5;
    double cells[31];
    register double *out = cells;
    #pragma acc parallel loop copyout(out[0:n])
    for (i = 0; i < n; i++)
        out[i] = i * step;
    return cells[n - 1];
}

static int with_statics(int n) {
    static int totals[31];
    const int offset = 1;
    volatile int unit = 1;
    #pragma acc parallel loop copy(totals) copyin(defined_later[0:2])
    for (int i = 0; i < n; i++)
        totals[i] += file_scale * defined_later[offset] * unit;
    return totals[n - 1];
}

static int recursive(int depth) {
    if (depth == 0)
        return 0;
    int own = 0;
    #pragma acc data copy(own)
    {
        int below = recursive(depth - 1);
        #pragma acc serial
        own = below + depth;
    }
    return own;
}

static int (*choose(int which))(int) {
    int (*const functions[])(int) = {with_registers, with_statics, recursive};
    return functions[which];
}

// A construct is one statement, so it may be the unbraced body of another.
static int unbraced(int which) {
    int result = 0;
    if (which)
        #pragma acc serial copy(result)
        result = 1;
    else
        for (int pass = 0; pass < 2; pass++)
            #pragma acc parallel loop reduction(+:result)
            for (int i = 0; i < 5; i++)
                result += i;
    return result;
}

int main(void) {
    EXPECT_EQ(old_style(3, (double[]){1, 2, 3}, 0.5), 3);
    EXPECT_EQ(variadic(3, 4, 0, 31), 471);
    EXPECT_EQ(choose(0)(31), 15);
    EXPECT_EQ(choose(1)(31), 21);
    EXPECT_EQ(choose(1)(31), 42);
    EXPECT_EQ(choose(2)(4), 10);
    EXPECT(unbraced(1) == 1 && unbraced(0) == 20);
    return 0;
}

int defined_later[] = {5, 7};
