// SPDX-License-Identifier: GPL-2.0

//! `rrdma mad dump`.

mod decode;
mod line;
mod pcap;
mod stream;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use clap::{Args, Subcommand, ValueEnum};

use crate::abi::{self, Record};
use crate::args::{self, Place};
use crate::complete;
use crate::error::{note, print, Error, Result};
use crate::value::{Escaped, Style};
use stream::{Event, Stream};

/// Watch management datagrams
///
/// This needs CAP_NET_ADMIN. A slow reader loses records, and is told how many.
#[derive(Args)]
#[command(
    flatten_help = true,
    override_usage = "rrdma mad dump DEV[/PORT] [OPTIONS]"
)]
pub struct Mad {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Dump(Dump),
}

/// Print a line for each MAD that a port sends or receives
#[derive(Args)]
struct Dump {
    /// The device, and its port: 1 by default
    #[arg(value_name = "DEV[/PORT]", value_parser = args::place(), add = complete::devices())]
    place: Place,
    /// Only QP0, or only QP1
    #[arg(long, value_name = "smi|gsi", hide_possible_values = true)]
    qp: Option<Qp>,
    /// Only one direction
    #[arg(long, value_name = "send|recv", hide_possible_values = true)]
    dir: Option<Direction>,
    /// Stop after this many MADs
    #[arg(short, long, value_parser = args::bounded(1..=u64::MAX), allow_negative_numbers = true)]
    count: Option<u64>,
    /// Write a pcap in place of the lines; - is standard output. With a file, --json still prints
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true, add = complete::files())]
    write: Option<OsString>,
    /// How many MADs the kernel holds for a slow reader, up to 65536
    #[arg(
        long,
        value_name = "RECORDS",
        default_value_t = abi::SNOOP_DEFAULT_RECORDS,
        value_parser = args::bounded(1..=abi::SNOOP_MAX_RECORDS)
    )]
    buffer: u32,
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

impl Mad {
    pub fn run(self, style: Style) -> Result<()> {
        match self.command {
            Command::Dump(options) => dump(&options, style),
        }
    }
}

impl Dump {
    fn port(&self) -> u8 {
        self.place.port.unwrap_or(1)
    }
}

/// A pcap being written.
struct Capture {
    name: String,
    writer: pcap::Writer<BufWriter<File>>,
}

impl Capture {
    fn create(path: &OsStr) -> Result<Self> {
        let (name, file) = if path == "-" {
            if io::stdout().is_terminal() {
                let advice = "a pcap is not for a terminal; pipe it, or give -w a file";
                return Err(Error::Usage(advice.into()));
            }
            let stdout = io::stdout().as_fd().try_clone_to_owned();
            ("standard output".into(), stdout.map(File::from))
        } else {
            // MADs carry M_Keys and SM_Keys, which took a capability to see.
            let mut options = File::options();
            options.write(true).create(true).truncate(true).mode(0o600);
            let file = options.open(path);
            (Escaped(path.as_bytes()).to_string(), file)
        };
        match file.and_then(|file| pcap::Writer::new(BufWriter::new(file))) {
            Ok(writer) => Ok(Self { name, writer }),
            Err(error) => Err(Error::writing(name, &error)),
        }
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        let written = self.writer.write(records);
        written.map_err(|error| Error::writing(&self.name, &error))
    }
}

#[derive(Default)]
struct Totals {
    mads: u64,
    lost: u64,
}

impl Totals {
    /// Counts records until there have been `limit` MADs, and drops those that follow.
    fn admit(&mut self, records: &mut Vec<Record>, limit: Option<u64>) {
        records.retain(|record| {
            let wanted = Some(self.mads) != limit;
            if wanted {
                self.mads += u64::from(record.lost == 0);
                self.lost = self.lost.saturating_add(record.lost);
            }
            wanted
        });
    }
}

fn dump(dump: &Dump, style: Style) -> Result<()> {
    let pcap = dump.write.as_deref();
    let piped = pcap.is_some_and(|path| path == "-");
    if piped && style != Style::Text {
        return Err(Error::usage(
            "--json and -w - cannot share standard output",
            "mad",
        ));
    }
    // Attaching comes first, so that a mistyped device does not cost an earlier capture.
    let mut stream = Stream::attach(dump)?;
    let mut capture = pcap.map(Capture::create).transpose()?;
    let lines = capture.is_none() || style != Style::Text;
    let stdout = (lines || piped).then(io::stdout);
    let device = Escaped(&dump.place.device);
    note(format_args!("listening on {device}/{}", dump.port()));

    let mut totals = Totals::default();
    while Some(totals.mads) != dump.count {
        let mut records = match stream.next(stdout.as_ref().map(AsFd::as_fd))? {
            Event::Records(records) => records,
            Event::Stopped => break,
            Event::OutputClosed => return Err(Error::OutputClosed),
            Event::Gone => {
                note(format_args!("{device} has been removed"));
                break;
            }
        };
        totals.admit(&mut records, dump.count);
        if let Some(capture) = &mut capture {
            capture.write(&records)?;
        }
        if lines {
            let lines = records.iter().map(|record| line::render(record, style));
            print(&lines.collect::<String>())?;
        }
    }
    note(format_args!("{} MADs, {} lost", totals.mads, totals.lost));
    Ok(())
}
