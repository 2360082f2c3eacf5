// SPDX-License-Identifier: GPL-2.0

//! A host that always has another message to move.

use rrdma_transport::*;

pub(crate) const MESSAGE: u32 = 64 << 10;
pub(crate) const DEPTH: u32 = 16;

/// What becomes of the bytes.
pub(crate) trait Bytes {
    fn write(&mut self, addr: u64, bytes: &[u8]);
    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError>;
}

#[derive(Default)]
pub(crate) struct Endless<B> {
    pub(crate) operation: Option<Operation>,
    pub(crate) bytes: B,
    fetched: u32,
}

impl<B: Bytes> Host for Endless<B> {
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        let operation = self.operation.filter(|_| self.fetched < DEPTH)?;
        self.fetched += 1;
        sges[0].len = MESSAGE;
        Some(SendRequest {
            id: 0,
            operation,
            data: Data::Gather { count: 1 },
            signaled: false,
            solicited: false,
            fence: false,
            srq: 0,
        })
    }

    fn retire_send(&mut self, failure: Option<&Completion>) {
        self.fetched -= 1;
        self.operation.take_if(|_| failure.is_some());
    }

    fn write(&mut self, _: u32, addr: u64, _: AccessType, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes.write(addr, bytes);
        Ok(())
    }

    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError> {
        self.bytes.send(packet)
    }

    fn check(&mut self, _: Sge, _: AccessType) -> Result<(), Fault> {
        Ok(())
    }

    fn fetch_recv(&mut self, _: &mut [Sge]) -> Option<RecvRequest> {
        None
    }

    fn retire_recv(&mut self, _: &Completion) {}

    fn shares_receives(&self) -> bool {
        false
    }

    fn atomic(&mut self, _: Remote, _: Atomic) -> Result<u64, Fault> {
        Err(Fault::Denied)
    }

    fn flush(&mut self, _: Remote, _: Option<u32>, _: u8) -> Result<(), Fault> {
        Err(Fault::Denied)
    }

    fn bind(&mut self, _: &Bind) -> Result<(), Fault> {
        Err(Fault::Denied)
    }

    fn invalidate(&mut self, _: u32, _: Origin) -> Result<(), Fault> {
        Err(Fault::Denied)
    }

    fn raise(&mut self, _: Event) {}

    fn count(&mut self, _: Counter) {}
}
