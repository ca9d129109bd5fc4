#include "window_attention.h"

#include "window_attention.cuh"

using namespace edgegastro;

namespace {

// In floating point, so that no size can overflow it.
double blocks_for(const WindowAttentionShape& shape) {
  return static_cast<double>(shape.batch) * (shape.height / kWindow) * (shape.width / kWindow) *
         (shape.channels / kHeadSize);
}

bool is_multiple(int64_t value, int of) { return value > 0 && value % of == 0 && value < 1 << 20; }
bool is_shift(int64_t value) { return 0 <= value && value < kWindow; }
bool is_aligned(const void* at) { return at && reinterpret_cast<uintptr_t>(at) % 16 == 0; }

}  // namespace

bool window_attention_supports(const WindowAttentionShape* shape) {
  return shape->batch > 0 && is_multiple(shape->height, kWindow) &&
         is_multiple(shape->width, kWindow) && is_multiple(shape->channels, kHeadSize) &&
         is_shift(shape->shift_y) && is_shift(shape->shift_x) && blocks_for(*shape) <= INT32_MAX;
}

cudaError_t launch_window_attention(const void* qkv, const void* bias, void* out,
                                    const WindowAttentionShape* shape, cudaStream_t stream) {
  if (!window_attention_supports(shape) || !is_aligned(qkv) || !is_aligned(out) || !bias) {
    return cudaErrorInvalidValue;
  }
  shifted_window_attention<<<static_cast<unsigned>(blocks_for(*shape)), kThreads, 0, stream>>>(
      static_cast<const __half*>(qkv), static_cast<const __half*>(bias), static_cast<__half*>(out),
      shape->height, shape->width, shape->channels / kHeadSize, shape->shift_y, shape->shift_x);
  return cudaGetLastError();
}
