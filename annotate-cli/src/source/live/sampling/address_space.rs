//! Where a process has which code, and the unwinding of its stacks.

use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg(target_arch = "aarch64")]
use framehop::aarch64::{
    CacheAarch64 as Cache, UnwindRegsAarch64 as UnwindRegisters, UnwinderAarch64 as Unwinder,
};
#[cfg(not(target_arch = "aarch64"))]
use framehop::x86_64::{
    CacheX86_64 as Cache, UnwindRegsX86_64 as UnwindRegisters, UnwinderX86_64 as Unwinder,
};
use framehop::{FrameAddress, Unwinder as _};

use super::frame_pointer::possible_offsets;
use super::module::{Code, Module, Modules};
use super::raw_stacks::Place;
use super::unwind_table::{Bytes, CallersStack};

const MOST_DEPTH: usize = 1 << 16;
/// It stands for a frame pointer that is not known. Any use of it fails.
const UNKNOWN: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) code: u64,
    pub(super) stack: u64,
    /// `/proc` tells neither of these. The second is aarch64's.
    pub(super) frame: Option<u64>,
    pub(super) link: u64,
}

/// What all address spaces share.
#[derive(Default)]
pub(super) struct Unwinding {
    modules: Modules,
    cache: Cache,
}

#[derive(Clone)]
struct Loaded {
    end: u64,
    module: Arc<Module>,
    bias: u64,
}

#[derive(Clone, Default)]
pub(super) struct AddressSpace {
    /// By their starts.
    loaded: BTreeMap<u64, Loaded>,
    unwinder: Unwinder<Bytes>,
}

/// How far an unwinding has come.
#[derive(Clone)]
struct Walk {
    /// The innermost first.
    frames: Vec<FrameAddress>,
    /// Those of the last frame.
    registers: Registers,
}

/// Gives the word at an address of the stack.
pub(super) type ReadWord<'a> = &'a mut dyn FnMut(u64) -> Result<u64, ()>;

impl AddressSpace {
    /// Takes in all that the thread's process has now.
    pub(super) fn load_all(&mut self, tid: u32, shared: &mut Unwinding) {
        Code::of_thread(tid)
            .iter()
            .for_each(|code| self.load(code, tid, shared));
    }

    pub(super) fn load(&mut self, code: &Code, tid: u32, shared: &mut Unwinding) {
        let (start, end) = (code.addresses.start, code.addresses.end);
        let module = shared.modules.of(code, tid);
        let new = module.and_then(|module| {
            Some(Loaded {
                end,
                bias: module.bias(code)?,
                module,
            })
        });
        let is_known = |new: &Loaded| {
            self.find(start).is_some_and(|it| {
                Arc::ptr_eq(&it.module, &new.module) && it.bias == new.bias && it.end >= end
            })
        };
        if new.as_ref().is_some_and(is_known) {
            return;
        }
        while let Some((&older, _)) = self
            .loaded
            .range(..end)
            .next_back()
            .filter(|it| it.1.end > start)
        {
            self.loaded.remove(&older);
            self.unwinder.remove_module(older);
        }
        if let Some(new) = new {
            let sections = new.module.unwind_table.sections.clone();
            self.unwinder.add_module(framehop::Module::new(
                String::new(),
                start..end,
                new.bias,
                sections,
            ));
            self.loaded.insert(start, new);
        }
    }

    fn find(&self, address: u64) -> Option<&Loaded> {
        let (_, loaded) = self.loaded.range(..=address).next_back()?;
        (address < loaded.end).then_some(loaded)
    }

    /// The module whose variables `address` may be among, and the address in that.
    pub(super) fn data_at(&self, address: u64) -> Option<(&Arc<Module>, u64)> {
        let (_, loaded) = self.loaded.range(..=address).next_back()?;
        Some((&loaded.module, address.wrapping_sub(loaded.bias)))
    }

    /// As much of a running thread's stack as `read` reaches, the innermost frame first.
    pub(super) fn unwind(
        &self,
        registers: Registers,
        read: ReadWord<'_>,
        shared: &mut Unwinding,
    ) -> Vec<Place> {
        let mut walk = Walk::new(registers);
        self.walk(&mut walk, read, shared);
        self.places(&walk)
    }

    /// The same with no frame pointer, which is guessed where a function needs it. A guess counts only if the stack
    /// then unwinds to its thread's start, and no other does.
    pub(super) fn unwind_whole(
        &self,
        registers: Registers,
        read: ReadWord<'_>,
        shared: &mut Unwinding,
    ) -> Option<Vec<Place>> {
        let mut known = Walk::new(registers);
        if self.walk(&mut known, read, shared) {
            return Some(self.places(&known));
        }
        let (last, stack) = (
            known.frames.last()?.address_for_lookup(),
            known.registers.stack,
        );
        let Loaded { module, bias, .. } = self
            .find(last)
            .filter(|_| known.registers.frame.is_none())?;
        let address = last.wrapping_sub(*bias);
        let function = module.unwind_table.function_at(address)?;
        let offsets = possible_offsets(&module.code(function.clone())?, address - function.start)?;
        let mut stacks = offsets.step_by(size_of::<u64>()).filter_map(|offset| {
            let mut guess = known.clone();
            guess.registers.frame = Some(stack.checked_add(offset)?);
            (self.walk(&mut guess, read, shared)).then(|| self.places(&guess))
        });
        stacks.next().filter(|_| stacks.next().is_none())
    }

    /// Goes outwards as far as it can, and returns whether that is the thread's start.
    fn walk(&self, walk: &mut Walk, mut read: ReadWord<'_>, shared: &mut Unwinding) -> bool {
        while let Some(&address) = walk
            .frames
            .last()
            .filter(|it| self.find(it.address_for_lookup()).is_some())
        {
            let mut registers = walk.registers.for_unwinder();
            match self
                .unwinder
                .unwind_frame(address, &mut registers, &mut shared.cache, &mut read)
            {
                Ok(Some(caller))
                    if walk.frames.len() < MOST_DEPTH && self.find(caller).is_some() =>
                {
                    let found = Registers::of_unwinder(caller, &registers);
                    let (Some(frame), Some(stack)) = (
                        FrameAddress::from_return_address(caller),
                        self.callers_stack(address, walk.registers, found.stack, read),
                    ) else {
                        break;
                    };
                    walk.frames.push(frame);
                    walk.registers = Registers { stack, ..found };
                }
                Ok(None) => {
                    // A zero on the stack ends an unwinding too. Only a thread's first function needs no word of it.
                    let mut blind = Registers {
                        frame: None,
                        ..walk.registers
                    }
                    .for_unwinder();
                    return self.unwinder.unwind_frame(
                        address,
                        &mut blind,
                        &mut shared.cache,
                        &mut |_| Err(()),
                    ) == Ok(None);
                }
                _ => break,
            }
        }
        false
    }

    /// Checks the stack pointer that `framehop` has `found`. Where that cannot follow a function's rule, it takes
    /// the frame for a plain one without a word, and would go on through what earlier calls have left.
    fn callers_stack(
        &self,
        address: FrameAddress,
        own: Registers,
        found: u64,
        read: ReadWord<'_>,
    ) -> Option<u64> {
        let is_by_frame_pointer =
            |it: &u64| cfg!(target_arch = "x86_64") && it.wrapping_add(16) == found;
        let Some(frame) = own.frame.filter(is_by_frame_pointer) else {
            return Some(found);
        };
        let address = address.address_for_lookup();
        let Loaded { module, bias, .. } = self.find(address)?;
        match module
            .unwind_table
            .callers_stack(address.wrapping_sub(*bias))
        {
            CallersStack::Plain => Some(found),
            CallersStack::Saved(offset) => read(frame.checked_add_signed(offset)?).ok(),
            CallersStack::Elsewhere => None,
        }
    }

    fn places(&self, walk: &Walk) -> Vec<Place> {
        let places = walk
            .frames
            .iter()
            .map(|it| it.address_for_lookup())
            .map(|address| match self.find(address) {
                Some(loaded) => Place::in_module(&loaded.module, address.wrapping_sub(loaded.bias)),
                None => Place::UNKNOWN_CODE,
            });
        places.collect()
    }
}

impl Walk {
    fn new(registers: Registers) -> Self {
        Self {
            frames: vec![FrameAddress::from_instruction_pointer(registers.code)],
            registers,
        }
    }
}

impl Registers {
    fn for_unwinder(self) -> UnwindRegisters {
        let first = if cfg!(target_arch = "aarch64") {
            self.link
        } else {
            self.code
        };
        UnwindRegisters::new(first, self.stack, self.frame.unwrap_or(UNKNOWN))
    }

    fn of_unwinder(code: u64, registers: &UnwindRegisters) -> Self {
        #[cfg(target_arch = "aarch64")]
        let frame = registers.fp();
        #[cfg(not(target_arch = "aarch64"))]
        let frame = registers.bp();
        Self {
            code,
            stack: registers.sp(),
            frame: Some(frame).filter(|&it| it != UNKNOWN),
            link: code,
        }
    }
}
