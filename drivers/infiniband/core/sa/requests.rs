// SPDX-License-Identifier: GPL-2.0

//! A port's queries and memberships, and what is to be done for them next.
//!
//! A membership keeps its entry until its leave has been answered, so leaving needs no memory.

use super::{MemberHandler, MemberRecord, PathHandler, PathRecord};
use kernel::{prelude::*, sync::Arc};
use rrdma_wire::{
    mad::{sa::Record, Method},
    Gid,
};

/// The most queries and memberships of a port, and how many of those processes can have.
const MAX_REQUESTS: usize = 4096;
const MAX_USER_REQUESTS: usize = 3072;

/// Likewise for those that await their answers. IPoIB waits for its joins under the RTNL, so a
/// process must not be able to hold them up.
const MAX_SENT: usize = 32;
const MAX_USER_SENT: usize = 16;

const MAX_ID: u32 = i32::MAX as u32;

pub(super) enum Owner {
    Path(Arc<dyn PathHandler>),
    Member {
        /// `None` once it has left.
        handler: Option<Arc<dyn MemberHandler>>,
        /// What it has asked for. The answer has the states of all the port's members.
        join_state: u8,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Waiting,
    Sent,
    /// Its handler has yet to be told.
    Ended(Result),
    Joined,
    Leaving,
    /// The subnet administrator has no membership for it.
    Out,
}

pub(super) struct Request {
    id: u32,
    owner: Owner,
    is_for_users: bool,
    phase: Phase,
    /// What is asked, and later the answer.
    record: Record,
    mask: u64,
    timeout_ms: u32,
}

/// A MAD to send.
pub(super) struct Question {
    pub(super) id: u32,
    pub(super) kind: (Method, u16),
    pub(super) record: Record,
    pub(super) mask: u64,
    pub(super) timeout_ms: u32,
}

pub(super) enum Step {
    Ask(Question),
    Resolved(Arc<dyn PathHandler>, Result<PathRecord>),
    Changed(Arc<dyn MemberHandler>, Result<MemberRecord>),
    /// An entry has gone, which may let another proceed.
    Again,
}

impl Request {
    pub(super) fn new(owner: Owner, record: Record, mask: u64, timeout_ms: u32) -> Self {
        Self {
            id: 0,
            owner,
            is_for_users: false,
            phase: Phase::Waiting,
            record,
            mask,
            timeout_ms,
        }
    }

    fn is_sent(&self) -> bool {
        matches!(self.phase, Phase::Sent | Phase::Leaving)
    }

    fn group(&self) -> Option<Gid> {
        let group = self.record.first_chunk().copied().map(Gid);
        group.filter(|_| matches!(self.owner, Owner::Member { .. }))
    }

    /// A repeated leave could undo a later join. So of the requests that share a bit, as those for
    /// one group do, only one is sent at a time.
    fn lane(&self) -> u32 {
        self.group().map_or(0, |Gid([.., last])| 1 << (last % 32))
    }

    fn ask(&mut self, phase: Phase, kind: (Method, u16)) -> Step {
        self.phase = phase;
        Step::Ask(Question {
            id: self.id,
            kind,
            record: self.record,
            mask: self.mask,
            timeout_ms: self.timeout_ms,
        })
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// The oldest first.
    list: KVec<KBox<Request>>,
    last_id: u32,
    is_closed: bool,
}

impl Requests {
    pub(super) fn add(
        &mut self,
        mut request: KBox<Request>,
        is_for_users: bool,
    ) -> Result<u32, (Error, KBox<Request>)> {
        if self.is_closed {
            return Err((ENODEV, request));
        }
        let limit = if is_for_users {
            MAX_USER_REQUESTS
        } else {
            MAX_REQUESTS
        };
        if self.list.len() >= limit || self.list.reserve(1, GFP_ATOMIC | __GFP_NOWARN).is_err() {
            return Err((ENOBUFS, request));
        }
        loop {
            self.last_id = (self.last_id % MAX_ID).wrapping_add(1);
            if self.get(self.last_id).is_none() {
                break;
            }
        }
        (request.id, request.is_for_users) = (self.last_id, is_for_users);
        (self.list.push_within_capacity(request)).map_err(|full| (ENOBUFS, full.0))?;
        Ok(self.last_id)
    }

    fn get(&mut self, id: u32) -> Option<&mut KBox<Request>> {
        self.list.iter_mut().find(|request| request.id == id)
    }

    pub(super) fn answer(&mut self, id: u32, answer: Result<Record>) {
        match self.get(id) {
            Some(request) if request.phase == Phase::Sent => {
                request.record = answer.unwrap_or(request.record);
                request.phase = Phase::Ended(answer.map(drop));
            }
            Some(request) if request.phase == Phase::Leaving => request.phase = Phase::Out,
            _ => {}
        }
    }

    pub(super) fn cancel(&mut self, id: u32) {
        if let Some(request) = self.get(id).filter(|request| request.group().is_none()) {
            request.phase = Phase::Ended(Err(EINTR));
        }
    }

    pub(super) fn leave(&mut self, id: u32) -> Option<Arc<dyn MemberHandler>> {
        match &mut self.get(id)?.owner {
            Owner::Member { handler, .. } => handler.take(),
            Owner::Path(_) => None,
        }
    }

    pub(super) fn group(&self, group: Gid) -> Option<MemberRecord> {
        let mut joined = self
            .list
            .iter()
            .filter(|request| request.phase == Phase::Joined);
        let found = joined.find(|request| request.group() == Some(group))?;
        Some(found.record.into())
    }

    pub(super) fn reset_memberships(&mut self) {
        for request in self
            .list
            .iter_mut()
            .filter(|request| request.phase == Phase::Joined)
        {
            request.phase = Phase::Ended(Err(ENETRESET));
        }
    }

    /// Fails all that there is, and takes no more.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        for request in self
            .list
            .iter_mut()
            .filter(|request| request.phase != Phase::Out)
        {
            request.phase = Phase::Ended(Err(ENODEV));
        }
    }

    pub(super) fn next_step(&mut self) -> Option<Step> {
        let sent = || self.list.iter().filter(|request| request.is_sent());
        let busy = sent().fold(0, |lanes, request| lanes | request.lane());
        let count = sent().count();
        [(false, MAX_SENT), (true, MAX_USER_SENT)]
            .into_iter()
            .find_map(|(is_for_users, most)| {
                (0..self.list.len()).find_map(|index| {
                    let is_its_turn = self.list.get(index)?.is_for_users == is_for_users;
                    is_its_turn.then(|| self.step(index, count < most, busy))?
                })
            })
    }

    fn step(&mut self, index: usize, has_room: bool, busy: u32) -> Option<Step> {
        let request = &mut **self.list.get_mut(index)?;
        let can_ask = has_room && busy & request.lane() == 0;
        let step = match (&request.owner, request.phase) {
            (Owner::Path(_), Phase::Waiting) if can_ask => {
                return Some(request.ask(Phase::Sent, (Method::GET, PathRecord::ATTRIBUTE)))
            }
            (Owner::Path(handler), Phase::Ended(outcome)) => {
                Step::Resolved(handler.clone(), outcome.map(|()| request.record.into()))
            }
            (
                Owner::Member {
                    handler: Some(_), ..
                },
                Phase::Waiting,
            ) if can_ask => {
                return Some(request.ask(Phase::Sent, (Method::SET, MemberRecord::ATTRIBUTE)))
            }
            (
                Owner::Member {
                    handler: Some(handler),
                    ..
                },
                Phase::Ended(outcome),
            ) => {
                request.phase = outcome.map_or(Phase::Out, |()| Phase::Joined);
                return Some(Step::Changed(
                    handler.clone(),
                    outcome.map(|()| request.record.into()),
                ));
            }
            (
                &Owner::Member {
                    handler: None,
                    join_state,
                },
                Phase::Joined | Phase::Ended(Ok(())),
            ) => return can_ask.then(|| self.give_up(index, join_state))?,
            (
                Owner::Member { handler: None, .. },
                Phase::Waiting | Phase::Ended(_) | Phase::Out,
            ) => Step::Again,
            _ => return None,
        };
        self.list.remove(index).ok().map(|_| step)
    }

    /// Ends those states of a member that has left which no other member has.
    fn give_up(&mut self, index: usize, join_state: u8) -> Option<Step> {
        let group = self.list.get(index)?.group();
        let held = |request: &KBox<Request>| match (&request.owner, request.phase) {
            (
                &Owner::Member {
                    handler: Some(_),
                    join_state,
                },
                Phase::Joined | Phase::Ended(Ok(())),
            ) if request.group() == group => join_state,
            _ => 0,
        };
        let join_state = self
            .list
            .iter()
            .fold(join_state, |left, other| left & !held(other));
        let request = self.list.get_mut(index)?;
        if join_state == 0 {
            request.phase = Phase::Out;
            return Some(Step::Again);
        }
        let record = MemberRecord {
            join_state,
            ..request.record.into()
        };
        (request.record, request.mask) = ((&record).into(), MemberRecord::MEMBERSHIP);
        Some(request.ask(Phase::Leaving, (Method::DELETE, MemberRecord::ATTRIBUTE)))
    }
}
