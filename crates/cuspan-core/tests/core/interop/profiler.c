// Attaches to NVTX as a profiler does, and writes down what it is told.
#include <stdint.h>
#include <stdio.h>

typedef void (*Function)(void);
struct Callbacks {
    size_t size;
    int (*functions_of)(int module, Function*** table, unsigned* count);
};

static FILE* notes;
static uint64_t ranges;

static uint64_t start(const char* name) {
    fprintf(notes, "start %s\n", name);
    return ++ranges;
}

static void end(uint64_t range) { fprintf(notes, "end %d\n", (int)range); }
static void name_stream(void* stream, const char* name) { fprintf(notes, "%p is %s\n", stream, name); }

int InitializeInjectionNvtx2(const void* (*table_of)(uint32_t)) {
    const struct Callbacks* callbacks = table_of(1);
    Function **core, **cuda;
    unsigned count;
    if (!callbacks->functions_of(1, &core, &count) || !callbacks->functions_of(2, &cuda, &count)) return 0;
    *core[5] = (Function)start, *core[7] = (Function)end, *cuda[5] = (Function)name_stream;
    notes = fopen(NOTES, "w");
    return notes && setvbuf(notes, NULL, _IONBF, 0) == 0;
}
