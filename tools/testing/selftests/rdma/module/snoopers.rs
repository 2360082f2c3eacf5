// SPDX-License-Identifier: GPL-2.0

//! What a snooper may do.

use crate::mad::{agent, device, ping, request, slot, snoop, soon, take, Callback, Event};
use kernel::prelude::*;
use rrdma_core::mad::{Agent, Direction, Qp, Rmpp, Snoop};
use rrdma_wire::mad::Method;

/// A snooper drops its own registration, a later one of its QP, and one of another QP.
pub(crate) fn drop_snoops() -> Result {
    let (here, there) = (device(c"ibloop0")?, device(c"ibloop1")?);
    let victims = slot::<[Snoop; 3]>(None)?;
    let (own, own_record) = snoop(&here, {
        let victims = victims.clone();
        move || take(&victims).map(drop).ok_or(ENOENT)
    })?;
    let (later, later_record) = snoop(&here, || Ok(()))?;
    let (foreign, foreign_record) = snoop(&there, || Ok(()))?;
    let (_bystander, bystander) = snoop(&there, || Ok(()))?;
    *victims.lock() = Some([own, later, foreign]);

    for device in [&there, &here, &there, &here] {
        ping(device)?;
    }
    let records = [own_record, later_record, foreign_record];
    check!(soon(|| records.iter().all(|it| it.is_dropped())));
    check!(records.map(|it| it.successes()) == [1, 0, 1]);
    check!(bystander.successes() == 2);
    Ok(())
}

/// What would have to sleep is refused, and dropping an agent is put off.
pub(crate) fn call_the_mad_layer() -> Result {
    let here = device(c"ibloop0")?;
    let (victim, victim_record) = agent(&here, None, |_| Ok(()))?;
    let waiting = victim.send(request(Method::SEND, 1)?)?;
    ping(&here)?;
    // The snooper below keeps both, since their destructors sleep.
    let (snooper, _) = Callback::new(|| Ok(()))?;
    let (handler, _) = Callback::new(|_: Event| Ok(()))?;
    let parts = slot(Some((victim, request(Method::GET, 2)?)))?;

    let (_snoop, record) = snoop(&here, {
        let here = here.clone();
        move || {
            let (victim, request) = take(&parts).ok_or(ENOENT)?;
            check!(victim.send(request).err() == Some(EDEADLK));
            check!(!victim.cancel(waiting));
            for qp in [Qp::Smi, Qp::Gsi] {
                let snoop = Snoop::new(&here, 1, qp, Direction::Send.into(), snooper.clone());
                check!(snoop.err() == Some(EDEADLK));
                let agent = Agent::new(&here, 1, qp, None, Rmpp::None, handler.clone());
                check!(agent.err() == Some(EDEADLK));
            }
            Ok(())
        }
    })?;
    ping(&here)?;
    check!(record.successes() == 1);
    check!(soon(|| victim_record.is_dropped()));
    check!(victim_record.successes() == 0);
    Ok(())
}
