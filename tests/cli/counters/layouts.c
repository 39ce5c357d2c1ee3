/* Each thread runs along a row of its own, and then reads one member of a struct. The last region is coalesced. */

enum { ROWS = 1 << 16, COLUMNS = 256, BODIES = 1 << 22 };

static double table[ROWS][COLUMNS], columns[COLUMNS][ROWS];
static struct { float x, y, z, u, v, w, mass, charge; } bodies[BODIES];

int main(void) {
    #pragma acc data copy(table, columns, bodies)
    for (int step = 0; step < 3; step++) {
        #pragma acc parallel loop
        for (int i = 0; i < ROWS; i++)
            for (int j = 1; j < COLUMNS; j++) table[i][j] += 0.5 * table[i][j - 1];
        #pragma acc parallel loop
        for (int i = 0; i < BODIES; i++) bodies[i].x += 1.0f;
        #pragma acc parallel loop
        for (int i = 0; i < ROWS; i++)
            for (int j = 1; j < COLUMNS; j++) columns[j][i] += 0.5 * columns[j - 1][i];
    }
}
