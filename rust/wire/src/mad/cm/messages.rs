// SPDX-License-Identifier: GPL-2.0

//! The layout of each CM message. A timeout is 4.096 µs times two to the power of its field.

use super::field::{message, Field, Place};
use super::{Reason, ServiceId, SidrStatus, Subject, Transport};
use crate::mad::Mad;
use crate::{Gid, Psn, Qpn};

message! {
    /// Asks for a connection (IBTA 12.6.5).
    Req {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// What it wants to connect to.
        service: ServiceId = (8, 0, 64),
        /// Its node GUID.
        guid: u64 = (16, 0, 64),
        /// Its QP.
        qpn: Qpn = (32, 0, 24),
        /// How many READs and atomics it can serve at once.
        responder_resources: u8 = (35, 0, 8),
        /// How many it wants to have outstanding.
        initiator_depth: u8 = (39, 0, 8),
        /// How long it waits for the receiver's CM.
        remote_response_timeout: u8 = (43, 0, 5),
        /// The service of both QPs.
        transport: Transport = (43, 5, 2),
        /// Whether it gives end-to-end credits.
        flow_control: bool = (43, 7, 1),
        /// The first PSN that it expects.
        psn: Psn = (44, 0, 24),
        /// How long the receiver should wait for its CM.
        local_response_timeout: u8 = (47, 0, 5),
        /// The retry count of both QPs.
        retry_count: u8 = (47, 5, 3),
        /// The partition.
        pkey: u16 = (48, 0, 16),
        /// The code of the path MTU.
        mtu: u8 = (50, 0, 4),
        /// The RNR retry count of the receiver's QP.
        rnr_retry: u8 = (50, 5, 3),
        /// How often either side may repeat a CM message.
        max_retries: u8 = (51, 0, 4),
        /// Whether its QP has an SRQ.
        srq: bool = (51, 4, 1),
        /// Not zero for XRC.
        extended_transport: u8 = (51, 5, 3),
        /// Its LID.
        local_lid: u16 = (52, 0, 16),
        /// The receiver's LID.
        remote_lid: u16 = (54, 0, 16),
        /// Its address.
        local_gid: Gid = (56, 0, 128),
        /// The receiver's address.
        remote_gid: Gid = (72, 0, 128),
        /// The path's flow label.
        flow_label: u32 = (88, 0, 20),
        /// The code of the path's rate.
        rate: u8 = (91, 2, 6),
        /// The path's traffic class.
        traffic_class: u8 = (92, 0, 8),
        /// The path's hop limit.
        hop_limit: u8 = (93, 0, 8),
        /// The path's service level.
        service_level: u8 = (94, 0, 4),
        /// The ACK timeout of the receiver's QP.
        ack_timeout: u8 = (95, 0, 5),
        /// For the application.
        private: [u8; 92] = (140, 0, 736),
    }
}

message! {
    /// Says that a message has arrived, and that its answer will take longer (IBTA 12.6.6).
    Mra {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// The receiver's.
        remote_id: u32 = (4, 0, 32),
        /// Which message.
        subject: Subject = (8, 0, 2),
        /// How much longer.
        service_timeout: u8 = (9, 0, 5),
    }
}

message! {
    /// Refuses a connection, or withdraws from one that is being set up (IBTA 12.6.7).
    Rej {
        /// The sender's name for the connection, or 0 if it has none.
        local_id: u32 = (0, 0, 32),
        /// The receiver's, or 0 if the sender has not learnt it.
        remote_id: u32 = (4, 0, 32),
        /// The message that is refused.
        subject: Subject = (8, 0, 2),
        /// How many bytes of `info` count.
        info_len: u8 = (9, 0, 7),
        /// Why.
        reason: Reason = (10, 0, 16),
        /// Details, whose form depends on the reason.
        info: [u8; 72] = (12, 0, 576),
        /// For the application.
        private: [u8; 148] = (84, 0, 1184),
    }
}

message! {
    /// Accepts a connection (IBTA 12.6.8).
    Rep {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// The receiver's.
        remote_id: u32 = (4, 0, 32),
        /// The sender's QP.
        qpn: Qpn = (12, 0, 24),
        /// The EE context of RD. The target of an XRC connection names its QP here instead.
        eecn: Qpn = (16, 0, 24),
        /// The first PSN that it expects.
        psn: Psn = (20, 0, 24),
        /// How many READs and atomics it can serve at once.
        responder_resources: u8 = (24, 0, 8),
        /// How many it will have outstanding.
        initiator_depth: u8 = (25, 0, 8),
        /// The longest that it takes to acknowledge a packet.
        ack_delay: u8 = (26, 0, 5),
        /// 0 if it accepts the alternate path, or else why not.
        failover: u8 = (26, 5, 2),
        /// Whether it gives end-to-end credits.
        flow_control: bool = (26, 7, 1),
        /// The RNR retry count of the receiver's QP.
        rnr_retry: u8 = (27, 0, 3),
        /// Whether its QP has an SRQ.
        srq: bool = (27, 3, 1),
        /// Its node GUID.
        guid: u64 = (28, 0, 64),
        /// For the application.
        private: [u8; 196] = (36, 0, 1568),
    }
}

message! {
    /// Says that the connection is ready to use (IBTA 12.6.9).
    Rtu {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// The receiver's.
        remote_id: u32 = (4, 0, 32),
    }
}

message! {
    /// Asks to end a connection (IBTA 12.6.10).
    Dreq {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// The receiver's.
        remote_id: u32 = (4, 0, 32),
        /// The receiver's QP.
        remote_qpn: Qpn = (8, 0, 24),
    }
}

message! {
    /// Confirms the end of a connection (IBTA 12.6.11).
    Drep {
        /// The sender's name for the connection.
        local_id: u32 = (0, 0, 32),
        /// The receiver's.
        remote_id: u32 = (4, 0, 32),
    }
}

message! {
    /// Asks which UD QP serves a service ID (IBTA 12.11.1).
    SidrReq {
        /// The sender's name for the request.
        request_id: u32 = (0, 0, 32),
        /// The partition.
        pkey: u16 = (4, 0, 16),
        /// The service.
        service: ServiceId = (8, 0, 64),
        /// For the application.
        private: [u8; 216] = (16, 0, 1728),
    }
}

message! {
    /// Answers a [`SidrReq`] (IBTA 12.11.2).
    SidrRep {
        /// The receiver's name for the request.
        request_id: u32 = (0, 0, 32),
        /// The outcome.
        status: SidrStatus = (4, 0, 8),
        /// The QP that serves.
        qpn: Qpn = (8, 0, 24),
        /// The service.
        service: ServiceId = (12, 0, 64),
        /// The QP's Q_Key.
        qkey: u32 = (20, 0, 32),
        /// For the application.
        private: [u8; 136] = (96, 0, 1088),
    }
}

impl Rep {
    /// Returns the sender's QP, whichever field names it. QP 0 is never connected.
    pub fn sender_qp(&self) -> Qpn {
        match self.qpn.get() {
            0 => self.eecn,
            _ => self.qpn,
        }
    }
}
