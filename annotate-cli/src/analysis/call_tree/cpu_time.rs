//! What is known of a node's CPU time, also where it was not measured itself.

use annotate_trace::summary::Measure;

use super::{CallTree, Node, NodeId};

/// The least and the most that a CPU time can be, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct CpuTime {
    pub(crate) least: u64,
    pub(crate) most: u64,
}

impl CpuTime {
    fn within(time: u64, least: u64, most: u64) -> Self {
        Self {
            least: least.min(time),
            most: most.min(time),
        }
    }
}

impl CallTree {
    /// That in the node's total. It is only for calls that were kept apart.
    pub(crate) fn cpu_time(&self, id: NodeId) -> CpuTime {
        let (node, parent) = (&self[id], &self[self[id].parent]);
        let total = node.total();
        if let Some(cpu) = node.measure(Measure::Cpu) {
            return CpuTime::within(total, cpu, if node.is_bound() { total } else { cpu });
        }
        // An awaited future runs only in its parent's polls.
        let is_awaited = node.is_opaque() && !node.runs_apart && !parent.is_bound();
        match parent.measure(Measure::Cpu).filter(|_| is_awaited) {
            Some(cpu) => {
                let outside = parent.total().saturating_sub(total / node.calls().max(1));
                CpuTime::within(total, cpu.saturating_sub(outside), cpu)
            }
            None => CpuTime::within(total, 0, total),
        }
    }

    /// That in its [own time](Self::own_time).
    pub(crate) fn own_cpu_time(&self, id: NodeId) -> CpuTime {
        let (node, time) = (&self[id], self.own_time(id));
        match node.self_cpu() {
            Some(cpu) => {
                let most = if node.is_bound() { time } else { cpu };
                CpuTime::within(time, cpu.saturating_sub(node.covered), most)
            }
            None => CpuTime::within(time, 0, self.cpu_time(id).most),
        }
    }
}

impl Node {
    fn self_cpu(&self) -> Option<u64> {
        (self.measure(Measure::SelfCpu)).map(|_| self.ranges.measures[Measure::SelfCpu].sum)
    }
}
