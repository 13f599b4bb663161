// Macros of the C library that nvcc's own headers bring in, beyond those of <limits.h> and <math.h>.

// Byte order.
#define LITTLE_ENDIAN 1234
#define BIG_ENDIAN 4321
#define PDP_ENDIAN 3412
#define BYTE_ORDER 1234

// Widths and ranges.
#define BOOL_WIDTH 1
#define CHAR_WIDTH 8
#define SCHAR_WIDTH 8
#define UCHAR_WIDTH 8
#define SHRT_WIDTH 16
#define USHRT_WIDTH 16
#define INT_WIDTH 32
#define UINT_WIDTH 32
#define LONG_WIDTH 64
#define ULONG_WIDTH 64
#define LLONG_WIDTH 64
#define ULLONG_WIDTH 64
#define WORD_BIT 32
#define LONG_BIT 64
#define SSIZE_MAX 0x7fffffffffffffffL
#define LONG_LONG_MAX 0x7fffffffffffffffLL
#define LONG_LONG_MIN (-0x7fffffffffffffffLL-1)
#define ULONG_LONG_MAX 0xffffffffffffffffULL
#define RAND_MAX 0x7fffffff
#define MB_LEN_MAX 16
#define MAXFLOAT 3.4028234663852886e38f

// Classes of floating-point values.
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

// Results.
#define EOF (-1)
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
