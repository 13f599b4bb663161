// The host's system.
#define __linux__ 1
#define __linux 1
#define __gnu_linux__ 1
#define __unix__ 1
#define __unix 1
#define __ELF__ 1
#define _GNU_SOURCE 1
#define __SIZEOF_INT128__ 16
