#pragma once

struct Range { short first; long long count; };
struct alignas(16) Affine { float factors[2]; float2 offsets; Range range; };
