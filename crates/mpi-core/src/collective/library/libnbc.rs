//! Open MPI's choices for nonblocking and persistent calls, where they depend on the arguments.

use super::{KIB, Library, Rules};
use crate::collective::Operands;
use crate::collective::algorithms::{Allreduce, Bcast, Reduce};

fn has_rabenseifner(rules: Rules, operands: Operands) -> bool {
    rules.library != Library::OpenMpi40 && operands.commutative && rules.can_halve(operands)
}

fn is_short_or_ordered(operands: Operands) -> bool {
    operands.bytes() < 64 * KIB || !operands.commutative
}

pub fn bcast(ranks: usize) -> Bcast {
    if ranks <= 4 {
        Bcast::Linear
    } else {
        Bcast::BinomialNearFirst
    }
}

pub fn reduce(rules: Rules, operands: Operands) -> Reduce {
    if rules.ranks > 2 && has_rabenseifner(rules, operands) {
        Reduce::Rabenseifner
    } else if rules.ranks > 4 || is_short_or_ordered(operands) {
        Reduce::Binomial
    } else {
        Reduce::Pipeline
    }
}

pub fn allreduce(rules: Rules, operands: Operands) -> Allreduce {
    if rules.ranks < 4 || is_short_or_ordered(operands) {
        Allreduce::Binomial
    } else if has_rabenseifner(rules, operands) {
        Allreduce::Rabenseifner
    } else {
        Allreduce::Ring
    }
}
