// SPDX-License-Identifier: GPL-2.0

//! A UDP port whose datagrams are handled in the receive softirq.
//!
//! Encapsulation sockets hold the port and receive single datagrams. The UDP layer would cut a
//! GSO batch into pieces before giving it to them, so a netfilter hook takes whole batches once all
//! other hooks have passed them, and spares plain single datagrams the search for a socket.
//! Whatever it leaves still reaches the sockets. Those ask for GRO, which makes batches again of
//! datagrams that have crossed a wire.

use super::{
    input_routes::{InputRoutes, Key},
    segment::is_whole,
    skb::{head, SkBuff, UDP_HEADER},
    Datagrams, Frame, Namespace, NamespaceRef, NetDevice, Segment,
};
use crate::reserve::{Buffer, Reserve};
use core::{
    ptr::{self, NonNull},
    slice,
};
use kernel::{
    alloc::flags::__GFP_NOWARN,
    error::to_result,
    prelude::*,
    sync::{aref::ARef, Arc},
    types::Opaque,
};
use rrdma_sys as sys;

/// How many datagrams can be made contiguous at once with no memory, and how long they can be.
const SPARES: usize = 4;
const SPARE_SIZE: usize = 8 << 10;

/// What an skb holds after its UDP header.
pub enum Contents<'a> {
    /// The payloads of its datagrams.
    Datagrams(Datagrams<'a>),
    /// A large segment.
    Segment(Segment<'a>),
    /// One datagram, which there was no memory to make contiguous.
    Unreadable,
}

/// Datagrams that have arrived together.
pub struct Arrival<'a> {
    /// Where they came in: not a VRF, but its port. If they are from this machine, it is the
    /// device that has their destination.
    pub device: &'a NetDevice,
    /// What they came in.
    pub frame: Frame<'a>,
    /// Their IP and UDP headers. For a batch, the lengths and the IPv4 ID are not each datagram's.
    pub headers: &'a [u8],
    /// If they were sent as a batch, whether that has arrived whole and never left this kernel.
    pub is_whole: Option<bool>,
    /// Their payloads.
    pub contents: Contents<'a>,
}

/// Handles what arrives at a [`UdpPort`].
pub trait Receiver: Send + Sync + 'static {
    /// The port number.
    const PORT: u16;

    /// Called in softirq context, on any number of CPUs at once.
    fn receive(&self, arrival: Arrival<'_>);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Ipv4,
    Ipv6,
}

/// What the callbacks of one family are given.
struct Context<R: 'static> {
    receiver: Arc<R>,
    family: Family,
    socket: NonNull<sys::socket>,
    routes: InputRoutes,
    reserve: Arc<Reserve>,
    hooks: Opaque<[sys::nf_hook_ops; 2]>,
}

/// The socket and the hook of one family.
///
/// # Invariants
///
/// The context owns its kernel socket, and its hooks are registered in that socket's namespace if
/// `hooked` is set.
struct Listener<R: 'static> {
    context: Pin<KBox<Context<R>>>,
    hooked: bool,
}

impl<R: Receiver> Listener<R> {
    fn new(namespace: &Namespace, family: Family, receiver: &Arc<R>) -> Result<Self> {
        let (domain, protocol, address_len) = match family {
            Family::Ipv4 => (sys::AF_INET, sys::NFPROTO_IPV4, 16),
            Family::Ipv6 => (sys::AF_INET6, sys::NFPROTO_IPV6, 28),
        };
        let net = namespace.as_ptr();
        let (context, routes) = (KBox::new_uninit(GFP_KERNEL)?, InputRoutes::new()?);
        let reserve = Reserve::new(SPARES, SPARE_SIZE)?;
        let mut socket = ptr::null_mut();
        let datagram = sys::sock_type_SOCK_DGRAM as c_int;
        // SAFETY: The namespace is valid, and `socket` is writable.
        to_result(unsafe {
            sys::sock_create_kern(net, domain as c_int, datagram, 0, &mut socket)
        })?;
        let context = KBox::write(
            context,
            Context {
                receiver: receiver.clone(),
                family,
                socket: NonNull::new(socket).ok_or(ENOMEM)?,
                routes,
                reserve,
                hooks: Opaque::zeroed(),
            },
        );
        let mut this = Self {
            context: context.into(),
            hooked: false,
        };
        let context = ptr::from_ref(&*this.context).cast_mut().cast();

        // In both families an address begins with the family and the port, and zeros mean any.
        let mut address = [0u32; 7];
        if let Some(start) = address.as_mut_bytes().first_chunk_mut::<4>() {
            *start = zerocopy::transmute!([domain as u16, R::PORT.to_be()]);
        }
        // SAFETY: The UDP socket is ours, and sees no packet before it is bound. The context is
        // pinned, and `drop` keeps it until no callback can be running.
        unsafe {
            if family == Family::Ipv6 {
                sys::sk_set_ipv6only((*socket).sk);
                sys::udp_accept_zero_check6((*socket).sk);
            }
            sys::udp_enable_gro((*socket).sk);
            sys::udp_set_encap((*socket).sk, context, Some(Self::single));
            to_result(sys::kernel_bind(
                socket,
                address.as_mut_ptr().cast(),
                address_len,
            ))?;

            let hooks = &mut *this.context.hooks.get();
            let [early, late] = hooks;
            early.hook = Some(Self::before_routing);
            late.hook = Some(Self::batch);
            (early.hooknum, late.hooknum) = (sys::NF_INET_PRE_ROUTING, sys::NF_INET_LOCAL_IN);
            for hook in hooks.iter_mut() {
                (hook.priv_, hook.pf, hook.priority) = (context, protocol as u8, c_int::MAX);
            }
            to_result(sys::nf_register_net_hooks(net, hooks.as_ptr(), 2))?;
        }
        this.hooked = true;
        Ok(this)
    }

    /// # Safety
    ///
    /// Only UDP may call this, as the `encap_rcv` of a listener's socket.
    unsafe extern "C" fn single(sk: *mut sys::sock, skb: *mut sys::sk_buff) -> c_int {
        let Some(skb) = NonNull::new(skb).map(SkBuff) else {
            return 0;
        };
        // SAFETY: The socket's data is its context, valid during this RCU section. The skb is ours,
        // is not shared, and its data begins with the UDP header.
        unsafe {
            let context = &*sys::sk_user_data(sk).cast::<Context<R>>();
            let is_whole = is_whole(skb.as_ptr());
            let view = || Datagrams::new(skb.as_ptr(), UDP_HEADER, usize::MAX);
            let datagrams =
                view().or_else(|| (sys::skb_linearize(skb.as_ptr()) == 0).then(view)?);
            let copy = datagrams.is_none().then(|| context.copy(&skb)).flatten();
            let datagrams = datagrams.or_else(|| copy.as_deref().map(Datagrams::one));
            context.deliver(
                skb.as_ptr(),
                0,
                is_whole,
                datagrams.map_or(Contents::Unreadable, Contents::Datagrams),
            );
        }
        0
    }

    /// # Safety
    ///
    /// Only netfilter may call this, as the `PRE_ROUTING` hook of a listener.
    unsafe extern "C" fn before_routing(
        context: *mut c_void,
        skb: *mut sys::sk_buff,
        _state: *const sys::nf_hook_state,
    ) -> c_uint {
        // SAFETY: The hook's data is its context, valid during this RCU section. The skb is ours
        // until we answer, and its data begins with the IP header.
        unsafe {
            let context = &*context.cast::<Context<R>>();
            if let Some(key) = context.udp_header(skb).and_then(|_| context.key(skb)) {
                context.routes.apply(key, skb);
            }
        }
        sys::NF_ACCEPT
    }

    /// # Safety
    ///
    /// Only netfilter may call this, as the `LOCAL_IN` hook of a listener.
    unsafe extern "C" fn batch(
        context: *mut c_void,
        skb: *mut sys::sk_buff,
        state: *const sys::nf_hook_state,
    ) -> c_uint {
        // SAFETY: The hook's data is its context, valid during this RCU section. The skb is ours
        // until we answer or a later hook takes it, and its data begins with the IP header.
        unsafe {
            let context = &*context.cast::<Context<R>>();
            let Some(contents) = context.claim(skb) else {
                return context.leave(skb);
            };
            let contents = match context.later_hooks(state) {
                None => contents,
                Some((hooks, first)) => {
                    if sys::nf_hook_slow(skb, state.cast_mut(), hooks, first) != 1 {
                        return sys::NF_STOLEN;
                    }
                    // They may have changed it.
                    match context.claim(skb) {
                        Some(contents) => contents,
                        None => return context.leave(skb),
                    }
                }
            };
            (context.routes).learn(skb, context.family == Family::Ipv6, || context.key(skb));
            context.deliver(skb, context.family.header_len(), is_whole(skb), contents);
            sys::consume_skb(skb);
        }
        sys::NF_STOLEN
    }
}

impl Family {
    fn header_len(self) -> usize {
        match self {
            Self::Ipv4 => 20,
            Self::Ipv6 => 40,
        }
    }
}

impl<R: Receiver> Context<R> {
    /// Returns the hooks of the chain, and the first of those that come after ours, if any do.
    /// Among those of the last priority the newest runs first, and conntrack's is one of them.
    ///
    /// # Safety
    ///
    /// `state` must be that of a call to our hook, which is running.
    #[inline]
    unsafe fn later_hooks(
        &self,
        state: *const sys::nf_hook_state,
    ) -> Option<(*mut sys::nf_hook_entries, c_uint)> {
        // SAFETY: RCU keeps the chain alive during the call, and the index is within it.
        unsafe {
            let hooks = NonNull::new(match self.family {
                Family::Ipv4 => sys::nf_local_in4(state),
                Family::Ipv6 => sys::nf_local_in6(state),
            })?;
            let (hooks, count) = (hooks.as_ptr(), sys::nf_hook_count(hooks.as_ptr()));
            let is_ours = |&index: &c_uint| ptr::addr_eq(sys::nf_hook_priv(hooks, index), self);
            let first = (0..count).rfind(is_ours)?.wrapping_add(1);
            (first < count).then_some((hooks, first))
        }
    }

    /// Returns the skb's UDP header, if that is for our port and follows a plain IP header.
    ///
    /// # Safety
    ///
    /// The skb must be ours, and begin with an IP header of this family.
    #[inline]
    unsafe fn udp_header(&self, skb: *mut sys::sk_buff) -> Option<[u8; UDP_HEADER]> {
        const UDP: u8 = 17;

        // SAFETY: By the caller's guarantee.
        let head = unsafe { head(skb) };
        let (ip, udp) = head.split_at_checked(self.family.header_len())?;
        let plain = match self.family {
            Family::Ipv4 => ip.first() == Some(&0x45) && ip.get(9) == Some(&UDP),
            Family::Ipv6 => ip.get(6) == Some(&UDP),
        };
        let udp @ [_, _, high, low, ..] = *udp.first_chunk::<UDP_HEADER>()?;
        (plain && u16::from_be_bytes([high, low]) == R::PORT).then_some(udp)
    }

    /// # Safety
    ///
    /// As for [`Context::udp_header`], and the skb must have been received.
    #[inline]
    unsafe fn key(&self, skb: *mut sys::sk_buff) -> Option<Key> {
        // SAFETY: By the caller's guarantee.
        let (head, interface) = unsafe { (head(skb), sys::netdev_ifindex(sys::skb_dev(skb))) };
        let v6 = |at: usize| Some(u128::from_ne_bytes(*head.get(at..)?.first_chunk()?));
        Some(match self.family {
            Family::Ipv4 => Key(
                interface,
                u64::from_ne_bytes(*head.get(12..)?.first_chunk()?).into(),
                0,
            ),
            Family::Ipv6 => Key(interface, v6(8)?, v6(24)?),
        })
    }

    /// Copies what follows the UDP header with which an skb begins. A device may have put that into
    /// several pages, and there may be no two in a row.
    #[cold]
    fn copy(&self, skb: &SkBuff) -> Option<Buffer> {
        // SAFETY: The skb is alive.
        let len = (unsafe { (*skb.as_ptr()).len } as usize).checked_sub(UDP_HEADER)?;
        let mut copy = self.reserve.take(len, GFP_ATOMIC | __GFP_NOWARN)?;
        let (start, to) = (UDP_HEADER as c_int, copy.as_mut_ptr().cast());
        // SAFETY: The skb has those bytes, and the copy has room for them.
        (unsafe { sys::skb_copy_bits(skb.as_ptr(), start, to, len as c_int) } == 0).then_some(copy)
    }

    /// Leaves an skb to UDP. That would not find our socket from within a VRF, so it is told.
    ///
    /// # Safety
    ///
    /// As for [`Context::udp_header`], during a call to our hook.
    unsafe fn leave(&self, skb: *mut sys::sk_buff) -> c_uint {
        // SAFETY: A received skb has a device, and the socket is alive during the call. A driver
        // may have left the UDP header out of the head, which the skb's owner may change.
        unsafe {
            let headers = self.family.header_len().wrapping_add(UDP_HEADER) as c_uint;
            if sys::netif_is_l3_master(sys::skb_dev(skb))
                && sys::pskb_may_pull(skb, headers)
                && self.udp_header(skb).is_some()
            {
                sys::skb_assign_sock(skb, (*self.socket.as_ptr()).sk);
            }
        }
        sys::NF_ACCEPT
    }

    /// Returns the contents if the skb is a plain batch or datagram for our port, and may be
    /// received.
    ///
    /// # Safety
    ///
    /// The skb must begin with an IP header of this family, and be ours during `'a`.
    unsafe fn claim<'a>(&self, skb: *mut sys::sk_buff) -> Option<Contents<'a>> {
        // SAFETY: By the caller's guarantee. Clones count their references in the shared info, so
        // no reference to that is made.
        let (udp, gso_size, gso_type, whole) = unsafe {
            let (udp, shared) = (self.udp_header(skb)?, sys::skb_shinfo(skb));
            (
                udp,
                (*shared).gso_size,
                (*shared).gso_type,
                (*skb).len as usize,
            )
        };
        let ip_header = self.family.header_len();
        let size = match gso_size {
            // What has a checksum to check, or is not as long as it says, is for UDP to judge.
            0 => {
                let [.., high, low, check_high, check_low] = udp;
                // SAFETY: By the caller's guarantee.
                ([check_high, check_low] == [0; 2] || unsafe { sys::skb_csum_unnecessary(skb) })
                    .then_some(())?;
                let claimed = usize::from(u16::from_be_bytes([high, low]));
                (ip_header.wrapping_add(claimed) == whole).then_some(usize::MAX)?
            }
            size if gso_type & !(sys::SKB_GSO_DODGY | sys::SKB_GSO_FRAGLIST)
                == sys::SKB_GSO_UDP_L4 =>
            {
                size.into()
            }
            _ => return None,
        };
        let headers = ip_header.wrapping_add(UDP_HEADER);
        // SAFETY: The socket is alive during the callback, and the skb is ours. The policy check,
        // which UDP would have made, comes first because it may move the skb's head.
        unsafe {
            let sk = (*self.socket.as_ptr()).sk;
            let allowed = match self.family {
                Family::Ipv4 => sys::xfrm4_policy_check_in(sk, skb),
                Family::Ipv6 => sys::xfrm6_policy_check_in(sk, skb),
            };
            (allowed != 0).then_some(())?;
            let segment = (gso_size != 0)
                .then(|| Segment::new(skb, headers))
                .flatten();
            (segment.map(Contents::Segment))
                .or_else(|| Datagrams::new(skb, headers, size).map(Contents::Datagrams))
        }
    }

    /// See [`Arrival::device`].
    ///
    /// # Safety
    ///
    /// IP must be delivering the skb, in an RCU section that lasts for `'a`.
    #[inline]
    unsafe fn device<'a>(&self, skb: *mut sys::sk_buff) -> Option<&'a NetDevice> {
        // SAFETY: Such an skb has a route of this family, and a device in a live namespace.
        unsafe {
            let index = match self.family {
                Family::Ipv4 => match sys::skb_route_iif4(skb) {
                    0 => sys::skb_iif4(skb),
                    index => index,
                },
                Family::Ipv6 => sys::skb_iif6(skb),
            };
            let last = sys::skb_dev(skb);
            NetDevice::from_raw(match sys::netdev_ifindex(last) == index {
                true => last,
                false => sys::dev_get_by_index_rcu(sys::dev_net(last), index),
            })
        }
    }

    /// # Safety
    ///
    /// The skb must be a received one of ours, with a UDP header `skip` bytes into its head's data.
    unsafe fn deliver(
        &self,
        skb: *mut sys::sk_buff,
        skip: usize,
        is_whole: Option<bool>,
        contents: Contents<'_>,
    ) {
        // SAFETY: By the caller's guarantee; the IP header lies before that in the same head, and
        // RCU keeps the device alive.
        let (device, headers) = unsafe {
            let (start, end) = (
                sys::skb_network_header(skb),
                (*skb).data.add(skip).add(UDP_HEADER),
            );
            (
                self.device(skb),
                slice::from_raw_parts(start, end.offset_from(start).unsigned_abs()),
            )
        };
        if let Some(device) = device {
            self.receiver.receive(Arrival {
                device,
                // SAFETY: By the caller's guarantee.
                frame: unsafe { Frame::new(skb, device) },
                headers,
                is_whole,
                contents,
            });
        }
    }
}

impl<R> Drop for Listener<R> {
    fn drop(&mut self) {
        let socket = self.context.socket.as_ptr();
        // SAFETY: The hooks are registered if `hooked` says so. After the grace period neither they nor
        // the socket's callback is running, even for an skb that still holds the socket.
        unsafe {
            if self.hooked {
                let net = sys::sock_net((*socket).sk);
                sys::nf_unregister_net_hooks(net, self.context.hooks.get().cast(), 2);
            }
            sys::udp_clear_encap((*socket).sk);
            sys::synchronize_net();
            sys::sock_release(socket);
        }
    }
}

/// A port on every address of a namespace, over IPv4 and, unless it is disabled, IPv6. Dropping it
/// waits for the receiver's calls to end.
///
/// It does not keep the namespace in use. As with a [`NetDevice`], the end of the namespace waits
/// until it is dropped.
pub struct UdpPort<R: 'static> {
    _ipv4: Listener<R>,
    _ipv6: Option<Listener<R>>,
    /// A namespace's UDP and netfilter tables are freed only after this has been released.
    _loopback: ARef<NetDevice>,
}

// SAFETY: Sockets and hooks can be released from any thread, and the receiver is `Send + Sync`.
unsafe impl<R: Receiver> Send for UdpPort<R> {}
// SAFETY: A shared reference allows nothing.
unsafe impl<R: Receiver> Sync for UdpPort<R> {}

impl<R: Receiver> UdpPort<R> {
    /// Opens the port. `EADDRINUSE` if something else has it.
    pub fn open(namespace: &NamespaceRef, receiver: &Arc<R>) -> Result<Self> {
        Ok(Self {
            _loopback: namespace.loopback().ok_or(ENODEV)?.into(),
            _ipv4: Listener::new(namespace, Family::Ipv4, receiver)?,
            _ipv6: match Listener::new(namespace, Family::Ipv6, receiver) {
                Err(error) if error == EAFNOSUPPORT => None,
                listener => Some(listener?),
            },
        })
    }
}
