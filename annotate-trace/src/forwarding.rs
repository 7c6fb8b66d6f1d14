//! The methods of an [`EventSink`](crate::model::EventSink) that only pass their events on.

/// `forward_events!(mark, counter => |this, pass| pass(this.sink))` defines those two methods. `this`
/// is `self`, and `pass` gives the event to a sink.
#[macro_export]
macro_rules! forward_events {
    ($($method:ident),+ => |$this:ident, $pass:ident| $body:expr) => {
        $($crate::forward_events!(@$method [$method $this $pass $body]);)+
    };
    (@pop $how:tt) => {
        $crate::forward_events!($how thread: &$crate::model::ThreadInfo, domain: $crate::model::DomainId, end: $crate::model::RangeEnd<'_>);
    };
    (@end $how:tt) => {
        $crate::forward_events!($how start: &$crate::model::TraceEvent<'_>, end: $crate::model::RangeEnd<'_>);
    };
    (@rename_thread $how:tt) => { $crate::forward_events!($how thread: &$crate::model::ThreadInfo); };
    (@forget_thread $how:tt) => { $crate::forward_events!($how thread: &$crate::model::ThreadInfo); };
    (@$other:ident $how:tt) => {
        $crate::forward_events!($how thread: &$crate::model::ThreadInfo, event: &$crate::model::TraceEvent<'_>);
    };
    ([$method:ident $this:ident $pass:ident $body:expr] $($argument:ident: $type:ty),+) => {
        #[inline]
        fn $method(&mut self, $($argument: $type),+) {
            let $this = self;
            let $pass = |sink: &mut dyn $crate::model::EventSink| sink.$method($($argument),+);
            $body;
        }
    };
}
