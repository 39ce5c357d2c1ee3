// Nests of a `kernels` region under conditions, which get kernels of their own if the region cannot change those.
#include "expect.h"

enum { N = 300 };
static double a[N][N], b[N][N];

static double sweep(int direction, float weight, int divisor, const int *absent) {
    double sum = 0;
    int flag = 1;
#pragma acc kernels copy(a, b) deviceptr(absent)
    {
        if (direction == 1) {
            double shift = 2;
            if (weight > 0.5f) {
                for (int j = 0; j < N; j++)
                    for (int i = 0; i < N; i++) a[j][i] = i + shift;
            } else
                for (int j = 0; j < N; j++) a[j][0] = -1;
            for (int j = 0; j < N; j++)
                for (int i = 0; i < N; i++) b[j][i] = a[N - 1 - j][N - 1 - i];
        } else if (divisor != 0) {
#pragma acc loop independent reduction(+:sum)
            for (int j = 0; j < N / divisor; j++) sum += b[j][0];
        }
        if (absent)
            for (int j = 0; j < *absent; j++) a[j][1] = 7;
        if (flag) {
            flag = 0;
            for (int j = 0; j < N; j++) b[j][2] += 1;
        }
    }
    return sum;
}

// A reduction that is not reached leaves its variable alone.
static int all_set(int is_wanted, double *absent) {
    int all = 5;
#pragma acc kernels copy(all) copyin(a) deviceptr(absent)
    if (is_wanted) {
        double sum = 0;
#pragma acc loop independent reduction(&&:all) reduction(+:sum)
        for (int j = 0; j < N; j++) all = all && a[j][0] != 0, sum += j;
#pragma acc loop independent reduction(+:absent[0:4])
        for (int j = 0; j < N; j++) absent[j % 4] += sum;
    }
    return all;
}

int main(void) {
    EXPECT(all_set(0, 0) == 5);
    EXPECT(sweep(1, 1, 0, 0) == 0 && a[5][7] == 9 && b[0][0] == N + 1 && b[0][2] == N);
    EXPECT(sweep(2, 1, 3, 0) == N / 3 * (N + 1) && b[0][2] == N + 1);
    EXPECT(sweep(2, 1, 0, 0) == 0);
    EXPECT(sweep(1, 0, 0, 0) == 0 && b[4][N - 1] == -1 && a[0][1] == 3);
}
