//! Where a function has its frame pointer, which `/proc` does not tell of a blocked thread.
//!
//! The stack is full of what earlier calls have left, which unwinds as well as the truth. So only the few places
//! that the function's own code allows are tried.

use std::ops::Range;

use iced_x86::{Decoder, Instruction, Mnemonic, OpKind, Register};

/// For the arguments that a call has on the stack, and for padding.
const SLACK: u64 = 128;
/// A large frame is made a page at a time.
const PAGE: u64 = 4096;
const SAVED: [Register; 5] = [
    Register::RBX,
    Register::R12,
    Register::R13,
    Register::R14,
    Register::R15,
];

/// How far above the stack pointer a frame pointer may lie.
pub(super) struct Offsets {
    pub(super) range: Range<u64>,
    /// Whether the function aligns its stack. That leaves a gap in which the nearest may be an earlier call's.
    pub(super) has_gap: bool,
}

/// For the function with this `code`. `None` if its frame has no fixed size, or the code does not tell.
pub(super) fn possible_offsets(code: &[u8]) -> Option<Offsets> {
    if cfg!(target_arch = "aarch64") {
        // There it lies beneath the locals.
        return Some(Offsets {
            range: 0..SLACK,
            has_gap: false,
        });
    }
    of_x86_64(code)
}

fn of_x86_64(code: &[u8]) -> Option<Offsets> {
    let mut all = Decoder::new(64, code, 0).into_iter();
    all.find(|it| is(it, Mnemonic::Mov, Register::RBP) && it.op1_register() == Register::RSP)?;
    let body = Vec::from_iter(all);
    // As `alloca` does.
    if body
        .iter()
        .any(|it| is(it, Mnemonic::Sub, Register::RSP) && constant(it).is_none())
    {
        return None;
    }
    let (mut least, mut alignment, mut to_save) = (0_u64, None, Vec::from(SAVED));
    for it in body.iter().take_while(|it| it.mnemonic() != Mnemonic::Call) {
        let constant = constant(it).unwrap_or(0);
        match (it.mnemonic(), it.op0_register()) {
            (Mnemonic::Push, register) if to_save.contains(&register) => {
                to_save.retain(|&it| it != register);
                least += 8;
            }
            (Mnemonic::And, Register::RSP) => alignment = Some(constant.unsigned_abs().min(PAGE)),
            // The end of a loop that takes one page in each round. Its first round is counted below.
            (Mnemonic::Sub, Register::R11) => least += constant.unsigned_abs().saturating_sub(PAGE),
            (Mnemonic::Lea, Register::R11) if it.memory_base() == Register::RSP => {
                let below = it
                    .memory_displacement64()
                    .cast_signed()
                    .min(0)
                    .unsigned_abs();
                least += below.saturating_sub(PAGE);
            }
            (Mnemonic::Sub | Mnemonic::Add, Register::RSP) => {
                let taken = if it.mnemonic() == Mnemonic::Sub {
                    constant
                } else {
                    -constant
                };
                least += taken.max(0).unsigned_abs();
                // Any further one is for a call's arguments.
                if taken.unsigned_abs() != PAGE {
                    break;
                }
            }
            _ => {}
        }
    }
    // It may include the padding for one call's arguments.
    let least = least - least % 16;
    Some(Offsets {
        range: least..least + alignment.map_or(SLACK, |it| it + 16),
        has_gap: alignment.is_some(),
    })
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
    fn a_prologue_tells_where_the_locals_end() {
        for (what, code, least) in [
            (
                "two registers and 0x108",
                "55 4889e5 4157 53 4881ec08010000 90 50",
                Some(0x110),
            ),
            (
                "other work amid it",
                "55 4863d7 4889e5 4881ec00100000 e800000000",
                Some(0x1000),
            ),
            (
                "arguments after it",
                "55 4889e5 4883ec20 4883ec40 e800000000",
                Some(0x20),
            ),
            (
                "128, by an addition",
                "55 4889e5 4883c480 e800000000",
                Some(0x80),
            ),
            (
                "a loop over eight pages",
                "55 4889e5 4989e3 4981eb00800000 4881ec00100000 4c39dc 75f4 4883ec30",
                Some(0x8030),
            ),
            ("alloca after a call", "55 4889e5 e800000000 4829c4", None),
            ("no frame pointer", "4883ec18 c3", None),
        ] {
            let digits = code.replace(' ', "");
            let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            let bytes = Vec::from_iter((0..digits.len()).step_by(2).map(byte));
            assert_eq!(of_x86_64(&bytes).map(|it| it.range.start), least, "{what}");
        }
    }
}
