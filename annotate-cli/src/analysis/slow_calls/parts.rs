//! What took longer in a call than in the median call, and whether by computing or by waiting.

use annotate_trace::summary::{Length, Measure};

use super::meanwhile::Meanwhile;
use crate::analysis::call_tree::{CallTree, CpuTime, Function, NodeId, ROOT, Wait};
use crate::source::Stacks;

/// A part is worth telling of if it explains this share of what the call took over the median.
const LEAST_SHARE: f64 = 0.1;
/// A time that is known within this share of the excess is given as exact.
const EXACT_SHARE: f64 = 0.01;

/// The ranges of one path inside a call.
pub(crate) struct Part {
    /// The names from the call's child down. Empty for the call itself. A device's spans are no part
    /// of their launch's time, so they stand by themselves, with their whole path as one name.
    pub(crate) path: Vec<String>,
    /// Whether this is only their time outside their children.
    pub(crate) is_own_time: bool,
    /// In this call, and in the median call.
    pub(crate) time: [u64; 2],
    pub(crate) calls: [u64; 2],
    pub(crate) allocations: Option<[u64; 2]>,
    /// Whether its time in this call is only a lower bound.
    pub(crate) is_bound: bool,
    pub(crate) excess: Excess,
    /// Its longest wait, if it has no parts inside it and waiting may explain it.
    pub(crate) wait: Option<Wait>,
    /// What else ran during that.
    pub(crate) meanwhile: Vec<Meanwhile>,
    /// What samples show of it, if it has no parts inside it.
    pub(crate) functions: Vec<Function>,
}

/// What a difference in time consists of. `None` is not known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Excess {
    pub(crate) computing: Option<Length>,
    pub(crate) waiting: Option<Length>,
}

impl Excess {
    /// Each pair is of a call, and of the median call.
    fn new([time, usual_time]: [u64; 2], [cpu, usual_cpu]: [CpuTime; 2]) -> Self {
        let all = time.saturating_sub(usual_time);
        let least = cpu.least.saturating_sub(usual_cpu.most).min(all);
        let most = cpu.most.saturating_sub(usual_cpu.least).min(all);
        let is_bound = (most - least) as f64 > EXACT_SHARE * all as f64;
        let length = |nanos: u64| {
            (!is_bound || nanos as f64 >= LEAST_SHARE * all as f64)
                .then_some(Length { nanos, is_bound })
        };
        Self {
            computing: length(least),
            waiting: length(all - most),
        }
    }
}

/// A node of the call's tree, and that of the same path in the median call's.
#[derive(Clone, Copy)]
struct Pair<'a> {
    trees: [&'a CallTree; 2],
    id: NodeId,
    twin: Option<NodeId>,
    /// What the median call's times are multiplied by.
    scale: f64,
}

impl Pair<'_> {
    fn both<T: Default>(self, of: impl Fn(&CallTree, NodeId) -> T) -> [T; 2] {
        let [call, usual] = self.trees;
        [
            of(call, self.id),
            self.twin.map(|it| of(usual, it)).unwrap_or_default(),
        ]
    }

    fn child(self, id: NodeId) -> Self {
        let [call, usual] = self.trees;
        let twin = self.twin.and_then(|twin| usual.find(twin, &call[id].step));
        Self { id, twin, ..self }
    }

    fn part(self, is_own_time: bool) -> Part {
        let (call, node) = (self.trees[0], &self.trees[0][self.id]);
        let (mut time, mut cpu) = match is_own_time {
            true => (
                self.both(CallTree::own_time),
                self.both(CallTree::own_cpu_time),
            ),
            false => (
                self.both(|tree, id| tree[id].total()),
                self.both(CallTree::cpu_time),
            ),
        };
        for nanos in [&mut time[1], &mut cpu[1].least, &mut cpu[1].most] {
            *nanos = scaled(*nanos, self.scale);
        }
        let [own, usual] = self.both(|tree, id| tree[id].measure(Measure::Allocations));
        let usual = usual.or(self.twin.is_none().then_some(0));
        let path = &call.path(self.id)[1..];
        Part {
            path: match node.step.site.is_device {
                true => vec![path.join(" > ")],
                false => path.iter().map(|&name| name.to_owned()).collect(),
            },
            is_own_time,
            time,
            calls: self.both(|tree, id| tree[id].calls()),
            allocations: own.zip(usual).filter(|_| !is_own_time).map(Into::into),
            is_bound: node.is_bound(),
            excess: Excess::new(time, cpu),
            wait: None,
            meanwhile: Vec::new(),
            functions: Vec::new(),
        }
    }
}

pub(super) fn scaled(nanos: u64, scale: f64) -> u64 {
    if scale == 1.0 {
        nanos
    } else {
        (nanos as f64 * scale).round() as u64
    }
}

/// The whole of `call` as one part, and the parts that took notably longer than in `usual`. Each comes
/// before those inside it. `excess` is by how much the whole did.
pub(super) fn compare(
    call: &CallTree,
    usual: &CallTree,
    scale: f64,
    excess: u64,
    stacks: &Stacks,
) -> Option<(Part, Vec<Part>)> {
    let least = LEAST_SHARE * excess as f64;
    let longer = |part: &Part| part.time[0].saturating_sub(part.time[1]);
    let is_notable = |part: &Part| excess > 0 && longer(part) as f64 >= least;
    let top = Pair {
        trees: [call, usual],
        scale,
        id: *call[ROOT].children.first()?,
        twin: usual[ROOT].children.first().copied(),
    };
    let (mut parts, mut waiting) = (Vec::new(), vec![(top, top.part(false))]);
    while let Some((pair, mut part)) = waiting.pop() {
        let node = &call[pair.id];
        let on_host = node
            .children
            .iter()
            .filter(|&&it| !call[it].step.site.is_device);
        let on_host = Vec::from_iter(on_host.map(|&id| pair.child(id)));
        if part.is_own_time || (on_host.is_empty() && node.depth > 1) {
            part.functions = call.profile(pair.id, stacks).into_functions();
            let computing = part.excess.computing.map_or(0, |it| it.nanos);
            let may_have_waited = (longer(&part) - computing) as f64 >= least;
            part.wait = node
                .longest_wait
                .filter(|it| may_have_waited && it.nanos > 0);
        } else {
            let inside = on_host.into_iter().map(|it| (it, it.part(false)));
            let inside = inside.chain([(pair, pair.part(true))]);
            let mut inside = Vec::from_iter(inside.filter(|(_, part)| is_notable(part)));
            inside.sort_by_key(|(_, part)| longer(part));
            waiting.extend(inside);
        }
        parts.push(part);
    }
    let is_on_device = |&id: &NodeId| call[id].step.site.is_device && call[id].depth > 1;
    let on_device = call.in_order().into_iter().filter(is_on_device).map(|id| {
        let outwards = Vec::from_iter(call.ancestor_ids(id));
        outwards
            .into_iter()
            .rev()
            .skip(1)
            .fold(top, Pair::child)
            .part(false)
    });
    parts.extend(on_device.filter(is_notable));
    Some((parts.remove(0), parts))
}
