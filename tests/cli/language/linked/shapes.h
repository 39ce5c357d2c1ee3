typedef struct { double x, y; } point;
typedef struct { double x, y; } size;
struct chain { struct chain *next; size extent; };
struct secret;

extern double scale, *bias;
extern int table[], calls;

#pragma acc routine seq
point moved(point from, size by);
#pragma acc routine seq
double area(const struct chain *);
#pragma acc routine vector
double dot(int n, const double a[n], const double b[n]);
#pragma acc routine seq
int is_even(unsigned n);
#pragma acc routine seq
int is_odd(unsigned n);
#pragma acc routine seq
int code(int i);
#pragma acc routine seq
int reveal(struct secret *);
struct secret *make_secret(void);
