// SPDX-License-Identifier: GPL-2.0

//! Commands on protection domains, and on the regions, windows and address handles in them.

use super::{malformed, Command, Reply};
use crate::{
    keys::WindowType,
    reasons::{Because, VerbResult, Why},
    uapi::uverbs::context::Context,
    verbs::{Access, AddressRequest, Ah, Mr, Mw, Pd, UserRange},
};
use rrdma_abstractions::uapi;
use rrdma_wire::Gid;

impl Command for uapi::ib_uverbs_alloc_pd {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_ALLOC_PD;
    type Response = uapi::ib_uverbs_alloc_pd_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let owner = context.with(|objects| Ok(objects.ucontext.owner.clone()))?;
        let pd = Pd::new(&context.device, owner)?;
        reply.send(&uapi::ib_uverbs_alloc_pd_resp {
            pd_handle: pd.id(),
            driver_data: [],
        })?;
        context.keep(|objects| &mut objects.pds, pd.id(), pd)
    }
}

impl Command for uapi::ib_uverbs_dealloc_pd {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DEALLOC_PD;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        let pd =
            context.with(|objects| objects.pds.take_unless(self.pd_handle, |pd| pd.is_in_use()));
        pd.map(drop)
    }
}

impl Command for uapi::ib_uverbs_reg_mr {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_REG_MR;
    type Response = uapi::ib_uverbs_reg_mr_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let flags = self.access_flags;
        let access = Access::from_user(flags).because(Why::BadAccessFlags { flags })?;
        let pd = context.with(|objects| Ok(objects.pds.get(self.pd_handle)?.use_ref()))?;
        let range = UserRange {
            address: self.start,
            len: self.length,
            iova: self.hca_va,
        };
        let layout = range.lay_out(&context.device, access, None)?;
        let mr = Mr::new(&context.device, pd, layout, Some(range))?;
        reply.send(&uapi::ib_uverbs_reg_mr_resp {
            mr_handle: mr.id(),
            lkey: mr.key(),
            rkey: mr.key(),
            driver_data: [],
        })?;
        context.keep(|objects| &mut objects.mrs, mr.id(), mr)
    }
}

impl Command for uapi::ib_uverbs_rereg_mr {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_REREG_MR;
    type Response = uapi::ib_uverbs_rereg_mr_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        // `enum ibv_rereg_mr_flags`.
        const TRANSLATION: u32 = 1 << 0;
        const PD: u32 = 1 << 1;
        const ACCESS: u32 = 1 << 2;

        if !(1..=TRANSLATION | PD | ACCESS).contains(&self.flags) {
            return Err(malformed());
        }
        let (changes, flags) = (|part| self.flags & part != 0, self.access_flags);
        let (earlier, pd) = context.with(|objects| {
            let pd = changes(PD).then(|| objects.pds.get(self.pd_handle).map(Pd::use_ref));
            Ok((objects.mrs.get(self.mr_handle)?.earlier()?, pd.transpose()?))
        })?;
        let access = match changes(ACCESS) {
            true => Access::from_user(flags).because(Why::BadAccessFlags { flags })?,
            false => earlier.layout.access,
        };
        let (range, held) = match changes(TRANSLATION) {
            true => (
                UserRange {
                    address: self.start,
                    len: self.length,
                    iova: self.hca_va,
                },
                None,
            ),
            false => (earlier.range, Some(earlier.layout.memory)),
        };
        let layout = range.lay_out(&context.device, access, held)?;
        let (old, key) = context.with(|objects| {
            let mr = objects.mrs.get_mut(self.mr_handle)?;
            Ok((
                mr.replace(&context.device, pd, (layout, range), earlier.generation)?,
                mr.key(),
            ))
        })?;
        drop(old);
        reply.send(&uapi::ib_uverbs_rereg_mr_resp {
            lkey: key,
            rkey: key,
            driver_data: [],
        })
    }
}

impl Command for uapi::ib_uverbs_dereg_mr {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DEREG_MR;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context
            .with(|objects| objects.mrs.take_unless(self.mr_handle, |mr| mr.is_in_use()))
            .map(drop)
    }
}

impl Command for uapi::ib_uverbs_alloc_mw {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_ALLOC_MW;
    type Response = uapi::ib_uverbs_alloc_mw_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let kind = match self.mw_type {
            1 => WindowType::One,
            2 => WindowType::Two,
            _ => return Err(malformed()),
        };
        let pd = context.with(|objects| Ok(objects.pds.get(self.pd_handle)?.use_ref()))?;
        let mw = Mw::new(&context.device, pd, kind)?;
        reply.send(&uapi::ib_uverbs_alloc_mw_resp {
            mw_handle: mw.id(),
            rkey: mw.first_key,
            driver_data: [],
        })?;
        context.keep(|objects| &mut objects.mws, mw.id(), mw)
    }
}

impl Command for uapi::ib_uverbs_dealloc_mw {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DEALLOC_MW;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context
            .with(|objects| objects.mws.take(self.mw_handle))
            .map(drop)
    }
}

impl Command for uapi::ib_uverbs_create_ah {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_CREATE_AH;
    type Response = uapi::ib_uverbs_create_ah_resp;

    fn run(self, context: &Context, reply: Reply<Self::Response>) -> VerbResult {
        let request = AddressRequest {
            port: self.attr.port_num,
            lid: self.attr.dlid,
            path_bits: self.attr.src_path_bits,
            service_level: self.attr.sl,
            pkey_index: 0,
            is_global: self.attr.is_global != 0,
            destination: Gid(self.attr.grh.dgid),
            source_index: self.attr.grh.sgid_index,
            hop_limit: self.attr.grh.hop_limit,
            traffic_class: self.attr.grh.traffic_class,
            flow_label: self.attr.grh.flow_label,
        };
        let pd = context.with(|objects| Ok(objects.pds.get(self.pd_handle)?.use_ref()))?;
        let mut user = reply.user_data(context);
        let ah = Ah::new(&context.device, pd, request)?;
        context
            .device
            .provider()
            .or_system()?
            .describe_ah(ah.number(), &mut user)
            .or_system()?;
        let response = uapi::ib_uverbs_create_ah_resp {
            ah_handle: ah.number(),
            driver_data: [],
        };
        reply.send_with(&response, &user)?;
        context.keep(|objects| &mut objects.ahs, ah.number(), ah)
    }
}

impl Command for uapi::ib_uverbs_destroy_ah {
    const NUMBER: u32 = uapi::IB_USER_VERBS_CMD_DESTROY_AH;
    type Response = ();

    fn run(self, context: &Context, _: Reply<()>) -> VerbResult {
        context
            .with(|objects| objects.ahs.take(self.ah_handle))
            .map(drop)
    }
}
