//! How much to measure, and the rounds that make a time trustworthy.

#[derive(Clone, Copy)]
pub enum Size {
    Full,
    Quick,
}

impl Size {
    pub fn of(self, full: u64) -> u64 {
        match self {
            Self::Full => full,
            Self::Quick => full.div_ceil(100),
        }
    }

    /// The median of each of a case's figures. The cases take turns, so that a change in the
    /// machine's speed reaches them all.
    pub fn medians<Case, const CASES: usize, const FIGURES: usize>(
        self,
        rounds: u64,
        cases: &[Case; CASES],
        measure: impl Fn(&Case) -> [f64; FIGURES],
    ) -> [[f64; FIGURES]; CASES] {
        let round = |_| cases.each_ref().map(&measure);
        let rounds: Vec<_> = (0..self.of(rounds)).map(round).collect();
        std::array::from_fn(|case| {
            std::array::from_fn(|figure| {
                let mut values: Vec<_> = rounds.iter().map(|round| round[case][figure]).collect();
                values.sort_by(f64::total_cmp);
                values[values.len() / 2]
            })
        })
    }
}
