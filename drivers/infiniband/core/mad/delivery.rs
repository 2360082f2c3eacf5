// SPDX-License-Identifier: GPL-2.0

//! What waits to be handed to agents.
//!
//! An engine reports under its QP's lock, and in whichever thread has called it. A handler is called
//! later, by the MAD layer's thread and without that lock, so that it can use the MAD layer itself.

use super::{Address, Buffer, Ended, Handler, Message, Outcome};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        new_spinlock, Arc, SpinLock,
    },
};
use rrdma_mgmt::limits::MAX_SEND_BYTES;
use rrdma_wire::mad::{Mad, RmppStatus};

/// An agent's handler, for as long as the agent and its device exist.
#[pin_data]
pub struct Recipient {
    #[pin]
    handler: SpinLock<Option<Arc<dyn Handler>>>,
    is_muted: Atomic<bool>,
}

impl Recipient {
    pub(super) fn new(handler: Arc<dyn Handler>) -> Result<Arc<Self>> {
        let this = pin_init!(Self {
            handler <- new_spinlock!(Some(handler)),
            is_muted: Atomic::new(false),
        });
        Arc::pin_init(this, GFP_KERNEL)
    }

    /// Starts no more calls, but keeps the handler. Only for the thread that makes the calls.
    pub(super) fn mute(&self) {
        self.is_muted.store(true, Relaxed);
    }

    /// Takes the handler away. A call that has begun has a reference of its own.
    pub(super) fn take(&self) -> Option<Arc<dyn Handler>> {
        self.handler.lock().take()
    }

    fn handler(&self) -> Option<Arc<dyn Handler>> {
        match self.is_muted.load(Relaxed) {
            true => None,
            false => self.handler.lock().clone(),
        }
    }
}

/// What is kept with a send. It has the memory to report the send's end, so that cannot fail.
pub struct SendContext {
    token: u64,
    to: Address,
    node: RBTreeNodeReservation<u64, Delivery>,
}

impl SendContext {
    pub(super) fn new(token: u64, to: Address) -> Result<Self> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL)?;
        Ok(Self { token, to, node })
    }
}

/// A [`Message`] that borrows nothing, and its sender.
struct Arrival(Bytes, Address);

// It lives in a node that is allocated anyway.
#[expect(clippy::large_enum_variant)]
enum Bytes {
    Single(Mad),
    Reassembled(Buffer),
}

impl Arrival {
    fn new(message: Message<'_>, from: &Address) -> Self {
        let bytes = match message {
            Message::Single(mad) => Bytes::Single(*mad),
            Message::Reassembled(buffer) => Bytes::Reassembled(buffer),
        };
        Self(bytes, *from)
    }

    fn lend(&mut self) -> (Message<'_>, &Address) {
        let message = match &mut self.0 {
            Bytes::Single(mad) => Message::Single(mad),
            Bytes::Reassembled(buffer) => Message::Reassembled(core::mem::take(buffer)),
        };
        (message, &self.1)
    }
}

/// An [`Outcome`] that borrows nothing.
#[expect(clippy::large_enum_variant)]
enum Ending {
    Sent,
    Answered(Arrival),
    TimedOut,
    Cancelled,
    Failed,
    Aborted(RmppStatus),
}

impl Ending {
    fn new(outcome: Outcome<'_>) -> Self {
        match outcome {
            Outcome::Sent => Self::Sent,
            Outcome::Answered { response, from } => Self::Answered(Arrival::new(response, from)),
            Outcome::TimedOut => Self::TimedOut,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Failed => Self::Failed,
            Outcome::Aborted(status) => Self::Aborted(status),
        }
    }

    fn lend(&mut self) -> Outcome<'_> {
        match self {
            Self::Sent => Outcome::Sent,
            Self::Answered(arrival) => {
                let (response, from) = arrival.lend();
                Outcome::Answered { response, from }
            }
            Self::TimedOut => Outcome::TimedOut,
            Self::Cancelled => Outcome::Cancelled,
            Self::Failed => Outcome::Failed,
            Self::Aborted(status) => Outcome::Aborted(*status),
        }
    }
}

enum Event {
    Received(Arrival),
    Ended {
        token: u64,
        to: Address,
        message: Buffer,
        ending: Ending,
    },
}

struct Delivery(Arc<Recipient>, Event);

impl Delivery {
    fn make(&mut self) -> Result {
        let Some(handler) = self.0.handler() else {
            return Ok(());
        };
        match &mut self.1 {
            Event::Received(arrival) => {
                let (message, from) = arrival.lend();
                handler.received(message, from)
            }
            Event::Ended {
                token,
                to,
                message,
                ending,
            } => handler.ended(Ended {
                token: *token,
                to: *to,
                message,
                outcome: ending.lend(),
            }),
        }
    }
}

/// The deliveries of one QP, in the order in which the engine reported them.
#[derive(Default)]
pub(super) struct Deliveries {
    queue: RBTree<u64, Delivery>,
    len: u64,
    /// The memory that the ended sends among them take.
    send_bytes: usize,
}

impl Deliveries {
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// `ENOMEM` if sends have been ending faster than their handlers are told. The engine's own
    /// limits no longer count a send that has ended.
    pub(super) fn check_room(&self) -> Result {
        match self.send_bytes < MAX_SEND_BYTES {
            true => Ok(()),
            false => Err(ENOMEM),
        }
    }

    pub(super) fn add_received(
        &mut self,
        agent: &Arc<Recipient>,
        message: Message<'_>,
        from: &Address,
    ) -> Result {
        let event = Event::Received(Arrival::new(message, from));
        self.add(RBTreeNodeReservation::new(GFP_KERNEL)?, agent, event);
        Ok(())
    }

    pub(super) fn add_ended(
        &mut self,
        agent: &Arc<Recipient>,
        SendContext { token, to, node }: SendContext,
        message: Buffer,
        outcome: Outcome<'_>,
    ) {
        let bytes = message.len().saturating_add(size_of::<Delivery>());
        self.send_bytes = self.send_bytes.saturating_add(bytes);
        let event = Event::Ended {
            token,
            to,
            message,
            ending: Ending::new(outcome),
        };
        self.add(node, agent, event);
    }

    fn add(
        &mut self,
        node: RBTreeNodeReservation<u64, Delivery>,
        to: &Arc<Recipient>,
        what: Event,
    ) {
        let node = node.into_node(self.len, Delivery(to.clone(), what));
        self.queue.insert(node);
        self.len = self.len.wrapping_add(1);
    }

    /// Calls the handlers, and `refused` for each message that one had no room for.
    pub(super) fn make(mut self, refused: impl Fn()) {
        for delivery in self.queue.values_mut() {
            if delivery.make().is_err() {
                refused();
            }
        }
    }
}
