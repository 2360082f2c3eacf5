// SPDX-License-Identifier: GPL-2.0

//! Agents, and which MADs go to which.

use rrdma_wire::mad::{Class, Header, Mad, Method, Oui};

use crate::limits::MAX_AGENTS;
use crate::storage::take;
use crate::{List, Qp, Storage, Types};

// Linux sets both bounds, and programs may depend on what it refuses.
const LAST_CLASS: u8 = 0x4f;
const LAST_CLASS_VERSION: u8 = 0x82;

/// An agent of one engine. It is also the upper half of the TIDs of the agent's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentId(u32);

impl AgentId {
    /// Returns the TID that a request goes out with, if it was written with `tid`.
    #[inline]
    pub fn tid(self, tid: u64) -> u64 {
        (u64::from(self.0) << 32) | (tid & u64::from(u32::MAX))
    }
}

/// A set of methods: method `n` is bit `n % 64` of word `n / 64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Methods(pub [u64; 2]);

impl Methods {
    /// Returns the set of `methods`, whose response bits are ignored.
    pub fn of(methods: &[Method]) -> Self {
        let [mut low, mut high] = [0, 0];
        for method in methods {
            let word = if method.0 & 64 == 0 {
                &mut low
            } else {
                &mut high
            };
            *word |= 1 << (method.0 & 63);
        }
        Self([low, high])
    }

    fn overlaps(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(a, b)| a & b != 0)
    }
}

/// The requests that an agent receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MadRegistration {
    /// Their class.
    pub class: Class,
    /// Their class version.
    pub class_version: u8,
    /// Their methods. A client has none.
    pub methods: Methods,
    /// Their vendor, which is ignored unless the class has an OUI.
    pub oui: Oui,
}

impl MadRegistration {
    fn overlaps(&self, other: &Self) -> bool {
        self.class == other.class
            && self.class_version == other.class_version
            && (!self.class.has_oui() || self.oui == other.oui)
            && self.methods.overlaps(other.methods)
    }

    fn check(&self, qp: Qp, rmpp: Rmpp) -> Result<(), RegisterError> {
        if !matches!(self.class, Class(1..=LAST_CLASS) | Class::SUBNET_DIRECTED) {
            Err(RegisterError::BadClass)
        } else if self.class_version > LAST_CLASS_VERSION {
            Err(RegisterError::BadClassVersion)
        } else if self.class.has_oui() && self.oui == Oui::default() {
            Err(RegisterError::MissingOui)
        } else if rmpp != Rmpp::None && !self.class.has_rmpp() {
            Err(RegisterError::NoRmpp)
        } else if !qp.carries(self.class) {
            Err(RegisterError::WrongQp)
        } else {
            Ok(())
        }
    }
}

/// Who runs RMPP for an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rmpp {
    /// Nobody. As in Linux, RMPP packets that do arrive are passed on raw.
    None,
    /// The engine: the agent sends and receives whole messages.
    Kernel,
    /// The agent: it sends and receives segments, ACKs and the rest.
    User,
}

/// Why an agent was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterError {
    /// The class is reserved.
    BadClass,
    /// The class version is out of range.
    BadClassVersion,
    /// The class needs an OUI, and it is zero.
    MissingOui,
    /// The class has no RMPP, or the agent would run RMPP itself with no class.
    NoRmpp,
    /// The class belongs to the other QP.
    WrongQp,
    /// Another agent has claimed one of the methods.
    MethodInUse,
    /// There are [`MAX_AGENTS`] already.
    TooManyAgents,
    /// An allocation failed.
    NoMemory,
}

pub(crate) struct Agent<V> {
    pub(crate) id: AgentId,
    pub(crate) rmpp: Rmpp,
    pub(crate) value: V,
    claim: Option<MadRegistration>,
}

/// The agents of one QP.
pub(crate) struct Agents<T: Types> {
    list: <T::Storage as Storage>::List<Agent<T::Agent>>,
    last_id: u32,
}

impl<T: Types> Agents<T> {
    pub(crate) fn new() -> Self {
        Self {
            list: Default::default(),
            last_id: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T::Agent> {
        self.list.iter().map(|agent| &agent.value)
    }

    pub(crate) fn add(
        &mut self,
        qp: Qp,
        claim: Option<MadRegistration>,
        rmpp: Rmpp,
        value: T::Agent,
    ) -> Result<AgentId, RegisterError> {
        if let Some(claim) = &claim {
            claim.check(qp, rmpp)?;
            if self.registered_for(claim).is_some() {
                return Err(RegisterError::MethodInUse);
            }
        } else if rmpp == Rmpp::User {
            return Err(RegisterError::NoRmpp);
        }
        if self.list.len() >= MAX_AGENTS {
            return Err(RegisterError::TooManyAgents);
        }
        let id = self.unused_id();
        let agent = Agent {
            id,
            rmpp,
            value,
            claim,
        };
        self.list.push(agent).map_err(|_| RegisterError::NoMemory)?;
        Ok(id)
    }

    /// IDs go round, so that a late response does not reach an agent's successor.
    fn unused_id(&mut self) -> AgentId {
        loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if self.get(AgentId(self.last_id)).is_none() {
                return AgentId(self.last_id);
            }
        }
    }

    pub(crate) fn remove(&mut self, id: AgentId) -> Option<T::Agent> {
        let index = self.list.iter().position(|agent| agent.id == id)?;
        take(&mut self.list, index).map(|agent| agent.value)
    }

    pub(crate) fn get(&self, id: AgentId) -> Option<&Agent<T::Agent>> {
        self.list.iter().find(|agent| agent.id == id)
    }

    /// Returns the agent that a MAD is for: by its TID if it is a response, or else by claim.
    pub(crate) fn recipient(&self, header: &Header, mad: &Mad) -> Option<&Agent<T::Agent>> {
        if header.is_response() {
            return self.get(AgentId((header.tid >> 32) as u32));
        }
        self.registered_for(&MadRegistration {
            class: header.class,
            class_version: header.class_version,
            methods: Methods::of(&[header.method]),
            oui: Oui::parse(mad).ok()?,
        })
    }

    fn registered_for(&self, wanted: &MadRegistration) -> Option<&Agent<T::Agent>> {
        let overlaps = |claim: &MadRegistration| claim.overlaps(wanted);
        let mut agents = self.list.iter();
        agents.find(|agent| agent.claim.as_ref().is_some_and(overlaps))
    }
}
