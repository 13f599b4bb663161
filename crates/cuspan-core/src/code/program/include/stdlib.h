// The compiler has these built in.
#ifndef CUSPAN_STDLIB_H
#define CUSPAN_STDLIB_H

namespace std {
using ::abs; using ::labs; using ::llabs; using ::size_t;
}

#endif
