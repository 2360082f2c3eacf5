// SPDX-License-Identifier: GPL-2.0

//! A verbs client. When it is loaded, it connects a queue pair on the first RoCE device to one on
//! the last, which may be the same, and checks a SEND, a WRITE, a READ and an atomic between them.
//! It also checks that each completion's timestamp lies between its post and its poll.

use kernel::{
    prelude::*,
    sync::{new_condvar, Arc, CondVar, CondVarTimeoutResult},
    time::msecs_to_jiffies,
};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh};
use rrdma_core::{
    device::Device,
    verbs::{
        Access, AccessFlag, AddressRequest, Consumer, Cq, Listener, Mr, Notify, Operation, Qp,
        QpCapacity, QpChange, QpSpec, QpState, QpType, Remote, SendWork, Status, WorkCompletion,
    },
};
use rrdma_wire::Psn;

module! {
    type: Sample,
    name: "rrdma_sample_verbs",
    authors: ["The rrdma developers"],
    description: "A verbs client on the public API of rrdma",
    license: "GPL",
}

const PORT: u8 = 1;
/// The first IPv4 address of a RoCE port is in this slot of its GID table.
const GID_INDEX: u8 = 1;
const TIMEOUT_MS: u32 = 30_000;
const GREETING: &[u8; 16] = b"hello from Rust!";

/// Wakes whoever waits for a completion.
#[pin_data]
struct Bell {
    /// A listener may be called in a softirq.
    #[pin]
    lock: SpinLockBh<()>,
    #[pin]
    rung: CondVar,
}

impl<E> Listener<E> for Bell {
    fn notify(&self, _: E) {
        // Whoever holds the lock is about to wait, and must not miss this.
        drop(self.lock.lock());
        self.rung.notify_all();
    }
}

/// One end of the connection. Dropping it destroys all that it made.
struct End {
    qp: Qp,
    cq: Cq,
    memory: Mr,
    bell: Arc<Bell>,
    device: Arc<Device>,
}

fn all_rights() -> Access {
    AccessFlag::LocalWrite
        | AccessFlag::RemoteWrite
        | AccessFlag::RemoteRead
        | AccessFlag::RemoteAtomic
}

impl End {
    fn new(device: &Arc<Device>) -> Result<Self> {
        let consumer = Consumer::new(device.clone(), c"rrdma_sample_verbs");
        let bell = Arc::pin_init(
            pin_init!(Bell { lock <- new_spinlock_bh!(()), rung <- new_condvar!() }),
            GFP_KERNEL,
        )?;
        let pd = consumer.create_pd()?;
        let cq = consumer.create_stamped_cq(4, bell.clone())?;
        let capacity = QpCapacity {
            sends: 1,
            receives: 1,
            send_sges: 1,
            receive_sges: 1,
            inline_bytes: 0,
        };
        let spec = QpSpec {
            kind: QpType::Rc,
            pd: &pd,
            send_cq: &cq,
            recv_cq: &cq,
            capacity,
        };
        Ok(Self {
            qp: consumer.create_qp(spec, bell.clone())?,
            memory: consumer.create_mr(&pd, 4096, all_rights())?,
            device: device.clone(),
            cq,
            bell,
        })
    }

    fn connect(&self, peer: &Self) -> Result {
        let address = AddressRequest {
            port: PORT,
            is_global: true,
            destination: peer.device.port(PORT)?.gid(GID_INDEX.into())?.gid,
            source_index: GID_INDEX,
            ..AddressRequest::default()
        };
        self.qp.modify(&QpChange {
            state: Some(QpState::Init),
            port: Some(PORT),
            pkey_index: Some(0),
            access: Some(all_rights()),
            ..QpChange::default()
        })?;
        self.qp.modify(&QpChange {
            state: Some(QpState::ReadyToReceive),
            address: Some(address),
            mtu: Some(self.device.port(PORT)?.status().mtu),
            peer: Some(peer.qp.number()),
            receive_psn: Some(Psn::default()),
            incoming_reads: Some(1),
            min_rnr_timer: Some(12),
            ..QpChange::default()
        })?;
        self.qp.modify(&QpChange {
            state: Some(QpState::ReadyToSend),
            send_psn: Some(Psn::default()),
            outgoing_reads: Some(1),
            timeout: Some(17),
            retry_count: Some(7),
            rnr_retry: Some(7),
            ..QpChange::default()
        })
    }

    /// Waits for the next completion, which must be a success.
    fn wait(&self) -> Result<WorkCompletion> {
        let mut lock = self.bell.lock.lock();
        loop {
            self.cq.arm(Notify::All)?;
            if let Some(polled) = self.cq.poll()? {
                return (polled.completion.status == Status::Success)
                    .then_some(polled)
                    .ok_or(EIO);
            }
            match self
                .bell
                .rung
                .wait_interruptible_timeout(&mut lock, msecs_to_jiffies(TIMEOUT_MS))
            {
                CondVarTimeoutResult::Woken { .. } => {}
                CondVarTimeoutResult::Signal { .. } => return Err(EINTR),
                CondVarTimeoutResult::Timeout => return Err(ETIMEDOUT),
            }
        }
    }

    /// Carries out an operation on `len` bytes of its own memory. Returns how many nanoseconds it
    /// took to complete, which leaves out the time that this thread took to wake.
    fn run(&self, operation: Operation, offset: usize, len: u32) -> Result<u64> {
        let posted = self.device.now()?.ticks;
        self.qp.post_send(&SendWork::new(
            0,
            operation,
            &[self.memory.sge(offset, len)],
        ))?;
        let completed = self.wait()?.timestamp.ok_or(ENODATA)?.ticks;
        if !(posted..=self.device.now()?.ticks).contains(&completed) {
            return Err(ERANGE);
        }
        let period = self.device.clock_period()?;
        Ok(period.nanoseconds(completed.wrapping_sub(posted)))
    }

    /// How a peer names its memory.
    fn at(&self, addr: u64) -> Remote {
        Remote {
            addr,
            key: self.memory.key(),
        }
    }

    fn check<const N: usize>(&self, offset: usize, expected: &[u8; N]) -> Result {
        let mut found = [0; N];
        self.memory.read(offset, &mut found)?;
        (found == *expected).then_some(()).ok_or(EILSEQ)
    }
}

fn exchange(client: &End, server: &End) -> Result {
    let len = GREETING.len() as u32;
    client.memory.write(0, GREETING)?;

    server.qp.post_receive(0, &[server.memory.sge(0, len)])?;
    client.run(
        Operation::Send {
            imm: Some(*b"rust"),
        },
        0,
        len,
    )?;
    let received = server.wait()?.completion;
    if (received.len, received.imm) != (len, Some(*b"rust")) {
        return Err(EILSEQ);
    }
    server.check(0, GREETING)?;

    client.run(
        Operation::Write {
            to: server.at(100),
            imm: None,
        },
        0,
        len,
    )?;
    server.check(100, GREETING)?;

    client.run(
        Operation::Read {
            from: server.at(100),
        },
        200,
        len,
    )?;
    client.check(200, GREETING)?;

    server.memory.write(512, &40u64.to_ne_bytes())?;
    let took = client.run(
        Operation::FetchAdd {
            at: server.at(512),
            add: 2,
        },
        512,
        8,
    )?;
    pr_info!("by its timestamp, FETCH_ADD took {took} ns\n");
    client.check(512, &40u64.to_ne_bytes())?;
    server.check(512, &42u64.to_ne_bytes())
}

struct Sample;

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let mut devices = Device::all()?;
        devices.retain(|device| device.port(PORT).is_ok_and(|port| port.is_roce()));
        let client = End::new(devices.first().ok_or(ENODEV)?)?;
        let server = End::new(devices.last().ok_or(ENODEV)?)?;
        client.connect(&server)?;
        server.connect(&client)?;
        exchange(&client, &server)?;

        let names = [&client, &server].map(|end| end.device.name());
        let [from, to] = names.each_ref().map(|name| name.as_str());
        pr_info!("SEND, WRITE, READ and FETCH_ADD from {from} to {to}: all correct\n");
        Ok(Self)
    }
}
