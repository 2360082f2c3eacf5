// SPDX-License-Identifier: GPL-2.0

//! Choosing which MADs to show.

use std::net::IpAddr;

use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum};
use rrdma_wire::mad::{Header, Status};
use rrdma_wire::Gid;

use super::decode::{self, Common};
use super::line::COMPLETIONS;
use crate::abi::{self, Record};
use crate::value::{name_of, Value};
use crate::{args, complete};

/// The status that stands for all but success.
const ERROR: &str = "error";

// A MAD must pass every option that is given, with any one of that option's values.
#[derive(Args)]
pub struct Filter {
    /// Only QP0, or only QP1
    #[arg(long, value_name = "smi|gsi", hide_possible_values = true)]
    qp: Option<Qp>,
    /// Only one direction
    #[arg(long, value_name = "send|recv", hide_possible_values = true)]
    dir: Option<Direction>,
    /// Only these classes, such as CM, SA or SMP-DR
    #[arg(long, value_delimiter = ',', value_parser = code(0xff, decode::class_names),
        add = complete::names(decode::class_names))]
    class: Vec<Code>,
    /// Only these methods, such as Set or GetResp
    #[arg(long, value_delimiter = ',', value_parser = code(0xff, decode::method_names),
        add = complete::names(decode::method_names))]
    method: Vec<Code>,
    /// Only these attributes, such as PortInfo or REJ
    #[arg(long, value_delimiter = ',', value_parser = code(0xffff, decode::attribute_names),
        add = complete::names(decode::attribute_names))]
    attr: Vec<Code>,
    /// Only from or to these LIDs
    #[arg(long, value_delimiter = ',', value_parser = args::bounded(0..=u16::MAX))]
    lid: Vec<u16>,
    /// Only from or to these GIDs or IP addresses
    #[arg(long, value_delimiter = ',')]
    gid: Vec<IpAddr>,
    /// Only these statuses, such as busy; error is any but ok, or a failed send
    #[arg(long, value_delimiter = ',', value_parser = code(0xffff, status_names),
        add = complete::names(status_names))]
    status: Vec<Code>,
}

#[derive(Clone, Copy, ValueEnum)]
#[repr(u8)]
enum Qp {
    #[value(aliases = ["s", "sm"])]
    Smi = abi::SNOOP_SMI,
    #[value(aliases = ["g", "gs"])]
    Gsi = abi::SNOOP_GSI,
}

#[derive(Clone, Copy, ValueEnum)]
#[repr(u8)]
enum Direction {
    #[value(aliases = ["s", "se", "sen"])]
    Send = abi::SNOOP_SEND,
    #[value(aliases = ["r", "re", "rec"])]
    Recv = abi::SNOOP_RECV,
}

/// A name stays a name, because classes give the same number different meanings.
#[derive(Clone, Copy)]
enum Code {
    Number(u64),
    Name(&'static str),
}

/// Parses a number up to `max`, or one of `names` in any case.
fn code(max: u64, names: fn() -> Vec<&'static str>) -> impl TypedValueParser<Value = Code> {
    move |word: &str| {
        let number = args::number(word.as_bytes()).filter(|&number| number <= max);
        let name = names()
            .into_iter()
            .find(|name| name.eq_ignore_ascii_case(word));
        let code = number.map(Code::Number).or(name.map(Code::Name));
        code.ok_or_else(|| {
            format!(
                "must be from 0 to {max:#x}, or one of {}",
                names().join(", ")
            )
        })
    }
}

fn status_names() -> Vec<&'static str> {
    let failures = COMPLETIONS.iter().filter(|&&(status, _)| status != 0);
    let mut names = vec![ERROR];
    names.extend(decode::status_names());
    names.extend(failures.map(|&(_, name)| name));
    names
}

impl Code {
    fn is(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Number(wanted), &Value::Code(number, ..)) => number == wanted,
            (Self::Name(wanted), &Value::Code(.., name)) => name == Some(wanted),
            _ => false,
        }
    }

    fn is_status_of(self, record: &Record, common: Option<&Common>) -> bool {
        let common = common.filter(|common| common.has_status());
        let is_refusal = |common: &Common| decode::status(&common.header) != Status::OK;
        match self {
            Self::Name(ERROR) => record.status != 0 || common.is_some_and(is_refusal),
            Self::Name(name) if name_of(COMPLETIONS, record.status.into()) == Some(name) => true,
            _ => common.is_some_and(|common| self.is(&common.status)),
        }
    }
}

impl Filter {
    /// Returns a set of `abi::SNOOP_SMI` and `abi::SNOOP_GSI`.
    pub fn qps(&self) -> u8 {
        self.qp
            .map_or(abi::SNOOP_SMI | abi::SNOOP_GSI, |qp| qp as u8)
    }

    /// Returns a set of `abi::SNOOP_SEND` and `abi::SNOOP_RECV`.
    pub fn directions(&self) -> u8 {
        self.dir
            .map_or(abi::SNOOP_SEND | abi::SNOOP_RECV, |dir| dir as u8)
    }

    /// Applies the two options that the kernel applies itself when it is the source.
    pub fn admits_queue(&self, record: &Record) -> bool {
        record.qp & self.qps() != 0 && record.direction & self.directions() != 0
    }

    /// Applies the other options.
    pub fn admits(&self, record: &Record) -> bool {
        let common = Header::parse(record.mad()).ok().map(Common::new);
        let has = |codes: &[Code], field: fn(&Common) -> &Value| {
            passes(codes, |code| {
                common.as_ref().is_some_and(|common| code.is(field(common)))
            })
        };
        let lids = [record.source_lid, record.destination_lid];
        let gids = [record.source_gid, record.destination_gid].map(Gid);
        let is_global = record.has(abi::SNOOP_GLOBAL);

        has(&self.class, |common| &common.class)
            && has(&self.method, |common| &common.method)
            && has(&self.attr, |common| &common.attribute)
            && passes(&self.lid, |lid| lids.contains(&lid))
            && passes(&self.gid, |ip| {
                is_global && gids.contains(&Gid::from_ip(ip))
            })
            && passes(&self.status, |code| {
                code.is_status_of(record, common.as_ref())
            })
    }
}

fn passes<T: Copy>(values: &[T], matches: impl Fn(T) -> bool) -> bool {
    values.is_empty() || values.iter().copied().any(matches)
}
