// SPDX-License-Identifier: GPL-2.0

//! Reading an event.

use super::{address, Call, ChannelFile};
use crate::cma::{ConnParam, Delivery, Detail};
use core::mem::offset_of;
use kernel::{fs::File, prelude::*};
use rrdma_abstractions::{fs::may_block, uapi};
use rrdma_wire::mad::cm::padded;

/// `struct rdma_ucm_event_resp`, with bytes in place of its union.
#[derive(zerocopy_derive::FromBytes, zerocopy_derive::IntoBytes, zerocopy_derive::Immutable)]
#[repr(C)]
struct Response {
    uid: u64,
    id: u32,
    event: u32,
    status: i32,
    param: [u8; size_of::<uapi::rdma_ucm_ud_param>()],
    reserved: u32,
    ece: uapi::rdma_ucm_ece,
}

fn response(
    Delivery {
        handle,
        uid,
        is_datagram,
        event,
    }: &Delivery,
) -> Option<Response> {
    let (private_data, private_data_len) = (padded(event.private())?, event.private().len() as u8);
    let param = if *is_datagram {
        let mut param = uapi::rdma_ucm_ud_param {
            private_data,
            private_data_len,
            ..Default::default()
        };
        if let Detail::Datagram { qpn, qkey, address } = &event.detail {
            (param.qp_num, param.qkey, param.ah_attr) =
                (qpn.get(), *qkey, address::vector(address));
        }
        padded(param.as_bytes())
    } else {
        let peer = match event.detail {
            Detail::Connection(peer) => peer,
            _ => ConnParam::default(),
        };
        let param = uapi::rdma_ucm_conn_param {
            qp_num: peer.qpn.get(),
            qkey: 0,
            private_data,
            private_data_len,
            srq: peer.srq.into(),
            responder_resources: peer.responder_resources,
            initiator_depth: peer.initiator_depth,
            flow_control: peer.flow_control.into(),
            retry_count: peer.retry_count,
            rnr_retry_count: peer.rnr_retry,
            valid: 0,
        };
        padded(param.as_bytes())
    };
    Some(Response {
        uid: *uid,
        id: *handle,
        event: event.kind as u32,
        status: event.status,
        param: param?,
        reserved: 0,
        ece: Default::default(),
    })
}

impl ChannelFile {
    #[inline(never)]
    pub(super) fn get_event(&self, file: &File, call: &Call) -> Result {
        let request: uapi::rdma_ucm_get_event = call.request()?;
        let reply = call.reply_from(request.response, offset_of!(Response, reserved))?;
        let delivery = self.manager.next_event(&self.channel, may_block(file))?;
        reply.send(&response(&delivery).ok_or(EINVAL)?)
    }
}
