// SPDX-License-Identifier: GPL-2.0

//! Work requests that change this end's keys, and send nothing.

use crate::{Host, Operation, Origin, Status};

/// Carries out an operation that [`Operation::is_local`].
pub(crate) fn execute(host: &mut impl Host, operation: &Operation) -> Status {
    match operation {
        Operation::Bind(bind) => host.bind(bind),
        Operation::Register(register) => host.register(register),
        Operation::Invalidate { key } => host.invalidate(*key, Origin::Local),
        _ => return Status::LocalQpOperation,
    }
    .map_or(Status::WindowBind, |()| Status::Success)
}
