// SPDX-License-Identifier: GPL-2.0

//! `rrdma mad dump`.

mod decode;
mod filter;
mod latency;
mod line;
mod pcap;
mod stream;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use clap::{Args, Subcommand};

use crate::abi::{self, Record};
use crate::args::{self, Place};
use crate::complete;
use crate::error::{note, print, Error, Result};
use crate::value::{Escaped, Style};
use filter::Filter;
use latency::Requests;
use stream::{Event, Stream};

/// Watch management datagrams
///
/// Watching a port needs CAP_NET_ADMIN. A slow reader loses records, and is told how many. A
/// response shows the time since its request. A filter takes names as the lines have them, in any
/// case, or numbers, with commas between them. A MAD must pass every filter that is given.
#[derive(Args)]
#[command(
    flatten_help = true,
    override_usage = "rrdma mad dump DEV[/PORT] [OPTIONS]\n       rrdma mad dump -r FILE [OPTIONS]",
    verbatim_doc_comment
)]
pub struct Mad {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Dump(Box<Dump>),
}

/// Print a line for each MAD that a port sends or receives
#[derive(Args)]
struct Dump {
    /// The device, and its port: 1 by default
    #[arg(
        value_name = "DEV[/PORT]",
        required_unless_present = "read",
        value_parser = args::place(),
        add = complete::devices()
    )]
    place: Option<Place>,
    /// Read a pcap that -w has written, in place of a port; - is standard input
    #[arg(
        short,
        long,
        value_name = "FILE",
        allow_hyphen_values = true,
        conflicts_with_all = ["place", "buffer"],
        add = complete::files()
    )]
    read: Option<OsString>,
    #[command(flatten)]
    filter: Filter,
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

impl Mad {
    pub fn run(self, style: Style) -> Result<()> {
        match self.command {
            Command::Dump(options) => dump(&options, style),
        }
    }
}

impl Dump {
    fn pipes_pcap(&self) -> bool {
        self.write.as_ref().is_some_and(|path| path == "-")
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

/// Where the records go, whichever their source is.
struct Output<'a> {
    dump: &'a Dump,
    capture: Option<Capture>,
    /// The style of the lines, if there are any.
    lines: Option<Style>,
    requests: Requests,
    mads: u64,
    lost: u64,
}

impl<'a> Output<'a> {
    fn create(dump: &'a Dump, style: Style) -> Result<Self> {
        let capture = dump.write.as_deref().map(Capture::create).transpose()?;
        Ok(Self {
            dump,
            lines: (capture.is_none() || style != Style::Text).then_some(style),
            capture,
            requests: Requests::default(),
            mads: 0,
            lost: 0,
        })
    }

    fn wants_more(&self) -> bool {
        Some(self.mads) != self.dump.count
    }

    /// Puts out losses, and the MADs that `admits`, until the count is reached.
    fn put(&mut self, mut records: Vec<Record>, admits: impl Fn(&Record) -> bool) -> Result<()> {
        let mut text = String::new();
        records.retain(|record| {
            let is_mad = record.lost == 0;
            // Before the filter, which may hide a request and show its response.
            let latency_ns = is_mad.then(|| self.requests.observe(record)).flatten();
            let is_wanted = self.wants_more() && (!is_mad || admits(record));
            if is_wanted {
                self.mads += u64::from(is_mad);
                self.lost = self.lost.saturating_add(record.lost);
                text.extend(
                    self.lines
                        .map(|style| line::render(record, latency_ns, style)),
                );
            }
            is_wanted
        });
        if let Some(capture) = &mut self.capture {
            capture.write(&records)?;
        }
        print(&text)
    }
}

fn dump(dump: &Dump, style: Style) -> Result<()> {
    if dump.pipes_pcap() && style != Style::Text {
        return Err(Error::usage(
            "--json and -w - cannot share standard output",
            "mad",
        ));
    }
    // Both open their source first, so that a mistyped one does not cost an earlier capture.
    let output = match (&dump.place, &dump.read) {
        (Some(place), _) => watch(place, dump, style)?,
        (None, Some(path)) => read(path, dump, style)?,
        (None, None) => unreachable!("clap requires one of them"),
    };
    note(format_args!("{} MADs, {} lost", output.mads, output.lost));
    Ok(())
}

fn watch<'a>(place: &Place, dump: &'a Dump, style: Style) -> Result<Output<'a>> {
    let mut stream = Stream::attach(place, dump)?;
    let mut output = Output::create(dump, style)?;
    let stdout = (output.lines.is_some() || dump.pipes_pcap()).then(io::stdout);
    let (device, port) = (Escaped(&place.device), place.port_or_first());
    note(format_args!("listening on {device}/{port}"));

    while output.wants_more() {
        match stream.next(stdout.as_ref().map(AsFd::as_fd))? {
            Event::Records(records) => output.put(records, |mad| dump.filter.admits(mad))?,
            Event::Stopped => break,
            Event::OutputClosed => return Err(Error::OutputClosed),
            Event::Gone => {
                note(format_args!("{device} has been removed"));
                break;
            }
        }
    }
    Ok(output)
}

fn read<'a>(path: &OsStr, dump: &'a Dump, style: Style) -> Result<Output<'a>> {
    let mut reader = pcap::Reader::open(path)?;
    if !dump.pipes_pcap() && dump.write.as_ref().is_some_and(|path| reader.is_at(path)) {
        return Err(Error::usage(
            "-w would overwrite the file that -r reads",
            "mad",
        ));
    }
    let (mut output, filter) = (Output::create(dump, style)?, &dump.filter);
    while output.wants_more() {
        let Some(records) = reader.next()? else { break };
        output.put(records, |mad| {
            filter.admits_queue(mad) && filter.admits(mad)
        })?;
    }
    Ok(output)
}
