//! Kernel arguments.

use std::any::type_name;
use std::ffi::c_void;
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr;

use smallvec::SmallVec;

use crate::Private;
use crate::code::Number;
use crate::error::Result;
use crate::memory::tensor_map::TensorMap;
use crate::memory::texture::{Surface, Texture};
use crate::memory::{
    AsView, AsViewMut, Binding, Element, Flag, MemoryKind, Unordered, View, ViewMut,
};
use crate::runtime::order::Named;
use crate::runtime::{Access, Context, Region, Touch, Use};

/// One argument, with its type forgotten.
#[allow(missing_debug_implementations)]
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub(super) passed: Passed,
    /// The memory that the kernel uses, and how.
    pub(super) memory: Option<(Region<'a>, Touch<'a>)>,
    /// What stands for the memory, if it is not reached by its address.
    pub(super) binding: Option<&'a Binding>,
    /// Whether it is a flag, which the kernel may wait for.
    pub(super) is_flag: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Passed {
    Nothing,
    /// That of the memory, or null.
    Address,
    Value {
        start: *const u8,
        size: usize,
        number: Number,
        name: fn() -> &'static str,
    },
}

impl Passed {
    #[inline]
    pub(super) fn size(&self) -> Option<usize> {
        match self {
            Self::Nothing => None,
            Self::Address => Some(size_of::<u64>()),
            Self::Value { size, .. } => Some(*size),
        }
    }

    #[inline]
    pub(super) fn number(&self) -> Number {
        if let Self::Value { number, .. } = self {
            *number
        } else {
            Number::Other
        }
    }
}

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Value { name, .. } = self else {
            return f.write_str("a pointer");
        };
        let name = name()
            .rsplit("::")
            .next()
            .filter(|short| !short.contains(['>', ']', ')']))
            .unwrap_or(name());
        write!(
            f,
            "{} {name}",
            if name.starts_with(['f', 'i']) {
                "an"
            } else {
                "a"
            }
        )
    }
}

impl<'a> Arg<'a> {
    /// Where the driver finds what is passed. An address is put in `room`.
    #[inline(always)]
    pub(super) fn place(&self, room: &mut u64) -> *mut c_void {
        if let Passed::Value { start, .. } = self.passed {
            return start.cast_mut().cast();
        }
        *room = self.memory.map_or(0, |(region, _)| region.address());
        ptr::from_mut(room).cast()
    }

    #[inline(always)]
    #[expect(
        clippy::redundant_closure,
        reason = "a call through `&mut add` is not inlined"
    )]
    pub(super) fn for_each_use(&self, mut add: impl FnMut(Use<'a>)) {
        if let Some((region, touch)) = self.memory {
            region.for_each_use(
                touch,
                #[inline(always)]
                |used| add(used),
            );
        }
        if let Some(used) = self.binding.and_then(Binding::object_use) {
            add(used);
        }
    }

    pub(super) fn for_each_named(&self, is_in_graph: bool, mut visit: impl FnMut(Named<'_>)) {
        self.memory
            .inspect(|(region, touch)| region.for_each_named(*touch, is_in_graph, &mut visit));
    }

    /// Fails unless work in `context` can be given it.
    pub(super) fn check_binding(&self, context: &Context) -> Result<()> {
        self.binding
            .zip(self.memory)
            .map_or(Ok(()), |(binding, (_, touch))| {
                binding.check(context, touch)
            })
    }

    #[inline]
    fn address(memory: Option<(Region<'a>, Touch<'a>)>) -> Self {
        Self {
            passed: Passed::Address,
            memory,
            binding: None,
            is_flag: false,
        }
    }

    #[inline]
    fn memory(region: Region<'a>, access: Access) -> Self {
        Self::address(Some((region, Touch::All(access))))
    }

    /// `S` is what errors call it.
    fn bound<S>(value: &'a impl Sized, binding: &'a Binding, access: Access) -> Self {
        let passed = Passed::Value {
            start: ptr::from_ref(value).cast(),
            size: size_of_val(value),
            number: Number::Integer,
            name: type_name::<S>,
        };
        Self {
            passed,
            memory: Some((binding.region(), Touch::All(access))),
            binding: Some(binding),
            is_flag: false,
        }
    }

    fn no_map() -> Self {
        Self::value(
            &[0u8; size_of::<cuspan_sys::driver::CUtensorMap>()],
            Number::Other,
        )
    }

    #[inline]
    fn value<T>(value: &'a T, number: Number) -> Self {
        let passed = Passed::Value {
            start: ptr::from_ref(value).cast(),
            size: size_of::<T>(),
            number,
            name: type_name::<T>,
        };
        Self {
            passed,
            memory: None,
            binding: None,
            is_flag: false,
        }
    }
}

pub trait ToArg {
    fn to_arg(&self, _: Private) -> Arg<'_>;

    /// What `None` is passed as.
    #[inline]
    fn absent<'a>(_: Private) -> Arg<'a>
    where
        Self: Sized,
    {
        Arg::address(None)
    }
}

pub trait ToArgs {
    /// Visits the arguments in order. For a tuple this is no loop, so what is known of each folds away.
    fn for_each<'a>(&'a self, _: Private, visit: impl FnMut(Arg<'a>));

    /// Gives the room, for each argument, for an address and for the driver's pointer to the value.
    fn with_room<R>(
        &self,
        _: Private,
        launch: impl FnOnce(&mut [u64], &mut [*mut c_void]) -> R,
    ) -> R;
}

/// One argument of a kernel:
///
/// | Rust | The kernel gets | It may |
/// | --- | --- | --- |
/// | `&buffer`, `&view`, a [`View`] | a pointer | read |
/// | `&mut buffer`, `&mut view`, a [`ViewMut`] | a pointer | read and write |
/// | [`Unordered`] | a pointer | touch the ranges that are named |
/// | `&`[`Flag`] | a pointer to an `unsigned` | read and write, unordered |
/// | `&`[`Texture`], `&mut `[`Surface`] | its handle | read the texture's memory, or read and write the surface's |
/// | `&`[`TensorMap`], `&mut `[`TensorMap`] | the map | load from its buffer, or store too |
/// | `Option` of those | the same, or zeros for `None` | the same |
/// | [`Unpassed`] of those | nothing | the same, by an address that it has from elsewhere |
/// | a number, `bool`, `f16`, `bf16` | the value; `usize` is `size_t` | |
/// | [`ByValue`] | a struct | |
#[diagnostic::on_unimplemented(
    note = "pass buffers as `&buffer` or `&mut buffer`, and structs as `ByValue(value)`"
)]
#[doc(alias = "PushKernelArg")]
pub trait KernelArg: ToArg {}

/// The arguments that are memory, and so can be optional or unpassed.
pub trait MemoryArg: KernelArg {}

/// All arguments of a launch: a tuple of up to 32 [`KernelArg`]s, or a reference to an [`ArgList`].
#[diagnostic::on_unimplemented(note = "a single argument is written `(argument,)`")]
pub trait KernelArgs: ToArgs {}

/// Passes a struct or an array by value. Its layout must be the kernel's, which `#[repr(C)]` gives.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T: Copy + 'static>(pub T);

/// Names memory as read or written without passing it: for kernels that get there through a table of addresses.
#[derive(Clone, Copy, Debug)]
pub struct Unpassed<A: MemoryArg>(pub A);

macro_rules! args {
    ($([$($generics:tt)*] $type:ty $(: $also:ident)? => |$this:ident| $arg:expr $(, or $absent:expr)?;)*) => {$(
        impl<$($generics)*> KernelArg for $type {}
        args!(@also [$($generics)*] $type $(: $also)?);

        impl<$($generics)*> ToArg for $type {
            #[inline]
            fn to_arg(&self, _: Private) -> Arg<'_> {
                let $this = self;
                $arg
            }

            $(
                #[inline]
                fn absent<'a>(_: Private) -> Arg<'a> {
                    $absent
                }
            )?
        }
    )*};
    (@also [$($generics:tt)*] $type:ty) => {};
    (@also [$($generics:tt)*] $type:ty: $also:ident) => { impl<$($generics)*> $also for $type {} };
    (@numbers $kind:ident: $($type:ty)*) => { args! { $([] $type => |number| Arg::value(number, Number::$kind);)* } };
}

args! {
    [V: AsView] &V: MemoryArg => |memory| Arg::memory(memory.as_view().region(), Access::Read);
    [V: AsViewMut] &mut V: MemoryArg => |memory| Arg::memory(memory.as_view().region(), Access::Write);
    [T: Element, K: MemoryKind] View<'_, T, K>: MemoryArg => |view| Arg::memory(view.region(), Access::Read);
    [T: Element, K: MemoryKind] ViewMut<'_, T, K>: MemoryArg => |view| Arg::memory(view.region(), Access::Write);
    [T: Element] Unordered<'_, T>: MemoryArg => |memory| Arg::address(Some(memory.parts()));
    [] &Flag: MemoryArg => |flag| Arg { is_flag: true, ..Arg::address(Some(flag.parts())) };
    [] &Texture: MemoryArg => |it| Arg::bound::<Texture>(&it.raw, &it.binding, Access::Read);
    [] &mut Surface: MemoryArg => |it| Arg::bound::<Surface>(&it.raw, &it.binding, Access::Write);
    [] &TensorMap: MemoryArg => |it| Arg::bound::<TensorMap>(&it.raw, &it.binding, Access::Read), or Arg::no_map();
    [] &mut TensorMap: MemoryArg => |it| Arg::bound::<TensorMap>(&it.raw, &it.binding, Access::Write), or Arg::no_map();
    [A: MemoryArg] Option<A>: MemoryArg =>
        |memory| memory.as_ref().map_or(A::absent(Private), |memory| memory.to_arg(Private)), or A::absent(Private);
    [A: MemoryArg] Unpassed<A> => |named| Arg { passed: Passed::Nothing, ..named.0.to_arg(Private) };
    [T: Copy + 'static] ByValue<T> => |wrapped| Arg::value(&wrapped.0, Number::Other);
}

args!(@numbers Integer: bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
args!(@numbers Float: f32 f64);
// Kernels take these as `unsigned short` too.
args!(@numbers Other: half::f16 half::bf16);
#[cfg(feature = "fp8")]
args!(@numbers Other: crate::fp8::F8E4M3 crate::fp8::F8E5M2);

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: KernelArg),*> KernelArgs for ($($name,)*) {}

        impl<$($name: KernelArg),*> ToArgs for ($($name,)*) {
            #[inline(always)]
            #[allow(non_snake_case, unused_mut, unused_variables)]
            fn for_each<'a>(&'a self, _: Private, mut visit: impl FnMut(Arg<'a>)) {
                let ($($name,)*) = self;
                $(visit($name.to_arg(Private));)*
            }

            #[inline(always)]
            fn with_room<R>(&self, _: Private, launch: impl FnOnce(&mut [u64], &mut [*mut c_void]) -> R) -> R {
                const COUNT: usize = <[&str]>::len(&[$(stringify!($name)),*]);
                launch(&mut [0; COUNT], &mut [ptr::null_mut(); COUNT])
            }
        }
    };
}

tuples!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 B0 B1 B2 B3 B4 B5 B6 B7 B8 B9 C0 C1 C2 C3 C4 C5 C6 C7 C8 C9 D0 D1);

pub(super) type Word = MaybeUninit<u128>;

/// Arguments that are put together at run time. Launch with `&list`, as often as you like.
#[doc(alias = "LaunchArgs")]
#[derive(Default)]
pub struct ArgList<'a> {
    args: SmallVec<[Arg<'a>; 16]>,
    /// The values, one after another, each starting on a new word.
    values: SmallVec<[Word; 16]>,
}

impl<'a> ArgList<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument at the end.
    pub fn push(&mut self, arg: impl KernelArg + 'a) -> &mut Self {
        // SAFETY: no argument owns memory. Its region and ranges are borrowed for `'a`, not from `arg`.
        let erased = unsafe { std::mem::transmute::<Arg<'_>, Arg<'a>>(arg.to_arg(Private)) };
        if let Passed::Value { start, size, .. } = erased.passed {
            let at = self.values.len();
            self.values
                .resize(at + size.div_ceil(size_of::<Word>()), Word::uninit());
            // SAFETY: the value is `size` bytes of `arg`, and the new words have room for them.
            unsafe {
                self.values[at..]
                    .as_mut_ptr()
                    .cast::<u8>()
                    .copy_from_nonoverlapping(start, size)
            };
        }
        self.args.push(erased);
        self
    }
}

impl KernelArgs for &ArgList<'_> {}

impl ToArgs for &ArgList<'_> {
    fn for_each<'a>(&'a self, _: Private, mut visit: impl FnMut(Arg<'a>)) {
        let mut values: &[Word] = &self.values;
        for mut arg in self.args.iter().copied() {
            if let Passed::Value { start, size, .. } = &mut arg.passed {
                *start = values.as_ptr().cast();
                values = &values[size.div_ceil(size_of::<Word>())..];
            }
            visit(arg);
        }
    }

    fn with_room<R>(
        &self,
        _: Private,
        launch: impl FnOnce(&mut [u64], &mut [*mut c_void]) -> R,
    ) -> R {
        let mut pointers: SmallVec<[*mut c_void; 32]> =
            SmallVec::from_elem(ptr::null_mut(), self.args.len());
        launch(
            &mut SmallVec::<[u64; 32]>::from_elem(0, self.args.len()),
            &mut pointers,
        )
    }
}

impl fmt::Debug for ArgList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArgList")
            .field("len", &self.args.len())
            .finish()
    }
}
