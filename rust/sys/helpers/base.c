// SPDX-License-Identifier: GPL-2.0

#include <linux/capability.h>
#include <linux/crc32.h>
#include <linux/cred.h>
#include <linux/hrtimer.h>
#include <linux/kmod.h>
#include <linux/percpu.h>
#include <linux/pid.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/siphash.h>
#include <linux/spinlock.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

void rrdma_helper_spin_lock_bh(spinlock_t *lock) { spin_lock_bh(lock); }
void rrdma_helper_spin_unlock_bh(spinlock_t *lock) { spin_unlock_bh(lock); }
int rrdma_helper_spin_trylock_bh(spinlock_t *lock) { return spin_trylock_bh(lock); }
void rrdma_helper_cond_resched(void) { cond_resched(); }
bool rrdma_helper_in_hardirq(void) { return in_hardirq(); }
bool rrdma_helper_irqs_disabled(void) { return irqs_disabled(); }
u64 rrdma_helper_ktime_get_ns(void) { return ktime_get_ns(); }
u64 rrdma_helper_ktime_get_real_ns(void) { return ktime_get_real_ns(); }

void rrdma_helper_wait_var_equal(u32 *var, u32 value)
{
	wait_var_event(var, smp_load_acquire(var) == value);
}

bool rrdma_helper_queue_work(struct workqueue_struct *wq, struct work_struct *work) { return queue_work(wq, work); }
struct workqueue_struct *rrdma_helper_alloc_ordered_workqueue(const char *name) { return alloc_ordered_workqueue("%s", 0, name); }
struct workqueue_struct *rrdma_helper_alloc_unbound_workqueue(const char *name) { return alloc_workqueue("%s", WQ_UNBOUND, WQ_MAX_ACTIVE, name); }
struct workqueue_struct *rrdma_helper_alloc_reclaim_workqueue(const char *name) { return alloc_workqueue("%s", WQ_UNBOUND | WQ_MEM_RECLAIM, WQ_MAX_ACTIVE, name); }
struct workqueue_struct *rrdma_helper_alloc_bh_workqueue(const char *name) { return alloc_workqueue("%s", WQ_BH | WQ_PERCPU, 0, name); }

void rrdma_helper_hrtimer_start(struct hrtimer *timer, ktime_t time, enum hrtimer_mode mode)
{
	hrtimer_start(timer, time, mode);
}

/* A per-CPU pointer is in an address space of its own, so it travels as a number. */
ulong rrdma_helper_alloc_percpu_u64(size_t size) { return (ulong)__alloc_percpu(size, sizeof(u64)); }
void rrdma_helper_free_percpu_u64(ulong var) { free_percpu((u64 __percpu *)var); }
void rrdma_helper_this_cpu_add(ulong var, u64 value) { this_cpu_add(*(u64 __percpu *)var, value); }
u64 rrdma_helper_per_cpu_read(ulong var, int cpu) { return READ_ONCE(*per_cpu_ptr((u64 __percpu *)var, cpu)); }
bool rrdma_helper_cpu_online(unsigned int cpu) { return cpu_online(cpu); }
bool rrdma_helper_cpu_possible(unsigned int cpu) { return cpu_possible(cpu); }

bool rrdma_helper_capable(int cap) { return capable(cap); }
const struct cred *rrdma_helper_current_cred(void) { return current_cred(); }
void *rrdma_helper_current_stack(void) { return task_stack_page(current); }
struct pid *rrdma_helper_get_current_tgid(void) { return get_pid(task_tgid(current)); }
struct pid *rrdma_helper_get_pid(struct pid *pid) { return get_pid(pid); }
struct pid *rrdma_helper_find_get_pid(int number) { return find_get_pid(number); }
bool rrdma_helper_current_is_killed(void) { return fatal_signal_pending(current); }
int rrdma_helper_request_module(const char *name) { return request_module("%s", name); }

/* The part of a table entry that the hash table and RCU use. */
struct rrdma_table_link {
	struct rhash_head hash;
	struct rcu_head rcu;
	u32 key;
};

/* The default is a call to memcmp(). */
static int rrdma_table_differs(struct rhashtable_compare_arg *arg, const void *link)
{
	return ((const struct rrdma_table_link *)link)->key != *(const u32 *)arg->key;
}

static const struct rhashtable_params rrdma_table_params = {
	.obj_cmpfn = rrdma_table_differs,
	.head_offset = offsetof(struct rrdma_table_link, hash),
	.key_offset = offsetof(struct rrdma_table_link, key),
	.key_len = sizeof(u32),
	.nelem_hint = 2,
	.automatic_shrinking = true,
};

int rrdma_helper_table_init(struct rhashtable *table)
{
	return rhashtable_init(table, &rrdma_table_params);
}

struct rrdma_table_link *rrdma_helper_table_lookup(struct rhashtable *table, u32 key)
{
	return rhashtable_lookup(table, &key, rrdma_table_params);
}

int rrdma_helper_table_insert(struct rhashtable *table, struct rrdma_table_link *link)
{
	return rhashtable_lookup_insert_fast(table, &link->hash, rrdma_table_params);
}

int rrdma_helper_table_replace(struct rhashtable *table, struct rrdma_table_link *old,
			       struct rrdma_table_link *new)
{
	return rhashtable_replace_fast(table, &old->hash, &new->hash, rrdma_table_params);
}

int rrdma_helper_table_remove(struct rhashtable *table, struct rrdma_table_link *link)
{
	return rhashtable_remove_fast(table, &link->hash, rrdma_table_params);
}

void rrdma_helper_table_kfree_rcu(struct rrdma_table_link *link) { kfree_rcu(link, rcu); }
