// SPDX-License-Identifier: GPL-2.0

//! A verb cannot be refused with a bare errno, whether that is returned or passed on.

use kernel::prelude::*;
use rrdma_core::reasons::{Refused, VerbResult, Why};

fn returned() -> VerbResult {
    Err(EINVAL) //~ E0308
}

fn passed_on(lower: Result) -> VerbResult {
    lower?; //~ E0277
    Err(Refused::new(EINVAL, Why::GrhRequired))
}
