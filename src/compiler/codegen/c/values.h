/* The types and functions that kernel text uses, in the C that C++ also accepts. */

#define ACC_COMPLEX(C, T, f)                                                                     \
    typedef struct { T re, im; } C;                                                              \
    ACC_DEVICE C acc_complex##f(T re, T im) { C z; z.re = re; z.im = im; return z; }             \
    ACC_DEVICE C acc_cneg##f(C a) { return acc_complex##f(-a.re, -a.im); }                       \
    ACC_DEVICE C acc_cadd##f(C a, C b) { return acc_complex##f(a.re + b.re, a.im + b.im); }      \
    ACC_DEVICE C acc_csub##f(C a, C b) { return acc_complex##f(a.re - b.re, a.im - b.im); }      \
    ACC_DEVICE C acc_cmul##f(C a, C b) {                                                         \
        return acc_complex##f(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);             \
    }                                                                                            \
    /* Smith's method, which does not overflow on the way. */                                    \
    ACC_DEVICE C acc_cdiv##f(C a, C b) {                                                         \
        if (b.im == 0) return acc_complex##f(a.re / b.re, a.im / b.re);                          \
        if (fabs##f(b.re) >= fabs##f(b.im)) {                                                    \
            T r = b.im / b.re, d = b.re + b.im * r;                                              \
            return acc_complex##f((a.re + a.im * r) / d, (a.im - a.re * r) / d);                 \
        }                                                                                        \
        T r = b.re / b.im, d = b.re * r + b.im;                                                  \
        return acc_complex##f((a.re * r + a.im) / d, (a.im * r - a.re) / d);                     \
    }                                                                                            \
    ACC_DEVICE acc_bool acc_ceq##f(C a, C b) { return a.re == b.re && a.im == b.im; }            \
    ACC_DEVICE acc_bool acc_cne##f(C a, C b) { return !acc_ceq##f(a, b); }                       \
    ACC_DEVICE T acc_cabs##f(C a) { return hypot##f(a.re, a.im); }                               \
    ACC_DEVICE T acc_carg##f(C a) { return atan2##f(a.im, a.re); }                               \
    ACC_DEVICE C acc_clog##f(C a) { return acc_complex##f(log##f(acc_cabs##f(a)), acc_carg##f(a)); } \
    ACC_DEVICE C acc_cexp##f(C a) {                                                              \
        return acc_complex##f(exp##f(a.re) * cos##f(a.im), exp##f(a.re) * sin##f(a.im));         \
    }                                                                                            \
    ACC_DEVICE C acc_cpow##f(C a, C b) {                                                         \
        return a.re == 0 && a.im == 0 ? a : acc_cexp##f(acc_cmul##f(b, acc_clog##f(a)));         \
    }                                                                                            \
    ACC_DEVICE C acc_csqrt##f(C a) {                                                             \
        T large = sqrt##f((acc_cabs##f(a) + fabs##f(a.re)) / 2);                                 \
        T small = large == 0 ? large : fabs##f(a.im) / (2 * large);                              \
        return a.re >= 0 ? acc_complex##f(large, copysign##f(small, a.im))                       \
                         : acc_complex##f(small, copysign##f(large, a.im));                      \
    }                                                                                            \
    ACC_DEVICE C acc_csin##f(C a) {                                                              \
        return acc_complex##f(sin##f(a.re) * cosh##f(a.im), cos##f(a.re) * sinh##f(a.im));       \
    }                                                                                            \
    ACC_DEVICE C acc_ccos##f(C a) {                                                              \
        return acc_complex##f(cos##f(a.re) * cosh##f(a.im), -sin##f(a.re) * sinh##f(a.im));      \
    }                                                                                            \
    ACC_DEVICE C acc_csinh##f(C a) {                                                             \
        return acc_complex##f(sinh##f(a.re) * cos##f(a.im), cosh##f(a.re) * sin##f(a.im));       \
    }                                                                                            \
    ACC_DEVICE C acc_ccosh##f(C a) {                                                             \
        return acc_complex##f(cosh##f(a.re) * cos##f(a.im), sinh##f(a.re) * sin##f(a.im));       \
    }                                                                                            \
    ACC_DEVICE C acc_ctan##f(C a) { return acc_cdiv##f(acc_csin##f(a), acc_ccos##f(a)); }        \
    ACC_DEVICE C acc_ctanh##f(C a) { return acc_cdiv##f(acc_csinh##f(a), acc_ccosh##f(a)); }

ACC_COMPLEX(acc_c64, double, )
ACC_COMPLEX(acc_c32, float, f)

/* The host's long double: x87 extended precision on x86, and IEEE quadruple elsewhere. */
typedef struct __attribute__((aligned(16))) { unsigned long long low, high; } acc_f128;
typedef struct { acc_f128 re, im; } acc_c128;

ACC_DEVICE double acc_f64_from_f128(acc_f128 x) {
    unsigned top = ACC_X87 ? x.high & 0xffff : x.high >> 48, exponent = top & 0x7fff;
    unsigned long long bits = ACC_X87 ? x.low : (unsigned long long)(exponent != 0) << 63 | x.high << 16 >> 1 | x.low >> 49;
    double size = exponent != 0x7fff ? ldexp((double)bits, (int)exponent - 16383 - 63)
                  : bits << 1        ? ACC_NAN
                                     : ACC_INFINITY;
    return top & 0x8000 ? -size : size;
}

ACC_DEVICE acc_f128 acc_f128_from_f64(double x) {
    int power = 0;
    acc_bool finite = fabs(x) < ACC_INFINITY;
    unsigned long long bits = finite ? (unsigned long long)ldexp(frexp(fabs(x), &power), 64) : x != x ? 3ull << 62 : 1ull << 63;
    unsigned long long top = (copysign(1.0, x) < 0 ? 0x8000 : 0) | (!finite ? 0x7fff : x == 0 ? 0 : power + 16382);
    acc_f128 result;
    result.low = ACC_X87 ? bits : bits << 49;
    result.high = ACC_X87 ? top : top << 48 | bits << 1 >> 16;
    return result;
}

ACC_DEVICE acc_c64 acc_c64_from_c32(acc_c32 z) { return acc_complex(z.re, z.im); }
ACC_DEVICE acc_c32 acc_c32_from_c64(acc_c64 z) { return acc_complexf((float)z.re, (float)z.im); }
ACC_DEVICE acc_c64 acc_c64_from_c128(acc_c128 z) {
    return acc_complex(acc_f64_from_f128(z.re), acc_f64_from_f128(z.im));
}
ACC_DEVICE acc_c128 acc_c128_from_c64(acc_c64 z) {
    acc_c128 result;
    result.re = acc_f128_from_f64(z.re);
    result.im = acc_f128_from_f64(z.im);
    return result;
}

#define ACC_REINTERPRET(name, To, From) \
    ACC_DEVICE To name(From value) { To same; memcpy(&same, &value, sizeof same); return same; }
ACC_REINTERPRET(acc_bits_of_f32, unsigned, float)
ACC_REINTERPRET(acc_bits_of_f64, unsigned long long, double)
ACC_REINTERPRET(acc_f32_of_bits, float, unsigned)
ACC_REINTERPRET(acc_f64_of_bits, double, unsigned long long)

/* A value that a device may compute with an error as large as `error`. */
#define acc_within(value, error) (value)
