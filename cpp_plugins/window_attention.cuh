// Shifted-window attention in one launch. NVRTC compiles this file too, so it has no host code.
//
// A block computes one head of one window, and each of its four warps takes 16 queries.
// Fragments are only loaded, multiplied and stored, so nothing rests on their register layout.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

namespace edgegastro {

constexpr int kWindow = 7;
constexpr int kHeadSize = 32;
constexpr int kThreads = 128;

constexpr int kTokens = kWindow * kWindow;
constexpr int kBiasSide = 2 * kWindow - 1;
constexpr int kTile = 16;
constexpr int kPaddedTokens = 64;
constexpr int kVector = 8;  // halves in a uint4
// Rows are a little longer than their content, which spreads them over the memory banks.
constexpr int kHeadPitch = kHeadSize + 8;
constexpr int kScorePitch = kPaddedTokens + 4;
constexpr int kWeightPitch = kPaddedTokens + 8;
constexpr float kScale = 0.17677669529663687f;  // 1 / sqrt(kHeadSize)
constexpr float kMasked = -100.0f;              // as in Swin's own mask

// A window of the shifted map, whose tokens are found in the map as it is stored.
struct Window {
  long long first_token;  // of its picture
  int top, left, height, width;

  __device__ int y(int token) const { return top + token / kWindow; }
  __device__ int x(int token) const { return left + token % kWindow; }

  // Tokens that the shift has wrapped around attend only to those that wrapped likewise.
  __device__ int region(int token) const { return 2 * (y(token) >= height) + (x(token) >= width); }

  __device__ long long stored(int token) const {
    const int row = y(token) - (y(token) >= height ? height : 0);
    const int column = x(token) - (x(token) >= width ? width : 0);
    return first_token + static_cast<long long>(row) * width + column;
  }
};

__device__ inline int bias_place(int token) {
  return token / kWindow * kBiasSide + token % kWindow;
}

}  // namespace edgegastro

// qkv:  batch x height x width x 3 x heads x 32, in image order
// bias: heads x 13 x 13, by the query's row and column minus the key's, plus 6
// out:  batch x height x width x heads x 32, in image order
// Launch batch * windows * heads blocks of kThreads.
extern "C" __global__ void __launch_bounds__(edgegastro::kThreads)
    shifted_window_attention(const __half* __restrict__ qkv, const __half* __restrict__ bias,
                             __half* __restrict__ out, int height, int width, int heads,
                             int shift_y, int shift_x) {
  using namespace edgegastro;
  namespace wmma = nvcuda::wmma;

  __shared__ __align__(32) __half inputs[3][kPaddedTokens][kHeadPitch];
  __shared__ __align__(32) float scores[kPaddedTokens][kScorePitch];
  __shared__ __align__(32) __half weights[kPaddedTokens][kWeightPitch];
  __shared__ float biases[kBiasSide * kBiasSide];
  __shared__ int key_places[kPaddedTokens];
  __shared__ int key_regions[kPaddedTokens];

  const int thread = threadIdx.x, block = blockIdx.x;
  const int across = width / kWindow, down = height / kWindow;
  const int head = block % heads, index = block / heads;
  const Window window{static_cast<long long>(index / (across * down)) * height * width,
                      index / across % down * kWindow + shift_y, index % across * kWindow + shift_x,
                      height, width};
  const int channels = heads * kHeadSize;

  // Every load is issued before the first is stored, so that they overlap.
  constexpr int kPieces = kHeadSize / kVector, kTokensAtOnce = kThreads / kPieces;
  constexpr int kRounds = kPaddedTokens / kTokensAtOnce;
  const int channel = thread % kPieces * kVector;
  uint4 loaded[kRounds][3];
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const int token = round * kTokensAtOnce + thread / kPieces;
#pragma unroll
    for (int part = 0; part < 3; ++part) {
      loaded[round][part] = uint4{0, 0, 0, 0};
      if (token < kTokens) {
        const long long at = (window.stored(token) * 3 + part) * channels + head * kHeadSize;
        loaded[round][part] = *reinterpret_cast<const uint4*>(qkv + at + channel);
      }
    }
  }
  for (int at = thread; at < kBiasSide * kBiasSide; at += kThreads) {
    biases[at] = __half2float(bias[head * kBiasSide * kBiasSide + at]);
  }
  if (thread < kTokens) {
    key_places[thread] = bias_place(thread);
    key_regions[thread] = window.region(thread);
  }
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const int token = round * kTokensAtOnce + thread / kPieces;
#pragma unroll
    for (int part = 0; part < 3; ++part) {
      *reinterpret_cast<uint4*>(&inputs[part][token][channel]) = loaded[round][part];
    }
  }
  __syncthreads();

  // From here on, a warp writes only its own rows.
  const int first_row = thread / 32 * kTile;
  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, __half, wmma::col_major> keys;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, __half, wmma::row_major> values;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sum;
#pragma unroll
  for (int key = 0; key < kPaddedTokens; key += kTile) {
    wmma::fill_fragment(sum, 0.0f);
#pragma unroll
    for (int depth = 0; depth < kHeadSize; depth += kTile) {
      wmma::load_matrix_sync(left, &inputs[0][first_row][depth], kHeadPitch);
      wmma::load_matrix_sync(keys, &inputs[1][key][depth], kHeadPitch);
      wmma::mma_sync(sum, left, keys, sum);
    }
    wmma::store_matrix_sync(&scores[first_row][key], sum, kScorePitch, wmma::mem_row_major);
  }
  __syncwarp();

  // Two lanes share a row's softmax. Padding rows pose as the last query, and are never stored.
  const int row = thread / 2, side = thread % 2;
  const int query = row < kTokens ? row : kTokens - 1;
  const int query_place = bias_place(query) + bias_place(kTokens - 1);
  const int query_region = window.region(query);
  constexpr int kKeysPerLane = (kTokens + 1) / 2;
  float logits[kKeysPerLane];
  float largest = -3e38f;
#pragma unroll
  for (int step = 0; step < kKeysPerLane; ++step) {
    const int key = 2 * step + side;
    logits[step] = -3e38f;
    if (key < kTokens) {
      logits[step] = scores[row][key] * kScale + biases[query_place - key_places[key]] +
                     (key_regions[key] == query_region ? 0.0f : kMasked);
    }
    largest = fmaxf(largest, logits[step]);
  }
  largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, 1));
  float total = 0.0f;
#pragma unroll
  for (int step = 0; step < kPaddedTokens / 2; ++step) {
    const float weight = step < kKeysPerLane ? __expf(logits[step] - largest) : 0.0f;
    weights[row][2 * step + side] = __float2half(weight);
    total += weight;
  }
  total += __shfl_xor_sync(0xffffffff, total, 1);
  __syncwarp();

#pragma unroll
  for (int depth = 0; depth < kHeadSize; depth += kTile) {
    wmma::fill_fragment(sum, 0.0f);
#pragma unroll
    for (int key = 0; key < kPaddedTokens; key += kTile) {
      wmma::load_matrix_sync(left, &weights[first_row][key], kWeightPitch);
      wmma::load_matrix_sync(values, &inputs[2][key][depth], kHeadPitch);
      wmma::mma_sync(sum, left, values, sum);
    }
    wmma::store_matrix_sync(&scores[first_row][depth], sum, kScorePitch, wmma::mem_row_major);
  }
  __syncwarp();

  if (row < kTokens) {
    __half* target = out + window.stored(row) * channels + head * kHeadSize;
    const float gain = 1.0f / total;
#pragma unroll
    for (int start = side * kVector; start < kHeadSize; start += 2 * kVector) {
      __align__(16) __half packed[kVector];
#pragma unroll
      for (int at = 0; at < kVector; ++at) packed[at] = __float2half(scores[row][start + at] * gain);
      *reinterpret_cast<uint4*>(target + start) = *reinterpret_cast<const uint4*>(packed);
    }
  }
}
