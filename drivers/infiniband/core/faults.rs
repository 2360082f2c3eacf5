// SPDX-License-Identifier: GPL-2.0

//! Fault injection: the rules of `rrdma fault`, for all devices.
//!
//! Each place where a fault can happen asks [`any`], and only then for a rule that strikes. The fault
//! then takes the way of a real one.

pub use crate::types::Fault;

use crate::reasons::{refuse, Event, Verb, VerbResult, Why};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rrdma_abstractions::{
    new_spinlock_bh,
    process::ProcessId,
    sync::{Publication, Published, SpinLockBh},
};
use rrdma_wire::Qpn;

/// Each occasion tries all of them, maybe in a softirq.
pub(crate) const MAX_RULES: usize = 64;

static RULES: Published<Rules> = Published::new();
static ARMED: Atomic<bool> = Atomic::new(false);

/// Whether any rule can still strike. This is all that faults cost while none can.
#[inline(always)]
pub fn any() -> bool {
    ARMED.load(Relaxed)
}

/// When a fault happens.
#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) id: u32,
    pub(crate) device: u32,
    pub(crate) fault: Fault,
    /// What a verb fails with.
    pub(crate) errno: Error,
    pub(crate) process: Option<ProcessId>,
    pub(crate) qp: Option<Qpn>,
    /// It lets `after` occasions pass, and then strikes at every `every`th, `times` times or, with 0,
    /// for ever.
    pub(crate) after: u32,
    pub(crate) every: u32,
    pub(crate) times: u32,
    pub(crate) struck: u64,
    occasions: u64,
    /// Whether it stands for a setting.
    is_setting: bool,
}

impl Rule {
    /// One that strikes once, at the first occasion.
    pub(crate) fn new(device: u32, fault: Fault) -> Self {
        Self {
            id: 0,
            device,
            fault,
            errno: ENOMEM,
            process: None,
            qp: None,
            after: 0,
            every: 1,
            times: 1,
            struck: 0,
            occasions: 0,
            is_setting: false,
        }
    }

    fn is_armed(&self) -> bool {
        self.times == 0 || self.struck < self.times.into()
    }

    fn is_for(&self, at: &Occasion<'_>) -> bool {
        // A rule for a program's work would otherwise strike at its CM messages.
        let is_spared = matches!(self.fault, Fault::Complete(_) | Fault::Event(_))
            && at.qp.is_some_and(|qp| qp.get() <= 1)
            && !(self.is_setting || self.qp.is_some());
        self.device == at.device
            && !is_spared
            && (self.process.is_none() || self.process.as_ref() == at.process)
            && (self.qp.is_none() || self.qp == at.qp)
    }

    /// Counts an occasion, and returns whether it is one to strike at.
    fn is_due(&mut self) -> bool {
        self.occasions = self.occasions.wrapping_add(1);
        let since = self.occasions.saturating_sub(self.after.into());
        since != 0 && since.checked_rem(self.every.into()) == Some(0)
    }
}

/// Where a fault could happen now.
pub(crate) struct Occasion<'a> {
    pub(crate) device: u32,
    pub(crate) process: Option<&'a ProcessId>,
    pub(crate) qp: Option<Qpn>,
}

impl Occasion<'_> {
    /// Counts it for each rule whose fault `fits`, and returns the oldest that strikes.
    fn strike(&self, fits: &dyn Fn(Fault) -> bool) -> Option<(u32, Fault, Error)> {
        Rules::with(|list| {
            let mut found = None;
            for rule in &mut list.rules {
                if rule.is_armed()
                    && fits(rule.fault)
                    && rule.is_for(self)
                    && rule.is_due()
                    && found.is_none()
                {
                    rule.struck = rule.struck.wrapping_add(1);
                    found = Some((rule.id, rule.fault, rule.errno));
                }
            }
            found
        })?
    }

    /// Refuses `verb` if a rule says so.
    #[inline]
    pub(crate) fn check(&self, verb: Verb) -> VerbResult {
        match any().then(|| self.strike(&|fault| fault == Fault::Fail(verb))) {
            Some(Some((rule, _, errno))) => refuse(errno, Why::InjectedRefusal { rule }),
            _ => Ok(()),
        }
    }

    /// Returns the fault that is to happen, of those that `fits`. The transport explains a failed
    /// completion, and this any other.
    #[cold]
    #[inline(never)]
    pub(crate) fn inject(&self, fits: &dyn Fn(Fault) -> bool) -> Option<Fault> {
        let (rule, fault, _) = self.strike(fits)?;
        let why = match fault {
            Fault::Fail(_) | Fault::Complete(_) => return Some(fault),
            Fault::Event(_) => Why::InjectedEvent { rule },
            Fault::DropCm(_) | Fault::DropOpcode(_) | Fault::DropAny | Fault::DropSent => {
                Why::InjectedDrop { rule }
            }
        };
        Event {
            qp: self.qp,
            ..Event::new(self.process, Some(self.device), why)
        }
        .record();
        Some(fault)
    }
}

struct List {
    /// By ID. It has room for all from the start.
    rules: KVec<Rule>,
    last_id: u32,
}

#[pin_data]
pub(crate) struct Rules {
    #[pin]
    list: SpinLockBh<List>,
}

impl Rules {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let list = List {
            rules: KVec::with_capacity(MAX_RULES, GFP_KERNEL)?,
            last_id: 0,
        };
        let rules = pin_init!(Self { list <- new_spinlock_bh!(list) });
        RULES.publish(Arc::pin_init(rules, GFP_KERNEL)?)
    }

    fn with<R>(change: impl FnOnce(&mut List) -> R) -> Option<R> {
        let rules = RULES.get()?;
        let mut list = rules.list.lock();
        let result = change(&mut list);
        ARMED.store(list.rules.iter().any(Rule::is_armed), Relaxed);
        Some(result)
    }

    /// `ENOSPC` if there are too many. The caller keeps the device from being removed meanwhile.
    pub(crate) fn add(mut rule: Rule) -> Result {
        let added = Self::with(|list| {
            rule.id = list
                .last_id
                .checked_add(1)
                .filter(|_| list.rules.len() < MAX_RULES)?;
            list.last_id = rule.id;
            list.rules.push_within_capacity(rule).ok()
        });
        added.flatten().ok_or(ENOSPC)
    }

    /// Replaces the rule that a [`Setting::every`](crate::types::Setting::every) stands for.
    pub(crate) fn set_every(device: u32, fault: Fault, every: u32) -> Result {
        Self::with(|list| {
            list.rules
                .retain(|old| !(old.is_setting && old.device == device && old.fault == fault))
        });
        match every {
            0 => Ok(()),
            _ => Self::add(Rule {
                every,
                times: 0,
                is_setting: true,
                ..Rule::new(device, fault)
            }),
        }
    }

    pub(crate) fn clear(device: u32) {
        Self::with(|list| list.rules.retain(|rule| rule.device != device));
    }

    /// The first rule whose ID is above `after`.
    pub(crate) fn next(after: u32) -> Option<Rule> {
        Self::with(|list| list.rules.iter().find(|rule| rule.id > after).cloned())?
    }
}
