// SPDX-License-Identifier: GPL-2.0

//! The counters of `rdma statistic qp`: a copy of the driver's, for a group of queue pairs.
//!
//! A QP is in one group at most, and a group ends with its last QP. Whatever a group counts, its
//! port counts too.

use super::QpRecord;
use crate::types::{Owner, QpCounters, QpType};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNode, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::netlink::Refusal;

/// What the QPs that a port groups by itself have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rule {
    pub(crate) by_type: bool,
    pub(crate) by_process: bool,
    /// Whether its groups show the optional counters.
    pub(crate) with_optional: bool,
}

pub(crate) struct Group {
    pub(crate) port: u8,
    /// `None` if an administrator made it.
    pub(crate) rule: Option<Rule>,
    /// These two are its first QP's.
    pub(crate) kind: QpType,
    pub(crate) owner: Owner,
    pub(crate) counters: Arc<QpCounters>,
    /// By QP number.
    pub(crate) members: RBTree<u32, ()>,
}

impl Group {
    fn suits(&self, qp: &QpRecord, port: u8, rule: Rule) -> bool {
        let same_process = match (&self.owner, &qp.made_from.pd.owner) {
            (Owner::User { process: one, .. }, Owner::User { process, .. }) => **one == **process,
            _ => false,
        };
        (self.port, self.rule) == (port, Some(rule))
            && (!rule.by_type || self.kind == qp.made_from.kind)
            && (!rule.by_process || same_process)
    }
}

/// A device's groups.
#[derive(Default)]
pub(crate) struct QpGroups {
    /// By port.
    rules: RBTree<u8, Rule>,
    pub(crate) groups: RBTree<u32, Group>,
    /// The group of each QP number that has one.
    bound: RBTree<u32, u32>,
    last_id: u32,
}

impl QpGroups {
    pub(crate) fn rule(&self, port: u8) -> Option<Rule> {
        self.rules.get(&port).copied()
    }

    pub(crate) fn has_any(&self, port: u8) -> bool {
        self.groups.values().any(|group| group.port == port)
    }

    /// Starts or stops grouping a port's new QPs. Those that are in groups stay there.
    pub(crate) fn set_rule(&mut self, port: u8, rule: Option<Rule>) -> Result<(), Refusal> {
        match rule {
            None => drop(self.rules.remove(&port)),
            Some(_) if rule == self.rule(port) => {}
            Some(_) if self.has_any(port) => {
                return Err(Refusal::new(EBUSY, fmt!("a QP of the port is bound")));
            }
            Some(rule) => drop(self.rules.try_create_and_insert(port, rule, GFP_KERNEL)?),
        }
        Ok(())
    }

    /// Applies the port's rule to a process's QP that has just been given that port. The driver
    /// has `len` counters.
    pub(crate) fn admit(&mut self, qp: &QpRecord, port: u8, len: usize) -> Result {
        let is_user = matches!(qp.made_from.pd.owner, Owner::User { .. });
        let is_free = self.bound.get(&qp.number.get()).is_none();
        let Some(rule) = self.rule(port).filter(|_| is_user && is_free) else {
            return Ok(());
        };
        let mut groups = self.groups.iter();
        match groups.find_map(|(&id, group)| group.suits(qp, port, rule).then_some(id)) {
            Some(id) => self.join(qp, id),
            None => self.found(qp, port, len).map(drop),
        }
    }

    /// Puts a QP into a group, or else into a new one. Returns the group's number.
    pub(crate) fn bind(
        &mut self,
        qp: &QpRecord,
        port: u8,
        id: Option<u32>,
        len: usize,
    ) -> Result<u32, Refusal> {
        self.check_manual(port)?;
        if self.bound.get(&qp.number.get()).is_some() {
            return Err(Refusal::new(EBUSY, fmt!("the QP is bound already")));
        }
        let Some(id) = id else {
            return Ok(self.found(qp, port, len)?);
        };
        if self.groups.get(&id).is_none_or(|group| group.port != port) {
            return Err(Refusal::new(ENOENT, fmt!("the port has no counter {id}")));
        }
        self.join(qp, id)?;
        Ok(id)
    }

    pub(crate) fn unbind(&mut self, qp: &QpRecord, port: u8, id: u32) -> Result<(), Refusal> {
        self.check_manual(port)?;
        if self.bound.get(&qp.number.get()) != Some(&id) {
            return Err(Refusal::new(
                EINVAL,
                fmt!("the QP is not bound to counter {id}"),
            ));
        }
        qp.queues()?.count_in(None);
        self.forget(qp);
        Ok(())
    }

    fn check_manual(&self, port: u8) -> Result<(), Refusal> {
        match self.rule(port) {
            None => Ok(()),
            Some(_) => Err(Refusal::new(EINVAL, fmt!("the port is in auto mode"))),
        }
    }

    /// Makes a group of one.
    fn found(&mut self, qp: &QpRecord, port: u8, len: usize) -> Result<u32> {
        let mut ids = Iterator::chain((self.last_id..=u32::MAX).skip(1), 1..=self.last_id);
        let id = ids.find(|id| self.groups.get(id).is_none()).ok_or(ENOMEM)?;
        let group = Group {
            port,
            rule: self.rule(port),
            kind: qp.made_from.kind,
            owner: qp.made_from.pd.owner.clone(),
            counters: QpCounters::new(len)?,
            members: RBTree::new(),
        };
        self.groups
            .try_create_and_insert(id, group, GFP_KERNEL_ACCOUNT)?;
        self.last_id = id;
        self.join(qp, id)
            .inspect_err(|_| drop(self.groups.remove(&id)))?;
        Ok(id)
    }

    fn join(&mut self, qp: &QpRecord, id: u32) -> Result {
        let (number, group) = (qp.number.get(), self.groups.get_mut(&id).ok_or(ENOENT)?);
        let member = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?.into_node(number, ());
        let binding = RBTreeNode::new(number, id, GFP_KERNEL_ACCOUNT)?;
        // This fails for a QP that is being destroyed, which may have been forgotten already.
        qp.queues()?.count_in(Some(group.counters.clone()));
        group.members.insert(member);
        self.bound.insert(binding);
        Ok(())
    }

    /// Takes a QP that counts no more out of its group, if it has one.
    pub(crate) fn forget(&mut self, qp: &QpRecord) {
        let number = qp.number.get();
        let Some(id) = self.bound.remove(&number) else {
            return;
        };
        let is_last = self.groups.get_mut(&id).is_some_and(|group| {
            group.members.remove(&number);
            group.members.is_empty()
        });
        if is_last {
            self.groups.remove(&id);
        }
    }
}
