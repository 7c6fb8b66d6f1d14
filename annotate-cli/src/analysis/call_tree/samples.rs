//! The samples in each node's own time, and the functions that they show.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{CallTree, Node, NodeId, ROOT, Step};
use crate::analysis::ranges::Site;
use crate::source::{Frame, SAMPLES, Sample, StackId, Stacks, State};

/// What the samples outside every range lie under.
pub(crate) const NO_RANGE: &str = "(no range)";
/// The time that a range spends outside the ranges inside it.
pub(crate) const ITSELF: &str = "(itself)";

/// Some samples, and the time that they stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    pub(crate) samples: u64,
    pub(crate) nanos: u64,
}

impl Weight {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.nanos = self.nanos.saturating_add(other.nanos);
    }
}

/// By a process's place in its file, a state and a stack.
#[derive(Clone, Default)]
pub(super) struct Samples(HashMap<(usize, State, StackId), Weight>);

impl Samples {
    pub(super) fn add(
        &mut self,
        process: usize,
        Sample {
            state,
            stack,
            nanos,
        }: Sample,
    ) {
        self.0
            .entry((process, state, stack))
            .or_default()
            .add(Weight { samples: 1, nanos });
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(key, it)| self.0.entry(*key).or_default().add(*it));
    }
}

/// The samples that one stack has in one node.
pub(crate) struct Placed<'a> {
    /// Its place in its file.
    pub(crate) process: usize,
    pub(crate) is_in_range: bool,
    pub(crate) state: State,
    /// From the range's own function inwards.
    pub(crate) frames: Vec<&'a Frame>,
    weight: Weight,
}

/// The samples of one function in one state.
pub(crate) struct Function {
    /// With the line that has the most time.
    pub(crate) frame: Frame,
    pub(crate) state: State,
    /// Those that have it anywhere inside the range, and those that have it last.
    pub(crate) all: Weight,
    pub(crate) leaf: Weight,
    /// Those that have no function of the user's beneath it.
    pub(crate) itself: Weight,
    /// Of those, by the library's function that it had called: the time. The longest comes first.
    pub(crate) beneath: IndexMap<String, u64>,
    /// By line: the time with nothing of the user's beneath, and all.
    lines: HashMap<u32, (u64, u64)>,
}

/// The functions in some self time.
#[derive(Default)]
pub(crate) struct Profile {
    /// By their names, files and states.
    functions: HashMap<(String, String, State), Function>,
    /// By state.
    pub(crate) nanos: [u64; State::ALL.len()],
}

impl Profile {
    fn add(
        &mut self,
        Placed {
            state,
            frames,
            weight,
            ..
        }: Placed<'_>,
    ) {
        self.nanos[state as usize] = self.nanos[state as usize].saturating_add(weight.nanos);
        let lead = frames.iter().rposition(|it| !it.is_library).unwrap_or(0);
        for (at, &frame) in frames.iter().enumerate() {
            let key = (frame.function.clone(), frame.file.clone(), state);
            let function = self.functions.entry(key).or_insert_with(|| Function {
                frame: frame.clone(),
                state,
                all: Weight::default(),
                leaf: Weight::default(),
                itself: Weight::default(),
                beneath: IndexMap::new(),
                lines: HashMap::default(),
            });
            // A recursion counts once.
            if !frames[..at]
                .iter()
                .any(|it| it.function == frame.function && it.file == frame.file)
            {
                function.all.add(weight);
            }
            if at + 1 == frames.len() {
                function.leaf.add(weight);
            }
            let line = function.lines.entry(frame.line).or_default();
            line.1 = line.1.saturating_add(weight.nanos);
            if at == lead {
                line.0 = line.0.saturating_add(weight.nanos);
                function.itself.add(weight);
                if let Some(called) = called(state, &frames[at + 1..]) {
                    let nanos = function.beneath.entry(called).or_default();
                    *nanos = nanos.saturating_add(weight.nanos);
                }
            }
        }
    }

    /// Those with the most time of their own first.
    pub(crate) fn into_functions(self) -> Vec<Function> {
        let mut functions = Vec::from_iter(self.functions.into_values());
        for it in &mut functions {
            let busiest = it
                .lines
                .iter()
                .max_by_key(|&(&line, nanos)| (line > 0, nanos, line));
            it.frame.line = busiest.map_or(0, |it| *it.0);
            it.beneath
                .sort_by(|a, a_nanos, b, b_nanos| (b_nanos, a).cmp(&(a_nanos, b)));
        }
        functions.sort_by_cached_key(|it| {
            (
                Reverse((it.itself.nanos, it.all.nanos)),
                it.frame.function.clone(),
                it.frame.file.clone(),
                it.state,
            )
        });
        functions
    }
}

/// The library's function that begins `frames`. A wait also has its system call.
fn called(state: State, frames: &[&Frame]) -> Option<String> {
    Some(match frames {
        [first, .., last] if state == State::Blocked => {
            format!("{} {}", first.function, last.function)
        }
        _ => frames.first()?.function.clone(),
    })
}

impl CallTree {
    pub(crate) fn has_samples(&self) -> bool {
        self.nodes.iter().any(|it| !it.samples.0.is_empty())
    }

    /// That of one node's own time.
    pub(crate) fn profile(&self, id: NodeId, stacks: &Stacks) -> Profile {
        let mut profile = Profile::default();
        self.samples_of(id, stacks).for_each(|it| profile.add(it));
        profile
    }

    /// One for each group and site, and the default site for what is outside every range. A sample with no group is left out.
    pub(crate) fn profiles<K: Eq + std::hash::Hash>(
        &self,
        stacks: &Stacks,
        group: impl Fn(&Placed<'_>) -> Option<K>,
    ) -> IndexMap<(K, Arc<Site>), Profile> {
        let mut profiles: IndexMap<_, Profile> = IndexMap::new();
        for id in ROOT..self.nodes.len() {
            for placed in self.samples_of(id, stacks) {
                if let Some(group) = group(&placed) {
                    let key = (group, Arc::clone(&self[id].step.site));
                    profiles.entry(key).or_default().add(placed);
                }
            }
        }
        profiles
    }

    /// Gives each node's samples nodes of their own, for a flame graph. Idle threads would fill that, so of the time
    /// outside every range it takes only what ran.
    pub(crate) fn add_sampled_functions(&mut self, stacks: &Stacks) {
        for id in ROOT..self.nodes.len() {
            let samples = self
                .samples_of(id, stacks)
                .filter(|it| it.is_in_range || it.state == State::Running);
            let mut samples = Vec::from_iter(samples.map(|it| (it.frames, it.weight.nanos)));
            samples.sort_by_key(|it| Reverse(it.1));
            let sampled: u128 = samples.iter().map(|it| u128::from(it.1)).sum();
            // Samples are estimates, and must not widen a range that was timed.
            let room = if id == ROOT {
                sampled
            } else {
                sampled.min(self.own_time(id).into())
            };
            for (frames, nanos) in samples {
                let nanos = (u128::from(nanos) * room / sampled.max(1)) as u64;
                let own = &mut self.nodes[id].ranges.self_time;
                *own = own.saturating_sub(nanos);
                let names = frames.iter().map(|it| &*it.function);
                let mut parent = id;
                for name in [if id == ROOT { NO_RANGE } else { ITSELF }]
                    .into_iter()
                    .chain(names)
                {
                    let site = Site {
                        domain: SAMPLES.to_owned(),
                        name: name.to_owned(),
                        ..Site::default()
                    };
                    let child = self.child(
                        parent,
                        &Step {
                            site: site.into(),
                            call: None,
                        },
                    );
                    if child != parent {
                        self.nodes[child].polls.total = self[child].total().saturating_add(nanos);
                    }
                    parent = child;
                }
            }
        }
    }

    fn samples_of<'a>(&self, id: NodeId, stacks: &'a Stacks) -> impl Iterator<Item = Placed<'a>> {
        self[id]
            .samples
            .0
            .iter()
            .map(move |(&(process, state, stack), &weight)| {
                let mut frames = stacks.frames(stack);
                let of_node = |it: &Node| function_of(&it.step.site, &frames);
                // The call that ends a range may have taken the place of its function's frame.
                let ours = || {
                    frames
                        .iter()
                        .position(|it| id != ROOT && it.function.starts_with("annotate::"))
                };
                // If its function was inlined or has another name, that of a range around it is the nearest known.
                let start = of_node(&self[id])
                    .or_else(ours)
                    .or_else(|| self.ancestry(id).skip(1).find_map(of_node));
                frames.drain(..start.unwrap_or(0));
                Placed {
                    process,
                    is_in_range: id != ROOT,
                    state,
                    frames,
                    weight,
                }
            })
    }
}

/// The innermost of `frames` that is the function in which the site lies: by its name, or else by its line.
fn function_of(site: &Site, frames: &[&Frame]) -> Option<usize> {
    let source = Some(&site.source).filter(|it| it.line > 0)?;
    let is_in_file = |frame: &Frame| {
        !frame.file.is_empty()
            && (frame.file.ends_with(&source.file) || source.file.ends_with(&frame.file))
    };
    let by_name = frames.iter().rposition(|frame| {
        let (own, mut wanted) = (words(&frame.function), words(&site.name));
        !frame.is_library
            && own.clone().next_back() == wanted.clone().next_back()
            && (frame.function.contains(&source.module) || is_in_file(frame))
            && wanted.all(|word| own.clone().any(|it| it == word))
    });
    let later_in_file = frames
        .iter()
        .enumerate()
        .filter(|it| is_in_file(it.1) && it.1.line >= source.line);
    by_name.or_else(|| {
        Some(
            later_in_file
                .min_by_key(|(at, frame)| (frame.line, Reverse(*at)))?
                .0,
        )
    })
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    let pieces = name.split(|it: char| !it.is_alphanumeric() && it != '_');
    pieces.filter(|it| !it.is_empty())
}
