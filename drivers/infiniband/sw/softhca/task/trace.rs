// SPDX-License-Identifier: GPL-2.0

//! A queue pair's tracepoints. Each is a no-op while it is off, with the rest out of line.

use super::Task;
use crate::link_layer::LinkLayer;
use rrdma_abstractions::trace;
use rrdma_core::verbs::QpState;
use rrdma_transport::{Completion, Counter, RecvRequest, SendRequest};
use rrdma_wire::{Bth, BTH_LEN};

impl<L: LinkLayer> Task<L> {
    #[inline]
    fn place(&self) -> (u32, u32) {
        (self.domain().device_index(), self.number.get())
    }

    fn shown(&self, id: u64) -> u64 {
        if self.domain().is_kernel() {
            0
        } else {
            id
        }
    }

    /// It has entered the error state by itself.
    #[inline]
    pub(super) fn trace_failure(&self) {
        if trace::qp_state::is_on() {
            let (dev, qpn) = self.place();
            trace::qp_state::emit(dev, qpn, QpState::Error as u8);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn trace_send(&self, request: Option<SendRequest>) -> Option<SendRequest> {
        let (
            (dev, qpn),
            SendRequest {
                id,
                operation,
                signaled,
                ..
            },
        ) = (self.place(), request?);
        trace::post_send::emit(dev, qpn, self.shown(id), operation.kind() as u8, signaled);
        request
    }

    #[cold]
    #[inline(never)]
    pub(super) fn trace_receive(&self, request: Option<RecvRequest>) -> Option<RecvRequest> {
        let (dev, qpn) = self.place();
        request.inspect(|request| trace::post_recv::emit(dev, qpn, self.shown(request.id)))
    }

    #[inline(always)]
    pub(super) fn trace_completion(&self, completion: &Completion) {
        if trace::completion::is_on() {
            let (
                (dev, qpn),
                Completion {
                    id,
                    kind,
                    status,
                    len,
                    ..
                },
            ) = (self.place(), *completion);
            trace::completion::emit(
                dev,
                qpn,
                self.shown(id),
                kind as u8,
                status.code() as u8,
                status.vendor_err(),
                len,
            );
        }
    }

    /// `headers` start with a BTH, and `len` is that of the payload.
    #[cold]
    #[inline(never)]
    pub(super) fn trace_out(&self, headers: &[u8], len: u32) {
        if let Some(&[opcode, .., high, middle, low]) = headers.first_chunk::<BTH_LEN>() {
            let ((dev, qpn), psn) = (self.place(), u32::from_be_bytes([0, high, middle, low]));
            trace::packet_out::emit(dev, qpn, opcode, psn, len);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn trace_train_out(&self, bth: &Bth, len: u32) {
        let (dev, qpn) = self.place();
        trace::packet_out::emit(dev, qpn, bth.opcode.code(), bth.psn.get(), len);
    }

    #[inline(always)]
    pub(super) fn trace_in(&self, bth: &Bth, len: u32) {
        if trace::packet_in::is_on() {
            let (dev, qpn) = self.place();
            trace::packet_in::emit(dev, qpn, bth.opcode.code(), bth.psn.get(), len);
        }
    }

    /// Traces what the transport counts, if that is a retransmission.
    #[inline(always)]
    pub(super) fn trace_count(&self, counter: Counter) {
        let how = match counter {
            Counter::Retry => 0,
            Counter::SelectiveRetry => 1,
            Counter::Probe => 2,
            _ => return,
        };
        if trace::retransmit::is_on() {
            let (dev, qpn) = self.place();
            trace::retransmit::emit(dev, qpn, how);
        }
    }
}
