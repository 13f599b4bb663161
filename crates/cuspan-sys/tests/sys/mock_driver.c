#include <string.h>

static int get_version(int* version) { *version = VERSION; return 0; }
static int synchronize_2000(void) { return 2000; }
static int synchronize_13000(void* context) { return 13000; }

int cuGetProcAddress_v2(const char* name, void** address, int version, unsigned long flags, int* status) {
    *address = 0;
    /* A 12.x driver answers a version above its own with the newest that it has. */
    if (version > VERSION && VERSION >= 13000) return 1;
    if (version > VERSION) version = VERSION;
    if (!strcmp(name, "cuDriverGetVersion")) *address = get_version;
    if (!strcmp(name, "cuCtxSynchronize"))
        *address = version >= 13000 ? (void*)synchronize_13000 : (void*)synchronize_2000;
    return 0;
}
