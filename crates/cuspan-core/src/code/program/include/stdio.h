// The compiler has `printf` built in.
#ifndef CUSPAN_STDIO_H
#define CUSPAN_STDIO_H

namespace std {
using ::printf; using ::size_t;
}

#endif
