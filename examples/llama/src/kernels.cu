#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The engine defines these for its model.
#ifndef HEADS
#define HEADS 4
#define KV_HEADS 2
#define HEAD 64
#define PAGE 16
#define MOST_ROWS 64
#define THREADS 256
#endif

[[maybe_unused]] constexpr unsigned WARPS = THREADS / 32, QUERIES = HEADS * HEAD, KEYS = KV_HEADS * HEAD, QKV = QUERIES + 2 * KEYS;

// A step's table has a row for each token, and then the pages of their sequences.
struct Row { unsigned token, position, first_page; };

__device__ Row row_of(const unsigned* table, unsigned row) { return {table[3 * row], table[3 * row + 1], table[3 * row + 2]}; }

// A page has, for each of its GPU's layers, the keys and then the values of each of its tokens.
__device__ size_t keys_of(const unsigned* table, Row row, unsigned position, unsigned layer, unsigned layers) {
    size_t page = table[3 * MOST_ROWS + row.first_page + position / PAGE];
    return ((page * layers + layer) * PAGE + position % PAGE) * 2 * KEYS;
}

__device__ float warp_sum(float value) {
    for (int apart = 16; apart > 0; apart /= 2) value += __shfl_xor_sync(~0u, value, apart);
    return value;
}

// Every kernel is a dependent launch: it is started while the one before it runs, and waits here for that one's results.
__device__ void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// `T` is the type that the model is stored in. Unless it says otherwise, a kernel has a block for each row.
template <typename T>
__global__ void embed(float* x, const T* embedding, const unsigned* table, unsigned len) {
    wait_for_earlier_work();
    const T* from = embedding + (size_t)row_of(table, blockIdx.x).token * len;
    for (unsigned i = threadIdx.x; i < len; i += THREADS) x[blockIdx.x * len + i] = (float)from[i];
}

template <typename T>
__global__ void normalise(T* y, const float* x, const T* weights, unsigned len, float epsilon) {
    __shared__ float sums[WARPS];
    wait_for_earlier_work();
    x += blockIdx.x * len;
    float sum = 0;
    for (unsigned i = threadIdx.x; i < len; i += THREADS) sum += x[i] * x[i];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (unsigned warp = 0; warp < WARPS; warp++) sum += sums[warp];
    float scale = rsqrtf(sum / len + epsilon);
    for (unsigned i = threadIdx.x; i < len; i += THREADS) y[blockIdx.x * len + i] = (T)(x[i] * scale * (float)weights[i]);
}

// Turns the queries in place, and stores the turned keys and the values.
template <typename T>
__global__ void store(
    float* qkv, T* cache, const unsigned* table, const float* frequencies, unsigned layer, unsigned layers
) {
    wait_for_earlier_work();
    Row row = row_of(table, blockIdx.x);
    T* keys = cache + keys_of(table, row, row.position, layer, layers);
    qkv += (size_t)blockIdx.x * QKV;
    for (unsigned pair = threadIdx.x; pair < (QUERIES + KEYS) / 2; pair += THREADS) {
        unsigned first = pair / (HEAD / 2) * HEAD + pair % (HEAD / 2), second = first + HEAD / 2;
        float angle = row.position * frequencies[pair % (HEAD / 2)], sine = sinf(angle), cosine = cosf(angle);
        float a = qkv[first] * cosine - qkv[second] * sine, b = qkv[second] * cosine + qkv[first] * sine;
        if (first < QUERIES) qkv[first] = a, qkv[second] = b;
        else keys[first - QUERIES] = (T)a, keys[second - QUERIES] = (T)b;
    }
    for (unsigned i = threadIdx.x; i < KEYS; i += THREADS) keys[KEYS + i] = (T)qkv[QUERIES + KEYS + i];
}

// A block for each head of each row. Its warps share the positions out, and each keeps a running softmax.
template <typename T>
__global__ void attend(
    T* y, const float* qkv, const T* cache, const unsigned* table, unsigned layer, unsigned layers
) {
    __shared__ float peaks[WARPS], totals[WARPS], mixes[WARPS][HEAD];
    wait_for_earlier_work();
    constexpr unsigned EACH = (HEAD + 31) / 32, AT_ONCE = 8;
    unsigned head = blockIdx.x, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    Row row = row_of(table, blockIdx.y);
    const float* query = qkv + (size_t)blockIdx.y * QKV + head * HEAD;
    float peak = -1e30f, total = 0, mix[EACH] = {};
    for (unsigned first = warp; first <= row.position; first += AT_ONCE * WARPS) {
        // All loads come before any sum, so that they wait for memory together.
        float scores[AT_ONCE], values[AT_ONCE][EACH];
#pragma unroll
        for (unsigned k = 0; k < AT_ONCE; k++) {
            unsigned position = min(first + k * WARPS, row.position);
            const T* key = cache + keys_of(table, row, position, layer, layers) + head / (HEADS / KV_HEADS) * HEAD;
            scores[k] = 0;
            for (unsigned n = 0; n < EACH; n++) {
                unsigned i = 32 * n + lane;
                scores[k] += i < HEAD ? query[i] * (float)key[i] : 0;
                values[k][n] = i < HEAD ? (float)key[KEYS + i] : 0;
            }
        }
#pragma unroll
        for (unsigned k = 0; k < AT_ONCE; k++) {
            if (first + k * WARPS > row.position) break;
            float score = warp_sum(scores[k]) * rsqrtf((float)HEAD);
            float higher = fmaxf(peak, score), fade = expf(peak - higher), weight = expf(score - higher);
            peak = higher, total = total * fade + weight;
            for (unsigned n = 0; n < EACH; n++) mix[n] = mix[n] * fade + weight * values[k][n];
        }
    }
    if (lane == 0) peaks[warp] = peak, totals[warp] = total;
    for (unsigned n = 0; n < EACH; n++)
        if (32 * n + lane < HEAD) mixes[warp][32 * n + lane] = mix[n];
    __syncthreads();
    if (threadIdx.x >= HEAD) return;
    float sum = total = 0;
    for (unsigned from = 0; from < WARPS; from++) peak = fmaxf(peak, peaks[from]);
    for (unsigned from = 0; from < WARPS; from++) {
        float fade = expf(peaks[from] - peak);
        total += totals[from] * fade, sum += mixes[from][threadIdx.x] * fade;
    }
    y[blockIdx.y * QUERIES + head * HEAD + threadIdx.x] = (T)(sum / total);
}

// A thread for each of `n` outputs.
template <typename T>
__global__ void gate(T* y, const float* gate_and_up, unsigned len, size_t n) {
    wait_for_earlier_work();
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float* from = gate_and_up + i / len * 2 * len + i % len;
    y[i] = (T)(from[0] / (1 + expf(-from[0])) * from[len]);
}

// The first of the largest logits.
extern "C" __global__ void choose(unsigned* tokens, const float* logits, unsigned len) {
    __shared__ unsigned bests[THREADS];
    wait_for_earlier_work();
    logits += blockIdx.x * len;
    unsigned best = 0;
    float highest = logits[0];
#pragma unroll 16
    for (unsigned i = threadIdx.x; i < len; i += THREADS) {
        float logit = logits[i];
        if (logit > highest) best = i, highest = logit;
    }
    for (unsigned apart = THREADS / 2; apart > 0; apart /= 2) {
        if (threadIdx.x / apart == 1) bests[threadIdx.x] = best;
        __syncthreads();
        if (threadIdx.x >= apart) continue;
        unsigned other = bests[threadIdx.x + apart];
        if (logits[other] > highest || (logits[other] == highest && other < best)) best = other, highest = logits[other];
    }
    if (threadIdx.x == 0) tokens[blockIdx.x] = best;
}
