// SPDX-License-Identifier: GPL-2.0

//! What a soft HCA can do, and how much of it.

use rrdma_abstractions::uapi;
use rrdma_core::device::{Limits, OnDemand, UserAbi};
use rrdma_transport::{MAX_MESSAGE, MAX_RD_ATOMIC};

/// Memory is the real limit on most of these, and it is charged to whoever asks.
pub const LIMITS: Limits = Limits {
    pds: 1 << 20,
    mrs: 1 << 22,
    mws: 1 << 22,
    cqs: 1 << 20,
    qps: 1 << 20,
    srqs: 1 << 20,
    ahs: 1 << 20,
    // The stock provider has no use for these three.
    xrcds: 0,
    flows: 0,
    counter_sets: 0,
    attachments: 8192,
    // Each packet to a group is delivered to all of these in one softirq.
    group_members: 64,
    mr_size: 1 << 39,
    fast_mr_segments: 512,
    cq_entries: (1 << 22) - 1,
    work_requests: (1 << 20) - 1,
    sges: 32,
    inline_bytes: 512,
    message_bytes: MAX_MESSAGE,
    reads_and_atomics: MAX_RD_ATOMIC,
    on_demand: Some(OnDemand {
        rc: OnDemand::SEND | OnDemand::RECEIVE | OnDemand::REMOTE,
        uc: OnDemand::SEND | OnDemand::RECEIVE | OnDemand::WRITE,
        ud: OnDemand::SEND | OnDemand::RECEIVE,
    }),
};

/// Its `IB_UVERBS_DEVICE_*` flags.
pub const CAPABILITIES: u64 = (uapi::IB_UVERBS_DEVICE_CURR_QP_STATE_MOD
    | uapi::IB_UVERBS_DEVICE_PORT_ACTIVE_EVENT
    | uapi::IB_UVERBS_DEVICE_SYS_IMAGE_GUID
    | uapi::IB_UVERBS_DEVICE_RC_RNR_NAK_GEN
    | uapi::IB_UVERBS_DEVICE_SRQ_RESIZE
    | uapi::IB_UVERBS_DEVICE_MEM_WINDOW
    | uapi::IB_UVERBS_DEVICE_MEM_WINDOW_TYPE_2B
    | uapi::IB_UVERBS_DEVICE_FLUSH_GLOBAL
    | uapi::IB_UVERBS_DEVICE_FLUSH_PERSISTENT
    | uapi::IB_UVERBS_DEVICE_ATOMIC_WRITE) as u64;

/// What makes libibverbs choose its stock rxe provider.
pub const RXE_ABI: UserAbi = UserAbi {
    driver_id: uapi::RDMA_DRIVER_RXE,
    version: 2,
    has_timestamps: false,
};
