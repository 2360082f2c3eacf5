// SPDX-License-Identifier: GPL-2.0

//! What an agent's handler may do.

use crate::mad::{agent, device, ping, request, sleep, slot, snoop, soon, take, Event};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Release},
        new_mutex, Arc,
    },
};
use rrdma_core::mad::{Agent, MadRegistration, Methods};
use rrdma_wire::mad::{Class, Method};

/// Each call of the handler brings about the next, and the last drops the agent.
pub(crate) fn call_the_mad_layer() -> Result {
    let here = device(c"ibloop0")?;
    let requests = Some(MadRegistration {
        class: Class::PERFORMANCE,
        class_version: 1,
        methods: Methods::of(&[Method::SEND]),
        oui: Default::default(),
    });
    let own = Arc::pin_init(new_mutex!(None::<Agent>), GFP_KERNEL)?;
    let (server, record) = agent(&here, requests, {
        let (here, own) = (here.clone(), own.clone());
        move |event| {
            let mut own = own.lock();
            let server = own.as_ref().ok_or(ENOENT)?;
            match event {
                Event::Received => _ = server.send(request(Method::GET, 1)?)?,
                Event::Answered => check!(server.cancel(server.send(request(Method::GET, 2)?)?)),
                Event::Cancelled => {
                    *own = None;
                    // The method is free at once.
                    let (successor, record) = agent(&here, requests, |_| Ok(()))?;
                    drop(successor);
                    check!(record.is_dropped());
                    drop(snoop(&here, || Ok(()))?);
                }
            }
            Ok(())
        }
    })?;
    *own.lock() = Some(server);

    let (client, _) = agent(&here, None, |_| Ok(()))?;
    client.send(request(Method::SEND, 1)?)?;
    check!(soon(|| record.is_dropped()));
    check!(record.successes() == 3);
    Ok(())
}

/// The handler waits for a lock that is held across a send and a cancellation.
pub(crate) fn share_a_lock_with_the_sender() -> Result {
    let lock = Arc::pin_init(new_mutex!(()), GFP_KERNEL)?;
    let (client, record) = agent(&*device(c"ibloop0")?, None, {
        let lock = lock.clone();
        move |_| {
            drop(lock.lock());
            Ok(())
        }
    })?;
    let held = lock.lock();
    client.send(request(Method::GET, 1)?)?;
    sleep(100);
    check!(client.cancel(client.send(request(Method::SEND, 2)?)?));
    drop(held);
    check!(soon(|| record.successes() == 2));
    Ok(())
}

/// A send's ID means nothing to another agent, of its QP or of one that counts sends alike.
pub(crate) fn cancel_the_send_of_another() -> Result {
    let (here, there) = (device(c"ibloop0")?, device(c"ibloop1")?);
    let (owner, record) = agent(&here, None, |_| Ok(()))?;
    let (neighbour, _) = agent(&here, None, |_| Ok(()))?;
    let (stranger, _) = agent(&there, None, |_| Ok(()))?;
    let send = owner.send(request(Method::SEND, 1)?)?;
    let other = stranger.send(request(Method::SEND, 1)?)?;
    check!(!neighbour.cancel(send) && !stranger.cancel(send) && !owner.cancel(other));
    check!(owner.cancel(send) && !owner.cancel(send));
    ping(&here)?;
    check!(record.successes() == 1);
    Ok(())
}

/// Tells a handler that the module is being unloaded.
pub(crate) struct Straggler(Arc<Atomic<bool>>);

impl Drop for Straggler {
    fn drop(&mut self) {
        self.0.store(true, Release);
    }
}

/// A handler drops its own agent, and is still running when the module's exit function returns.
pub(crate) fn outlast_the_module() -> Result<Straggler> {
    let here = device(c"ibloop0")?;
    let is_going = Arc::new(Atomic::new(false), GFP_KERNEL)?;
    let own = slot::<Agent>(None)?;
    let (client, _) = agent(&here, None, {
        let (own, is_going) = (own.clone(), is_going.clone());
        move |_| {
            check!(soon(|| take(&own).is_some()));
            check!(soon(|| is_going.load(Acquire)));
            sleep(1000);
            pr_info!("the handler has outlasted the exit function\n");
            Ok(())
        }
    })?;
    client.send(request(Method::GET, 1)?)?;
    *own.lock() = Some(client);
    check!(soon(|| own.lock().is_none()));
    Ok(Straggler(is_going))
}
