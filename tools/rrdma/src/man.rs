// SPDX-License-Identifier: GPL-2.0

//! rrdma(8): one page with the help of every object, where clap_mangen would make one for each.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::roff::{bold, italic, roman, Roff};
use clap_mangen::Man;

const MODULES: &str = "Holds rrdma's modules. Those named ib_core, rdma_rxe and so on load rrdma, \
    and hide the C modules of the same names. Drivers for RDMA hardware therefore fail to load. \
    Removing the modules' package undoes this.";

const EXAMPLES: [&str; 9] = [
    "rdma link add rxe0 type rxe netdev eth0",
    "rrdma doctor rxe0 --peer 192.0.2.2",
    "rrdma events rxe0 --follow",
    "rrdma fault add rxe0 complete rem_access_err after 100",
    "rrdma cc set rxe0 algorithm dcqcn",
    "rrdma fabric load cluster.net --attach node01=ib0 --attach node02=ib1",
    "rrdma fabric show --dot | dot -Tsvg > cluster.svg",
    "rrdma mad dump rxe0 -w handshake.pcap",
    "rrdma mad dump -r handshake.pcap --class CM --attr REQ,REJ",
];

/// `root` must be built.
pub fn page(root: &Command) -> String {
    let mut page = Vec::new();
    write(root, &mut page).expect("a vector takes any write");
    String::from_utf8_lossy(&page).into_owned()
}

fn write(root: &Command, out: &mut dyn Write) -> io::Result<()> {
    let usage = visible(root).map(|object| object.clone().render_usage().to_string());
    let usage = usage.collect::<Vec<_>>().join("\n").replace("Usage:", "");
    let top = Man::new(root.clone().override_usage(usage))
        .title("RRDMA")
        .section("8")
        // An empty argument would vanish, and the next take its place.
        .date("\"\"")
        .source(concat!("rrdma ", env!("CARGO_PKG_VERSION")))
        .manual("System Manager's Manual");
    top.render_title(out)?;
    top.render_name_section(out)?;
    top.render_synopsis_section(out)?;
    top.render_description_section(out)?;
    top.render_options_section(out)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(out)?;
    visible(root).try_for_each(|object| describe(object, root, out))?;

    let mut end = Roff::new();
    end.control("SH", ["EXIT STATUS"])
        .text([roman(
            "0; 1 after an error, or if doctor finds a problem; 2 after a wrong command line.",
        )])
        .control("SH", ["FILES"])
        .control("TP", [])
        .text([italic("/usr/lib/modules/*/updates/")])
        .text([roman(MODULES)])
        .control("SH", ["EXAMPLES"])
        .control("nf", []);
    for example in EXAMPLES {
        end.text([roman(example)]);
    }
    end.control("fi", [])
        .control("SH", ["SEE ALSO"])
        .text([bold("rdma"), roman("(8), "), bold("tshark"), roman("(1)")])
        .to_writer(out)
}

/// Writes a subsection for `command`, with the arguments that `parent` lacks, and for those below.
fn describe(command: &Command, parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    let inherited = |arg: &clap::Arg| {
        let mut above = parent.get_arguments().filter(|arg| !arg.is_positional());
        above.any(|above| above.get_id() == arg.get_id())
    };
    let own = command.get_arguments().filter(|arg| !inherited(arg));
    let about = command.get_long_about().or(command.get_about()).cloned();
    let part = Command::new("rrdma").disable_help_flag(true).args(own);
    let part = Man::new(part.about(about.unwrap_or_default()));
    let mut text = Vec::new();
    part.render_description_section(&mut text)?;
    part.render_options_section(&mut text)?;

    Roff::new()
        .control("SS", command.get_bin_name())
        .to_writer(out)?;
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines
        .filter(|line| !line.starts_with(b".SH"))
        .try_for_each(|line| out.write_all(line))?;
    visible(command).try_for_each(|below| describe(below, command, out))
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command
        .get_subcommands()
        .filter(|below| !below.is_hide_set())
}
