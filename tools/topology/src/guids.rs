// SPDX-License-Identifier: GPL-2.0

//! Checking the GUIDs that a file gives, and making those that it leaves out.

use std::collections::hash_map::{Entry, HashMap};

use crate::cables::PortGuid;
use crate::error::{quote, Checked};
use crate::plan::{NodeId, PortId};
use crate::records::Record;
use crate::Error;

/// Where the search for a free GUID starts. The bit marks an EUI-64 as locally administered.
const FIRST_SPARE: u64 = 0x0200_0000_0000_0001;

#[derive(Clone, Copy)]
struct Owner {
    /// Port 0 stands for the node itself.
    port: PortId,
    line: usize,
}

struct Owners {
    owners: HashMap<u64, Owner>,
    spare: u64,
}

/// Gives every node, and every port of an adapter or router, a GUID of its own.
pub(crate) fn assign(records: &mut [Record], port_guids: &[PortGuid]) -> Result<(), Error> {
    let mut owners = Owners {
        owners: HashMap::new(),
        spare: FIRST_SPARE,
    };

    // Those of the file come first, so that none that is made can be in their way.
    for (node, record) in (0..).map(NodeId).zip(&*records) {
        if let Some(line) = record.guid_line {
            let port = PortId { node, port: 0 };
            let claimed = owners.claim(records, record.node.guid, Owner { port, line });
            claimed.map_err(|cause| Error::at(line, cause))?;
        }
    }
    for &PortGuid { line, port, guid } in port_guids {
        let set = owners.set_port(records, guid, Owner { port, line });
        set.map_err(|cause| Error::at(line, cause))?;
    }

    for (node, record) in (0..).map(NodeId).zip(records) {
        let line = record.line;
        let owner = |port| Owner {
            port: PortId { node, port },
            line,
        };
        let node = &mut record.node;
        if record.guid_line.is_none() {
            node.guid = owners.make(node.guid, owner(0));
        }
        if node.system_guid == 0 {
            node.system_guid = node.guid;
        }
        for (guid, port) in node.port_guids.iter_mut().zip(1..=u8::MAX) {
            if *guid == 0 {
                *guid = owners.make(node.guid.wrapping_add(port.into()), owner(port));
            }
        }
    }
    Ok(())
}

impl Owners {
    fn claim(&mut self, records: &[Record], guid: u64, owner: Owner) -> Checked<()> {
        let name = |owner: Owner| match (&records[owner.port.node.0 as usize], owner.port.port) {
            (record, 0) => quote(&record.node.id),
            (record, port) => record.port_name(port),
        };
        if guid == 0 {
            return Err(format!("the GUID of {} is 0", name(owner)));
        }
        match self.owners.insert(guid, owner) {
            // One port may have the GUID of its own node, as those of mlx5 do.
            Some(first) if first.port.node != owner.port.node || first.port.port != 0 => {
                let (line, first, second) = (first.line, name(first), name(owner));
                Err(format!(
                    "{second} has the GUID {guid:#018x}, but so has {first} on line {line}"
                ))
            }
            _ => Ok(()),
        }
    }

    fn set_port(&mut self, records: &mut [Record], guid: u64, owner: Owner) -> Checked<()> {
        let (node, port) = (owner.port.node.0 as usize, owner.port.port);
        let place = usize::from(port) - 1;
        match records[node].node.port_guids[place] {
            0 => self.claim(records, guid, owner)?,
            known if known == guid => {}
            known => {
                let (port, line) = (records[node].port_name(port), self.owners[&known].line);
                return Err(format!(
                    "{port} has the GUID {guid:#018x} here, but {known:#018x} on line {line}"
                ));
            }
        }
        records[node].node.port_guids[place] = guid;
        Ok(())
    }

    /// Takes `preferred` if it is free, and otherwise the next spare GUID that is.
    fn make(&mut self, preferred: u64, owner: Owner) -> u64 {
        let mut guid = preferred;
        loop {
            if let (1.., Entry::Vacant(entry)) = (guid, self.owners.entry(guid)) {
                entry.insert(owner);
                return guid;
            }
            guid = self.spare;
            self.spare += 1;
        }
    }
}
