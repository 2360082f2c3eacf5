// SPDX-License-Identifier: GPL-2.0

//! Turning the ports of the records into cables. A file may list a cable from one end or from both.

use std::collections::HashMap;

use crate::error::{quote, too_many_lids, Checked};
use crate::plan::{Cable, Kind, NodeId, PortId, MAX_LIDS};
use crate::rate::Rate;
use crate::records::Record;
use crate::syntax::Port;
use crate::Error;

pub(crate) struct Wiring {
    pub(crate) cables: Vec<Cable>,
    /// Each mention of the GUID of an adapter's or router's port, in the order of the file.
    pub(crate) port_guids: Vec<PortGuid>,
}

pub(crate) struct PortGuid {
    pub(crate) line: usize,
    pub(crate) port: PortId,
    pub(crate) guid: u64,
}

/// A cable as its first line gives it.
struct Listed {
    line: usize,
    ends: [PortId; 2],
    rates: [Rate; 2],
}

struct Connector<'a> {
    records: &'a [Record],
    ids: HashMap<&'a [u8], NodeId>,
    listed: Vec<Listed>,
    /// The place in `listed` of each port's cable.
    cabled: HashMap<PortId, usize>,
    port_guids: Vec<PortGuid>,
    lids: usize,
}

pub(crate) fn connect(records: &[Record]) -> Result<Wiring, Error> {
    let is_switch = |record: &&Record| record.node.kind == Kind::Switch;
    let mut connector = Connector {
        records,
        ids: index(records)?,
        listed: Vec::new(),
        cabled: HashMap::new(),
        port_guids: Vec::new(),
        lids: records.iter().filter(is_switch).count(),
    };
    for (node, record) in (0..).map(NodeId).zip(records) {
        for (line, port) in &record.ports {
            let added = connector.add(*line, node, port);
            added.map_err(|cause| Error::at(*line, cause))?;
        }
    }
    let cable = |&Listed { ends, rates, .. }| {
        let (width, speed) = Rate::train(rates);
        Cable { ends, width, speed }
    };
    Ok(Wiring {
        cables: connector.listed.iter().map(cable).collect(),
        port_guids: connector.port_guids,
    })
}

fn index(records: &[Record]) -> Result<HashMap<&[u8], NodeId>, Error> {
    let mut ids = HashMap::with_capacity(records.len());
    for (node, record) in (0..).map(NodeId).zip(records) {
        if let Some(NodeId(first)) = ids.insert(&*record.node.id, node) {
            let (id, first) = (quote(&record.node.id), records[first as usize].line);
            let cause = format!("the node on line {first} has the ID {id} too");
            return Err(Error::at(record.line, cause));
        }
    }
    Ok(ids)
}

impl Connector<'_> {
    fn record(&self, node: NodeId) -> &Record {
        &self.records[node.0 as usize]
    }

    fn name(&self, end: PortId) -> String {
        self.record(end.node).port_name(end.port)
    }

    fn has_lid(&self, end: PortId) -> bool {
        self.record(end.node).node.kind != Kind::Switch
    }

    fn add(&mut self, line: usize, node: NodeId, port: &Port) -> Checked<()> {
        let peer = *self.ids.get(&*port.peer).ok_or_else(|| {
            let id = quote(&port.peer);
            format!("the peer {id} has no Switch, Ca, Hca or Rt line")
        })?;
        self.record(peer).check_port(port.far.port)?;
        let ends = [(node, port.near.port), (peer, port.far.port)];
        let [near, far] = ends.map(|(node, port)| PortId { node, port });
        if near == far {
            return Err(format!("{} is cabled to itself", self.name(near)));
        }
        for (port, guid) in [(near, port.near.guid), (far, port.far.guid)] {
            let guid = guid.filter(|_| self.has_lid(port));
            self.port_guids
                .extend(guid.map(|guid| PortGuid { line, port, guid }));
        }

        let rate = port.rate.or(self.record(node).rate);
        match (self.cable_of(near, far)?, self.cable_of(far, near)?) {
            // A port is listed once, so this line is the cable's second end.
            (Some(place), _) => self.listed[place].rates[1] = rate,
            (None, _) => self.add_cable(Listed {
                line,
                ends: [near, far],
                rates: [rate, Rate::default()],
            })?,
        }
        Ok(())
    }

    /// Returns the place of the cable that `end` has already, which must lead to `other`.
    fn cable_of(&self, end: PortId, other: PortId) -> Checked<Option<usize>> {
        let Some(&place) = self.cabled.get(&end) else {
            return Ok(None);
        };
        let Listed { line, ends, .. } = self.listed[place];
        let before = ends[usize::from(ends[0] == end)];
        if before != other {
            let [end, other, before] = [end, other, before].map(|end| self.name(end));
            return Err(format!(
                "{end} is cabled to {other} here, but to {before} on line {line}"
            ));
        }
        Ok(Some(place))
    }

    fn add_cable(&mut self, cable: Listed) -> Checked<()> {
        for end in cable.ends {
            self.cabled.insert(end, self.listed.len());
            self.lids += usize::from(self.has_lid(end));
        }
        self.listed.push(cable);
        if self.lids > MAX_LIDS as usize {
            return Err(too_many_lids());
        }
        Ok(())
    }
}
