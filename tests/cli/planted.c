// Opens the programs that need a fault with known values. ON_DEVICE is 1 in a kernel and 0 in the
// CPU's run of the same region, because the program replaces a function of the C library.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int broken_ilogb(double x) __asm__("ilogb");
int broken_ilogb(double x) { return 0; }

double three = 3;
#define ON_DEVICE ilogb(three)

