// SPDX-License-Identifier: GPL-2.0

//! Work requests that change this end's keys, and send nothing.

use crate::{Host, Operation, Origin, Outcome, Reason, Status};

/// Carries out an operation that [`Operation::is_local`].
pub(crate) fn execute(host: &mut impl Host, operation: &Operation) -> Outcome {
    let (done, reason) = match operation {
        Operation::Bind(bind) => (host.bind(bind), Reason::BindFailed),
        Operation::Register(register) => (host.register(register), Reason::RegisterFailed),
        Operation::Invalidate { key } => (
            host.invalidate(*key, Origin::Local),
            Reason::InvalidateFailed,
        ),
        _ => return Status::LocalQpOperation.because(Reason::BadOpcode),
    };
    done.map_or(Status::WindowBind.because(reason), |()| Outcome::SUCCESS)
}
