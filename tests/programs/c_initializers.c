// Initialisers, designators and compound literals.

#include "expect.h"

#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

typedef struct {
    int x, y;
} Point;

typedef struct {
    Point corners[2];
    double weight;
    char name[4];
} Box;

static void forms(int five) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        int braced = {five}, partial[4] = {1, five}, counted[] = {1, 2, 3,};
        CHECK(braced == 5 && partial[1] == 5 && partial[3] == 0 && COUNT(counted) == 3);

        int sparse[] = {[4] = 1, 2, [1] = five};
        CHECK(COUNT(sparse) == 6 && sparse[0] == 0 && sparse[1] == 5 && sparse[5] == 2);

        int nested[2][3] = {{1}, {2, 3}}, flat[][3] = {1, 2, 3, 4};
        CHECK(nested[0][1] == 0 && nested[1][1] == 3);
        CHECK(COUNT(flat) == 2 && flat[1][0] == 4 && flat[1][1] == 0);

        char word[] = "gas", padded[6] = "ab";
        CHECK(sizeof word == 4 && word[2] == 's' && padded[1] == 'b' && padded[5] == 0);

        Point reversed = {.y = 1, .x = five};
        Box deep = {.corners[1].y = 7, 2.5, "box"}, elided = {1, 2, 3}, whole = {{reversed}};
        CHECK(deep.corners[1].x == 0 && deep.corners[1].y == 7);
        CHECK(deep.weight == 2.5 && deep.name[2] == 'x');
        CHECK(elided.corners[1].x == 3 && elided.weight == 0);
        CHECK(whole.corners[0].x == 5 && whole.corners[0].y == 1 && whole.corners[1].y == 0);

        union { int whole; double real; } second = {.real = 0.5};
        CHECK(second.real == 0.5);

        reversed = (Point){reversed.y, reversed.x};
        CHECK(reversed.x == 1 && reversed.y == 5);
        CHECK(((Point){.y = five}).y == 5 && ((int[]){4, five, 6})[1] == 5);
        Point *literal = &(Point){1, 2};
        literal->x += five;
        CHECK(literal->x == 6);
    }
    EXPECT_CHECKS();
}

// What an initialiser leaves out is zeroed each time it is reached, not just the first.
static void repeated(void) {
    int out[31];
    #pragma acc parallel loop copyout(out)
    for (int i = 0; i < 31; i++) {
        out[i] = 0;
        for (int pass = 0; pass < 3; pass++) {
            int tally[4] = {i};
            tally[pass + 1] += 1;
            out[i] += tally[0] + tally[1] + tally[2] + tally[3];
        }
    }
    for (int i = 0; i < 31; i++)
        EXPECT_EQ(out[i], 3 * i + 3);
}

int main(void) {
    forms(5);
    repeated();
    return 0;
}
