#include "expect.h"
#include "shapes.h"

enum { N = 40 };
int table[] = {1, 2, 3, 4};
static int own = 1;
#pragma acc declare copyin(table, own)

int is_even(unsigned n) { return n ? is_odd(n - 1) : own; }

int main(void) {
    double shifts[2] = {0, 0.5}, rows[N][N], products[N];
    point points[N];
    int codes[N];
    struct chain chain = {0, {3, 4}};
    struct secret *secret = make_secret();
    bias = shifts;
    for (int i = 0; i < N * N; i++) rows[i / N][i % N] = i / N;

    scale = 3;
    #pragma acc update device(scale)
    #pragma acc parallel loop copyout(points) copyin(bias[0:2])
    for (int i = 0; i < N; i++)
        points[i] = moved((point){i, scale}, (size){area(&chain), 0}); // calls moved
    #pragma acc update self(calls)
    EXPECT_EQ(calls, N);
    for (int i = 0; i < N; i++) EXPECT(points[i].x == i + 36 && points[i].y == 3.5);

    #pragma acc parallel loop copyout(products)
    for (int i = 0; i < N; i++) {
        double product = dot(N, rows[i], rows[1]); // calls dot
        products[i] = product; // after dot
    }
    for (int i = 0; i < N; i++) EXPECT_EQ(products[i], 3 * N * i);

    #pragma acc parallel loop copyout(codes)
    for (int i = 0; i < N; i++) codes[i] = code(i) + 100 * is_odd(i % 5) + reveal(secret);
    for (int i = 0; i < N; i++)
        EXPECT_EQ(codes[i], 10 * (i % 3 + 1) + i % 4 + 8 + 100 * (i % 5 % 2) + 42);

    // The region and the routine take turns at one global.
    #pragma acc serial copyin(bias[0:2]) copyout(codes[0:1])
    {
        calls = 5;
        moved((point){0, 0}, (size){0, 0});
        codes[0] = calls;
    }
    EXPECT_EQ(codes[0], 6);
}
