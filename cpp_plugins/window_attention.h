// Launching shifted-window attention from C++. It needs no TensorRT.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// The tensors' layouts are given in window_attention.cuh. `channels` is that of the output.
struct WindowAttentionShape {
  int64_t batch, height, width, channels, shift_y, shift_x;
};

// Height and width are multiples of 7, channels of 32, and shifts are 0 to 6.
extern "C" bool window_attention_supports(const WindowAttentionShape* shape);

// Takes FP16 device pointers; `qkv` and `out` are aligned to 16 bytes.
// Gives cudaErrorInvalidValue, and launches nothing, for anything else.
extern "C" cudaError_t launch_window_attention(const void* qkv, const void* bias, void* out,
                                               const WindowAttentionShape* shape,
                                               cudaStream_t stream);
