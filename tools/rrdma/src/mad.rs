// SPDX-License-Identifier: GPL-2.0

//! `rrdma mad dump`.

mod decode;
mod line;
mod pcap;
mod stream;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use crate::abi::Record;
use crate::args::{Dump, Word};
use crate::error::{note, print, Error, Result};
use crate::value::{Escaped, Style};
use stream::{Event, Stream};

/// A pcap being written.
struct Capture {
    name: String,
    writer: pcap::Writer<BufWriter<File>>,
}

impl Capture {
    fn create(path: Word<'_>) -> Result<Self> {
        let (name, file) = if path == b"-" {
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
            let file = options.open(OsStr::from_bytes(path));
            (Escaped(path).to_string(), file)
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

pub fn dump(dump: &Dump<'_>, style: Style) -> Result<()> {
    // Attaching comes first, so that a mistyped device does not cost an earlier capture.
    let mut stream = Stream::attach(dump)?;
    let mut capture = dump.pcap.map(Capture::create).transpose()?;
    let lines = capture.is_none() || style != Style::Text;
    let stdout = (lines || dump.pcap == Some(b"-")).then(io::stdout);
    let device = Escaped(dump.device);
    note(format_args!("listening on {device}/{}", dump.port));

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
