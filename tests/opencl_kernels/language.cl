// Sound kernels that use the language widely. The device's results are the measure of accscope's.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define PUT(value) (*out++ = (value))

typedef struct {
    char tag;
    float4 position;
    short3 cell;
    int count;
} Body;

typedef struct { int first, step; } Range;

constant int primes[] = {2, 3, 5, 7, 11};
constant float2 corners[2] = {(float2)(-1, 0.5f), (float2)(2.0f / 3)};
constant int SIDE = 4;

float4 scaled(float4 v, float by) { return v * by + get_local_id(0); }

//! vectors 8 4 float[32]:ro float[256] {1,2,3,4} {5,2}
__kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void vectors(__global const float4 *restrict in, __global float *out, int4 given, Range range) {
    size_t i = get_global_id(0);
    out += 32 * i;
    float4 v = in[i], w = (float4)(v.wz, 1, (float)SCALE);
    v.xz = v.zx;
    v.odd += (float2)(1, 2);
    float8 wide = (float8)(v, w);
    vstore4(scaled(-v, 2) / (w + 1), 0, out);
    vstore3(cross(v.xyz, w.s012), 2, out + 1);
    out += 10;
    PUT(wide.s7 + wide.hi.lo.y + wide.even.w);
    PUT(dot(v > w ? v : w, select(v, w, given == 2)));
    PUT(length(normalize(v)) + distance(v.lo, w.hi));
    PUT(any(v > 5) + 2 * all(v < 6) + (!given).x + ((v < w) && (v > 1)).y);
    PUT(shuffle2(v, w, (uint2)(i, i + 3)).y + shuffle(wide, (uint4)(7 - i)).z);
    PUT(convert_float4(given << (int)(i + 31)).y);
    range.first += range.step * i;
    PUT(range.first + primes[i % 5] + corners[i & 1].x + vec_step(float3));
    Body bodies[SIDE] = {{1, v, (short3)(1, 2, 3), 4}};
    bodies[1] = bodies[0];
    bodies[1].cell++;
    PUT(bodies[1].position.y + bodies[1].cell.z + bodies[2].count + sizeof(Body));
    int2 spread[] = {1, 2, 3};
    PUT(spread[2].y);
    const int length = 2 * SIDE;
    float row[length];
    vstore8(wide, 0, row);
    PUT(row[i] + get_work_dim() + get_num_groups(0) + get_global_size(i % 3));
}

//! integers 64 16 int[64]:ro int[2048]
kernel void integers(global const int *in, global long *out) {
    int i = get_global_id(0), x = (in[i] - 50) * 42000001, y = in[63 - i] - 30;
    out += 16 * i;
    char c = x, d = y * 5;
    ulong big = (ulong)x * 0x123456789abcdUL;
    PUT(add_sat(x, y * 30000000) + 3L * sub_sat(c, d) + add_sat((uchar)c, (uchar)d));
    PUT(abs(c) + abs_diff(x, -y) + hadd(x, x) + rhadd(c, d));
    PUT(clz(y) + 100 * clz((ushort)y) + 10000 * popcount(c) + clz(big));
    PUT(rotate(x, y) ^ rotate(c, d) ^ rotate(big, (ulong)y));
    PUT(mul_hi(x, x + y) ^ mul_hi(big, big) ^ mul_hi((long)big, (long)y) ^ mad_hi(c, d, c));
    PUT(mad_sat(x, y, x) + mad_sat(c, d, d) + mad_sat((uint)x, 2u, 7u));
    PUT(upsample(c, (uchar)d) + upsample(x, (uint)y) + mad24(y, y, 3));
    PUT(clamp(y, -5, 20) + min((char2)(c, d), (char)9).y + max(x, y));
    PUT(convert_uchar_sat(y * 9) + convert_int_rte(y / 2.0f) + convert_int_rtn(y / 4.0) + convert_short_sat(x * 1e-4f));
    PUT(as_uchar4(x).z + as_int(y * 0.5f) + as_long((int2)(x, y)) + as_short4(big).w);
    PUT(bitselect(x, y, 0xff00ff) + (x >> y) + ((uchar2)(c, d) << (uchar2)y).x);
    PUT(isnan(y * 1.0f) + isfinite((float2)y).x + signbit(y * 1.0) + isnormal((double2)y).y);
}

//! reals 64 16 float[64]:ro float[2048] 0.5
kernel void reals(global const float *in, global float *out, float part) {
    float x = in[get_global_id(0)] + 0.3f, cosine;
    out += 32 * get_global_id(0);
    float2 whole;
    int exponent;
    PUT(sin(x)); PUT(exp(x)); PUT(log(x)); PUT(pow(x, 1.5f)); PUT(rsqrt(x)); PUT(erf(x));
    PUT(sincos(x, &cosine) * cosine); PUT(sinpi(x)); PUT(cospi(x)); PUT(atan2pi(x, part));
    PUT(fract((float2)(x, -x), &whole).y + whole.y);
    PUT(frexp(x, &exponent) + exponent); PUT(pown(x, 3)); PUT(rootn(-x, 3)); PUT(ldexp(x, 2));
    PUT(mix(x, 2.0f, part)); PUT(smoothstep(1.0f, 4.0f, x)); PUT(step(2.0f, x) + sign(2 - x));
    PUT(degrees(x)); PUT(fmax((float3)(x, 1, 2), 3.0f).x); PUT(mad(x, x, M_PI_F)); PUT(sqrt((double)x));
    PUT(native_sin(x)); PUT(native_divide(1.0f, x)); PUT(half_exp(x)); PUT(fast_length((float2)(x, 1)));
    ushort stored[2];
    vstore_half2((float2)(x, x * 1e-6f), 0, (half *)stored);
    PUT(vload_half(0, (half *)stored)); PUT(vload_half2(0, (half *)stored).y);
}

//! groups 8x4x2 4x2x2 int[64] int[8] local[16]
kernel void groups(global int *a, volatile global int *totals, local int *copy) {
    int own = (get_local_id(2) * 2 + get_local_id(1)) * 4 + get_local_id(0);
    int group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    event_t arrival = async_work_group_copy(copy, a + 16 * group, 16, 0);
    wait_group_events(1, &arrival);
    int value = copy[15 - own];
    atomic_add(totals, value);
    atomic_max(totals + 1, value);
    atom_xor(totals + 2, value);
    for (int seen = totals[3], wanted; wanted = seen, (seen = atomic_cmpxchg(totals + 3, wanted, wanted + 1)) != wanted;) {}
    switch (value % 3) {
    case 0: return;
    default: a[16 * group + own] = value / (value % 3);
    }
}

//! locked 8 1 int[2] int[8]
kernel void locked(volatile global int *shared, global int *own) {
    // The driver's buffers start with 11.
    while (atomic_cmpxchg(shared, 11, 0) != 11) {}
    own[get_global_id(0)]++;
    atomic_xchg(shared, 11);
}

// Where the device fuses, what is left is the product's rounding error. On the CPU it is zero.
//! cancels 2048 64 float[2048] float[2048]
kernel void cancels(global const float *a, global float *out) {
    float x = a[get_global_id(0)] + 0.1f, y = 1 / x;
    out[get_global_id(0)] = get_global_id(0) ? 1 - x * y : 1;
}
