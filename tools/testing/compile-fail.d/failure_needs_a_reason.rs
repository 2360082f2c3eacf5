// SPDX-License-Identifier: GPL-2.0

//! A completion cannot be made or changed with a bare status.

use rrdma_core::{
    reasons::Reason,
    verbs::{Completed, Completion, Status},
};

fn made() -> Completion {
    Completion::bare(1, Completed::Send, Status::LocalLength) //~ E0308
}

fn changed(completion: &mut Completion) {
    completion.status = Status::LocalLength.because(Reason::BadLength);
    completion.status = Status::LocalLength; //~ E0308
}
