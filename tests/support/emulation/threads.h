// Runs a CUDA kernel's own source on one CPU thread.
//
// A block's threads are coroutines, and each runs as far ahead as its barriers allow, lowest or
// highest first. So a missing barrier gives a wrong answer in one of the two orders.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared_memory")))
#define __expf expf

struct __align__(16) uint4 {
  unsigned x, y, z, w;
};
static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim;
extern "C" __attribute__((weak, visibility("hidden"))) char __start_shared_memory[],
    __stop_shared_memory[];
__shared__ char keeps_the_section_there __attribute__((used));

namespace emulation {

enum State { kReady, kAtWarpBarrier, kAtBlockBarrier, kDone };

struct Thread {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(1 << 16);
  State state;
  float offered;
  uint64_t warp_calls;  // a hash, which is the same in every lane of a warp that keeps in step
};

static std::vector<Thread> threads;
static ucontext_t scheduler;
static std::function<void()> body;
static sigjmp_buf escape;
static const char* failure;

[[noreturn]] inline void fail(const char* why) {
  failure = why;
  siglongjmp(escape, 1);
}

inline bool is_shared(const void* at) {
  return __start_shared_memory <= at && at < static_cast<const void*>(__stop_shared_memory);
}

// True in the lane that acts for its warp.
inline bool in_step_with_warp(uint64_t call) {
  threads[threadIdx.x].warp_calls = threads[threadIdx.x].warp_calls * 31 + call;
  return threadIdx.x % 32 == 0;
}

inline void pause(State state) {
  threads[threadIdx.x].state = state;
  swapcontext(&threads[threadIdx.x].context, &scheduler);
}

inline bool release(Thread* first, Thread* end, State barrier) {
  if (!std::all_of(first, end, [&](Thread& one) { return one.state == barrier; })) return false;
  for (Thread* one = first; one < end; ++one) one->state = kReady;
  return true;
}

inline void run_warp(int warp, bool backwards) {
  Thread* lanes = &threads[32 * warp];
  do {
    for (int step = 0; step < 32; ++step) {
      threadIdx.x = 32 * warp + (backwards ? 31 - step : step);
      swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
    for (int lane = 1; lane < 32; ++lane) {
      if (lanes[lane].warp_calls != lanes->warp_calls) fail("a warp diverged around wmma");
    }
  } while (release(lanes, lanes + 32, kAtWarpBarrier));
}

inline void run_block(bool backwards) {
  std::fill(__start_shared_memory, __stop_shared_memory, 0xff);  // NaN, in either precision
  for (Thread& thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    makecontext(&thread.context, [] { body(), pause(kDone); }, 0);
    thread.warp_calls = 0;
  }
  const int warps = threads.size() / 32;
  Thread *first = threads.data(), *end = first + threads.size();
  do {
    for (int step = 0; step < warps; ++step) run_warp(backwards ? warps - 1 - step : step, backwards);
  } while (release(first, end, kAtBlockBarrier));
  if (!release(first, end, kDone)) fail("a barrier was not reached by all of its threads");
}

template <class... Types, size_t... Places>
void call(void (*kernel)(Types...), void** arguments, std::index_sequence<Places...>) {
  kernel(*static_cast<Types*>(arguments[Places])...);
}

// Returns what went wrong, or null. Buffers between guard pages and UBSan's traps cause the signals.
template <class... Types>
const char* launch(void (*kernel)(Types...), int blocks, int size, void** arguments, bool backwards,
                   bool has_barriers) {
  body = [=] { call(kernel, arguments, std::index_sequence_for<Types...>{}); };
  threads.resize(blockDim.x = size);
  struct sigaction caught = {}, earlier[2];
  caught.sa_handler = [](int) { fail("out-of-bounds or misaligned access"); };
  sigaction(SIGSEGV, &caught, &earlier[0]);
  sigaction(SIGILL, &caught, &earlier[1]);
  failure = nullptr;
  if (!sigsetjmp(escape, 1)) {
    for (blockIdx.x = 0; blockIdx.x < unsigned(blocks); ++blockIdx.x) {
      if (has_barriers) {
        run_block(backwards);
      } else {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) body();
      }
    }
  }
  sigaction(SIGSEGV, &earlier[0], nullptr);
  sigaction(SIGILL, &earlier[1], nullptr);
  return failure;
}

}  // namespace emulation

inline void __syncthreads() { emulation::pause(emulation::kAtBlockBarrier); }
inline void __syncwarp() { emulation::pause(emulation::kAtWarpBarrier); }

inline float __shfl_xor_sync(unsigned lanes, float value, int flip) {
  if (lanes != 0xffffffff) emulation::fail("only whole warps are emulated");
  emulation::threads[threadIdx.x].offered = value;
  __syncwarp();
  value = emulation::threads[threadIdx.x ^ flip].offered;
  __syncwarp();
  return value;
}
