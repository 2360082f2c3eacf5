// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `rust/sys/rrdma_trace.h`.
//!
//! Each has a module with `is_on` and `emit`. While it is off, `is_on` is one no-op instruction, so
//! the arguments are worked out only behind that. Without `CONFIG_TRACEPOINTS` it is always false.
//!
//! The kernel crate's `declare_trace!` finds only the tracepoints in its own bindings.

macro_rules! tracepoints {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$doc])*
        #[cfg_attr(not(CONFIG_TRACEPOINTS), allow(unused_variables))]
        pub mod $name {
            /// Whether anyone is listening.
            #[inline(always)]
            pub fn is_on() -> bool {
                #[cfg(CONFIG_TRACEPOINTS)]
                // SAFETY: The key of a tracepoint can always be tested.
                unsafe {
                    kernel::macros::paste! {
                        kernel::jump_label::static_branch_unlikely!(
                            rrdma_sys::[<__tracepoint_rrdma_ $name>],
                            rrdma_sys::tracepoint,
                            key
                        )
                    }
                }
                #[cfg(not(CONFIG_TRACEPOINTS))]
                false
            }

            /// Records the event, in any context.
            #[cold]
            #[inline(never)]
            #[allow(clippy::too_many_arguments)]
            pub fn emit($($argument: $type),*) {
                #[cfg(CONFIG_TRACEPOINTS)]
                // SAFETY: All of its arguments are plain numbers, and any will do.
                unsafe {
                    kernel::macros::paste! { rrdma_sys::[<rust_do_trace_rrdma_ $name>]($($argument),*) }
                }
            }
        }
    )*};
}

tracepoints! {
    /// A QP has entered a state, numbered as in `enum ibv_qp_state`.
    qp_state(dev: u32, qpn: u32, state: u8);
    /// A send work request is taken from its queue.
    post_send(dev: u32, qpn: u32, wr_id: u64, opcode: u8, signaled: bool);
    /// A receive work request is taken from its queue.
    post_recv(dev: u32, qpn: u32, wr_id: u64);
    /// A completion is added to a CQ.
    completion(dev: u32, qpn: u32, wr_id: u64, opcode: u8, status: u8, vendor_err: u32, len: u32);
    /// A packet or a train has been given to the link layer.
    packet_out(dev: u32, qpn: u32, opcode: u8, psn: u32, len: u32);
    /// A QP has been given a packet, or has taken a train.
    packet_in(dev: u32, qpn: u32, opcode: u8, psn: u32, len: u32);
    /// A requester sends something again: 0 is go-back-N, 1 selective and 2 a probe.
    retransmit(dev: u32, qpn: u32, how: u8);
    /// A CM message has been sent or received.
    cm(dev: u32, sent: bool, message: u16, local_id: u32, remote_id: u32);
    /// A MAD has been sent or received.
    mad(dev: u32, port: u8, sent: bool, mgmt_class: u8, method: u8, attr_id: u16, status: u16, tid: u64);
}
