// SPDX-License-Identifier: GPL-2.0

//! The things that a reason's text names, in the words of libibverbs.

use core::fmt;

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant,)*
        }

        impl $name {
            /// All of them. Each is at the index that it casts to.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Returns what users know it as.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}

words! {
    /// A call of libibverbs without its `ibv_`, or one of librdmacm.
    Verb {
        Unknown "command",
        OpenDevice "open_device",
        QueryDevice "query_device",
        QueryPort "query_port",
        QueryGid "query_gid",
        QueryClock "query_rt_values",
        AllocPd "alloc_pd",
        DeallocPd "dealloc_pd",
        RegMr "reg_mr",
        RegDmabufMr "reg_dmabuf_mr",
        ReregMr "rereg_mr",
        AdviseMr "advise_mr",
        DeregMr "dereg_mr",
        AllocMw "alloc_mw",
        DeallocMw "dealloc_mw",
        CreateAh "create_ah",
        DestroyAh "destroy_ah",
        CreateCompChannel "create_comp_channel",
        CreateCq "create_cq",
        ReqNotifyCq "req_notify_cq",
        ResizeCq "resize_cq",
        DestroyCq "destroy_cq",
        CreateQp "create_qp",
        OpenQp "open_qp",
        QueryQp "query_qp",
        ModifyQp "modify_qp",
        DestroyQp "destroy_qp",
        PostSend "post_send",
        PostRecv "post_recv",
        PostSrqRecv "post_srq_recv",
        AttachMcast "attach_mcast",
        DetachMcast "detach_mcast",
        CreateSrq "create_srq",
        ModifySrq "modify_srq",
        QuerySrq "query_srq",
        DestroySrq "destroy_srq",
        OpenXrcd "open_xrcd",
        CloseXrcd "close_xrcd",
        CreateFlow "create_flow",
        DestroyFlow "destroy_flow",
        CreateCounters "create_counters",
        DestroyCounters "destroy_counters",
        ReadCounters "read_counters",
        AttachCounters "attach_counters_point_flow",
        CmCreateId "rdma_create_id",
        CmDestroyId "rdma_destroy_id",
        CmMigrateId "rdma_migrate_id",
        CmSetOption "rdma_set_option",
        CmBindAddr "rdma_bind_addr",
        CmResolveAddr "rdma_resolve_addr",
        CmResolveRoute "rdma_resolve_route",
        CmJoinMulticast "rdma_join_multicast",
        CmLeaveMulticast "rdma_leave_multicast",
        CmListen "rdma_listen",
        CmConnect "rdma_connect",
        CmAccept "rdma_accept",
        CmReject "rdma_reject",
        CmNotify "rdma_notify",
        CmDisconnect "rdma_disconnect",
        CmQueryRoute "rdma_query_route",
        CmInitQpAttr "rdma_init_qp_attr",
    }

    /// A kind of object.
    Object {
        Pd "PD",
        Mr "MR",
        Mw "MW",
        Ah "AH",
        Cq "CQ",
        Qp "QP",
        Srq "SRQ",
        Xrcd "XRCD",
        Flow "flow",
        CounterSet "counter set",
    }

    /// A limit of a device, as `ibv_devinfo -v` names it.
    Limit {
        Pds "max_pd",
        Mrs "max_mr",
        Mws "max_mw",
        Ahs "max_ah",
        Cqs "max_cq",
        Qps "max_qp",
        Srqs "max_srq",
        CqEntries "max_cqe",
        QpRequests "max_qp_wr",
        QpSges "max_sge",
        SrqRequests "max_srq_wr",
        SrqSges "max_srq_sge",
        IncomingReads "max_qp_rd_atom",
        OutgoingReads "max_qp_init_rd_atom",
        InlineBytes "max_inline_data",
        Xrcds "max_xrcd",
    }

    /// A state of a QP, in the order of `enum ibv_qp_state`.
    State {
        Reset "RESET",
        Init "INIT",
        Rtr "RTR",
        Rts "RTS",
        Sqd "SQD",
        Sqe "SQE",
        Error "ERR",
    }

    /// A work request, a peer's request, or the use of a local buffer.
    Op {
        Unknown "request",
        Send "SEND",
        Write "WRITE",
        Read "READ",
        Atomic "atomic",
        Flush "FLUSH",
        Persist "FLUSH for persistence",
        Bind "bind",
        Invalidate "invalidation",
        Register "registration",
        Gather "gather",
        Scatter "scatter",
        Receive "receive",
        Prefetch "prefetch",
    }

    /// An access flag that a peer's request needs.
    Right {
        Write "IBV_ACCESS_REMOTE_WRITE",
        Read "IBV_ACCESS_REMOTE_READ",
        Atomic "IBV_ACCESS_REMOTE_ATOMIC",
        Flush "IBV_ACCESS_FLUSH_GLOBAL",
        Persist "IBV_ACCESS_FLUSH_PERSISTENT",
    }
}

impl Op {
    /// Returns the right that it needs at the responder, if any.
    pub const fn right(self) -> Option<Right> {
        match self {
            Self::Write => Some(Right::Write),
            Self::Read => Some(Right::Read),
            Self::Atomic => Some(Right::Atomic),
            Self::Flush => Some(Right::Flush),
            Self::Persist => Some(Right::Persist),
            _ => None,
        }
    }
}
