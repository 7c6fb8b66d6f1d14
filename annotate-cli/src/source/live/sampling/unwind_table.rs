//! A file's `.eh_frame`, which tells where its functions lie and how each finds its caller.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian,
    Operation, UnwindContext, UnwindSection, X86_64,
};
use foldhash::HashMap;
use framehop::ExplicitModuleSectionInfo;
use object::{Object, ObjectSection};

use crate::source::lock::lock;

pub(super) type Bytes = Arc<[u8]>;
type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Where a function has the stack pointer of its caller, on x86-64.
#[derive(Clone, Copy)]
pub(super) enum CallersStack {
    /// At a distance from its own stack or frame pointer, which `framehop` follows.
    Plain,
    /// In the word at this distance from its frame pointer, as in some frames that gcc aligns.
    Saved(i64),
    /// In a register that samples do not have, or behind a signal.
    Elsewhere,
}

pub(super) struct UnwindTable {
    pub(super) sections: ExplicitModuleSectionInfo<Bytes>,
    /// By address, those that were asked for.
    callers_stacks: Mutex<HashMap<u64, CallersStack>>,
}

impl UnwindTable {
    pub(super) fn of<'a>(file: &impl Object<'a>) -> Self {
        let [(eh_frame_svma, eh_frame), (eh_frame_hdr_svma, eh_frame_hdr)] =
            [".eh_frame", ".eh_frame_hdr"].map(|name| {
                let section = file.section_by_name(name).and_then(|it| {
                    Some((
                        it.address()..it.address().checked_add(it.size())?,
                        Bytes::from(it.data().ok()?),
                    ))
                });
                section.unzip()
            });
        Self {
            sections: ExplicitModuleSectionInfo {
                eh_frame_svma,
                eh_frame,
                eh_frame_hdr_svma,
                eh_frame_hdr,
                base_svma: 0,
                text_svma: None,
                text: None,
                stubs_svma: None,
                stub_helper_svma: None,
                got_svma: None,
                unwind_info: None,
                debug_frame: None,
                text_segment_svma: None,
                text_segment: None,
            },
            callers_stacks: Mutex::default(),
        }
    }

    /// The addresses of the function that holds `address`, which even a stripped file tells.
    pub(super) fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let (_, _, entry) = self.entry_at(address)?;
        Some(entry.initial_address()..entry.end_address())
    }

    /// Code that the table does not know is taken to have a frame pointer.
    pub(super) fn callers_stack(&self, address: u64) -> CallersStack {
        *lock(&self.callers_stacks)
            .entry(address)
            .or_insert_with(|| {
                self.find_callers_stack(address)
                    .unwrap_or(CallersStack::Plain)
            })
    }

    fn find_callers_stack(&self, address: u64) -> Option<CallersStack> {
        let ((frames, bases, entry), mut context) = (self.entry_at(address)?, UnwindContext::new());
        let row = entry
            .unwind_info_for_address(&frames, &bases, &mut context, address)
            .ok()?;
        Some(match row.cfa() {
            CfaRule::RegisterAndOffset {
                register: X86_64::RSP | X86_64::RBP,
                ..
            } => CallersStack::Plain,
            CfaRule::RegisterAndOffset { .. } => CallersStack::Elsewhere,
            CfaRule::Expression(expression) => {
                let mut steps = expression
                    .get(&frames)
                    .ok()?
                    .operations(entry.cie().encoding());
                match [(); 3].map(|()| steps.next()) {
                    [
                        Ok(Some(Operation::RegisterOffset {
                            register: X86_64::RBP,
                            offset,
                            ..
                        })),
                        Ok(Some(Operation::Deref { .. })),
                        Ok(None),
                    ] => CallersStack::Saved(offset),
                    _ => CallersStack::Elsewhere,
                }
            }
        })
    }

    fn entry_at(
        &self,
        address: u64,
    ) -> Option<(
        EhFrame<Reader<'_>>,
        BaseAddresses,
        FrameDescriptionEntry<Reader<'_>>,
    )> {
        let info = &self.sections;
        let mut bases = BaseAddresses::default().set_eh_frame(info.eh_frame_svma.as_ref()?.start);
        let frames = EhFrame::new(info.eh_frame.as_ref()?, LittleEndian);
        let entry = match (&info.eh_frame_hdr, &info.eh_frame_hdr_svma) {
            (Some(bytes), Some(addresses)) => {
                bases = bases.set_eh_frame_hdr(addresses.start);
                let index = EhFrameHdr::new(bytes, LittleEndian).parse(&bases, 8).ok()?;
                (index.table()?).fde_for_address(
                    &frames,
                    &bases,
                    address,
                    UnwindSection::cie_from_offset,
                )
            }
            // A static program may have no index.
            _ => frames.fde_for_address(&bases, address, UnwindSection::cie_from_offset),
        };
        Some((frames, bases, entry.ok()?))
    }
}
