// SPDX-License-Identifier: GPL-2.0

//! The MAD layer as a client: it runs QP0 and QP1 on each port of each device.

use super::{
    counters::{self, Statistics},
    qp_task::QpTask,
    thread::Thread,
    Qp,
};
use crate::{
    device::{CounterSource, Device},
    registry::{Client, ClientRegistration},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    deferred::Deferred,
    sync::{Publication, Published},
};

static CLIENT: Published<ClientRegistration<MadClient>> = Published::new();

/// Keeps the MAD layer running.
pub(crate) struct Service {
    _client: Publication<ClientRegistration<MadClient>>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let client = Arc::new(MadClient(Thread::new()?), GFP_KERNEL)?;
        let registration = Arc::new(ClientRegistration::new(client)?, GFP_KERNEL)?;
        Ok(Self {
            _client: CLIENT.publish(registration)?,
        })
    }
}

/// Finds who runs a management QP. `EIO` once the device has gone, and `EDEADLK` for a snooper.
pub(super) fn task(device: &Device, port: u8, qp: Qp) -> Result<Arc<Deferred<QpTask>>> {
    let registration = CLIENT.get().ok_or(ENODEV)?;
    registration.client().0.callbacks.check_may_sleep()?;
    let ports = registration.data(device).ok_or(EIO)?;
    let port = ports.get(port).ok_or(EINVAL)?;
    Ok(match qp {
        Qp::Smi => port.smi.clone(),
        Qp::Gsi => port.gsi.clone(),
    })
}

struct MadPort {
    smi: Arc<Deferred<QpTask>>,
    gsi: Arc<Deferred<QpTask>>,
    statistics: Arc<Statistics>,
}

/// In the order of the device's.
struct MadPorts(KVec<MadPort>);

impl MadPorts {
    fn get(&self, port: u8) -> Option<&MadPort> {
        self.0.get(usize::from(port).checked_sub(1)?)
    }

    fn tasks(&self) -> impl Iterator<Item = &Arc<Deferred<QpTask>>> {
        self.0.iter().flat_map(|port| [&port.smi, &port.gsi])
    }

    /// Destroys the queue pairs and drops every agent's handler.
    fn stop(&self) {
        self.tasks().for_each(|task| task.stop());
    }
}

impl CounterSource for MadPorts {
    fn prefix(&self) -> &str {
        "mad"
    }

    fn name(&self, index: usize) -> Option<&str> {
        counters::names().nth(index)
    }

    fn read(&self, port: u8, index: usize) -> u64 {
        self.get(port).map_or(0, |port| port.statistics.get(index))
    }
}

/// All completions, of all devices, are handled on its thread.
struct MadClient(Thread);

impl Client for MadClient {
    type Data = Arc<MadPorts>;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Self::Data>> {
        let mut ports = KVec::new();
        for port in device.ports() {
            let statistics = Arc::new(Statistics::new()?, GFP_KERNEL)?;
            let port = MadPort {
                smi: QpTask::new(Qp::Smi, port, &statistics, &self.0)?,
                gsi: QpTask::new(Qp::Gsi, port, &statistics, &self.0)?,
                statistics,
            };
            ports.push(port, GFP_KERNEL)?;
        }
        let ports = Arc::new(MadPorts(ports), GFP_KERNEL)?;
        device.add_counters(ports.clone())?;
        let started = ports
            .tasks()
            .try_for_each(|task| QpTask::start(task, device));
        started.inspect_err(|_| ports.stop())?;
        Ok(Some(ports))
    }

    fn remove(&self, _: &Device, ports: Self::Data) {
        ports.stop();
    }
}
