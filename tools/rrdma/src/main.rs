// SPDX-License-Identifier: GPL-2.0

//! The `rrdma` command: what `rdma` cannot do for the devices of this stack.

#![deny(unsafe_code)]

mod abi;
mod args;
mod cc;
mod cli;
mod complete;
mod dev;
mod doctor;
mod error;
mod events;
mod fabric;
mod fault;
mod mad;
mod man;
mod netlink;
#[allow(unsafe_code)]
mod sys;
mod value;

use std::process::ExitCode;

use cli::Request;
use error::{note, print, Error, Result};

// Each object has a module with its arguments and its help. The man page and the completion follow.
#[derive(clap::Subcommand)]
enum Object {
    Cc(cc::Cc),
    // As in iproute2, a prefix keeps its meaning when a later object shares it.
    #[command(alias = "d")]
    Dev(dev::Dev),
    Doctor(doctor::Doctor),
    Events(events::Events),
    #[command(aliases = ["f", "fa"])]
    Fault(fault::Fault),
    Fabric(fabric::Fabric),
    Mad(mad::Mad),
}

fn run() -> Result<()> {
    match cli::parse(std::env::args_os())? {
        Request::Print(text) => print(&text),
        Request::Run(Object::Cc(cc), style) => cc.run(style),
        Request::Run(Object::Dev(dev), style) => dev.run(style),
        Request::Run(Object::Doctor(doctor), style) => doctor.run(style),
        Request::Run(Object::Events(events), style) => events.run(style),
        Request::Run(Object::Fault(fault), style) => fault.run(style),
        Request::Run(Object::Fabric(fabric), style) => fabric.run(style),
        Request::Run(Object::Mad(mad), style) => mad.run(style),
    }
}

fn main() -> ExitCode {
    complete::serve();
    let (code, message) = match run() {
        Ok(()) | Err(Error::OutputClosed) => return ExitCode::SUCCESS,
        Err(Error::Failed(message)) => (1, message),
        Err(Error::Usage(message)) => (2, message),
    };
    note(format_args!("rrdma: {message}"));
    ExitCode::from(code)
}
