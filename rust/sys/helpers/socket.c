// SPDX-License-Identifier: GPL-2.0
#include <net/sock.h>

int rrdma_helper_sk_wmem_alloc_get(const struct sock *sk) { return sk_wmem_alloc_get(sk); }
void rrdma_helper_sk_set_sndbuf(struct sock *sk, int bytes) { WRITE_ONCE(sk->sk_sndbuf, bytes); }
bool rrdma_helper_sock_writeable(const struct sock *sk) { return sock_writeable(sk); }
wait_queue_head_t *rrdma_helper_sk_sleep(struct sock *sk) { return sk_sleep(sk); }
bool rrdma_helper_sk_has_dst(const struct sock *sk) { return rcu_access_pointer(sk->sk_dst_cache); }
void rrdma_helper_sk_dst_set_clone(struct sock *sk, struct dst_entry *dst) { sk_dst_set(sk, dst_clone(dst)); }
void rrdma_helper_sk_tx_queue_touch(struct sock *sk) { WRITE_ONCE(sk->sk_tx_queue_mapping_jiffies, jiffies); }
void rrdma_helper_sk_dst_reset(struct sock *sk) { sk_dst_reset(sk); }
