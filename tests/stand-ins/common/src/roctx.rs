//! What both ROCTx libraries export.

/// Exports the five range and mark functions, for the library's `TOOL`.
///
/// `$hears` is asked at each call whether the tool sees it. `$start` opens a range with an id and a
/// text, and `$stop` closes it by its id.
#[macro_export]
macro_rules! roctx_ranges {
    ($hears:expr, $start:expr, $stop:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn roctxMarkA(message: *const std::ffi::c_char) {
            if $hears($crate::Kind::Mark) {
                // SAFETY: ROCTx takes C strings.
                TOOL.log($crate::Kind::Mark, "", &unsafe { TOOL.text(message) }, "");
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn roctxRangePushA(message: *const std::ffi::c_char) -> std::ffi::c_int {
            $crate::need_loader($crate::Place::Push);
            if $hears($crate::Kind::Push) {
                // SAFETY: ROCTx takes C strings.
                TOOL.push("", "", &unsafe { TOOL.text(message) }, "");
            }
            0
        }

        #[unsafe(no_mangle)]
        extern "C" fn roctxRangePop() -> std::ffi::c_int {
            if $hears($crate::Kind::Pop) {
                TOOL.pop("", "");
            }
            0
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn roctxRangeStartA(message: *const std::ffi::c_char) -> u64 {
            static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
            let id = NEXT_ID.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            if $hears($crate::Kind::Start) {
                // SAFETY: ROCTx takes C strings.
                $start(id, &unsafe { TOOL.text(message) });
            }
            id
        }

        #[unsafe(no_mangle)]
        extern "C" fn roctxRangeStop(id: u64) {
            if $hears($crate::Kind::End) {
                $stop(id);
            }
        }
    };
}
