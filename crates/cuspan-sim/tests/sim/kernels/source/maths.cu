// The maths functions that the host's libm lacks, or answers differently.
#include <cuComplex.h>
#include <math_constants.h>

#define CHECK(...) atomicAdd(counts + 2 * (__LINE__ - 1) + bool(__VA_ARGS__), 1)

static __device__ __forceinline__ bool near(double got, double wanted, double part = 1e-13) {
    return fabs(got - wanted) <= part * fabs(wanted);
}

extern "C" __global__ void maths(unsigned* counts, float* zeros) {
    // Read from memory, so that nothing is worked out while compiling.
    float zero = zeros[0], one = zero + 1;
    for (double x : {1e-300, 1e-20, 1e-3, 0.3, 0.5, 0.9, 0.999999}) {
        CHECK(near(erf(erfinv(x * one)), x) && near(erfinv(-x), -erfinv(x)));
        CHECK(near(erfc(erfcinv(x * one)), x, 1e-12) && near(normcdf(normcdfinv(x * one)), x, 1e-11));
    }
    CHECK(erfinvf(one) == CUDART_INF_F && erfcinvf(2 * one) == -CUDART_INF_F && isnan(erfinvf(2 * one)) && erfcinvf(one) == 0);
    CHECK(near(erfcx(1.0 * one), 0.427583576155807) && near(erfcx(100.0 * one), 0.005641613782989433));
    CHECK(near(cyl_bessel_i0(1.0 * one), 1.2660658777520084) && near(cyl_bessel_i1(-10.0 * one), -2670.988303701255));
    CHECK(near(j0(1.0 * one), 0.7651976865579666) && near(ynf(2, one), -1.650682606816254, 1e-5));
    CHECK(sinpif(3 * one) == 0 && cospi(2.5 * one) == 0 && sinpi(-1.5 * one) == 1 && near(cospi(1e9 + 0.25 * one), CUDART_SQRT_HALF));
    float sides[] = {one, 2, 2, 4};
    CHECK(near(norm3df(one, 2, 2), 3, 1e-6) && near(rnormf(4, sides), 0.2, 1e-6) && near(rhypot(3.0 * one, 4.0), 0.2));
    int quotient;
    CHECK(remquof(11 * one, 4, &quotient) == -1 && quotient == 3 && ilogbf(9 * one) == 3);
    CHECK(signbit(fminf(zero, -zero)) && !signbit(fmaxf(-zero, zero)) && fmaxf(CUDART_NAN_F, one) == 1);
    CHECK(sizeof(pow(one, 2)) == 4 && sizeof(ldexp(one, 2)) == 4);
    CHECK(__hiloint2double(__double2hiint(CUDART_PI * one), __double2loint(CUDART_PI * one)) == CUDART_PI);
    CHECK(__ddiv_ru(one, 3) == nextafter(__ddiv_rd(one, 3), 1.0) && __dsqrt_rz(2 * one) < __dsqrt_ru(2 * one));
    cuComplex quarter_turn = cuCdivf(make_cuComplex(-4, 3 * one), make_cuComplex(3, 4));
    CHECK(fabsf(cuCrealf(quarter_turn)) < 1e-6f && near(cuCimagf(quarter_turn), 1, 1e-6));
    bool high, low;
    CHECK(__vibmax_s16x2(0x0001FFFF * (int)one, 0x00010002, &high, &low) == 0x00010002 && high && !low);
    clock_t start = clock();
    asm volatile("" ::: "memory");
    CHECK(clock() != start);
}
