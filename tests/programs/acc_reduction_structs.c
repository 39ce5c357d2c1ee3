// Reductions of whole structs, and members of structs in `private` and `reduction`.

#include "expect.h"

enum { N = 300 };
typedef struct { int count; double sums[3]; struct { long least; } inner; } moments;

#if BEYOND_GCC
static void whole_structs(void) {
    moments m = {1, {1, 2, 3}, {5}}, rows[4];
    #pragma acc parallel loop reduction(+:m)
    for (int i = 0; i < N; i++) m.count++, m.sums[i % 3] += i, m.inner.least--;
    EXPECT(m.count == N + 1 && m.sums[0] == 14851 && m.sums[2] == 15053 && m.inner.least == 5 - N);

    #pragma acc parallel loop gang copyout(rows)
    for (int row = 0; row < 4; row++) {
        moments own = {0, {0, 0, 0}, {0}};
        #pragma acc loop vector reduction(max:own)
        for (int i = 0; i < N; i++) {
            own.count = i + row > own.count ? i + row : own.count;
            own.sums[1] = i % 7 > own.sums[1] ? i % 7 : own.sums[1];
        }
        rows[row] = own;
    }
    for (int row = 0; row < 4; row++) EXPECT(rows[row].count == N - 1 + row && rows[row].sums[1] == 6);

    struct { int hits; float weight; } bins[2] = {{0, 0}, {1, 1}};
    #pragma acc parallel loop reduction(+:bins)
    for (int i = 0; i < N; i++) bins[i % 2].hits++, bins[i % 2].weight += 0.5f;
    EXPECT(bins[0].hits == N / 2 && bins[1].weight == 1 + N / 4);
}

static void members(moments *p) {
    moments m = {7, {2, 0, 0}, {1000}}, rows[4] = {{0}};
    #pragma acc parallel loop reduction(+:m.count) reduction(min:m.inner.least)
    for (int i = 0; i < N; i++) {
        m.count += m.sums[0];
        if (i + 3 < m.inner.least) m.inner.least = i + 3;
    }
    EXPECT(m.count == 7 + 2 * N && m.inner.least == 3 && m.sums[0] == 2);

    #pragma acc parallel loop reduction(+:p->count, p->sums[0:3])
    for (int i = 0; i < N; i++) p->count++, p->sums[i % 3]++;
    EXPECT(p->count == N && p->sums[2] == N / 3);

    #pragma acc parallel loop gang copy(rows)
    for (int row = 0; row < 4; row++) {
        #pragma acc loop vector reduction(+:rows[row].count)
        for (int i = 0; i < N; i++) rows[row].count += row;
    }
    EXPECT(rows[1].count == N && rows[3].count == 3 * N);

    int table[4][2] = {{0}};
    #pragma acc parallel loop gang collapse(2) copy(table)
    for (int row = 0; row < 4; row++)
        for (int column = 0; column < 2; column++) {
            #pragma acc loop vector reduction(+:table[row][column])
            for (int i = 0; i < N; i++) table[row][column] += row + column;
        }
    EXPECT(table[1][0] == N && table[3][1] == 4 * N);

    int squares[N];
    #pragma acc parallel loop private(m.count) copyout(squares)
    for (int i = 0; i < N; i++) {
        m.count = i + m.sums[0];
        squares[i] = m.count * m.count;
    }
    for (int i = 0; i < N; i++) EXPECT_EQ(squares[i], (i + 2) * (i + 2));
}
#endif

int main(void) {
#if BEYOND_GCC
    whole_structs();
    members(&(moments){0});
#endif
    // Clauses for another device are left out, and each dimension of the gangs has its loop.
    int grid[6][N];
#if BEYOND_GCC
    #pragma acc parallel loop num_gangs(2, 3) gang(dim:2) copyout(grid)
#else
    #pragma acc parallel loop gang copyout(grid)
#endif
    for (int i = 0; i < 6; i++) {
#if BEYOND_GCC
        #pragma acc loop device_type(nvidia) gang(dim:1, static:*) vector device_type(*) seq
#endif
        for (int j = 0; j < N; j++) grid[i][j] = i * j;
    }
    for (int i = 0; i < 6 * N; i++) EXPECT_EQ(grid[i / N][i % N], i / N * (i % N));
}
