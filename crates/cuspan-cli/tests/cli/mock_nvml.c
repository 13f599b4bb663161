// An NVML for the simulator's GPUs, which it lists in another order. GPU 0 is well, GPU 1 is not, GPU 2 tells nothing, and GPU 3 is unknown.
#include <string.h>

enum { OK = 0, INVALID = 2, UNSUPPORTED = 3, NOT_FOUND = 6, WELL = 30, ILL = 20, SILENT = 10 };

#define ANSWER(well, ill) { *out = gpu == WELL ? (well) : (ill); return gpu == SILENT ? UNSUPPORTED : OK; }

int nvmlInit_v2(void) { return OK; }
int nvmlShutdown(void) { return OK; }

int nvmlDeviceGetHandleByUUID(const char* uuid, long* out) {
    if (strncmp(uuid, "GPU-63757370-616e-2d73-696d-2d6770752d0", 39) || uuid[39] > '2') return NOT_FOUND;
    *out = WELL - 10 * (uuid[39] - '0');
    return OK;
}

int nvmlDeviceGetCurrPcieLinkGeneration(long gpu, unsigned* out) ANSWER(1, 5)
int nvmlDeviceGetMaxPcieLinkGeneration(long gpu, unsigned* out) ANSWER(5, 5)
int nvmlDeviceGetCurrPcieLinkWidth(long gpu, unsigned* out) ANSWER(16, 4)
int nvmlDeviceGetMaxPcieLinkWidth(long gpu, unsigned* out) ANSWER(16, 16)
int nvmlDeviceGetPowerUsage(long gpu, unsigned* out) ANSWER(699500, 80000)
int nvmlDeviceGetEnforcedPowerLimit(long gpu, unsigned* out) ANSWER(700000, 700000)
// Idle and at its power cap; too hot.
int nvmlDeviceGetCurrentClocksThrottleReasons(long gpu, unsigned long long* out) ANSWER(0x5, 0x40)
int nvmlDeviceGetTotalEccErrors(long gpu, int is_uncorrected, int counter, unsigned long long* out) ANSWER(is_uncorrected ? 0 : 7, 2)

int nvmlDeviceGetEccMode(long gpu, int* out, int* pending) {
    *pending = 1;
    ANSWER(1, 1)
}

int nvmlDeviceGetNvLinkState(long gpu, unsigned link, int* out) {
    if (link >= 18) return INVALID;
    ANSWER(1, link != 3)
}
