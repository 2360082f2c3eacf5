// SPDX-License-Identifier: GPL-2.0

//! What the transport needs from whoever runs it: the kernel driver, or a simulator.

use crate::{
    AccessType, Atomic, Bind, Completion, Counter, Event, Fault, Origin, Outcome, Outgoing,
    OutgoingTrain, Reason, RecvRequest, Register, Remote, SendError, SendRequest, Sge, Spans, Why,
};

/// One QP's queues, memory and network.
pub trait Host {
    /// Copies the next posted send, putting its scatter/gather list in `sges`.
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest>;

    /// Frees the slot of the oldest fetched send. An unsignaled success has no completion.
    fn retire_send(&mut self, completion: Option<&Completion>);

    /// Copies the next posted receive, putting its scatter list in `sges`.
    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest>;

    /// Completes the fetched receive. Only one is fetched at a time.
    fn retire_recv(&mut self, completion: &Completion);

    /// Returns whether receives come from a queue that other QPs use too. The error state then
    /// flushes only the one that has been fetched.
    fn shares_receives(&self) -> bool;

    /// On an XRC target, has later calls take receives from this SRQ, and keys from its PD. Returns
    /// whether the QP's domain has it. If not, every key is denied.
    fn select_srq(&mut self, _number: u32) -> bool {
        false
    }

    /// Checks the key, PD, range and rights of an access that is yet to come.
    ///
    /// A key can be revoked at any time, so the accesses themselves check again. For that reason
    /// this is not called for a message that takes a single access.
    fn check(&mut self, span: Sge, access_type: AccessType) -> Result<(), Fault>;

    /// Checks an access and copies `bytes`, which is never empty, to memory. If it is denied, no
    /// byte changes.
    fn write(
        &mut self,
        key: u32,
        addr: u64,
        access_type: AccessType,
        bytes: &[u8],
    ) -> Result<(), Fault>;

    /// Checks and performs an atomic on an aligned word, and returns what the word held before.
    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault>;

    /// Checks a FLUSH of `len` bytes, or else of the key's whole region, and makes the earlier
    /// writes reach the `placement` of its FETH.
    fn flush(&mut self, at: Remote, len: Option<u32>, placement: u8) -> Result<(), Fault>;

    /// Checks and binds a memory window.
    fn bind(&mut self, bind: &Bind) -> Result<(), Fault>;

    /// Checks and carries out a fast registration.
    fn register(&mut self, _register: &Register) -> Result<(), Fault> {
        Err(Fault::Denied)
    }

    /// Checks and invalidates a key.
    fn invalidate(&mut self, key: u32, origin: Origin) -> Result<(), Fault>;

    /// Checks and copies the payload, adds the pad and the ICRC, and sends the packet. After an
    /// error, nothing of this packet is sent.
    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError>;

    /// Sends the first packets of a train, or all. Returns how many, or the error if that is none.
    fn send_train(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        train.for_each_packet(|packet| self.send(packet))
    }

    /// Offers the host the request in hand, which has met an absent page. Returns whether it keeps
    /// that and all later requests, to hand them over again once the page is in. If it does not,
    /// RC answers with an RNR NAK, and the other services drop the message.
    fn postpone(&mut self) -> bool {
        false
    }

    /// Reports an asynchronous event.
    fn raise(&mut self, event: Event);

    /// Lets the host fail the valid send that it has just given, which is then not carried out.
    #[inline]
    fn inject(&mut self) -> Option<Outcome> {
        None
    }

    /// Tells the QP's owner why work has failed, or a packet has been turned down.
    fn explain(&mut self, _why: Why) {}

    /// Likewise for the latest [`Fault::Denied`], of which only the host knows the cause.
    fn explain_denial(&mut self) -> Reason {
        Reason::MemoryUnavailable
    }

    /// Adds one to a counter.
    fn count(&mut self, counter: Counter);
}

impl Spans<'_> {
    /// Checks that every piece may be accessed.
    pub(crate) fn check(
        mut self,
        host: &mut impl Host,
        access_type: AccessType,
    ) -> Result<(), Fault> {
        self.try_for_each(|span| host.check(span, access_type))
    }

    /// Scatters a payload over the pieces of a buffer.
    #[inline]
    pub(crate) fn fill<H: Host>(
        self,
        host: &mut H,
        access_type: AccessType,
        payload: &(impl Inbound<H> + ?Sized),
    ) -> Result<(), Fault> {
        let mut offset = 0;
        for span in self {
            payload.place(host, span, access_type, offset)?;
            offset = offset.wrapping_add(span.len);
        }
        Ok(())
    }
}

/// The payload of a packet or of a train that has arrived at the host `H`.
pub trait Inbound<H> {
    /// Returns the number of bytes.
    fn size(&self) -> u32;

    /// Fills `span` with its bytes from `offset` on, as [`Host::write`] would. That of a train may
    /// refuse for any reason.
    fn place(
        &self,
        host: &mut H,
        span: Sge,
        access_type: AccessType,
        offset: u32,
    ) -> Result<(), Fault>;
}

impl<H: Host> Inbound<H> for [u8] {
    #[inline]
    fn size(&self) -> u32 {
        self.len() as u32
    }

    #[inline]
    fn place(
        &self,
        host: &mut H,
        span: Sge,
        access_type: AccessType,
        offset: u32,
    ) -> Result<(), Fault> {
        let rest = self.get(offset as usize..);
        let piece = rest.and_then(|rest| rest.get(..span.len as usize));
        host.write(
            span.key,
            span.addr,
            access_type,
            piece.ok_or(Fault::Denied)?,
        )
    }
}
