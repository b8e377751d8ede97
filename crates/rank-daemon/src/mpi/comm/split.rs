//! Splitting a communicator by colour, or by what its ranks share.

use std::path::Path;

use smpi_mpi_core::comm::ColorAndKey;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::{ProcessId, Result, ensure};

use super::{Comm, internal};
use crate::mpi::environment::HOST_RESOURCE;
use crate::mpi::lifecycle::enter;
use crate::mpi::{Info, session};

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
/// MPICH 4.0's split by shared directory, whose type has the number of the resource-guided one.
/// Only ranks of one host are known to share a directory.
const DIRECTORY_KEY: &str = "nbhd_common_dirname";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitType {
    /// By simulated host.
    Shared,
    /// By the hardware resource that the hints name.
    HardwareGuided,
    /// By the hardware resource or the process set that the hints name.
    ResourceGuided,
    /// By a resource that gives strict subsets. Its name is added to the hints.
    HardwareUnguided,
}

impl Comm {
    /// Joins the ranks of each colour, ordered by key and then by old rank.
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_split")?;
        let (asked, most) = (color.unwrap_or(0), i32::MAX as u32);
        ensure!(
            asked <= most,
            Arg,
            "color is {asked}, but must be at most {most}"
        );
        let answer_of = self.exchange_with_proposals(ColorAndKey { color, key }.into())?;
        let part = self
            .membership()
            .split(|process| answer_of(process).1.into());
        Ok(part.map(|part| self.child(answer_of(part.leader()).0, part)))
    }

    /// A rank that passes no type takes part, and gets no communicator.
    pub fn split_type(
        &self,
        split_type: Option<SplitType>,
        key: i32,
        hints: &mut Info,
    ) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_split_type")?;
        let color = split_type.and_then(|split_type| self.color_for(split_type, hints));
        Ok(self.split(color, key)?.inspect(|part| {
            if split_type == Some(SplitType::HardwareUnguided) {
                hints.merge(&[(RESOURCE_KEY, HOST_RESOURCE)].into_iter().collect());
            }
            part.add_hints(hints);
        }))
    }

    fn color_for(&self, split_type: SplitType, hints: &Info) -> Option<u32> {
        let host = self.daemon().host_of(self.membership().me());
        let by_resource = (hints.get(RESOURCE_KEY) == Some(HOST_RESOURCE)).then_some(host);
        match split_type {
            SplitType::Shared => Some(host),
            SplitType::HardwareGuided => by_resource,
            SplitType::ResourceGuided => by_resource.or_else(|| {
                if let Some(directory) = hints.get(DIRECTORY_KEY) {
                    return Path::new(directory).is_dir().then_some(host);
                }
                let set = session::process_set(hints.get("mpi_pset_name")?).ok()?;
                Some(set.process(0).0)
            }),
            SplitType::HardwareUnguided => {
                let is_elsewhere = |process| self.daemon().host_of(process) != host;
                self.group().iter().any(is_elsewhere).then_some(host)
            }
        }
    }

    /// Gives, for each member, the context that it proposes in case it becomes a leader, and its
    /// `word`.
    pub(super) fn exchange_with_proposals(
        &self,
        word: u64,
    ) -> Result<impl Fn(ProcessId) -> (ContextId, u64)> {
        let ours = [internal::proposal(self.daemon(), true), word];
        let all = internal::decode(&self.allgather_bytes(internal::encode(&ours))?);
        let answer = |&[proposal, word]: &[u64; 2]| Ok((internal::accept(proposal)?, word));
        let answers = all.as_chunks().0.iter().map(answer);
        let answers = answers.collect::<Result<Vec<_>>>()?;
        let members = self.team().members();
        Ok(move |process| {
            answers[members
                .rank_of(process)
                .expect("only members are asked for")]
        })
    }
}
