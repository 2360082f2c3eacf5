// SPDX-License-Identifier: GPL-2.0

//! Holding verbs to a device's limits, which `rrdma dev set` can lower.

use super::Device;
use crate::{
    reasons::{refuse, Because, Limit, VerbResult, Why},
    types::{IdEntry, IdTable, Limits},
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};

/// What each [`Limit`] has been lowered to.
pub(super) type Ceilings = [Atomic<u32>; Limit::ALL.len()];

fn of_driver(limits: &Limits, limit: Limit) -> u32 {
    match limit {
        Limit::Pds => limits.pds,
        Limit::Mrs => limits.mrs,
        Limit::Mws => limits.mws,
        Limit::Ahs => limits.ahs,
        Limit::Cqs => limits.cqs,
        Limit::Qps => limits.qps,
        Limit::Srqs => limits.srqs,
        Limit::Xrcds => limits.xrcds,
        Limit::CqEntries => limits.cq_entries,
        Limit::QpRequests | Limit::SrqRequests => limits.work_requests,
        Limit::QpSges | Limit::SrqSges => limits.sges,
        Limit::IncomingReads | Limit::OutgoingReads => limits.reads_and_atomics.into(),
        Limit::InlineBytes => limits.inline_bytes,
    }
}

impl Device {
    /// One of its limits.
    pub fn limit(&self, limit: Limit) -> u32 {
        let ceiling = self.ceilings.get(limit as usize);
        ceiling
            .map_or(u32::MAX, |it| it.load(Relaxed))
            .min(self.full_limit(limit))
    }

    /// What a limit is while it is not lowered.
    pub(crate) fn full_limit(&self, limit: Limit) -> u32 {
        of_driver(&self.attributes.limits, limit)
    }

    /// Objects that exist stay as they are.
    pub(crate) fn lower_limit(&self, limit: Limit, most: u32) {
        if let Some(ceiling) = self.ceilings.get(limit as usize) {
            ceiling.store(most, Relaxed);
        }
    }

    /// Refuses a size beyond a limit.
    pub(crate) fn check_limit(&self, limit: Limit, asked: u32) -> VerbResult {
        match self.limit(limit) {
            most if asked > most => refuse(EINVAL, Why::OverLimit { limit, asked, most }),
            _ => Ok(()),
        }
    }

    /// Adds an object to its table, which `limit` bounds.
    pub(crate) fn admit<T: Unpin>(
        &self,
        limit: Limit,
        table: &Arc<IdTable<T>>,
        record: T,
    ) -> VerbResult<IdEntry<T>> {
        let most = self.limit(limit);
        match table.insert(record) {
            Err(error) if table.count() >= most => {
                refuse(error, Why::TooManyObjects { limit, most })
            }
            // Counting afterwards lets no two slip in together.
            Ok(_entry) if most < self.full_limit(limit) && table.count() > most => {
                refuse(ENOMEM, Why::TooManyObjects { limit, most })
            }
            inserted => inserted.or_system(),
        }
    }

    /// Refuses a port that it lacks.
    pub(crate) fn check_port(&self, port: u8) -> VerbResult<&Arc<super::Port>> {
        let count = self.ports.len() as u8;
        self.port(port).because(Why::BadPort { port, count })
    }
}
