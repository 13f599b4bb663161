// The compiler has these built in.
#ifndef CUSPAN_STRING_H
#define CUSPAN_STRING_H

namespace std {
using ::memcpy; using ::memset; using ::size_t;
}

#endif
