// SPDX-License-Identifier: GPL-2.0

//! A record of the snoop stream as a readable line, or as a line of JSON.

use std::fmt;

use super::decode::{self, Common, Decoded};
use crate::abi::{self, Record};
use crate::value::{local_time, Names, Pairs, Style, Value};

/// The values of `enum ibv_wc_status` that a datagram can end with.
pub const COMPLETIONS: Names = &[
    (0, "success"),
    (1, "local-length-error"),
    (2, "local-qp-error"),
    (4, "local-protection-error"),
    (5, "flushed"),
    (19, "fatal-error"),
    (20, "response-timeout"),
    (21, "general-error"),
];

const MARKS: [(u8, &str); 3] = [
    (abi::SNOOP_LOCAL, "local"),
    (abi::SNOOP_RETRANSMISSION, "retransmission"),
    (abi::SNOOP_RMPP, "rmpp"),
];

/// `latency_ns` is the time since the request that the MAD answers.
pub fn render(record: &Record, latency_ns: Option<u64>, style: Style) -> String {
    let time_ns = record.time_ns;
    let line = || Line::new(record, latency_ns);
    match (style, record.lost) {
        (Style::Text, 0) => format!("{} {}\n", local_time(time_ns), line()),
        (Style::Text, lost) => {
            format!("{} {lost} lost: the buffer was full\n", local_time(time_ns))
        }
        (Style::Json { pretty }, lost) => {
            let mut fields = vec![("time_ns", Value::Number(time_ns))];
            match lost {
                0 => fields.extend(line().json()),
                _ => fields.push(("lost", Value::Number(lost))),
            }
            let fields = fields.into_iter().map(|(key, value)| (key.into(), value));
            Value::Object(fields.collect()).json_line(pretty)
        }
    }
}

struct Line<'a> {
    record: &'a Record,
    latency_ns: Option<u64>,
    direction: &'static str,
    qp: &'static str,
    /// The source's and the destination's.
    gids: Option<[Value; 2]>,
    completion: Value,
    decoded: Decoded,
}

impl<'a> Line<'a> {
    fn new(record: &'a Record, latency_ns: Option<u64>) -> Self {
        let smi = record.qp == abi::SNOOP_SMI;
        let send = record.direction == abi::SNOOP_SEND;
        let gids = [record.source_gid, record.destination_gid];
        Self {
            record,
            latency_ns,
            direction: if send { "send" } else { "recv" },
            qp: if smi { "smi" } else { "gsi" },
            gids: record.has(abi::SNOOP_GLOBAL).then(|| gids.map(decode::gid)),
            completion: Value::code(record.status, 8, COMPLETIONS),
            decoded: decode::decode(record.mad(), smi),
        }
    }

    fn json(self) -> Vec<(&'static str, Value)> {
        let (record, decoded) = (self.record, self.decoded);
        let number = |number: u32| Value::Number(number.into());
        let [source_gid, destination_gid] = self.gids.unwrap_or([Value::Null, Value::Null]);
        let mut fields = vec![
            ("dir", Value::word(self.direction)),
            ("qp", Value::word(self.qp)),
        ];
        fields.extend(MARKS.map(|(flag, name)| (name, Value::Bool(record.has(flag)))));
        fields.extend([
            ("status", self.completion),
            ("source_lid", number(record.source_lid.into())),
            ("destination_lid", number(record.destination_lid.into())),
            ("source_gid", source_gid),
            ("destination_gid", destination_gid),
            ("source_qp", number(record.source_qp)),
            ("destination_qp", number(record.destination_qp)),
            ("pkey", number(record.pkey.into())),
            ("qkey", number(record.qkey)),
            ("sl", number(record.service_level.into())),
            ("length", Value::Number(record.mad().len() as u64)),
            (
                "malformed",
                decoded.malformed.map_or(Value::Null, Value::word),
            ),
        ]);

        let common = |get: fn(&Common) -> Value| decoded.common.as_ref().map_or(Value::Null, get);
        fields.extend([
            ("mgmt_class", common(|c| c.class.clone())),
            (
                "class_version",
                common(|c| Value::Number(c.header.class_version.into())),
            ),
            ("method", common(|c| c.method.clone())),
            ("attr_id", common(|c| c.attribute.clone())),
            (
                "attr_mod",
                common(|c| Value::Number(c.header.attr_mod.into())),
            ),
            ("tid", common(|c| Value::Hex(c.header.tid, 64))),
            ("mad_status", common(|c| c.status.clone())),
            (
                "latency_ns",
                self.latency_ns.map_or(Value::Null, Value::Number),
            ),
            (
                "rmpp_header",
                decoded.rmpp.map_or(Value::Null, Value::Object),
            ),
            ("fields", Value::Object(decoded.fields)),
        ]);
        fields
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (record, decoded) = (self.record, &self.decoded);
        write!(f, "{} {}", self.direction, self.qp)?;
        match &self.gids {
            Some([source, destination]) => write!(f, " {source} > {destination}")?,
            None => write!(f, " lid {} > {}", record.source_lid, record.destination_lid)?,
        }
        for (_, name) in MARKS.iter().filter(|(flag, _)| record.has(*flag)) {
            write!(f, " [{name}]")?;
        }
        if record.status != 0 {
            write!(f, " [failed: {}]", self.completion)?;
        }
        if let Some(problem) = decoded.malformed {
            write!(f, " [malformed: {problem}, {} bytes]", record.mad().len())?;
        }
        if let Some(micros) = self.latency_ns.map(|ns| ns / 1000) {
            write!(f, " [after {}.{:03} ms]", micros / 1000, micros % 1000)?;
        }
        let Some(common) = &decoded.common else {
            return Ok(());
        };

        let header = &common.header;
        if let Value::Code(_, _, None) = common.class {
            f.write_str(" class")?;
        }
        write!(
            f,
            " {} {}({})",
            common.class, common.method, common.attribute
        )?;
        if header.attr_mod != 0 {
            write!(f, " mod {:#x}", header.attr_mod)?;
        }
        write!(f, " tid {:#018x}", header.tid)?;
        if common.has_status() {
            write!(f, " status {}", common.status)?;
        }
        if let Some(rmpp) = &decoded.rmpp {
            write!(f, " rmpp {{{} }}", Pairs(rmpp))?;
        }
        Pairs(&decoded.fields).fmt(f)
    }
}
