// SPDX-License-Identifier: GPL-2.0

//! What a device says of itself. None of it changes after registration.

/// Identity, and what the device can do.
#[derive(Clone)]
pub struct DeviceAttributes {
    /// The node's EUI-64, which is also the system image's.
    pub node_guid: u64,
    /// Its NodeDescription, until an administrator sets another. A subnet agent has its own.
    pub description: &'static str,
    /// Whether a user chose its name. udev's rules then leave that alone.
    pub is_named_by_user: bool,
    /// The vendor's IEEE identifier.
    pub vendor_id: u32,
    /// `IB_UVERBS_DEVICE_*` flags.
    pub capabilities: u64,
    /// How user space finds the library that drives it. With none, it has no verbs for user space.
    pub user_abi: Option<UserAbi>,
    /// The limits that the core enforces.
    pub limits: Limits,
}

/// Selects a libibverbs provider.
#[derive(Clone, Copy)]
pub struct UserAbi {
    /// An `RDMA_DRIVER_*` number.
    pub driver_id: u32,
    /// The version of the driver's own structures.
    pub version: u32,
    /// Whether those have room for timestamps.
    pub has_timestamps: bool,
}

/// The most that can be had of each thing. Fill it in from `default`, which offers nothing, so that
/// a new kind of thing needs no change.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Protection domains on the device.
    pub pds: u32,
    /// Memory regions on the device.
    pub mrs: u32,
    /// Memory windows on the device.
    pub mws: u32,
    /// Completion queues on the device.
    pub cqs: u32,
    /// Queue pairs on the device.
    pub qps: u32,
    /// Shared receive queues on the device.
    pub srqs: u32,
    /// Address handles on the device.
    pub ahs: u32,
    /// Openings of XRC domains on the device. With 0, it has no XRC.
    pub xrcds: u32,
    /// Flows on the device.
    pub flows: u32,
    /// Counter sets on the device.
    pub counter_sets: u32,
    /// Attachments of a QP to a multicast group, on the device.
    pub attachments: u32,
    /// QPs that are attached to one multicast group.
    pub group_members: u32,
    /// Bytes in a memory region.
    pub mr_size: u64,
    /// Segments in a fast region. With 0, the device has none, and no DMA key either.
    pub fast_mr_segments: u32,
    /// Entries in a completion queue.
    pub cq_entries: u32,
    /// Work requests in a send or receive queue.
    pub work_requests: u32,
    /// Scatter/gather entries in a work request.
    pub sges: u32,
    /// Bytes of inline data in a work request.
    pub inline_bytes: u32,
    /// Bytes in a message.
    pub message_bytes: u32,
    /// READs and atomics outstanding on a QP, in each direction.
    pub reads_and_atomics: u8,
    /// What works on memory that is paged in on demand. With `None`, all memory is pinned.
    pub on_demand: Option<OnDemand>,
}

/// For each type of QP, the operations that can wait for a page: a union of the constants here.
#[derive(Clone, Copy)]
pub struct OnDemand {
    /// On a reliable connection, XRC included.
    pub rc: u32,
    /// On an unreliable connection.
    pub uc: u32,
    /// With datagrams.
    pub ud: u32,
}

/// The numbers are those of `IBV_ODP_SUPPORT_*`.
impl OnDemand {
    /// Gathering what is sent.
    pub const SEND: u32 = 1 << 0;
    /// Receiving, also from a shared queue.
    pub const RECEIVE: u32 = (1 << 1) | (1 << 5);
    /// Being written to by a peer.
    pub const WRITE: u32 = 1 << 2;
    /// RDMA WRITE and READ, the atomics, FLUSH and ATOMIC WRITE.
    pub const REMOTE: u32 = (0b111 << 2) | (0b11 << 6);
}
