// The program round the random snippets. mod.rs fills in the two words in capitals that have no
// definition here, and puts the typedefs first.

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 48, COLUMNS = 16 };

static u64 mix(u64 hash, u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static u64 mix_real(u64 hash, double value) {
    u64 bits = 0;
    if (value != 0) memcpy(&bits, &value, sizeof bits);
    return mix(hash, bits);
}

static int bump(u16 *counter, short by) { return *counter += by; }

int main(void) {
    static const u64 edges[] = {0, 1, -1, 2, 127, 128, 255, -128, 32767, 32768, 65535,
                                0x7fffffff, 0x80000000, 0xffffffff, 1ull << 63, ~(1ull << 63)};
    static u64 inputs[ROWS][COLUMNS], hashes[ROWS][SNIPPET_COUNT];
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) {
            u64 random = mix(mix(1, row), column), kind = random >> 20;
            inputs[row][column] = kind % 3 == 0 ? edges[random % 16]
                                : kind % 3 == 1 ? random % 19 - 9 : random;
        }

    #pragma acc parallel loop copyin(inputs) copyout(hashes)
    for (int row = 0; row < ROWS; row++) {
        SNIPPETS
    }

    for (int snippet = 0; snippet < SNIPPET_COUNT; snippet++) {
        u64 hash = 0;
        for (int row = 0; row < ROWS; row++) hash = mix(hash, hashes[row][snippet]);
        printf("%d: %llx\n", snippet, hash);
    }
}
