// SPDX-License-Identifier: GPL-2.0

//! A port's named counters: the driver's, and then those that the core's clients add.

use super::{Device, Port};
use crate::provider::CounterKind;
use kernel::{prelude::*, str::CString, sync::Arc};
use rrdma_mgmt::pma::Snapshot;

/// The counters that a client keeps for each port of a device.
pub(crate) trait CounterSource: Send + Sync {
    /// What their names start with.
    fn prefix(&self) -> &str;

    /// The name of the one with this index. `None` beyond the last.
    fn name(&self, index: usize) -> Option<&str>;

    fn read(&self, port: u8, index: usize) -> u64;
}

fn names(source: &dyn CounterSource) -> impl Iterator<Item = &str> {
    (0..usize::MAX).map_while(|index| source.name(index))
}

impl Device {
    /// Shows more counters, after the others and until the device is removed. So an index keeps
    /// its meaning.
    pub(crate) fn add_counters(&self, source: Arc<dyn CounterSource>) -> Result {
        Ok(self.counter_sources.lock().push(source, GFP_KERNEL)?)
    }

    /// No lock is held between two of them.
    fn counter_sources(&self) -> impl Iterator<Item = Arc<dyn CounterSource>> + '_ {
        (0..usize::MAX).map_while(|index| self.counter_sources.lock().get(index).cloned())
    }

    /// Visits the name, the index and the kind of each of a port's counters.
    pub(crate) fn for_each_counter(
        &self,
        port: u8,
        mut visit: impl FnMut(&CStr, usize, CounterKind) -> Result,
    ) -> Result {
        let (provider, mut indices) = (self.provider()?, 0..usize::MAX);
        for (name, index) in provider.counter_names().iter().zip(&mut indices) {
            visit(name, index, provider.counter_kind(port, index))?;
        }
        for source in self.counter_sources() {
            for (name, index) in names(&*source).zip(&mut indices) {
                let name = CString::try_from_fmt(fmt!("{}_{name}", source.prefix()))?;
                visit(&name, index, CounterKind::Port)?;
            }
        }
        Ok(())
    }

    pub(crate) fn counter(&self, port: u8, index: usize) -> Result<u64> {
        let provider = self.provider()?;
        let Some(mut index) = index.checked_sub(provider.counter_names().len()) else {
            return Ok(provider.counter(port, index));
        };
        for source in self.counter_sources() {
            match index.checked_sub(names(&*source).count()) {
                Some(rest) => index = rest,
                None => return Ok(source.read(port, index)),
            }
        }
        Err(EINVAL)
    }

    /// How many counters a group of a port's QPs needs: none if the driver does not count by QP.
    pub(crate) fn qp_counters(&self, port: u8) -> Result<usize> {
        let provider = self.provider()?;
        let len = provider.counter_names().len();
        let by_qp = (0..len).any(|index| provider.counter_kind(port, index) == CounterKind::Qp);
        Ok(if by_qp { len } else { 0 })
    }

    /// The counters that InfiniBand defines.
    pub(crate) fn port_counters(&self, port: &Port) -> Result<Snapshot> {
        let traffic = self.provider()?.port_counters(port.number());
        Ok(Snapshot {
            sent_packets: traffic.sent_packets,
            sent_bytes: traffic.sent_bytes,
            received_packets: traffic.received_packets,
            received_bytes: traffic.received_bytes,
            send_discards: traffic.send_discards,
            receive_errors: traffic.receive_errors,
            link_downs: port.link_downs(),
        })
    }
}
