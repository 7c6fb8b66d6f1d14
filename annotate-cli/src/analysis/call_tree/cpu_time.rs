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
        let (node, total) = (&self[id], self[id].total());
        match node.measure(Measure::Cpu) {
            Some(cpu) => CpuTime::within(total, cpu, if node.is_bound() { total } else { cpu }),
            None if node.is_opaque() && node.most_running < total => {
                // Its parent may have computed for any other future that it awaited meanwhile.
                let parent = &self[node.parent];
                let parents = parent
                    .measure(Measure::Cpu)
                    .filter(|_| node.calls() == 1 && !parent.is_bound());
                CpuTime::within(total, 0, node.most_running.min(parents.unwrap_or(total)))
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
                let opaque = node.children.iter().filter(|&&it| self[it].is_opaque());
                let least = opaque
                    .map(|&it| self.cpu_time(it).most)
                    .fold(cpu, u64::saturating_sub);
                CpuTime::within(time, least, most)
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
