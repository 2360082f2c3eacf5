// SPDX-License-Identifier: GPL-2.0

//! The engine and the port's own agents, on a simulated host.

mod agents;
mod bounds;
mod hostile;
mod loss;
mod pma;
mod rmpp;
mod route;
mod sends;
mod sim;
