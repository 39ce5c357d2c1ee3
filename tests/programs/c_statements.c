// Every statement, with neighbouring iterations taking different paths.

#include "expect.h"

enum { N = 67 };

static void switches(void) {
    int out[N];
    #pragma acc parallel loop copyout(out)
    for (int i = 0; i < N; i++) {
        int score = 0;
        switch (i % 6) {
        case 0:
            score += 1;
            // fall through
        case 1:
            score += 10;
            break;
        default:
            score += 100;
            // fall through
        case 1 + 1: {
            int bonus = 1000;
            score += bonus;
            break;
        }
        case 3:
            switch (i / 6 % 2) {
            case 1:
                score = 5;
                break;
            }
            score++;
            break;
        case 4:
            out[i] = -1;
            continue;
        }
        out[i] = score;
    }
    int expected[] = {11, 10, 1000, 1, -1, 1100, 11, 10, 1000, 6, -1, 1100};
    for (int i = 0; i < N; i++)
        EXPECT_EQ(out[i], expected[i % 12]);
}

static void loops(void) {
    int out[N][4];
    #pragma acc parallel loop copyout(out)
    for (int i = 0; i < N; i++) {
        int digits = 0, rest = i;
        do
            digits++;
        while (rest /= 10);
        out[i][0] = digits;

        int odd = 0, k = 0;
        do {
            if (k % 2 == 0)
                continue;
            odd++;
        } while (++k < i);
        out[i][1] = odd;

        for (k = 0;; k++)
            if (k * k > i)
                break;
        out[i][2] = k - 1;

        int meetings = 0;
        for (int low = 0, high = i; low < high; low++, high--, meetings++)
            ;
        out[i][3] = meetings;
    }
    for (int i = 0; i < N; i++) {
        EXPECT_EQ(out[i][0], i < 10 ? 1 : 2);
        EXPECT_EQ(out[i][1], i / 2);
        EXPECT(out[i][2] * out[i][2] <= i && (out[i][2] + 1) * (out[i][2] + 1) > i);
        EXPECT_EQ(out[i][3], (i + 1) / 2);
    }
}

static void jumps(void) {
    int out[N];
    #pragma acc parallel loop copyout(out)
    for (int i = 0; i < N; i++) {
        int rest = i;
    again:
        if (rest >= 20) {
            rest -= 20;
            goto again;
        }
        out[i] = -1;
        for (int a = 0; a < 4; a++)
            for (int b = 0; b < 4; b++)
                if (4 * a + b == rest) {
                    out[i] = 10 * a + b;
                    goto done;
                }
        // C++ forbids a jump past an initialised declaration; C does not.
        int missing = -rest;
        out[i] = missing;
    done:;
    }
    for (int i = 0; i < N; i++) {
        int rest = i % 20;
        EXPECT_EQ(out[i], rest < 16 ? rest / 4 * 10 + rest % 4 : -rest);
    }
}

static void scopes(int x) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        int outer = x;
        {
            double x = outer + 0.5;
            for (int x = 0; x < 2; x++) {
                int x = 9;
                outer += x;
            }
            CHECK(x == 3.5);
        }
        CHECK(x == 3 && outer == 21);
    }
    EXPECT_CHECKS();
}

int main(void) {
    switches();
    loops();
    jumps();
    scopes(3);
    return 0;
}
