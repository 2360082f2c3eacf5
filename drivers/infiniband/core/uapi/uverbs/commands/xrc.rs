// SPDX-License-Identifier: GPL-2.0

//! Commands on XRC domains.

use super::{Command, Reply};
use crate::{reasons::VerbResult, uapi::uverbs::context::Context, verbs::Xrcd};
use rrdma_abstractions::uapi;

impl Command for uapi::ib_uverbs_open_xrcd {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_OPEN_XRCD;
    type Response = uapi::ib_uverbs_open_xrcd_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let owner = context.with(|objects| Ok(objects.ucontext.owner.clone()))?;
        let files = &context.shared.xrcd_files;
        let xrcd = Xrcd::open(&context.device, files, owner, self.fd as i32, self.oflags)?;
        reply.send(&uapi::ib_uverbs_open_xrcd_resp {
            xrcd_handle: xrcd.id(),
            driver_data: [],
        })?;
        context.keep(|objects| &mut objects.xrcds, xrcd.id(), xrcd)
    }
}

impl Command for uapi::ib_uverbs_close_xrcd {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CLOSE_XRCD;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context
            .with(|objects| {
                objects
                    .xrcds
                    .take_unless(self.xrcd_handle, |xrcd| xrcd.is_in_use())
            })
            .map(drop)
    }
}
