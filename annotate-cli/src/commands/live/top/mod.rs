//! `annotate top`: the summary of a running process's last few seconds, again and again.

mod rows;
mod screen;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use self::rows::Rows;
use self::screen::Screen;
use super::signals::Signals;
use super::spooling::spool_for;
use super::watching::{POLL_INTERVAL, ProcessArguments, SECOND, follow};
use crate::commands::columns::Column;
use crate::commands::{FormatArgument, parse_length, report};
use crate::present::{self, Format};
use crate::source::live::{Progress, Watch};
use crate::source::{Selection, Sources};

const EXAMPLES: &str = "\
Examples:
  annotate top -p 4711
  annotate top -p 4711 --once --tree

Keys: left and right sort, / filters, t shows the tree, space pauses, q quits.";

/// The summary of a running process, live
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Top {
    #[command(flatten)]
    process: ProcessArguments,
    /// The time that a table covers
    #[arg(short, long, default_value = "3s", value_parser = parse_length)]
    duration: u64,
    /// The call tree, across domains, threads and awaits
    #[arg(long)]
    tree: bool,
    /// Print one table, as is done without a terminal
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    format: FormatArgument,
    #[command(flatten)]
    selection: Selection,
}

impl Top {
    pub(in crate::commands) fn run(self) -> Result<ExitCode> {
        self.selection.check()?;
        let signals = Signals::block_ending();
        let mut watch = self.process.watch(spool_for(None), true)?;
        if self.once || self.format.format != Format::Table || !io::stdout().is_terminal() {
            self.print_once(watch, &signals)?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut terminal = ratatui::try_init().context("cannot use the terminal; try --once")?;
        let result = self.show(&mut terminal, &mut watch, &signals);
        drop(terminal);
        let _ = ratatui::try_restore();
        if result? == Progress::Over {
            present::message(watch.why_over());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print_once(&self, mut watch: Watch, signals: &Signals) -> Result<()> {
        let deadline = |watch: &Watch| watch.began().saturating_add(self.duration);
        follow(&mut watch, signals, |watch, _, _| {
            Ok(watch.complete_until() < deadline(watch))
        })?;
        let to = deadline(&watch);
        let log = watch.finish(0, to)?;
        signals.allow_interruption();
        let sources = Sources::of_logs(vec![log], &self.selection)?;
        match self.tree {
            true => report::print_tree(&sources, None, Column::TOTAL, &self.format),
            false => report::print_summary(&sources, Column::TOTAL, &self.format),
        }
    }

    /// Runs until the user quits or the process ends.
    fn show(
        &self,
        terminal: &mut DefaultTerminal,
        watch: &mut Watch,
        signals: &Signals,
    ) -> Result<Progress> {
        let mut screen = Screen::new(self.process.pid, self.tree);
        // Rows are added up on a thread of their own, so that the pools are read meanwhile.
        let mut adding: Option<JoinHandle<Result<Rows>>> = None;
        let (mut next_update, mut is_stale) = (watch.began() + SECOND / 4, true);
        loop {
            let (progress, _) = watch.poll()?;
            if progress == Progress::Over || signals.wait(Duration::ZERO).is_some() {
                return Ok(progress);
            }
            if let Some(added) = adding.take_if(|it| it.is_finished()) {
                screen.update(added.join().expect("adding up rows does not panic")?);
                is_stale = true;
            }
            let from = watch.complete_until().saturating_sub(self.duration);
            watch.forget_before(from)?;
            if adding.is_none() && watch.now() >= next_update {
                next_update = watch.now() + SECOND;
                if let Some(log) = watch.between(from, u64::MAX).filter(|_| !screen.is_paused) {
                    let selection = self.selection.clone();
                    adding = Some(thread::spawn(move || Rows::of(log, &selection)));
                }
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|frame| screen.draw(frame))?;
            }
            if event::poll(POLL_INTERVAL)? {
                is_stale = true;
                if let Event::Key(key) = event::read()?
                    && screen.press(key).is_break()
                {
                    return Ok(progress);
                }
            }
        }
    }
}
