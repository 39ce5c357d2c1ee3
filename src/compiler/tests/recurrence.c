void solve(int n, int rows, double a[2][n][rows], double *x, int *at) {
    #pragma acc parallel loop present(a, x, at)
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < n - 1; i++) {
            int next = i + 1;
            for (int m = 0; m < 2; m++)
                a[m][next][j] -= a[m][i][j] * a[0][next][j];
            x[i * rows + j] += j > 0 ? x[at[j]] : 0.0;
        }
}
