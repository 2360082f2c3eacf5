// SPDX-License-Identifier: GPL-2.0

//! A port cannot be opened in a namespace that may be ending, which would not wait for it.

use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::net::{Namespace, Receiver, UdpPort};

fn open<R: Receiver>(namespace: &Namespace, receiver: &Arc<R>) -> Result<UdpPort<R>> {
    UdpPort::open(namespace, receiver) //~ E0308
}
