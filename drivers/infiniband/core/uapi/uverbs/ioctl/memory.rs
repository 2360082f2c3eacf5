// SPDX-License-Identifier: GPL-2.0

//! The methods of memory regions that have no `write()` form.

use super::{attributes::Attributes, Method};
use crate::{
    reasons::{Because, Verb, VerbResult, Why},
    uapi::uverbs::{commands::malformed, context::Context},
    verbs::{of_dma_buf, Access, Advice, DmaBufRange, Mr, Sge, UserRange},
};
use kernel::prelude::*;
use rrdma_abstractions::{process::ProcessId, uapi};

pub(super) fn method(object: u32, method: u32) -> Option<(Verb, Method, &'static [u32])> {
    Some(match (object, method) {
        (uapi::UVERBS_OBJECT_MR, uapi::UVERBS_METHOD_ADVISE_MR) => (
            Verb::AdviseMr,
            advise,
            &[
                uapi::UVERBS_ATTR_ADVISE_MR_PD_HANDLE,
                uapi::UVERBS_ATTR_ADVISE_MR_ADVICE,
                uapi::UVERBS_ATTR_ADVISE_MR_FLAGS,
                uapi::UVERBS_ATTR_ADVISE_MR_SGE_LIST,
            ],
        ),
        (uapi::UVERBS_OBJECT_MR, uapi::UVERBS_METHOD_REG_DMABUF_MR) => (
            Verb::RegDmabufMr,
            register_dma_buf,
            &[
                uapi::UVERBS_ATTR_REG_DMABUF_MR_HANDLE,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_OFFSET,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_LENGTH,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_IOVA,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_FD,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY,
                uapi::UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY,
            ],
        ),
        _ => return None,
    })
}

fn required<T>(attribute: Result<Option<T>>) -> VerbResult<T> {
    attribute.ok().flatten().ok_or_else(malformed)
}

fn advise(context: &Context, attributes: &Attributes) -> VerbResult {
    let pd = required(attributes.handle(uapi::UVERBS_ATTR_ADVISE_MR_PD_HANDLE))?;
    let kind = required(attributes.number(uapi::UVERBS_ATTR_ADVISE_MR_ADVICE))?;
    let flags = required(attributes.number(uapi::UVERBS_ATTR_ADVISE_MR_FLAGS))?;
    let bytes = attributes
        .input(uapi::UVERBS_ATTR_ADVISE_MR_SGE_LIST)
        .read_all()
        .or_system()?;
    if bytes.is_empty() {
        return Err(malformed());
    }
    let mut list = KVVec::new();
    for raw in bytes.chunks(size_of::<uapi::ib_uverbs_sge>()) {
        let raw = uapi::ib_uverbs_sge::read_from_bytes(raw).map_err(|_| malformed())?;
        list.push(
            Sge {
                addr: raw.addr,
                len: raw.length,
                key: raw.lkey,
            },
            GFP_KERNEL_ACCOUNT,
        )?;
    }
    let pd = context.with(|objects| Ok(objects.pds.get(pd)?.use_ref()))?;
    let advice = Advice::new(&pd, kind, &list)?;
    drop(pd);
    match flags {
        0 => advice.follow_later(ProcessId::current().user()),
        uapi::IB_UVERBS_ADVISE_MR_FLAG_FLUSH => advice.follow(),
        _ => Err(malformed()),
    }
}

fn register_dma_buf(context: &Context, attributes: &Attributes) -> VerbResult {
    let pd = required(attributes.handle(uapi::UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE))?;
    let range = UserRange {
        address: required(attributes.number(uapi::UVERBS_ATTR_REG_DMABUF_MR_OFFSET))?,
        len: required(attributes.number(uapi::UVERBS_ATTR_REG_DMABUF_MR_LENGTH))?,
        iova: required(attributes.number(uapi::UVERBS_ATTR_REG_DMABUF_MR_IOVA))?,
    };
    let fd = required::<u32>(attributes.number(uapi::UVERBS_ATTR_REG_DMABUF_MR_FD))? as i32;
    let flags = required(attributes.number(uapi::UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS))?;
    let access = Access::from_user(flags).because(Why::BadAccessFlags { flags })?;

    let pd = context.with(|objects| Ok(objects.pds.get(pd)?.use_ref()))?;
    let importer = context.shared.importer.clone();
    let layout = of_dma_buf(&context.device, importer, DmaBufRange { fd, range }, access)?;
    let mr = Mr::new(&context.device, pd, layout, None)?;
    let give_key = |id| attributes.reply(id, size_of::<u32>(), &mr.key());
    give_key(uapi::UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY)
        .and_then(|()| give_key(uapi::UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY))
        .and_then(|()| attributes.give_handle(uapi::UVERBS_ATTR_REG_DMABUF_MR_HANDLE, mr.id()))
        .because(Why::MalformedCommand)?;
    context.keep(|objects| &mut objects.mrs, mr.id(), mr)
}
