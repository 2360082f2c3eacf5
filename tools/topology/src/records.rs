// SPDX-License-Identifier: GPL-2.0

//! Gathering the lines of a file into a record for each node.

use std::io::BufRead;

use rrdma_subnet::MAX_TOTAL_PORTS;

use crate::cursor::number;
use crate::error::{quote, too_many_lids, Checked};
use crate::lines::Lines;
use crate::plan::{Kind, MAX_LIDS};
use crate::rate::Rate;
use crate::syntax::{self, Header, Line, Port, Setting};
use crate::{Error, Node};

/// Nodes and ports have limits of their own. These are for all other lines, so that no file is read
/// for ever. The largest subnet's dump has a quarter of the lines, and a tenth of the bytes.
const MAX_OTHER_LINES: usize = 1 << 20;
const MAX_OTHER_BYTES: usize = 64 << 20;

pub(crate) struct Record {
    pub(crate) line: usize,
    /// Its ports have no GUIDs yet, and its system's is 0 unless the file gives one.
    pub(crate) node: Node,
    /// The line that gives the node's GUID. Without one, the GUID is only a preference.
    pub(crate) guid_line: Option<usize>,
    /// The rate of the ports that give none.
    pub(crate) rate: Rate,
    /// Each port that is listed, and its line.
    pub(crate) ports: Vec<(usize, Port)>,
}

/// The GUIDs for one kind of node. They count up as in ibsim, so a file gives the same ones in both.
struct Guids {
    base: u64,
    next: u64,
    /// The line that set `next`, until a node has used it.
    line: Option<usize>,
}

struct Reader {
    records: Vec<Record>,
    /// Those of adapters, switches and routers.
    guids: [Guids; 3],
    vendor_id: u32,
    device_id: u16,
    system_guid: u64,
    rate: Rate,
    /// Whether the last record's ports may follow. The settings of the next node end it.
    is_in_record: bool,
    /// The LIDs that are known to be needed. A cable that only a switch lists adds one later.
    lids: u32,
    ports: u32,
}

pub(crate) fn read(file: impl BufRead) -> Result<Vec<Record>, Error> {
    let (mut lines, mut reader) = (Lines::new(file), Reader::new());
    let (mut other_lines, mut other_bytes) = (0, 0);
    while let Some((number, text)) = lines.next()? {
        let at = |cause| Error::at(number, cause);
        let line = syntax::parse(text).map_err(at)?;
        if matches!(line, Line::Nothing | Line::Setting(_)) {
            other_lines += 1;
            other_bytes += text.len();
        }
        if other_lines > MAX_OTHER_LINES || other_bytes > MAX_OTHER_BYTES {
            return Err(at("the file is far longer than any subnet needs".into()));
        }
        reader.take(number, line).map_err(at)?;
    }
    if reader.records.is_empty() {
        return Err(Error::of_file("the file has no nodes"));
    }
    Ok(reader.records)
}

impl Reader {
    fn new() -> Self {
        Self {
            records: Vec::new(),
            guids: [0x10_0000, 0x20_0000, 0x30_0000].map(|base| Guids {
                base,
                next: base,
                line: None,
            }),
            vendor_id: 0,
            device_id: 0,
            system_guid: 0,
            rate: Rate::default(),
            is_in_record: false,
            lids: 0,
            ports: 0,
        }
    }

    fn take(&mut self, number: usize, line: Line<'_>) -> Checked<()> {
        match line {
            Line::Nothing => {}
            Line::Setting(setting) => self.set(number, setting)?,
            Line::Node(header) => self.add_node(number, &header),
            Line::Port(port) => self.add_port(number, port)?,
        }
        if self.lids > MAX_LIDS {
            return Err(too_many_lids());
        }
        if self.ports > MAX_TOTAL_PORTS {
            return Err(format!(
                "the nodes have more than {MAX_TOTAL_PORTS} ports in all"
            ));
        }
        if self.records.len() > MAX_LIDS as usize {
            return Err(format!(
                "a subnet has only {MAX_LIDS} LIDs, and the file has more nodes than that"
            ));
        }
        Ok(())
    }

    fn guids(&mut self, kind: Kind) -> &mut Guids {
        &mut self.guids[kind as usize - 1]
    }

    fn set(&mut self, line: usize, setting: Setting) -> Checked<()> {
        self.is_in_record = false;
        match setting {
            Setting::VendorId(id) => self.vendor_id = id,
            Setting::DeviceId(id) => self.device_id = id,
            Setting::SystemGuid(guid) => self.system_guid = guid,
            Setting::Rate(rate) => self.rate = rate.or(self.rate),
            Setting::Guid(kind, guid) => {
                *self.guids(kind) = Guids {
                    base: guid,
                    next: guid,
                    line: Some(line),
                }
            }
            Setting::GuidOffset(kind, offset) => {
                let guids = self.guids(kind);
                let next = guids.base.checked_add(offset);
                guids.next = next.ok_or("the GUID would have more than 64 bits")?;
                guids.line = Some(line);
            }
        }
        Ok(())
    }

    fn add_node(&mut self, line: usize, header: &Header<'_>) {
        let is_switch = header.kind == Kind::Switch;
        let guids = self.guids(header.kind);
        let (guid, guid_line) = match (guids.line.take(), guid_in_id(header.id)) {
            (None, Some(guid)) => (guid, Some(line)),
            (guid_line, _) => (guids.next, guid_line),
        };
        let port_guids = if is_switch { 0 } else { header.ports };
        guids.next = guids.next.wrapping_add(1 + u64::from(port_guids));

        let node = Node {
            kind: header.kind,
            ports: header.ports,
            guid,
            // As in ibsim, these two apply to one node, and the device ID to all that follow.
            system_guid: std::mem::take(&mut self.system_guid),
            vendor_id: std::mem::take(&mut self.vendor_id),
            device_id: self.device_id,
            is_enhanced: header.is_enhanced,
            id: header.id.into(),
            description: header.description.unwrap_or(header.id).into(),
            port_guids: vec![0; port_guids.into()],
        };
        self.records.push(Record {
            line,
            node,
            guid_line,
            rate: self.rate,
            ports: Vec::new(),
        });
        self.is_in_record = true;
        self.lids += u32::from(is_switch);
        self.ports += u32::from(header.ports) + u32::from(is_switch);
    }

    fn add_port(&mut self, line: usize, port: Port) -> Checked<()> {
        let record = self.records.last_mut().filter(|_| self.is_in_record);
        let record =
            record.ok_or("a port must follow the Switch, Ca, Hca or Rt line of its node")?;
        let number = port.near.port;
        record.check_port(number)?;
        if let Some((first, _)) = record.ports.iter().find(|(_, it)| it.near.port == number) {
            let port = record.port_name(number);
            return Err(format!("{port} is listed twice, first on line {first}"));
        }
        self.lids += u32::from(record.node.kind != Kind::Switch);
        record.ports.push((line, port));
        Ok(())
    }
}

impl Record {
    pub(crate) fn check_port(&self, port: u8) -> Checked<()> {
        if port > self.node.ports {
            let (id, ports, line) = (quote(&self.node.id), self.node.ports, self.line);
            return Err(format!(
                "{id} has no port {port}; line {line} gives it {ports}"
            ));
        }
        Ok(())
    }

    pub(crate) fn port_name(&self, port: u8) -> String {
        format!("{}[{port}]", quote(&self.node.id))
    }
}

/// Returns the GUID in an ID such as `S-0002c90200400000`.
fn guid_in_id(id: &[u8]) -> Option<u64> {
    match id {
        [b'S' | b'H' | b'R' | b's' | b'h' | b'r', b'-', digits @ ..] if digits.len() == 16 => {
            number(digits, 16).filter(|&guid| guid != 0)
        }
        _ => None,
    }
}
