// C's promotions and conversions, several of which differ in C++ and so in CUDA.

#include "expect.h"

#pragma GCC diagnostic ignored "-Wsign-compare"

int main(void) {
    int failed = 0, minus_one = -1, seven = 7, wide = 300;
    unsigned one = 1;
    unsigned char byte = 200;
    float third = 1.0f / 3.0f;
    double fraction = -2.75;

    #pragma acc serial copy(failed)
    {
        CHECK(byte + byte == 400);
        CHECK(~byte == -201 && -byte == -200);
        CHECK(sizeof(+byte) == sizeof(int));
        CHECK(sizeof(seven < wide) == sizeof(int) && sizeof(!seven) == sizeof(int));
        CHECK(sizeof(seven ? byte : byte) == sizeof(int));

        CHECK(minus_one > one);
        CHECK((long long)minus_one < one);
        CHECK(minus_one / 2u == 2147483647u);
        CHECK((seven ? minus_one : one) == 4294967295LL);
        CHECK(one - 2 == 4294967295u);

        CHECK((unsigned char)wide == 44 && (signed char)byte == -56);
        CHECK((short)(wide * wide) == 24464);
        CHECK((unsigned long long)minus_one == 18446744073709551615u);
        CHECK((int)fraction == -2 && (unsigned)-fraction == 2);
        CHECK((float)(16777210 + seven) == 16777216.0f);

        CHECK(seven / 2 == 3 && seven / 2.0 == 3.5 && -seven / 2 == -3 && -seven % 2 == -1);
        CHECK(sizeof(third * 2) == sizeof(float) && sizeof(third * 2.0) == sizeof(double));
        CHECK(third != 1.0 / 3.0);
        CHECK(sizeof(byte << 1L) == sizeof(int));
        CHECK(minus_one >> 4 == -1 && (unsigned)minus_one >> 28 == 15);
        CHECK(1LL << (seven + 33) == 1099511627776);

        // A compound assignment computes in the wider type and converts only the result.
        int whole = seven;
        whole *= 1.5;
        CHECK(whole == 10);
        unsigned char small = byte;
        CHECK((small += 100) == 44);
        small /= minus_one;
        CHECK(small == 212);

        _Bool flag = third;
        CHECK(flag == 1);
        flag = wide - 44;
        CHECK(flag + flag == 2);
        flag += 1;
        CHECK(flag == 1);
        flag -= 1;
        CHECK(flag == 0);

        int narrowed[2] = {fraction, third};
        CHECK(narrowed[0] == -2 && narrowed[1] == 0);
        void *untyped = narrowed;
        int *typed = untyped;
        CHECK(*typed == -2);
    }
    EXPECT_CHECKS();
    return 0;
}
