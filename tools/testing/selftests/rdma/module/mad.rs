// SPDX-License-Identifier: GPL-2.0

//! Snoopers and handlers made from closures, and MADs that an ibloop port sends to itself.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full, Release},
        new_spinlock, Arc, SpinLock,
    },
    time::{delay::fsleep, Delta},
};
use rrdma_core::{
    device::Device,
    mad::{
        Address, Agent, Direction, Ended, Handler, MadRegistration, Message, Outcome, Qp, Request,
        Rmpp, Snoop, Snooped, Snooper,
    },
};
use rrdma_wire::mad::{Class, Header, Method, MAD_LEN};

const CLASS_PORT_INFO: u16 = 1;

pub(crate) fn device(name: &CStr) -> Result<Arc<Device>> {
    Device::find(name).ok_or(ENODEV)
}

pub(crate) fn sleep(milliseconds: i64) {
    fsleep(Delta::from_millis(milliseconds));
}

/// Returns whether the condition comes true within 30 seconds.
pub(crate) fn soon(condition: impl Fn() -> bool) -> bool {
    (0..3000).any(|_| {
        sleep(10);
        condition()
    })
}

/// The port answers a Get. Nobody answers a Send, which waits for a minute.
pub(crate) fn request(method: Method, token: u64) -> Result<Request> {
    let mut message = KVVec::from_elem(0, MAD_LEN, GFP_KERNEL)?;
    let header = Header {
        tid: token,
        ..Header::new(Class::PERFORMANCE, 1, method, CLASS_PORT_INFO)
    };
    header.write(&mut message).map_err(|_| EINVAL)?;
    Ok(Request {
        message,
        to: Address::default(),
        timeout_ms: 60_000,
        retries: 0,
        token,
    })
}

/// A place from which a callback can take a value.
pub(crate) type Slot<T> = Arc<SpinLock<Option<T>>>;

pub(crate) fn slot<T>(value: Option<T>) -> Result<Slot<T>> {
    Arc::pin_init(new_spinlock!(value), GFP_KERNEL)
}

pub(crate) fn take<T: Unpin>(slot: &Slot<T>) -> Option<T> {
    slot.lock().take()
}

/// What has become of a callback.
pub(crate) struct Record {
    successes: Atomic<u32>,
    is_dropped: Atomic<bool>,
}

impl Record {
    /// How many calls have returned with no error.
    pub(crate) fn successes(&self) -> u32 {
        self.successes.load(Acquire)
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.is_dropped.load(Acquire)
    }
}

/// A snooper or a handler. Its destructor sleeps.
pub(crate) struct Callback<F> {
    action: F,
    record: Arc<Record>,
}

impl<F> Callback<F> {
    pub(crate) fn new(action: F) -> Result<(Arc<Self>, Arc<Record>)> {
        let record = Record {
            successes: Atomic::new(0),
            is_dropped: Atomic::new(false),
        };
        let record = Arc::new(record, GFP_KERNEL)?;
        let this = Self {
            action,
            record: record.clone(),
        };
        Ok((Arc::new(this, GFP_KERNEL)?, record))
    }

    fn count(&self, result: Result) -> Result {
        result.map(|()| _ = self.record.successes.fetch_add(1, Full))
    }
}

impl<F> Drop for Callback<F> {
    fn drop(&mut self) {
        sleep(1);
        self.record.is_dropped.store(true, Release);
    }
}

impl<F: Fn() -> Result + Send + Sync> Snooper for Callback<F> {
    fn snoop(&self, _: &Snooped<'_>) {
        let _ = self.count((self.action)());
    }
}

/// Why a handler is called.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    Received,
    Answered,
    Cancelled,
}

impl<F: Fn(Event) -> Result + Send + Sync> Handler for Callback<F> {
    fn received(&self, _: Message<'_>, _: &Address) -> Result {
        self.count((self.action)(Event::Received))
    }

    fn ended(&self, send: Ended<'_>) -> Result {
        self.count((self.action)(match send.outcome {
            Outcome::Answered { .. } => Event::Answered,
            Outcome::Cancelled => Event::Cancelled,
            _ => return Err(EIO),
        }))
    }
}

/// Calls `action` for each MAD that QP1 sends.
pub(crate) fn snoop(
    device: &Device,
    action: impl Fn() -> Result + Send + Sync + 'static,
) -> Result<(Snoop, Arc<Record>)> {
    let (snooper, record) = Callback::new(action)?;
    let snoop = Snoop::new(device, 1, Qp::Gsi, Direction::Send.into(), snooper)?;
    Ok((snoop, record))
}

pub(crate) fn agent(
    device: &Device,
    requests: Option<MadRegistration>,
    action: impl Fn(Event) -> Result + Send + Sync + 'static,
) -> Result<(Agent, Arc<Record>)> {
    let (handler, record) = Callback::new(action)?;
    let agent = Agent::new(device, 1, Qp::Gsi, requests, Rmpp::None, handler)?;
    Ok((agent, record))
}

/// Has QP1 send one request, and waits for the answer.
pub(crate) fn ping(device: &Device) -> Result {
    let (agent, record) = agent(device, None, |_| Ok(()))?;
    agent.send(request(Method::GET, 1)?)?;
    check!(soon(|| record.successes() == 1));
    Ok(())
}
