// SPDX-License-Identifier: GPL-2.0

//! The list. A reason keeps its number and its name for good, and neither is ever used again.
//!
//! A key, an address in memory or a work request's ID must be a [`Secret`]. A key that a peer has
//! sent is left out unless it is the owner's: it may be a third party's.
//!
//! `Documentation/reasons.md` is made from this file. `tests/table.rs` says how.

use core::net::{IpAddr, SocketAddr};

use crate::{Attributes, Errno, Limit, Name, Object, Op, Right, Secret, State};

crate::declare::reasons! {
    Verb "Refused verbs" {
        1 "no_memory" NoMemory
            "the kernel has no memory for it"
            "Free memory, or raise the limit of the memory cgroup.";
        2 "device_removed" DeviceRemoved
            "the device has been removed"
            "Close the context, and open the device again once it is back.";
        3 "bad_buffer" BadBuffer
            "a buffer of the command is not accessible"
            "Check the pointers that the call was given.";
        4 "malformed_command" MalformedCommand
            "the command has a wrong size, or a field that is out of range or reserved"
            "Zero each structure before you fill it in.";
        5 "unsupported" Unsupported
            "the device does not have this verb, or an option that it was given"
            "Check the capabilities in `ibv_devinfo -v`. XRC, timestamps, flows and counter sets need a `type rrdma` link.";
        6 "system_error" SystemError { errno: Errno }
            "the driver or the kernel gave {errno}"
            "Run `rrdma doctor`.";
        7 "no_context" NoContext
            "the file has no context yet, or has one already"
            "Open the device with `ibv_open_device`.";
        8 "unknown_handle" UnknownHandle { object: Object, handle: u32 }
            "this context has no {object} with handle {handle}"
            "Use only objects that are alive, and that were made on the same `ibv_context`.";
        9 "in_use" InUse { object: Object, handle: u32 }
            "{object} {handle} is still in use"
            "Destroy what uses it first: flows, multicast attachments, QPs, SRQs, AHs, windows, MRs, CQs, and the XRCD and the PD last.";
        10 "over_limit" OverLimit { limit: Limit, asked: u32, most: u32 }
            "{asked} is more than {limit}, which is {most}"
            "Ask `ibv_query_device` for the limit.";
        11 "too_many_objects" TooManyObjects { limit: Limit, most: u32 }
            "the device has reached {limit}, which is {most}"
            "Look for a leak with `rdma resource`.";
        12 "cgroup_limit" CgroupLimit
            "the rdma cgroup is at its limit"
            "Raise `rdma.max`.";
        13 "empty_queue" EmptyQueue { object: Object }
            "the {object} would have no entries"
            "Ask for one entry at least.";
        14 "queue_too_small" QueueTooSmall { object: Object }
            "the {object} would be smaller than what it holds, or than its limit"
            "Empty the queue first, or ask for more entries.";
        15 "bad_comp_vector" BadCompVector { vector: u32, count: u32 }
            "comp_vector is {vector}, and the device has {count}"
            "Use a vector below `num_comp_vectors`.";
        16 "bad_comp_channel" BadCompChannel { fd: i32 }
            "file {fd} is not a completion channel"
            "Pass a channel from `ibv_create_comp_channel` that is still open.";
        17 "bad_qp_type" BadQpType { kind: u8 }
            "the device has no QPs of type {kind}"
            "Set `qp_type` to `IBV_QPT_RC`, `IBV_QPT_UC` or `IBV_QPT_UD`. XRC needs a `type rrdma` link.";
        18 "bad_port" BadPort { port: u8, count: u8 }
            "there is no port {port}; the device has {count}, counted from 1"
            "Set `port_num`, in `ah_attr` too.";
        19 "bad_access_flags" BadAccessFlags { flags: u32 }
            "the access flags {flags:#x} have one that the device lacks"
            "Use only `IBV_ACCESS_*` flags, but not `ZERO_BASED`. A dma-buf has neither `ON_DEMAND` nor `FLUSH_PERSISTENT`.";
        20 "mr_needs_local_write" MrNeedsLocalWrite { flags: u32 }
            "the access flags {flags:#x} let a peer write, and lack IBV_ACCESS_LOCAL_WRITE"
            "Add `IBV_ACCESS_LOCAL_WRITE`.";
        21 "mr_bad_range" MrBadRange { addr: Secret, len: u64 }
            "a region of {len} bytes at {addr} is empty, too long, or wraps around"
            "Check the length. A negative `int` becomes a huge one.";
        22 "mr_iova_offset" MrIovaOffset { addr: Secret, iova: Secret }
            "the address {addr} and the iova {iova} differ in their offset within a page"
            "Give both the same offset.";
        23 "mr_not_mapped" MrNotMapped { addr: Secret, len: u64 }
            "{len} bytes at {addr} are not all mapped, with the rights asked for, as memory that can be pinned"
            "Register the buffer, and not its pointer's address. Constants and read-only mappings cannot have `IBV_ACCESS_LOCAL_WRITE`.";
        24 "memlock_limit" MemlockLimit { len: u64, most: u64 }
            "{len} more bytes would take the process past RLIMIT_MEMLOCK, which is {most} bytes"
            "Raise `ulimit -l`. Pages that two MRs share count twice.";
        25 "qp_bad_transition" QpBadTransition { from: State, to: State }
            "a QP cannot go from {from} to {to}"
            "Go through RESET, INIT, RTR and RTS in turn. Only RESET leads out of ERR.";
        26 "qp_attr_missing" QpAttrMissing { from: State, to: State, missing: Attributes }
            "{from} to {to} lacks {missing}"
            "Set those attributes, and add them to the mask.";
        27 "qp_attr_not_allowed" QpAttrNotAllowed { from: State, to: State, extra: Attributes }
            "{from} to {to} does not take {extra} on this type of QP"
            "Take those out of the mask. UC has no timers, retries or READs, and UD no path or access flags.";
        28 "qp_attr_unsupported" QpAttrUnsupported { extra: Attributes }
            "the device cannot set {extra}"
            "Take those out of the mask. A QP has one path, and its queues keep their sizes.";
        29 "qp_attr_range" QpAttrRange { attribute: Attributes, value: u32, least: u8, most: u32 }
            "{attribute} is {value}, and must be from {least} to {most}"
            "Timers and MTUs are codes: use `IBV_MTU_1024`, and not 1024.";
        30 "qp_not_in_state" QpNotInState { assumed: State, state: State }
            "cur_qp_state is {assumed}, and the QP is in {state}"
            "Look for an earlier event that has moved the QP.";
        31 "qp_draining" QpDraining
            "the send queue has not drained yet"
            "Wait for `IBV_EVENT_SQ_DRAINED`.";
        32 "controlled_qkey" ControlledQkey
            "a Q_Key with its top bit set needs CAP_NET_RAW"
            "Use a Q_Key below 0x80000000.";
        33 "grh_required" GrhRequired
            "the address has is_global 0, and RoCE has no LIDs"
            "Set `is_global` and `grh.dgid`. The example programs do so when they are given a GID index.";
        34 "dgid_zero" DgidZero
            "the destination GID is zero"
            "Copy the peer's GID into `grh.dgid`. The peer may have read an empty entry of its table.";
        35 "bad_gid_index" BadGidIndex { index: u32 }
            "the port has no GID at index {index}"
            "Choose an index that `ibv_devinfo -v` lists.";
        36 "gid_family" GidFamily { index: u8, from: IpAddr, to: IpAddr }
            "GID index {index} is {from}, which cannot reach {to}"
            "Use IPv4 GIDs at both ends, or IPv6 at both. `rrdma doctor --peer` names the index.";
        37 "no_route" NoRoute { from: IpAddr, to: IpAddr }
            "there is no route from {from} to {to}"
            "Run `rrdma doctor --peer`.";
        38 "no_neighbour" NoNeighbour { to: IpAddr }
            "neither {to} nor a gateway to it answers"
            "Check the peer's address, and that its interface is up.";
        39 "qp_bad_address" QpBadAddress
            "the address is a multicast group, or is on another port than the QP"
            "Connect to one port, from the QP's own.";
        40 "post_send_state" PostSendState { state: State }
            "the QP is in {state}, and takes sends only from RTS on"
            "Move it to RTS first. With librdmacm, wait for `RDMA_CM_EVENT_ESTABLISHED`.";
        41 "bad_multicast" BadMulticast { group: IpAddr }
            "{group} is not a multicast group, or the QP is not UD"
            "Attach a UD QP to a multicast GID.";
        42 "not_attached" NotAttached { group: IpAddr }
            "the QP is not attached to {group}"
            "Detach only once, with the GID that was attached.";
        43 "queue_full" QueueFull { object: Object }
            "the {object} has no room for another work request"
            "Ask for a deeper queue, and signal a send now and then: only a completion frees room.";
        44 "post_refused" PostRefused
            "the queue does not take work yet, or the request is malformed or has too many SGEs"
            "Post receives from INIT on, to the SRQ if the QP has one, and sends from RTS on.";
        45 "advice_not_on_demand" AdviceNotOnDemand { key: Secret }
            "lkey {key} is not that of an on-demand MR in the PD"
            "Only an MR with `IBV_ACCESS_ON_DEMAND` has pages to prefetch.";
        46 "advice_not_mapped" AdviceNotMapped { addr: Secret, len: u32 }
            "{len} bytes at {addr} are not all mapped, with the rights that the advice asks for"
            "Map the range first. `IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE` needs a writable mapping.";
        47 "not_a_dmabuf" NotADmabuf { fd: i32 }
            "file {fd} is not a dma-buf"
            "Pass the descriptor that the exporter gave, such as that of `UDMABUF_CREATE`.";
        48 "dmabuf_range" DmabufRange { offset: u64, len: u64, size: u64 }
            "{len} bytes at offset {offset} are none, or do not fit a dma-buf of {size}"
            "Check the offset and the length.";
        49 "dmabuf_refused" DmabufRefused { errno: Errno }
            "the dma-buf cannot be mapped, with these rights, for the CPU: {errno}"
            "It must be able to live in system memory. `IBV_ACCESS_LOCAL_WRITE` needs it opened for writing.";
        50 "dmabuf_rereg" DmabufRereg
            "the MR is of a dma-buf"
            "Deregister it, and register it again.";
        51 "mr_not_persistent" MrNotPersistent { addr: Secret, len: u64 }
            "{len} bytes at {addr} are not all persistent memory"
            "Use `IBV_ACCESS_FLUSH_PERSISTENT` only on a DAX mapping of an NVDIMM.";
        52 "xrcd_bad_file" XrcdBadFile { fd: i32 }
            "file {fd} is not open"
            "Pass an open file, or -1 and `O_CREAT` for a domain that is not shared.";
        53 "xrcd_missing" XrcdMissing { fd: i32 }
            "file {fd} has no XRC domain on this device"
            "Add `O_CREAT`, or open it after the process that makes it.";
        54 "xrcd_exists" XrcdExists { fd: i32 }
            "file {fd} has an XRC domain already"
            "Leave out `O_EXCL`.";
        55 "unknown_xrc_target" UnknownXrcTarget { qp: u32 }
            "the XRC domain has no receiving QP with number {qp}"
            "Open the domain by the same file as the QP's maker, while some process still has the QP.";
        56 "xrc_srq_on_qp" XrcSrqOnQp
            "an XRC SRQ cannot be given to a QP"
            "Each request names its SRQ. For other QPs, make an `IBV_SRQT_BASIC` one.";
        57 "xrc_target_full" XrcTargetFull { qp: u32, most: u32 }
            "QP {qp} is open {most} times already"
            "Open it once in each process.";
    }
    Request "Failed work requests" {
        64 "flushed" Flushed
            "the QP was in an error state"
            "Find the first completion or event that is not a flush. Flushes make no events.";
        65 "bad_opcode" BadOpcode
            "this type of QP does not have the operation, or its operands are invalid"
            "UD only sends. UC also writes. READs and atomics need RC.";
        66 "bad_wqe" BadWqe
            "it has more SGEs or inline data than the QP was made for"
            "Raise `max_send_sge` or `max_inline_data`.";
        67 "inline_read" InlineRead
            "a READ or an atomic cannot be inline"
            "Leave out `IBV_SEND_INLINE`.";
        68 "bad_length" BadLength
            "its SGEs come to more than a message can have, or to the wrong size for an atomic"
            "A message has at most 2 GiB, and an atomic needs 8 bytes.";
        69 "no_initiator_depth" NoInitiatorDepth
            "the QP's max_rd_atomic is 0"
            "Set `max_rd_atomic`, or `initiator_depth` with librdmacm.";
        70 "unknown_ah" UnknownAh
            "its address handle is destroyed, is of another PD, or has lost its GID"
            "Keep the AH until the send has completed.";
        71 "route_mtu" RouteMtu
            "the packet is too long for its route"
            "Lower `path_mtu`, or raise the route's MTU.";
        72 "transmit_stalled" TransmitStalled
            "this machine has had no room for the packet for 5 s"
            "Check the interface's qdisc and its carrier.";
        73 "bind_failed" BindFailed
            "the window cannot be bound to that range"
            "The MR needs `IBV_ACCESS_MW_BIND`, the range and the PD. A type 2 window must be invalidated first.";
        74 "invalidate_failed" InvalidateFailed
            "the key is not that of a type 2 window or a fast region in the QP's PD"
            "Use the key of the latest bind. An ordinary MR cannot be invalidated.";
        75 "register_failed" RegisterFailed
            "the fast region is valid already, is not mapped, or cannot have those rights"
            "Invalidate the region and map it before you register it again.";
        76 "remote_access" RemoteAccess
            "the peer refused the key, the range or the right"
            "`rrdma events` at the peer says which.";
        77 "remote_invalid_request" RemoteInvalidRequest
            "the peer found the request invalid"
            "`rrdma events` at the peer says why. Common causes are a short receive, `qp_access_flags` and unequal MTUs.";
        78 "remote_operation" RemoteOperation
            "the peer could not use its own receive"
            "`rrdma events` at the peer says why.";
        79 "bad_response" BadResponse
            "the peer's response is of the wrong kind or length"
            "Give both QPs the same `path_mtu`.";
        80 "injected_completion" InjectedCompletion
            "a rule of `rrdma fault` has failed it"
            "`rrdma fault clear` removes the rules.";
    }
    Limits "Timeouts and overruns" {
        88 "retry_exceeded" RetryExceeded { peer: u32, psn: u32, retries: u8, timeout: u8 }
            "QP {peer} has not acknowledged PSN {psn} after {retries} retries with timeout {timeout}"
            "Check that the peer is alive and in RTR, and that its GID, QP number and `rq_psn` are those used here. Run `rrdma doctor --peer`.";
        89 "rnr_retry_exceeded" RnrRetryExceeded { peer: u32, retries: u8 }
            "QP {peer} still had no receive after {retries} retries"
            "Post receives before the peer sends, or set `rnr_retry` to 7, which is for ever.";
        90 "datagram_too_long" DatagramTooLong { len: u32, mtu: u32 }
            "a datagram of {len} bytes is longer than the port's MTU of {mtu}"
            "Keep a UD send within `active_mtu`.";
        91 "cq_overflow" CqOverflow { entries: u32 }
            "a completion is lost, because its CQ of {entries} entries is full"
            "Poll sooner, or make the CQ as large as all the queues that use it.";
    }
    Memory "Denied accesses to memory" {
        96 "lkey_unknown" LkeyUnknown { op: Op, len: u32, key: Secret }
            "{op} of {len} bytes has lkey {key}, which no MR in its PD has"
            "Use `mr->lkey` of an MR in the QP's PD, or the SRQ's. Keep the MR until the completion.";
        97 "local_before_mr" LocalBeforeMr { op: Op, len: u32, addr: Secret, by: u64, key: Secret }
            "{op} of {len} bytes at {addr} starts {by} bytes before MR {key}"
            "Point the SGE into the buffer that its lkey was registered for.";
        98 "local_past_mr" LocalPastMr { op: Op, len: u32, addr: Secret, by: u64, key: Secret }
            "{op} of {len} bytes at {addr} ends {by} bytes past MR {key}"
            "Check the SGE's length. A UD receive needs 40 bytes more.";
        99 "mr_not_writable" MrNotWritable { op: Op, key: Secret }
            "{op} needs IBV_ACCESS_LOCAL_WRITE, which MR {key} lacks"
            "Register the buffers of receives, READs and atomics with that flag.";
        100 "rkey_unknown" RkeyUnknown { op: Op, len: u32, addr: Secret }
            "{op} of {len} bytes at {addr} has an rkey that nothing in the QP's PD has"
            "Check the byte order of the key, that its MR is alive, and that the MR and the QP share a PD.";
        101 "remote_before_mr" RemoteBeforeMr { op: Op, len: u32, addr: Secret, by: u64, key: Secret }
            "{op} of {len} bytes at {addr} starts {by} bytes before MR {key}"
            "`remote_addr` is a whole 64-bit address, and not an offset.";
        102 "remote_past_mr" RemotePastMr { op: Op, len: u32, addr: Secret, by: u64, key: Secret }
            "{op} of {len} bytes at {addr} ends {by} bytes past MR {key}"
            "Check the sender's length and `remote_addr`.";
        103 "mr_lacks_right" MrLacksRight { op: Op, right: Right, key: Secret }
            "{op} needs {right}, which MR {key} lacks"
            "Register the MR with that flag.";
        104 "window_denied" WindowDenied { op: Op, len: u32, addr: Secret }
            "{op} of {len} bytes at {addr} is not what its window is bound for"
            "Check the key, range and rights of the latest bind. A type 2 window serves only the QP that bound it.";
        105 "fast_region_denied" FastRegionDenied { op: Op, len: u32 }
            "{op} of {len} bytes is not what its fast region is registered for"
            "Check that the region has not been invalidated, and its key, range and rights.";
        106 "memory_unavailable" MemoryUnavailable
            "the memory behind a key cannot be reached"
            "Keep the range of an on-demand MR mapped, with the rights that it was registered with. A FLUSH for persistence needs a DAX mapping there.";
    }
    Responder "Requests that this end turns down" {
        128 "no_receive" NoReceive
            "a message found no receive posted"
            "Post receives before the peer sends. RC asks the peer to try again; UC and UD drop the message.";
        129 "receive_too_short" ReceiveTooShort { len: u32, room: u32 }
            "a message of at least {len} bytes met a receive of {room}"
            "Post receives as large as the largest message.";
        130 "receive_malformed" ReceiveMalformed
            "a receive has more SGEs than its queue was made for"
            "Raise `max_recv_sge`.";
        131 "qp_lacks_right" QpLacksRight { op: Op, right: Right }
            "{op} needs {right} in the QP's qp_access_flags"
            "Set it on the QP as well as on the MR. librdmacm allows READs and atomics only if `responder_resources` is not 0.";
        132 "mtu_mismatch" MtuMismatch { len: u32, mtu: u32 }
            "a packet of {len} bytes does not suit the QP's path MTU of {mtu}"
            "Give both QPs the same `path_mtu`.";
        133 "no_responder_resources" NoResponderResources { op: Op, most: u8 }
            "{op} is beyond the QP's max_dest_rd_atomic, which is {most}"
            "Make it at least the peer's `max_rd_atomic`.";
        134 "atomic_misaligned" AtomicMisaligned { addr: Secret }
            "an atomic at {addr} is not on 8 aligned bytes"
            "Align `remote_addr` to 8 bytes.";
        135 "remote_invalidate_failed" RemoteInvalidateFailed
            "a SEND names a key to invalidate that this QP's peer may not"
            "Only a type 2 window that this QP has bound, or a fast region, can be invalidated.";
        136 "invalid_request" InvalidRequest { psn: u32 }
            "the request with PSN {psn} breaks the protocol"
            "Capture the traffic, and check the peer.";
        137 "datagram_receive_too_short" DatagramReceiveTooShort { len: u32, room: u32 }
            "a datagram of {len} bytes and its GRH of 40 met a receive of {room}"
            "Add 40 bytes to each UD receive.";
        138 "unknown_srq" UnknownSrq { srq: u32 }
            "a request names SRQ {srq}, which the QP's XRC domain does not have"
            "Send `ibv_get_srq_num` of an SRQ in that domain, and to the peer's `IBV_QPT_XRC_RECV` QP.";
    }
    Packet "Dropped packets" {
        160 "unknown_qp" UnknownQp { qp: u32 }
            "a packet is for QP {qp}, which does not exist"
            "Check the sender's `dest_qp_num`. A few are normal after a QP has been destroyed.";
        161 "qp_not_ready" QpNotReady
            "a packet came while the QP was in RESET, INIT or ERR, or a response before RTS"
            "Have both ends reach RTR before either sends.";
        162 "wrong_peer" WrongPeer
            "a packet did not travel between the two GIDs of the QP's path"
            "Tell the peer the GID at the `sgid_index` that this end uses, and the other way round.";
        163 "wrong_pkey" WrongPkey
            "a packet is of another partition than the QP"
            "Give both QPs the same P_Key.";
        164 "wrong_qkey" WrongQkey { from: u32, qkey: Secret }
            "a datagram from QP {from} does not have this QP's Q_Key, {qkey}"
            "Set the send's `remote_qkey` to the receiver's `qkey`.";
        165 "wrong_transport" WrongTransport { opcode: u8 }
            "a packet has opcode {opcode:#04x}, which is for another type of QP"
            "Give both QPs the same type.";
        166 "bad_icrc" BadIcrc
            "a packet has a wrong ICRC"
            "Look for NAT, or anything else on the path that changes packets.";
        167 "malformed_packet" MalformedPacket
            "a packet is truncated, or has an unknown opcode or version"
            "Capture the traffic, and check the sender.";
        168 "link_not_active" LinkNotActive { lid: u16 }
            "a packet for LID {lid} met a port that is not active"
            "Run a subnet manager, and look for a pulled cable with `iblinkinfo`.";
        169 "lid_unreachable" LidUnreachable { lid: u16 }
            "the switches' tables lead to no port that has LID {lid}"
            "Check the peer's LID, and follow the route with `ibtracert`.";
        170 "routing_loop" RoutingLoop { lid: u16 }
            "the switches' tables send packets for LID {lid} round in a circle"
            "Follow the route with `ibtracert`.";
        171 "fabric_discard" FabricDiscard { lid: u16 }
            "a port on the way to LID {lid} does not pass the packet's partition, service level or length"
            "`ibqueryerrors` names the port.";
        172 "not_attached_node" NotAttachedNode { lid: u16 }
            "LID {lid} belongs to a node that has no device, and takes only management packets"
            "Name the node in `rrdma fabric load --attach`.";
        173 "mad_dropped" MadDropped { port: u8, counter: Name }
            "port {port} has dropped a MAD, and counted it as mad_{counter}"
            "[Counters](counters.md) says what that means, and `rrdma mad dump` shows the MAD.";
    }
    Cm "The connection manager" {
        192 "cm_bad_call" CmBadCall
            "the ID is in the wrong state for this call, or an argument is invalid"
            "Wait for the event of each step before the next: address, route, connection.";
        193 "cm_unknown_id" CmUnknownId
            "the event channel has no such ID or group"
            "Do not use an ID after `rdma_destroy_id`.";
        194 "cm_port_in_use" CmPortInUse { address: SocketAddr }
            "another ID has the port of {address}"
            "`rdma resource show cm_id` says whose it is.";
        195 "cm_port_privileged" CmPortPrivileged { address: SocketAddr }
            "the port of {address} needs CAP_NET_BIND_SERVICE"
            "Use a port from 1024 on.";
        196 "cm_address_not_local" CmAddressNotLocal { address: IpAddr }
            "no interface in this network namespace has {address}"
            "Bind to one of this machine's addresses, or to the wildcard.";
        197 "cm_no_device" CmNoDevice { address: IpAddr }
            "no RDMA link is on the interface for {address}"
            "Add one with `rdma link add`.";
        198 "cm_unresolved" CmUnresolved { address: IpAddr, errno: Errno }
            "{address} has no route, or does not answer: {errno}"
            "Run `rrdma doctor --peer`.";
        199 "cm_private_data" CmPrivateData { len: u8, most: u8 }
            "{len} bytes of private data are more than the {most} that fit"
            "Send the rest once the connection is established.";
        200 "cm_no_listener" CmNoListener { peer: SocketAddr }
            "nobody listens on {peer}"
            "Start the server first. Check its port, its address and its port space.";
        201 "cm_peer_refused" CmPeerRefused { peer: SocketAddr }
            "the program at {peer} has rejected the connection"
            "The peer has called `rdma_reject`, or has destroyed the ID. Its private data may say why.";
        202 "cm_rejected" CmRejected { peer: SocketAddr, code: u16 }
            "the CM at {peer} has rejected the connection with reason {code}"
            "`rrdma mad dump` names the reason.";
        203 "cm_timeout" CmTimeout { peer: SocketAddr }
            "{peer} does not answer"
            "Check that the peer has an RDMA link, reads its events, and can be reached on UDP port 4791.";
        204 "cm_request_refused" CmRequestRefused { code: u16 }
            "this end has rejected a peer's message with reason {code}"
            "Reason 8 means that nobody listens on the port. `rrdma mad dump` shows the message.";
        205 "cm_backlog_full" CmBacklogFull { address: SocketAddr }
            "a request for {address} is dropped, because the listener's backlog is full"
            "Read events sooner, or give `rdma_listen` a larger backlog.";
        206 "cm_no_path" CmNoPath { address: IpAddr, errno: Errno }
            "the subnet administrator gave no path or membership for GID {address}: {errno}"
            "Check that a subnet manager runs, and that the two ports share a partition in which one is a full member.";
    }
    Injected "Other injected faults" {
        224 "injected_refusal" InjectedRefusal { rule: u32 }
            "fault rule {rule} has refused it"
            "`rrdma fault show` has the rule.";
        225 "injected_event" InjectedEvent { rule: u32 }
            "fault rule {rule} has moved the QP to ERR"
            "`rrdma fault show` has the rule.";
        226 "injected_drop" InjectedDrop { rule: u32 }
            "fault rule {rule} has lost a packet or a CM message"
            "`rrdma fault show` has the rule.";
    }
}
