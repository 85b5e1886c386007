/* A GPU's warps on the host. Each thread is a coroutine that runs alone until it must wait for the others, so a
 * missing barrier shows. */
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

enum { WARP = 32, STACK = 1 << 18 };

static _Thread_local struct {
  ucontext_t host, threads[WARP];
  void (*kernel)(void **);
  void **buffers;
  int32_t offered[WARP], first, lane, block, blocks, block_size, running;
} on;

int32_t host_read_ptx_sreg_laneid(void) { return on.lane; }
int32_t host_read_ptx_sreg_tid_x(void) { return on.first + on.lane; }
int32_t host_read_ptx_sreg_ntid_x(void) { return on.block_size; }
int32_t host_read_ptx_sreg_ctaid_x(void) { return on.block; }
int32_t host_read_ptx_sreg_nctaid_x(void) { return on.blocks; }

/* A card's is within one unit of the last place of this. */
float host_rcp_approx_ftz_f(float x) { return 1 / x; }

void host_bar_warp_sync(int32_t mask) { swapcontext(&on.threads[on.lane], &on.host); }

int32_t host_shfl_sync_idx_i32(int32_t mask, int32_t value, int32_t source, int32_t last) {
  on.offered[on.lane] = value;
  host_bar_warp_sync(mask);
  value = on.offered[source];
  host_bar_warp_sync(mask);
  return value;
}

int32_t host_shfl_sync_bfly_i32(int32_t mask, int32_t value, int32_t distance, int32_t last) {
  return host_shfl_sync_idx_i32(mask, value, on.lane ^ distance, last);
}

static void run_thread(void) {
  on.kernel(on.buffers);
  on.running--;
}

/* Gives 1 if the threads of a warp did not all end together, as they would not after meeting different barriers. */
int launch(void (*kernel)(void **), void **buffers, int blocks, int block_size) {
  char *stacks = malloc((size_t)WARP * STACK);
  int parted = 0;
  on.kernel = kernel;
  on.buffers = buffers;
  on.blocks = blocks;
  on.block_size = block_size;
  for (on.block = 0; on.block < blocks; on.block++)
    for (on.first = 0; on.first < block_size; on.first += WARP) {
      for (int lane = 0; lane < WARP; lane++) {
        getcontext(&on.threads[lane]);
        on.threads[lane].uc_stack = (stack_t){.ss_sp = stacks + (size_t)lane * STACK, .ss_size = STACK};
        on.threads[lane].uc_link = &on.host;
        makecontext(&on.threads[lane], run_thread, 0);
      }
      for (on.running = WARP; on.running == WARP;)
        for (on.lane = 0; on.lane < WARP; on.lane++) swapcontext(&on.host, &on.threads[on.lane]);
      parted |= on.running != 0;
    }
  free(stacks);
  return parted;
}
