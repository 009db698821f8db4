typedef unsigned long long Bar;
#define D __device__ static inline
D unsigned at(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }
D void init(Bar *b, int n) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(at(b)), "r"(n)); }
D void arrive(Bar *b) { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(b))); }
D void arrive_relaxed(Bar *b) { asm volatile("mbarrier.arrive.relaxed.cta.shared.b64 _, [%0];" ::"r"(at(b))); }
D Bar token_of(Bar *b) {
  Bar token;
  asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(at(b)));
  return token;
}
D void expect(Bar *b, int n) { asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(b)), "r"(n)); }
D void wait(Bar *b, int parity) {
  asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L; }" ::"r"(at(b)), "r"(parity));
}
D void wait_far(Bar *b, int parity) {
  asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], %1; @!p bra L; }"
               ::"r"(at(b)), "r"(parity));
}
D void wait_for(Bar *b, Bar token) {
  asm volatile("{ .reg .pred p; L: mbarrier.try_wait.shared.b64 p, [%0], %1; @!p bra L; }" ::"r"(at(b)), "l"(token));
}
D void load(void *to, const void *from, int n, Bar *b) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(at(to)), "l"(from), "r"(n), "r"(at(b)));
}
D void load_for_all(void *to, const void *from, int n, Bar *b, short blocks) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], %4;"
               ::"r"(at(to)), "l"(from), "r"(n), "r"(at(b)), "h"(blocks));
}
D void store(void *to, const void *from, int n) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(at(from)), "r"(n));
}
D void commit_stores() { asm volatile("cp.async.bulk.commit_group;"); }
template <int N> D void wait_stores() { asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(N)); }
D void proxy_fence() { asm volatile("fence.proxy.async.shared::cta;"); }
D void copy(void *to, const void *from) { asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(at(to)), "l"(from)); }
D void copies_arrive(Bar *b) { asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(at(b))); }
D void bar_sync(int id, int n) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(n)); }
D void bar_arrive(int id, int n) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(n)); }
D void cluster_arrive() { asm volatile("barrier.cluster.arrive;"); }
D void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;"); }
D void cluster_wait() { asm volatile("barrier.cluster.wait;"); }
D void cluster_sync() { cluster_arrive(), cluster_wait(); }
D int rank() {
  int r;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(r));
  return r;
}
D int *in_block(int *p, int block) {
  asm("mapa.u64 %0, %1, %2;" : "=l"(p) : "l"(p), "r"(block));
  return p;
}
D void arrive_far(Bar *b, int block) {
  asm volatile("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [a]; }"
               ::"r"(at(b)), "r"(block));
}
D void multiply(const void *tile) {  // reads 256 bytes
  Bar descriptor = (at(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
  float d[4] = {};
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(0), "l"(descriptor));
}
D void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;"); }
template <int N> D void wait_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(N)); }
D int acquire(int *p) {
  int v;
  asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(v) : "l"(p));
  return v;
}
D void release(int *p, int v) { asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(p), "r"(v)); }
