// SPDX-License-Identifier: GPL-2.0

//! `mad_snoop`: a snooper whose MADs a process reads. `include/uapi/rdma/rrdma.h` has the ABI.
//!
//! The snooper never waits for the reader. When the buffer is full, it counts what is lost.

use crate::{
    device::{Device, Event, EventHandler, Subscription},
    mad::{Direction, Directions, Qp, Snoop, Snooped, Snooper},
    uapi::user::Buffer,
};
use core::{any::Any, mem};
use kernel::{
    fs::File,
    ioctl::_IOW,
    prelude::*,
    sync::{
        new_mutex, new_spinlock,
        poll::{PollCondVarBox, PollTable},
        Arc, Mutex, SpinLock,
    },
    uaccess::UserSliceWriter,
};
use rrdma_abstractions::{
    deferred::real_time,
    fifo::Fifo,
    fs::{may_block, poll, FileOps},
    process::Capability,
    uapi,
};

type Record = uapi::rrdma_snoop_record;

const RECORD_LEN: usize = size_of::<Record>();

const ATTACH: u32 = _IOW::<uapi::rrdma_snoop_attach>(uapi::RDMA_IOCTL_MAGIC, 0xe0);

fn qp_flag(qp: Qp) -> u8 {
    match qp {
        Qp::Smi => uapi::RRDMA_SNOOP_SMI as u8,
        Qp::Gsi => uapi::RRDMA_SNOOP_GSI as u8,
    }
}

fn record(snooped: &Snooped<'_>) -> Record {
    let (shown, from, to) = (&snooped.record, &snooped.source, &snooped.destination);
    let flag = |set, flag: u32| if set { flag as u8 } else { 0 };
    let mut record = Record {
        time_ns: real_time(),
        status: shown.status.code(),
        source_qp: from.qp.get(),
        destination_qp: to.qp.get(),
        qkey: snooped.qkey,
        source_lid: from.lid,
        destination_lid: to.lid,
        pkey: snooped.pkey,
        qp: qp_flag(snooped.qp),
        direction: shown.direction as u8,
        flags: flag(shown.is_local, uapi::RRDMA_SNOOP_LOCAL)
            | flag(shown.is_retransmission, uapi::RRDMA_SNOOP_RETRANSMISSION)
            | flag(snooped.is_rmpp(), uapi::RRDMA_SNOOP_RMPP)
            | flag(to.gid.is_some(), uapi::RRDMA_SNOOP_GLOBAL),
        service_level: snooped.service_level,
        source_gid: from.gid.unwrap_or_default().0,
        destination_gid: to.gid.unwrap_or_default().0,
        ..Record::default()
    };
    let bytes = snooped.mad.get(..record.mad.len()).unwrap_or(snooped.mad);
    if bytes.write_to_prefix(&mut record.mad).is_ok() {
        record.length = bytes.len() as u16;
    }
    record
}

struct Inner {
    records: Fifo<Record>,
    /// How many were lost after the last of `records`.
    lost: u64,
    is_gone: bool,
}

impl Inner {
    fn take_loss(&mut self) -> Option<Record> {
        (self.lost != 0).then(|| Record {
            time_ns: real_time(),
            lost: mem::take(&mut self.lost),
            ..Record::default()
        })
    }

    fn push(&mut self, snooped: &Snooped<'_>) {
        // After a loss it takes two: one to mark the gap.
        if self.records.room() <= usize::from(self.lost != 0) {
            self.lost = self.lost.saturating_add(1);
            return;
        }
        if let Some(loss) = self.take_loss() {
            let _ = self.records.push(loss);
        }
        let _ = self.records.push(record(snooped));
    }
}

#[pin_data]
struct StreamBuffer {
    #[pin]
    inner: SpinLock<Inner>,
    readers: PollCondVarBox,
}

impl Snooper for StreamBuffer {
    fn snoop(&self, mad: &Snooped<'_>) {
        let mut inner = self.inner.lock();
        let was_empty = inner.records.is_empty();
        inner.push(mad);
        drop(inner);
        if was_empty {
            self.readers.notify_all();
        }
    }
}

impl EventHandler for StreamBuffer {
    fn event(&self, event: Event) {
        if event == Event::Removed {
            self.inner.lock().is_gone = true;
            self.readers.notify_all();
        }
    }
}

impl StreamBuffer {
    /// Takes the next record. `None` if the device has gone, and there will be no more.
    fn next(&self, may_block: bool) -> Result<Option<Record>> {
        let mut inner = self.inner.lock();
        loop {
            match inner.records.pop().or_else(|| inner.take_loss()) {
                Some(record) => return Ok(Some(record)),
                None if inner.is_gone => return Ok(None),
                None if !may_block => return Err(EAGAIN),
                None if self.readers.wait_interruptible(&mut inner) => return Err(ERESTARTSYS),
                None => {}
            }
        }
    }

    /// Copies one record out, and returns whether there was one.
    fn copy(&self, may_block: bool, to: &mut UserSliceWriter) -> Result<bool> {
        let Some(record) = self.next(may_block)? else {
            return Ok(false);
        };
        to.write_slice(record.as_bytes())
            .map(|()| true)
            .inspect_err(|_| {
                let mut inner = self.inner.lock();
                inner.lost = inner.lost.saturating_add(record.lost.max(1));
            })
    }
}

struct Attachment {
    _snoops: KVec<Snoop>,
    _subscription: Subscription,
    buffer: Arc<StreamBuffer>,
}

impl Attachment {
    fn new(request: &uapi::rrdma_snoop_attach) -> Result<Self> {
        let name = CStr::from_bytes_until_nul(&request.device).map_err(|_| EINVAL)?;
        let directions: Directions = match u32::from(request.directions) {
            uapi::RRDMA_SNOOP_SEND => Direction::Send.into(),
            uapi::RRDMA_SNOOP_RECV => Direction::Receive.into(),
            both if both == uapi::RRDMA_SNOOP_SEND | uapi::RRDMA_SNOOP_RECV => {
                Direction::Send | Direction::Receive
            }
            _ => return Err(EINVAL),
        };
        let records = match request.records {
            0 => uapi::RRDMA_SNOOP_DEFAULT_RECORDS,
            records @ ..=uapi::RRDMA_SNOOP_MAX_RECORDS => records,
            _ => return Err(EINVAL),
        };
        let all_qps = qp_flag(Qp::Smi) | qp_flag(Qp::Gsi);
        if request.reserved != 0 || !(1..=all_qps).contains(&request.qps) {
            return Err(EINVAL);
        }
        let device = Device::find(name).ok_or(ENODEV)?;

        let inner = Inner {
            records: Fifo::new(records as usize)?,
            lost: 0,
            is_gone: false,
        };
        let buffer = try_pin_init!(StreamBuffer {
            inner <- new_spinlock!(inner),
            readers: PollCondVarBox::new(c"StreamBuffer::readers", kernel::static_lock_class!())?,
        });
        let buffer = Arc::pin_init(buffer, GFP_KERNEL_ACCOUNT)?;
        let mut snoops = KVec::new();
        for qp in [Qp::Smi, Qp::Gsi]
            .into_iter()
            .filter(|&qp| request.qps & qp_flag(qp) != 0)
        {
            snoops.push(
                Snoop::new(&device, request.port, qp, directions, buffer.clone())?,
                GFP_KERNEL_ACCOUNT,
            )?;
        }
        Ok(Self {
            _snoops: snoops,
            _subscription: device.subscribe(buffer.clone())?,
            buffer,
        })
    }
}

struct Stream(Pin<KBox<Mutex<Option<Attachment>>>>);

pub(super) fn open() -> Result<KBox<dyn FileOps>> {
    if !Capability::NetAdmin.is_held() {
        return Err(EPERM);
    }
    let stream = Stream(KBox::pin_init(new_mutex!(None), GFP_KERNEL_ACCOUNT)?);
    Ok(KBox::new(stream, GFP_KERNEL_ACCOUNT)?)
}

impl Stream {
    fn buffer(&self) -> Result<Arc<StreamBuffer>> {
        self.0
            .lock()
            .as_ref()
            .map(|attached| attached.buffer.clone())
            .ok_or(ENOTCONN)
    }
}

impl FileOps for Stream {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result {
        if command != ATTACH {
            return Err(ENOTTY);
        }
        let request = Buffer::from_ptr(argument, size_of::<uapi::rrdma_snoop_attach>()).read()?;
        match &mut *self.0.lock() {
            Some(_) => return Err(EISCONN),
            attachment => *attachment = Some(Attachment::new(&request)?),
        }
        Ok(())
    }

    fn read(&self, file: &File, mut to: UserSliceWriter) -> Result<usize> {
        let (buffer, room) = (self.buffer()?, to.len() / RECORD_LEN);
        if room == 0 {
            return Err(EINVAL);
        }
        if !buffer.copy(may_block(file), &mut to)? {
            return Ok(0);
        }
        let more = (1..room)
            .take_while(|_| buffer.copy(false, &mut to) == Ok(true))
            .count();
        Ok(more.saturating_add(1).saturating_mul(RECORD_LEN))
    }

    fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        let Ok(buffer) = self.buffer() else {
            return poll::HUNG_UP;
        };
        table.register_wait(file, &buffer.readers);
        let inner = buffer.inner.lock();
        match inner.is_gone || inner.lost != 0 || !inner.records.is_empty() {
            true => poll::READABLE,
            false => 0,
        }
    }
}
