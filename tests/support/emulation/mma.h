// nvcuda::wmma for 16x16x16 tiles. A fragment has no public elements, and only a warp's first lane
// moves data, at whatever moment it gets there: a missing __syncwarp() gives a wrong answer.
#pragma once

#include <type_traits>

#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

class Tile {
  float values[16][16];
  friend float (&contents(Tile& tile))[16][16] { return tile.values; }
};

template <class Use, int M, int N, int K, class Element, class Layout = void>
class fragment : public Tile {
  static_assert(M == 16 && N == 16 && K == 16);
};
using Sum = fragment<accumulator, 16, 16, 16, float>;

template <class Element>
bool moves(const Element* tile, unsigned pitch) {
  const auto address = reinterpret_cast<uintptr_t>(tile);
  if (address % 32 || pitch * sizeof(Element) % 16) emulation::fail("misaligned wmma tile");
  if (!emulation::is_shared(tile) || !emulation::is_shared(tile + 15 * pitch + 15)) {
    emulation::fail("out-of-bounds wmma tile");
  }
  return emulation::in_step_with_warp(address + pitch);
}

inline void fill_fragment(Sum& sum, float value) {
  std::fill_n(&contents(sum)[0][0], emulation::in_step_with_warp(1) ? 256 : 0, value);
}

template <class Use, class Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, __half, Layout>& into, const __half* tile,
                      unsigned pitch) {
  if (!moves(tile, pitch)) return;
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 16; ++x) {
      const int at = std::is_same_v<Layout, row_major> ? y * pitch + x : x * pitch + y;
      contents(into)[y][x] = __half2float(tile[at]);
    }
  }
}

inline void store_matrix_sync(float* tile, Sum& sum, unsigned pitch, layout_t) {
  if (!moves(tile, pitch)) return;
  for (int y = 0; y < 16; ++y) std::copy_n(contents(sum)[y], 16, tile + y * pitch);
}

template <class LayoutA, class LayoutB>
void mma_sync(Sum& result, fragment<matrix_a, 16, 16, 16, __half, LayoutA>& a,
              fragment<matrix_b, 16, 16, 16, __half, LayoutB>& b, Sum& addend) {
  if (!emulation::in_step_with_warp(2)) return;
  result = addend;
  for (int y = 0; y < 16; ++y) {
    for (int k = 0; k < 16; ++k) {
      for (int x = 0; x < 16; ++x) contents(result)[y][x] += contents(a)[y][k] * contents(b)[k][x];
    }
  }
}

}  // namespace nvcuda::wmma
