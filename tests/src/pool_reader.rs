//! Reads one pool straight into a sink, for the tests that play a tool or a launcher.

use annotate_trace::model::{EventSink, ProcessInfo};
use annotate_trace::pool::{Collector, Losses, Outcome, Player, PoolBytes, PoolError, Round};

/// Either take a [`snapshot`](Self::snapshot), or [`follow`](Self::follow) any number of times and
/// then [`finish`](Self::finish).
#[derive(Debug)]
pub struct PoolReader {
    /// For the header, and for freeing blocks.
    pub collector: Collector,
    player: Option<Player>,
}

impl PoolReader {
    /// Later calls must be given the same pool.
    pub fn open(pool: &(impl PoolBytes + ?Sized)) -> Result<Self, PoolError> {
        Ok(Self {
            collector: Collector::open(pool)?,
            player: None,
        })
    }

    /// The pool's process.
    pub fn process(&self) -> &ProcessInfo {
        &self.collector.header().process
    }

    /// The losses so far.
    pub fn losses(&self) -> Losses {
        self.player.as_ref().map(Player::losses).unwrap_or_default()
    }

    /// Gives `sink` all that the pool holds. `now` is as for [`Player::finish`].
    pub fn snapshot(
        self,
        pool: &(impl PoolBytes + ?Sized),
        now: Option<u64>,
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<Outcome, PoolError> {
        let round = self.collector.snapshot(pool)?;
        let mut player = Player::new(&round);
        player.play(round, sink);
        Ok(player.finish(now, sink))
    }

    /// Plays one round. Returns whether there was anything new.
    pub fn follow(
        &mut self,
        pool: &(impl PoolBytes + ?Sized),
        sink: &mut (impl EventSink + ?Sized),
    ) -> Result<bool, PoolError> {
        self.collector.look(pool)?;
        let round = self.collector.look_again(pool)?;
        let has_news = !round.is_empty();
        let player = self.player.get_or_insert_with(|| Player::new(&round));
        player.play(round, sink);
        Ok(has_news)
    }

    /// See [`Player::finish`].
    pub fn finish(self, now: Option<u64>, sink: &mut (impl EventSink + ?Sized)) -> Outcome {
        let unused = || Player::new(&Round::default());
        self.player.unwrap_or_else(unused).finish(now, sink)
    }
}
