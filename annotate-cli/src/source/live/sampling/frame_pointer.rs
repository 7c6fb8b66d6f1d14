//! Where a function has its frame pointer, which `/proc` does not tell of a blocked thread.
//!
//! The stack is full of what earlier calls have left, which unwinds as well as the truth. So the stack pointer is
//! followed through the function's own code, from where the frame pointer is set to where the thread is.

use std::ops::RangeInclusive;

use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register};

/// The widest gap that is searched.
const MOST_ALIGNMENT: u64 = 4096;

/// How far the stack pointer lies beneath the frame pointer. Aligning it leaves a gap of unknown width.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Known {
        bytes: u64,
        widest_gap: u64,
    },
    /// As after `alloca`, or where two paths disagree.
    Unknown,
}

/// How far above the stack pointer the frame pointer may lie, when a function with this `code` is at byte `at` of it.
/// On aarch64 the function that waits has saved it, so there is no need.
pub(super) fn possible_offsets(code: &[u8], at: u64) -> Option<RangeInclusive<u64>> {
    cfg!(target_arch = "x86_64").then(|| of_x86_64(code, at))?
}

fn of_x86_64(code: &[u8], at: u64) -> Option<RangeInclusive<u64>> {
    let body = Vec::from_iter(Decoder::new(64, code, 0));
    match (*depths(&body).get(body.partition_point(|it| it.next_ip() <= at))?)? {
        Depth::Known { bytes, widest_gap } => Some(bytes..=bytes.checked_add(widest_gap)?),
        Depth::Unknown => None,
    }
}

/// Before each instruction. `None` for one that is not reached with a frame.
fn depths(body: &[Instruction]) -> Vec<Option<Depth>> {
    let sets_frame = |it: &Instruction| {
        is(it, Mnemonic::Mov, Register::RBP) && it.op1_register() == Register::RSP
    };
    let start = body
        .iter()
        .position(sets_frame)
        .map_or(body.len(), |at| at + 1);
    let after_prologue = start
        + body[start..]
            .iter()
            .take_while(|it| may_be_in_prologue(it))
            .count();
    let mut to_visit = vec![(
        start,
        Depth::Known {
            bytes: 0,
            widest_gap: 0,
        },
    )];
    let (mut depths, mut at_tables) = (vec![None; body.len()], None);
    while let Some((at, depth)) = to_visit.pop() {
        let Some(depth) = depths.get_mut(at).and_then(|it| merge(it, depth)) else {
            continue;
        };
        let instruction = &body[at];
        if is(instruction, Mnemonic::Pop, Register::RBP)
            || instruction.mnemonic() == Mnemonic::Leave
        {
            continue;
        }
        let (length, depth) = step(&body[at..], depth);
        let never_returns = instruction.mnemonic() == Mnemonic::Call
            && keeps_arguments(&body[after_prologue.min(at)..at], &body[at + 1..]);
        if goes_on(instruction) && !never_returns {
            to_visit.push((at + length, depth));
        }
        match instruction.flow_control() {
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                let target =
                    body.binary_search_by_key(&instruction.near_branch_target(), Instruction::ip);
                to_visit.extend(target.map(|at| (at, depth)));
            }
            // A jump table may lead to any instruction that the one before does not.
            FlowControl::IndirectBranch => {
                if let Some(depth) = merge(&mut at_tables, depth) {
                    let targets = (1..body.len()).filter(|&at| !goes_on(&body[at - 1]));
                    to_visit.extend(targets.map(|at| (at, depth)));
                }
            }
            _ => {}
        }
    }
    depths
}

/// Adds one more path to a place. Returns its depth, if that has changed.
fn merge(known: &mut Option<Depth>, new: Depth) -> Option<Depth> {
    let merged = if known.is_none_or(|it| it == new) {
        new
    } else {
        Depth::Unknown
    };
    (known.replace(merged) != Some(merged)).then_some(merged)
}

/// How many instructions the first step of `code` takes, and the depth after it.
fn step(code: &[Instruction], depth: Depth) -> (usize, Depth) {
    let (it, Depth::Known { bytes, widest_gap }) = (&code[0], depth) else {
        return (1, depth);
    };
    let deeper = |more: Option<i64>| {
        let bytes = more.and_then(|it| bytes.checked_add_signed(it));
        bytes.map_or(Depth::Unknown, |bytes| Depth::Known { bytes, widest_gap })
    };
    if let Some(size) = probed_size(code) {
        return (5, deeper(Some(size)));
    }
    let depth = match (it.mnemonic(), it.op0_register()) {
        (Mnemonic::Sub, Register::RSP) => deeper(constant(it)),
        (Mnemonic::Add, Register::RSP) => deeper(constant(it).map(|it| -it)),
        (Mnemonic::And, Register::RSP) => match constant(it).map(i64::unsigned_abs) {
            // A frame pointer is aligned to 16 already.
            Some(alignment @ 16..=MOST_ALIGNMENT) => Depth::Known {
                bytes: bytes.next_multiple_of(16),
                widest_gap: widest_gap + alignment - 16,
            },
            _ => Depth::Unknown,
        },
        (Mnemonic::Call | Mnemonic::Cmp, _) => depth,
        (_, Register::RSP) => Depth::Unknown,
        _ => deeper(Some(-i64::from(it.stack_pointer_increment()))),
    };
    (1, depth)
}

/// A large frame is made a page at a time, by a loop of four instructions after one that puts its end in `r11`.
fn probed_size(code: &[Instruction]) -> Option<i64> {
    let [end, take_page, _touch, compare, _repeat] = code.first_chunk()?;
    let is_loop = is(take_page, Mnemonic::Sub, Register::RSP)
        && is(compare, Mnemonic::Cmp, Register::RSP)
        && compare.op1_register() == Register::R11;
    match end.mnemonic() {
        Mnemonic::Sub if is_loop => constant(end),
        Mnemonic::Lea if is_loop && end.memory_base() == Register::RSP => {
            end.memory_displacement64().cast_signed().checked_neg()
        }
        _ => None,
    }
}

/// The pushes of a prologue save registers, and come before the locals.
fn may_be_in_prologue(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Push => instruction.op0_kind() == OpKind::Register,
        _ => is_straight(instruction) && instruction.op0_register() != Register::RSP,
    }
}

/// Whether the code `before` a call pushes arguments that the code `after` it does not take off. Such a call may
/// never return, and the next instruction then has another depth.
fn keeps_arguments(before: &[Instruction], after: &[Instruction]) -> bool {
    let mut before = before.iter().rev().take_while(|it| is_straight(it));
    let mut after = after.iter().take_while(|it| is_straight(it));
    before.any(|it| it.mnemonic() == Mnemonic::Push)
        && !after.any(|it| it.mnemonic() == Mnemonic::Pop || is(it, Mnemonic::Add, Register::RSP))
}

fn is_straight(instruction: &Instruction) -> bool {
    instruction.flow_control() == FlowControl::Next
}

/// Whether the next instruction may run after it.
fn goes_on(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
    !matches!(
        instruction.flow_control(),
        UnconditionalBranch | IndirectBranch | Return | Exception
    )
}

fn is(instruction: &Instruction, mnemonic: Mnemonic, target: Register) -> bool {
    instruction.mnemonic() == mnemonic && instruction.op0_register() == target
}

/// Its second operand.
fn constant(instruction: &Instruction) -> Option<i64> {
    let is_constant = matches!(
        instruction.op1_kind(),
        OpKind::Immediate8to64 | OpKind::Immediate32to64
    );
    is_constant.then(|| instruction.immediate(1).cast_signed())
}

#[cfg(test)]
mod tests {
    use super::of_x86_64;

    #[test]
    fn the_code_before_a_call_tells_its_depth() {
        let exactly = |it| Some(it..=it);
        for (what, code, expected) in [
            (
                "two registers and locals",
                "55 4889e5 4157 53 4881ec08010000",
                exactly(0x118),
            ),
            (
                "other work amid it",
                "55 4863d7 4889e5 4881ec00100000",
                exactly(0x1000),
            ),
            (
                "arguments on the stack",
                "55 4889e5 4883ec20 4883ec08 6a00",
                exactly(0x30),
            ),
            (
                "those of an earlier call",
                "55 4889e5 6a00 6a00 e800000000 4883c410",
                exactly(0),
            ),
            ("128, by an addition", "55 4889e5 4883c480", exactly(0x80)),
            (
                "after an early return",
                "55 4889e5 53 50 7405 58 5b 5d c3 90",
                exactly(0x10),
            ),
            (
                "through a jump table",
                "55 4889e5 4883ec20 ffe0 c9 c3",
                exactly(0x20),
            ),
            (
                "LLVM's loop over eight pages",
                "55 4889e5 4989e3 4981eb00800000 4881ec00100000 48c7042400000000 4c39dc 75ec 4883ec30",
                exactly(0x8030),
            ),
            (
                "gcc's",
                "55 4889e5 4c8d9c240080ffff 4881ec00100000 48830c2400 4c39dc 75ef 4883ec30",
                exactly(0x8030),
            ),
            (
                "aligned to 64",
                "55 4889e5 53 4883e4c0 4883ec40",
                Some(0x50..=0x80),
            ),
            (
                "saved registers are no arguments",
                "55 4889e5 53 50 e800000000",
                exactly(0x10),
            ),
            (
                "round a call that never returns",
                "55 4889e5 7409 6a00 6a00 e800000000",
                exactly(0),
            ),
            (
                "a catch block after one",
                "55 4889e5 6a00 6a00 e800000000 4889c7",
                None,
            ),
            ("paths that disagree", "55 4889e5 7402 50 50", None),
            ("alloca", "55 4889e5 4829c4", None),
            ("LLVM's alloca", "55 4889e5 4889c4", None),
            ("no frame pointer", "4883ec18", None),
        ] {
            let digits = code.replace(' ', "") + "e800000000";
            let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            let bytes = Vec::from_iter((0..digits.len()).step_by(2).map(byte));
            assert_eq!(
                of_x86_64(&bytes, bytes.len() as u64 - 1),
                expected,
                "{what}"
            );
        }
    }
}
