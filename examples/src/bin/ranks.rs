//! Usage: `ranks [LIMIT]`. Counts the primes below LIMIT, as one rank of a job.
//!
//! Start it with `mpirun`, `srun` or `torchrun --no-python`. Each rank sieves its share of the
//! blocks and prints its own count. Alone, it does all the work.

use std::hint::black_box;
use std::ops::Range;
use std::process::ExitCode;

use annotate::{annotate, counter};
use annotate_examples::is_planted;

const BLOCK: usize = 1 << 18;

/// Where each launcher puts the rank and the number of ranks. One may run inside a later one.
const LAUNCHERS: [(&str, &str); 4] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

struct Sieve {
    /// Enough primes to strike out every composite number below the limit.
    primes: Vec<usize>,
}

#[annotate(domain = "sieve")]
impl Sieve {
    fn new(limit: usize) -> Self {
        let mut primes = Vec::new();
        for number in 2..=limit.isqrt() {
            let mut factors = primes.iter().take_while(|&prime| prime * prime <= number);
            if factors.all(|prime| number % prime != 0) {
                primes.push(number);
            }
        }
        Self { primes }
    }

    #[annotate(payload = block.start)]
    fn count_primes(&self, block: Range<usize>) -> usize {
        let is_prime = self.strike_out(&block);
        annotate::scope!("tally", domain = "sieve");
        is_prime.into_iter().filter(|&is_prime| is_prime).count()
    }

    fn strike_out(&self, block: &Range<usize>) -> Vec<bool> {
        let mut is_prime = vec![true; block.len()];
        for &prime in &self.primes {
            let first = block.start.next_multiple_of(prime).max(prime * prime);
            for multiple in (first..block.end).step_by(prime) {
                is_prime[multiple - block.start] = false;
            }
        }
        is_prime
    }
}

#[annotate(domain = "job", payload = rank)]
fn run_rank(rank: usize, ranks: usize, limit: usize) -> usize {
    let sieve = Sieve::new(limit);
    let mut found = 0;
    for start in (2..limit).step_by(BLOCK).skip(rank).step_by(ranks) {
        let block = start..limit.min(start + BLOCK);
        if rank == 2 && is_planted("slow-rank") {
            for _ in 0..4 {
                black_box(sieve.strike_out(&block));
            }
        }
        found += sieve.count_primes(block);
        counter!("primes found", found, domain = "job");
    }
    found
}

fn place_in_job() -> Option<(usize, usize)> {
    let number = |variable| std::env::var(variable).ok()?.parse().ok();
    LAUNCHERS
        .into_iter()
        .filter_map(|(rank, ranks)| number(rank).zip(number(ranks)))
        .find(|(rank, ranks)| rank < ranks)
}

fn main() -> ExitCode {
    let argument = std::env::args().nth(1);
    let Ok(limit) = argument.map_or(Ok(100_000_000), |limit| limit.parse()) else {
        eprintln!("usage: ranks [LIMIT], where LIMIT is a whole number");
        return ExitCode::from(2);
    };
    let (rank, ranks) = place_in_job().unwrap_or((0, 1));
    let found = run_rank(rank, ranks, limit);
    println!("rank {rank} of {ranks}: {found} primes below {limit}");
    ExitCode::SUCCESS
}
