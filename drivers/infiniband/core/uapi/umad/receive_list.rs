// SPDX-License-Identifier: GPL-2.0

//! What an open `umadN` has to read.

use super::records::{self, Header};
use crate::{
    device::{Event, EventHandler},
    mad::{Address, Ended, Handler, Message, Outcome},
};
use kernel::{
    fs::File,
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::{
        new_mutex,
        poll::{PollCondVarBox, PollTable},
        Arc, Mutex,
    },
    uaccess::UserSliceWriter,
};
use rrdma_abstractions::fs::poll;
use rrdma_wire::mad::{HEADER_LEN, MAD_LEN};

/// Above this many unread bytes, messages that nobody asked for are dropped.
const UNSOLICITED_LIMIT: usize = 4 << 20;
/// Above this many, the file may ask for no more. What it has asked for is never dropped.
const REQUEST_LIMIT: usize = 32 << 20;

struct UmadPacket {
    header: Header,
    message: KVVec<u8>,
}

impl UmadPacket {
    /// What it counts for against the limits.
    fn weight(&self) -> usize {
        self.message.len().max(MAD_LEN)
    }

    /// A buffer that takes only the start of a long message gets that, and learns the length.
    fn copy(&self, header_len: usize, mut to: UserSliceWriter) -> Result<usize> {
        let len = header_len.saturating_add(self.message.len());
        let fits = to.len() >= len;
        let part = match fits {
            true => &self.message,
            false => self.message.get(..MAD_LEN).ok_or(EINVAL)?,
        };
        if to.len() < header_len.saturating_add(part.len()) {
            return Err(EINVAL);
        }
        let header = Header {
            length: len.try_into()?,
            ..self.header
        };
        to.write_slice(header.as_bytes().get(..header_len).ok_or(EINVAL)?)?;
        to.write_slice(part)?;
        fits.then_some(len).ok_or(ENOSPC)
    }
}

/// A packet in its place among the others.
type Place = RBTreeNode<u64, Arc<UmadPacket>>;

#[derive(Default)]
struct Inner {
    /// By serial number.
    packets: RBTree<u64, Arc<UmadPacket>>,
    serial: u64,
    weight: usize,
    is_gone: bool,
}

#[pin_data]
pub(super) struct ReceiveList {
    #[pin]
    inner: Mutex<Inner>,
    readers: PollCondVarBox,
}

impl ReceiveList {
    pub(super) fn new() -> Result<Arc<Self>> {
        let received = try_pin_init!(Self {
            inner <- new_mutex!(Inner::default()),
            readers: PollCondVarBox::new(c"ReceiveList::readers", kernel::static_lock_class!())?,
        });
        Arc::pin_init(received, GFP_KERNEL_ACCOUNT)
    }

    /// `ENOMEM` if the reader is too far behind to ask for more.
    pub(super) fn check_room(&self) -> Result {
        (self.inner.lock().weight < REQUEST_LIMIT)
            .then_some(())
            .ok_or(ENOMEM)
    }

    fn add(&self, header: Header, message: KVVec<u8>) -> Result {
        let packet = Arc::new(UmadPacket { header, message }, GFP_KERNEL)?;
        let mut inner = self.inner.lock();
        let (serial, weight) = (inner.serial, packet.weight());
        inner
            .packets
            .try_create_and_insert(serial, packet, GFP_KERNEL)?;
        inner.serial = serial.wrapping_add(1);
        inner.weight = inner.weight.saturating_add(weight);
        drop(inner);
        self.readers.notify_all();
        Ok(())
    }

    /// Takes the oldest packet, with the node by which it can be put back.
    fn take(&self, may_block: bool) -> Result<(Arc<UmadPacket>, Place)> {
        let mut inner = self.inner.lock();
        while !inner.is_gone {
            if let Some(front) = inner.packets.cursor_front_mut() {
                let packet = front.current().1.clone();
                let (_, node) = front.remove_current();
                inner.weight = inner.weight.saturating_sub(packet.weight());
                return Ok((packet, node));
            }
            if !may_block {
                return Err(EAGAIN);
            }
            if self.readers.wait_interruptible(&mut inner) {
                return Err(ERESTARTSYS);
            }
        }
        Err(EIO)
    }

    /// Reads one message. After an error it is still the next.
    pub(super) fn read(
        &self,
        may_block: bool,
        header_len: usize,
        to: UserSliceWriter,
    ) -> Result<usize> {
        if to.len() < header_len {
            return Err(EINVAL);
        }
        let (packet, node) = self.take(may_block)?;
        packet.copy(header_len, to).inspect_err(|_| {
            let mut inner = self.inner.lock();
            inner.weight = inner.weight.saturating_add(packet.weight());
            inner.packets.insert(node);
            self.readers.notify_all();
        })
    }

    pub(super) fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        table.register_wait(file, &self.readers);
        let inner = self.inner.lock();
        match (inner.is_gone, inner.packets.is_empty()) {
            (true, _) => poll::HUNG_UP,
            (false, true) => poll::WRITABLE,
            (false, false) => poll::WRITABLE | poll::READABLE,
        }
    }
}

impl EventHandler for ReceiveList {
    fn event(&self, event: Event) {
        if event == Event::Removed {
            self.inner.lock().is_gone = true;
            self.readers.notify_all();
        }
    }
}

/// Passes what comes for one agent to its file.
pub(super) struct UmadAgent {
    pub(super) received: Arc<ReceiveList>,
    pub(super) id: u32,
}

fn owned(bytes: &[u8]) -> Result<KVVec<u8>> {
    let mut copy = KVVec::new();
    copy.extend_from_slice(bytes, GFP_KERNEL)?;
    Ok(copy)
}

impl UmadAgent {
    fn deliver(&self, message: Message<'_>, from: &Address) -> Result {
        let message = match message {
            Message::Single(mad) => owned(mad)?,
            Message::Reassembled(bytes) => bytes.0,
        };
        self.received.add(records::header(self.id, from), message)
    }
}

impl Handler for UmadAgent {
    fn received(&self, message: Message<'_>, from: &Address) -> Result {
        if self.received.inner.lock().weight >= UNSOLICITED_LIMIT {
            return Err(ENOSPC);
        }
        self.deliver(message, from)
    }

    /// The token is the send's timeout. One that awaited no response ends in silence.
    fn ended(&self, send: Ended<'_>) -> Result {
        let error = match send.outcome {
            Outcome::Answered { response, from } => return self.deliver(response, from),
            Outcome::Sent | Outcome::Cancelled => return Ok(()),
            _ if send.token == 0 => return Ok(()),
            Outcome::TimedOut => ETIMEDOUT,
            Outcome::Failed | Outcome::Aborted(_) => ECOMM,
        };
        let header = Header {
            status: error.to_errno().unsigned_abs(),
            timeout_ms: send.token as u32,
            ..records::header(self.id, &send.to)
        };
        self.received.add(
            header,
            owned(send.message.get(..HEADER_LEN).ok_or(EINVAL)?)?,
        )
    }
}
