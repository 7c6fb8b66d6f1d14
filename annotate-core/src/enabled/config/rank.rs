//! The number of this process in a job of many.
//!
//! Launchers run inside one another, and each passes on the variables that it has inherited.

use super::variable;

/// The variables for a rank and for its job's size. MPI starts its own helpers through `srun`, so
/// Slurm comes last. PMIx has no variable for the size.
const MPI_AND_SLURM: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

#[derive(Clone, Copy)]
struct Job {
    rank: u32,
    size: u32,
}

impl Job {
    fn read((rank, size): (&str, &str)) -> Option<Self> {
        Some(Self {
            rank: number(rank)?,
            size: number(size).unwrap_or(1),
        })
    }
}

fn number(name: &str) -> Option<u32> {
    variable(name)?.to_str()?.parse().ok()
}

/// The one that the innermost launcher gave, if any did.
pub(crate) fn rank() -> Option<u32> {
    let jobs = || MPI_AND_SLURM.into_iter().filter_map(Job::read);
    let launched = jobs().find(|job| job.size > 1).or_else(|| jobs().next());
    let job = match (Job::read(("RANK", "WORLD_SIZE")), launched) {
        (Some(plain), Some(launched)) if !is_inner(plain, launched) => launched,
        (plain, launched) => plain.or(launched)?,
    };
    Some(job.rank)
}

/// Whether `RANK` was set inside the other job, as by torchrun, and not for a whole container or node.
fn is_inner(plain: Job, other: Job) -> bool {
    let has_started_several = number("LOCAL_WORLD_SIZE").is_some_and(|size| size > 1);
    let is_per_process = number("LOCAL_RANK").is_some();
    // An inner launcher multiplies the processes.
    let is_larger = plain.size > other.size || plain.size == other.size && is_per_process;
    has_started_several || is_larger || other.size <= 1
}
