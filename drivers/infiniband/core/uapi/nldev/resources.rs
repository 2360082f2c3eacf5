// SPDX-License-Identifier: GPL-2.0

//! `rdma resource`.
//!
//! A caller sees the kernel's objects, and those of the processes in its own PID namespace.

use super::{add_about, device, port, required, Answer};
use crate::{
    device::{Device, Port},
    keys::Domain,
    restrack::{CqRecord, MrRecord, QpRecord, SrqRecord},
    types::{IdTable, Owner, QpType, UseCount},
};
use core::ops::RangeInclusive;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    netlink::{Attributes, Messages, Refusal, Request},
    uapi,
};

pub(super) fn summarise(device: &Arc<Device>, to: &mut Messages<'_>) -> Result {
    let resources = &device.restrack;
    let counts = [
        (c"pd", resources.pds.count()),
        (c"cq", resources.cqs.count()),
        (c"qp", resources.qps.count()),
        (c"cm_id", super::connections::count(device)?),
        (c"mr", resources.mrs.count()),
        (c"ctx", resources.contexts.count()),
        (c"srq", resources.srqs.count()),
    ];
    // The C stack has no such count, so it is shown only where there is something to count.
    let xrcds = Some((c"xrcd", resources.xrc_domains.count())).filter(|&(_, count)| count != 0);
    add_about(to, device, None, |message| {
        message.nest(uapi::RDMA_NLDEV_ATTR_RES_SUMMARY, |table| {
            Iterator::chain(counts.into_iter(), xrcds).try_for_each(|(name, count)| {
                table.nest(uapi::RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY, |entry| {
                    entry.string(uapi::RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, name)?;
                    entry.put(
                        uapi::RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR,
                        u64::from(count),
                    )
                })
            })
        })
    })
}

/// What is asked, and by whom.
struct Query<'a> {
    device: &'a Device,
    port: Option<&'a Port>,
    /// Keys open memory to peers, so only an administrator sees them.
    shows_keys: bool,
}

/// A record that can be listed.
trait Resource: Unpin {
    /// The attributes of the table, of an entry in it, and of the number to ask for one by.
    const TABLE: u32;
    const ENTRY: u32;
    const NUMBER: u32;

    fn owner(&self) -> &Owner;

    /// What user space knows it by, given its number on the device.
    fn number(&self, id: u32) -> u32 {
        id
    }

    fn is_on(&self, _port: &Port) -> bool {
        true
    }

    fn describe(&self, entry: &mut Attributes<'_>, query: &Query<'_>) -> Result;
}

impl Resource for Owner {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_CTX;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_CTX_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_CTXN;

    fn owner(&self) -> &Owner {
        self
    }

    fn describe(&self, _: &mut Attributes<'_>, _: &Query<'_>) -> Result {
        Ok(())
    }
}

fn context(owner: &Owner, entry: &mut Attributes<'_>) -> Result {
    match owner {
        Owner::User { context_id, .. } => entry.put(uapi::RDMA_NLDEV_ATTR_RES_CTXN, *context_id),
        Owner::Kernel(_) => Ok(()),
    }
}

fn use_count(object: &impl AsRef<UseCount>, entry: &mut Attributes<'_>) -> Result {
    entry.put(uapi::RDMA_NLDEV_ATTR_RES_USECNT, object.as_ref().count())
}

impl Resource for Arc<Domain> {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_PD;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_PD_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_PDN;

    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn describe(&self, entry: &mut Attributes<'_>, _: &Query<'_>) -> Result {
        use_count(&**self, entry)?;
        context(&self.owner, entry)
    }
}

impl Resource for Arc<CqRecord> {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_CQ;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_CQ_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_CQN;

    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn describe(&self, entry: &mut Attributes<'_>, _: &Query<'_>) -> Result {
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_CQE, self.capacity())?;
        use_count(&**self, entry)?;
        context(&self.owner, entry)
    }
}

impl Resource for MrRecord {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_MR;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_MR_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_MRN;

    fn owner(&self) -> &Owner {
        &self.pd.owner
    }

    fn describe(&self, entry: &mut Attributes<'_>, query: &Query<'_>) -> Result {
        if query.shows_keys {
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_RKEY, self.key)?;
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_LKEY, self.key)?;
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_IOVA, self.iova)?;
        }
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_MRLEN, self.len)?;
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_PDN, self.pd.id())
    }
}

impl Resource for Arc<QpRecord> {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_QP;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_QP_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_LQPN;

    fn owner(&self) -> &Owner {
        &self.made_from.pd.owner
    }

    fn number(&self, _: u32) -> u32 {
        self.number.get()
    }

    fn is_on(&self, port: &Port) -> bool {
        self.query()
            .is_ok_and(|(attributes, _)| attributes.port == port.number())
    }

    fn describe(&self, entry: &mut Attributes<'_>, _: &Query<'_>) -> Result {
        let (attributes, status) = self.query()?;
        if attributes.port != 0 {
            entry.put(uapi::RDMA_NLDEV_ATTR_PORT_INDEX, u32::from(attributes.port))?;
        }
        if self.made_from.kind.is_reliable() || self.made_from.kind == QpType::Uc {
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_RQPN, attributes.peer.get())?;
            entry.put(
                uapi::RDMA_NLDEV_ATTR_RES_RQ_PSN,
                attributes.receive_psn.get(),
            )?;
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, 0u8)?;
        }
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_SQ_PSN, attributes.send_psn.get())?;
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_TYPE, self.made_from.kind as u8)?;
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_STATE, status.state as u8)?;
        if self.made_from.xrcd.is_none() {
            entry.put(uapi::RDMA_NLDEV_ATTR_RES_PDN, self.made_from.pd.id())?;
        }
        entry.nest(uapi::RDMA_NLDEV_ATTR_DRIVER, |table| {
            self.queues()?.details(&mut |name, value| {
                table.string(uapi::RDMA_NLDEV_ATTR_DRIVER_STRING, name)?;
                table.string(uapi::RDMA_NLDEV_ATTR_DRIVER_STRING, value)
            })
        })
    }
}

impl Resource for Arc<SrqRecord> {
    const TABLE: u32 = uapi::RDMA_NLDEV_ATTR_RES_SRQ;
    const ENTRY: u32 = uapi::RDMA_NLDEV_ATTR_RES_SRQ_ENTRY;
    const NUMBER: u32 = uapi::RDMA_NLDEV_ATTR_RES_SRQN;

    fn owner(&self) -> &Owner {
        &self.pd.owner
    }

    fn describe(&self, entry: &mut Attributes<'_>, _: &Query<'_>) -> Result {
        /// QP numbers are random and form no ranges, and `rdma` has 256 characters for the list.
        const MAX_LISTED: u64 = 24;

        let kind = match &self.xrc {
            Some(xrc) => {
                entry.put(uapi::RDMA_NLDEV_ATTR_RES_CQN, xrc.cq.id())?;
                uapi::IB_UVERBS_SRQT_XRC
            }
            None => uapi::IB_UVERBS_SRQT_BASIC,
        };
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_TYPE, kind as u8)?;
        entry.put(uapi::RDMA_NLDEV_ATTR_RES_PDN, self.pd.id())?;
        entry.nest(uapi::RDMA_NLDEV_ATTR_RES_QP, |table| {
            let mut left = MAX_LISTED;
            self.qps.try_for_each(0, |_, number| {
                if left == 0 {
                    return Ok(());
                }
                left = left.saturating_sub(1);
                table.nest(uapi::RDMA_NLDEV_ATTR_RES_QP_ENTRY, |item| {
                    item.put(uapi::RDMA_NLDEV_ATTR_RES_LQPN, number.get())
                })
            })
        })
    }
}

/// Adds a message for each visible record from id `at` on whose number is among `numbers`.
/// Returns whether there was one.
fn list<R: Resource>(
    table: &IdTable<R>,
    query: &Query<'_>,
    numbers: RangeInclusive<u32>,
    at: &mut u32,
    to: &mut Messages<'_>,
) -> Result<bool> {
    let mut found = false;
    table.try_for_each(*at, |id, record| {
        *at = id;
        let number = record.number(id);
        let wanted = numbers.contains(&number) && query.port.is_none_or(|port| record.is_on(port));
        let owner = match record.owner() {
            Owner::User { process, .. } => process.number().map(Ok),
            Owner::Kernel(name) => Some(Err(*name)),
        };
        let Some(owner) = owner.filter(|_| wanted) else {
            return Ok(());
        };
        let added = add_about(to, query.device, None, |message| {
            let describe = |entry: &mut Attributes<'_>| {
                entry.put(R::NUMBER, number)?;
                match owner {
                    Ok(pid) => entry.put(uapi::RDMA_NLDEV_ATTR_RES_PID, pid)?,
                    Err(name) => entry.string(uapi::RDMA_NLDEV_ATTR_RES_KERN_NAME, name)?,
                }
                record.describe(entry, query)
            };
            // A lookup's answer is bare; a dump's is a table.
            match numbers.start() == numbers.end() {
                true => describe(message),
                false => message.nest(R::TABLE, |table| table.nest(R::ENTRY, describe)),
            }
        });
        found |= added.is_ok();
        // `EIO` is from an object that is being destroyed.
        added.or_else(|error| if error == EIO { Ok(()) } else { Err(error) })
    })?;
    Ok(found)
}

/// A kind of object.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Ucontext,
    Pd,
    Cq,
    Mr,
    Qp,
    Srq,
}

impl Kind {
    pub(super) fn of(command: u32) -> Option<Self> {
        match command {
            uapi::RDMA_NLDEV_CMD_RES_CTX_GET => Some(Self::Ucontext),
            uapi::RDMA_NLDEV_CMD_RES_PD_GET => Some(Self::Pd),
            uapi::RDMA_NLDEV_CMD_RES_CQ_GET => Some(Self::Cq),
            uapi::RDMA_NLDEV_CMD_RES_MR_GET => Some(Self::Mr),
            uapi::RDMA_NLDEV_CMD_RES_QP_GET => Some(Self::Qp),
            uapi::RDMA_NLDEV_CMD_RES_SRQ_GET => Some(Self::Srq),
            _ => None,
        }
    }

    /// Answers a request for one object.
    pub(super) fn get(self, request: &Request<'_>, reply: &mut Messages<'_>) -> Answer {
        self.run(request, None, reply)
    }

    pub(super) fn dump(self, request: &Request<'_>, at: &mut u32, to: &mut Messages<'_>) -> Answer {
        self.run(request, Some(at), to)
    }

    fn run(self, request: &Request<'_>, at: Option<&mut u32>, to: &mut Messages<'_>) -> Answer {
        let device = device(request)?;
        let query = Query {
            device: &device,
            port: port(request, &device)?.map(|port| &**port),
            shows_keys: request.require_admin().is_ok(),
        };
        let resources = &device.restrack;
        match self {
            Self::Ucontext => answer(&resources.contexts, request, &query, at, to),
            Self::Pd => answer(&resources.pds, request, &query, at, to),
            Self::Cq => answer(&resources.cqs, request, &query, at, to),
            Self::Mr => answer(&resources.mrs, request, &query, at, to),
            Self::Qp => answer(&resources.qps, request, &query, at, to),
            Self::Srq => answer(&resources.srqs, request, &query, at, to),
        }
    }
}

/// Continues a dump if there is a position, and otherwise looks one object up.
fn answer<R: Resource>(
    table: &IdTable<R>,
    request: &Request<'_>,
    query: &Query<'_>,
    at: Option<&mut u32>,
    to: &mut Messages<'_>,
) -> Answer {
    if let Some(at) = at {
        list(table, query, 0..=u32::MAX, at, to)?;
        return Ok(());
    }
    let number = required(request.get(R::NUMBER)?, "the object's number")?;
    match list(table, query, number..=number, &mut 0, to)? {
        true => Ok(()),
        false => Err(Refusal::new(ENOENT, fmt!("no such object"))),
    }
}
