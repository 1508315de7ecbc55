// What a formula's code for the CPU starts with. It includes almost nothing, and spells its vectors
// out, so that the system's compiler is quick and its vectoriser has no say.
//
// The code defines T, IN_FLOAT, and VECTOR_BYTES, which is 0 for a loop of single values.
#include <limits.h>

// clang-format off
#define EACH_COMMON(X) X(exp) X(log) X(tanh)
#define EACH_ELEMENTARY(X) \
  X(cbrt) X(exp2) X(expm1) X(log1p) X(log2) X(log10) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) \
  X(sinh) X(cosh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc)
// clang-format on
#define EACH_ELEMENTARY_OF_TWO(X) X(atan2) X(hypot) X(pow)

namespace formula {

#define SINGLE(name)                                                  \
  static inline double name(double a) { return __builtin_##name(a); } \
  static inline float name(float a) { return __builtin_##name##f(a); }
#define SINGLE_OF_TWO(name)                                                        \
  static inline double name(double a, double b) { return __builtin_##name(a, b); } \
  static inline float name(float a, float b) { return __builtin_##name##f(a, b); }
// clang-format off
EACH_COMMON(SINGLE) EACH_ELEMENTARY(SINGLE) EACH_ELEMENTARY_OF_TWO(SINGLE_OF_TWO)
SINGLE(fabs) SINGLE(floor) SINGLE(ceil) SINGLE(trunc) SINGLE(rint) SINGLE(sqrt)
SINGLE_OF_TWO(copysign) SINGLE_OF_TWO(fmod)
static inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
static inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
// clang-format on

#if VECTOR_BYTES == 0

constexpr int lanes = 1;
static inline T number(double value) { return T(value); }
static inline T numbers_from(long first) { return T(first); }
static inline T load(const T* from) { return *from; }
static inline void store(T* to, T value) { *to = value; }

#else

constexpr int lanes = VECTOR_BYTES / sizeof(T);
typedef T V __attribute__((vector_size(VECTOR_BYTES)));
typedef T unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));
typedef decltype(V{} < V{}) bits;

static inline V number(double value) { return T(value) - V{}; }
static inline V load(const T* from) { return *(const unaligned*)from; }
static inline void store(T* to, V value) { *(unaligned*)to = value; }

/// Each is rounded once, however large.
static inline V numbers_from(long first) {
  typedef double wide __attribute__((vector_size(lanes * 8), aligned(8)));
  static constexpr double steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return __builtin_convertvector(*(const wide*)steps + double(first), V);
}

// The header of these instructions would take longer to compile than all the rest.
#if IN_FLOAT
#define PACKED "ps"
#else
#define PACKED "pd"
#endif
#if VECTOR_BYTES == 64
#define ROUND "vrndscale"
#else
#define ROUND "vround"
#endif
#define INSTRUCTION(name, mnemonic)                  \
  static inline V name(V a) {                        \
    V result;                                        \
    asm(mnemonic " %1, %0" : "=v"(result) : "v"(a)); \
    return result;                                   \
  }
INSTRUCTION(sqrt, "vsqrt" PACKED)
INSTRUCTION(rint, ROUND PACKED " $8,")
INSTRUCTION(floor, ROUND PACKED " $9,")
INSTRUCTION(ceil, ROUND PACKED " $10,")
INSTRUCTION(trunc, ROUND PACKED " $11,")

static inline V fma(V a, V b, V c) {
  asm("vfmadd231" PACKED " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

static inline V fabs(V a) { return V(bits(a) & ~bits(number(-0.0))); }
static inline V copysign(V a, V b) { return V(bits(fabs(a)) | (bits(b) & bits(number(-0.0)))); }

#define BY_LANES(name)                                    \
  static inline V name(V a) {                             \
    for (int i = 0; i < lanes; ++i) a[i] = name(T(a[i])); \
    return a;                                             \
  }
#define BY_LANES_OF_TWO(name)                                      \
  static inline V name(V a, V b) {                                 \
    for (int i = 0; i < lanes; ++i) a[i] = name(T(a[i]), T(b[i])); \
    return a;                                                      \
  }
BY_LANES_OF_TWO(fmod)

// glibc's vector functions, by their names in the x86-64 vector ABI. It has them all from 2.35.
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
#if IN_FLOAT && VECTOR_BYTES == 64
#define SYMBOL(operands, name) _ZGVeN16##operands##_##name##f
#elif IN_FLOAT
#define SYMBOL(operands, name) _ZGVdN8##operands##_##name##f
#elif VECTOR_BYTES == 64
#define SYMBOL(operands, name) _ZGVeN8##operands##_##name
#else
#define SYMBOL(operands, name) _ZGVdN4##operands##_##name
#endif
#define FROM_LIBRARY(name)                                         \
  extern "C" V SYMBOL(v, name)(V) __attribute__((const, nothrow)); \
  static inline V name(V a) { return SYMBOL(v, name)(a); }
#define FROM_LIBRARY_OF_TWO(name)                                      \
  extern "C" V SYMBOL(vv, name)(V, V) __attribute__((const, nothrow)); \
  static inline V name(V a, V b) { return SYMBOL(vv, name)(a, b); }
EACH_ELEMENTARY(FROM_LIBRARY)
EACH_ELEMENTARY_OF_TWO(FROM_LIBRARY_OF_TWO)
#if IN_FLOAT || VECTOR_BYTES < 64
EACH_COMMON(FROM_LIBRARY)
#else
// glibc's own three take over twice as long as these, and longer than NumPy's.
static inline V exp(V a) {
  const V log2_e = number(0x1.71547652b82fep0), power = a * log2_e, rough = exp2(power);
  const V rest = fma(a, number(0x1.777d0ffda0d24p-56), fma(a, log2_e, -power));
  const V refined = fma(rough, rest * number(0x1.62e42fefa39efp-1), rough);
  return (rough > 0) & (rough < __builtin_huge_val()) ? refined : rough;
}

static inline V log(V a) {
  const V power = log2(a);
  return fma(power, number(0x1.62e42fefa39efp-1), power * number(0x1.abc9e3b39803fp-56));
}

static inline V tanh(V a) {
  const V growth = expm1(fabs(a) > number(20) ? number(40) : 2 * fabs(a));
  return copysign(growth / (growth + 2), a);
}
#endif
#else
EACH_COMMON(BY_LANES)
EACH_ELEMENTARY(BY_LANES)
EACH_ELEMENTARY_OF_TWO(BY_LANES_OF_TWO)
#endif

#endif

}  // namespace formula
