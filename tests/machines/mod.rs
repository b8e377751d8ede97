//! Jobs with several agents, all on this machine.
