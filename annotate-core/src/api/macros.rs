//! The attribute and the macros. The wrappers exist to hand `$crate` to the procedural macro.

/// Opens a range for each call of a function, or of every function in a block.
///
/// ```
/// use annotate::annotate;
///
/// #[annotate(domain = "io")]
/// fn load(path: &str) -> std::io::Result<Vec<u8>> { // the range "load"
///     std::fs::read(path)
/// }
///
/// struct Model(Vec<f32>);
///
/// #[annotate(domain = "model")]
/// impl Model {
///     fn forward(&self, x: f32) -> f32 { // "Model::forward"
///         (0..self.len()).fold(x, |x, i| self.layer(i, x))
///     }
///
///     #[annotate(name = format_args!("layer {i}"), color = "green", payload = i)]
///     fn layer(&self, i: usize, x: f32) -> f32 { // still in the domain "model"
///         self.0[i] * x
///     }
///
///     #[annotate(skip)]
///     fn len(&self) -> usize {
///         self.0.len()
///     }
/// }
///
/// assert_eq!(Model(vec![2.0, 3.0]).forward(1.0), 6.0);
/// ```
///
/// The attribute adds one statement to the body and wraps nothing, so values, drop order,
/// coercions, lints and auto traits stay as they were.
///
/// # Keys
///
/// | Key | Value | Meaning |
/// |---|---|---|
/// | `domain` | constant `&str` | The domain's name. Default: `"default"` |
/// | `name` | string literal, `concat!`, `stringify!` or `const { … }` | A *static* name, taken as it is: braces are text |
/// | | any other `Display` expression | A *dynamic* name: borrowed, and formatted only if the range is heard |
/// | `color` | a CSS colour name, `"#rrggbb"` or `0xRRGGBB` | Default: a stable colour picked from the name |
/// | `category` | constant `&str` | A named group inside the domain |
/// | `payload` | a [`Payload`](crate::Payload) | A number, evaluated only if the range is heard |
/// | `stream` | a [`Stream`](crate::Stream) | Also time the range on that device stream |
/// | `fields(…)` | `a`, `b = x`, `c = %x`, `d = ?x` | Up to 16 named numbers, `bool`s or texts, evaluated only if the range is heard. `%` uses `Display`, and `?` uses `Debug` |
/// | `parent` | a [`RangeId`](crate::RangeId) | The range that caused this one. Default: the [`current`](crate::current) one |
/// | `bind` | a variable's name | Gives the body the id of the function's own range, for [`record!`](crate::record) |
/// | `capture` | flag | Hold a [`capture`](crate::capture) around the range |
/// | `polls` | flag, async only | Also one push/pop range for each poll |
/// | `skip` | flag | Leave this item out of an annotated block |
/// | `skip(…)` | `inline`, `private` or both | On a block: leave out the members that have `#[inline]`, or no `pub` |
/// | `crate` | path | Where this crate is renamed or re-exported |
///
/// Constants cannot use `Self` or generic parameters. The other expressions can use the function's
/// parameters.
///
/// # Blocks
///
/// On an impl block, a trait or an inline module, the attribute applies to every function that has
/// a body, and goes on into the impls, traits and modules of a module. It never looks inside a
/// body, and passes over `const fn`, naked functions and macro calls.
///
/// A block takes `domain`, `color`, `category`, `polls`, `skip` and `crate`. An impl or a trait also
/// takes a static `name`, which replaces the `Model` of `Model::forward`. A member's own attribute
/// overrides the block's key by key, and its `name` is the whole name.
///
/// # Async code
///
/// An `async fn` gets a start/end range from its first poll until it completes or is dropped, on
/// whichever threads that happens. So does the block at the end of a function that returns
/// `async { … }`, `Box::pin(async { … })` or `async { … }.boxed()`, which covers `async-trait`.
/// There the keys are evaluated inside the block, so the future captures what they use.
///
/// Profilers tie GPU work to push/pop ranges, which `polls` adds:
///
/// ```
/// use annotate::annotate;
///
/// #[annotate(domain = "serve", polls)]
/// async fn infer(batch: impl Future<Output = Vec<f32>>) -> f32 {
///     batch.await.iter().sum()
/// }
/// ```
pub use crate::implementation::annotate;

/// Opens a push/pop range until the end of the block, or around one expression.
///
/// ```
/// fn total(text: &str) -> Result<u32, std::num::ParseIntError> {
///     annotate::scope!("total", domain = "io", payload = text.len());
///     let mut sum = 0;
///     for (i, word) in text.split(' ').enumerate() {
///         sum += annotate::scope!(format_args!("word {i}") => word.parse::<u32>()?);
///     }
///     Ok(sum)
/// }
///
/// assert_eq!(total("1 2 3"), Ok(6));
/// ```
///
/// The name comes first, then any of `domain`, `color`, `category`, `payload`, `stream`, `fields`
/// and `parent`, all as for [`#[annotate]`](macro@crate::annotate). A string literal is never a format string.
///
/// Without `=>` the macro is a statement: it needs its `;`, and has no value to bind. For a guard
/// of your own, use [`Domain::scope`](crate::Domain::scope).
///
/// After `=>` comes an expression, whose value is the macro's. It is not put in a closure, so `?`,
/// `return` and `break` work, and its temporaries live as long as they would without the macro.
///
/// The range belongs to its thread, so a future that holds it across an `.await` is not `Send`. Use
/// [`start!`](crate::start) there.
#[macro_export]
macro_rules! scope {
    ($($arguments:tt)*) => {
        $crate::__private::call! { scope [$crate] ($($arguments)*) }
    };
}

/// Starts a [`Range`](crate::Range), which is on no stack and may end on any thread.
///
/// ```
/// let request = annotate::start!("request", domain = "net", payload = 17);
/// std::thread::spawn(move || request.end()).join().unwrap();
/// ```
///
/// It ends when it is dropped, at the latest. The arguments are those of [`scope!`](crate::scope).
#[macro_export]
macro_rules! start {
    ($($arguments:tt)*) => {
        $crate::__private::range($crate::__private::call!(start [$crate] ($($arguments)*)))
    };
}

/// Puts ranges round a `Future`, an `Iterator` or, with the feature `futures`, a `Stream`.
///
/// ```
/// let prompt = String::from("to be or not");
/// let words = annotate::wrap!("words", domain = "llm", fields(prompt) => prompt.split(' '));
/// assert_eq!(words.count(), 4);
/// ```
///
/// There is one start/end range from the first poll until the value completes or is dropped, and one
/// push/pop range for each poll or `next`. The arguments before `=>` are those of
/// [`scope!`](crate::scope). They are evaluated here, if the range is heard, so the
/// [`Wrapped`](crate::Wrapped) borrows nothing of them.
#[macro_export]
macro_rules! wrap {
    ($($arguments:tt)*) => {
        $crate::__private::call!(wrap [$crate] ($($arguments)*))
    };
}

/// Adds fields to a range that is open, from any thread.
///
/// ```
/// #[annotate::annotate(bind = this, fields(path))]
/// fn load(path: &str) -> usize {
///     let text = std::fs::read_to_string(path).unwrap_or_default();
///     annotate::record!(this, bytes = text.len());
///     text.len()
/// }
///
/// assert_eq!(load("no such file"), 0);
/// ```
///
/// It takes a [`RangeId`](crate::RangeId), and then what the key `fields` takes. With an empty id no
/// field is evaluated, and on a range that has ended it does nothing. Only traces get these fields.
#[macro_export]
macro_rules! record {
    ($($arguments:tt)*) => {
        $crate::__private::call!(record [$crate] ($($arguments)*))
    };
}

/// Marks an instant.
///
/// ```
/// let key = 42_u64;
/// annotate::mark!("cache miss", domain = "io", payload = key);
/// ```
///
/// The arguments are those of [`scope!`](crate::scope).
#[macro_export]
macro_rules! mark {
    ($($arguments:tt)*) => {
        $crate::__private::call!(mark [$crate] ($($arguments)*))
    };
}

/// Records one sample of a counter.
///
/// ```
/// let queue = vec!["a", "b"];
/// annotate::counter!("queue length", queue.len(), domain = "io");
/// ```
///
/// It takes a static name, a value and optionally `domain`. The value is a
/// [`Payload`](crate::Payload), and is evaluated only if the sample is heard.
#[macro_export]
macro_rules! counter {
    ($($arguments:tt)*) => {
        $crate::__private::call!(counter [$crate] ($($arguments)*))
    };
}
