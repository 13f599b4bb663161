//! Kernel arguments.

use std::any::type_name;
use std::ffi::c_void;
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr;

use smallvec::SmallVec;

use super::{INLINE, push_in_place};
use crate::Private;
use crate::code::{Class, RustType, Scalar};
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
    Address(RustType),
    Value {
        start: *const u8,
        rust_type: RustType,
    },
    /// A [`Len`]. `None` if no buffer comes before it.
    Length(Option<usize>),
}

impl Passed {
    #[inline(always)]
    pub(super) fn size(&self) -> Option<usize> {
        match self {
            Self::Nothing => None,
            Self::Address(_) | Self::Length(_) => Some(size_of::<u64>()),
            Self::Value { rust_type, .. } => Some(rust_type.size),
        }
    }

    #[inline(always)]
    pub(super) fn rust_type(&self) -> RustType {
        match self {
            Self::Nothing => RustType::NULL,
            Self::Address(rust_type) | Self::Value { rust_type, .. } => *rust_type,
            Self::Length(_) => RustType::of_number::<usize>(),
        }
    }
}

/// Gives each [`Len`] among some arguments its value.
#[derive(Default)]
struct Lengths {
    /// The bytes of the latest buffer, and those of one of its elements.
    latest: Option<(usize, usize)>,
}

impl Lengths {
    #[inline(always)]
    fn complete<'a>(&mut self, mut arg: Arg<'a>) -> Arg<'a> {
        match &mut arg.passed {
            Passed::Address(element) if !arg.is_flag => {
                self.latest = Some(
                    arg.memory
                        .map_or((0, 1), |(region, _)| (region.bytes, element.size)),
                );
            }
            Passed::Length(len) => *len = self.latest.map(|(bytes, size)| bytes / size),
            _ => {}
        }
        arg
    }
}

impl<'a> Arg<'a> {
    /// Where the driver finds what is passed. An address or a length is put in `room`.
    #[inline(always)]
    pub(super) fn place(&self, room: &mut u64) -> *mut c_void {
        *room = match self.passed {
            Passed::Value { start, .. } => return start.cast_mut().cast(),
            Passed::Length(len) => len.unwrap_or(0) as u64,
            _ => self.memory.map_or(0, |(region, _)| region.address()),
        };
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

    #[inline(always)]
    fn without_memory(passed: Passed) -> Self {
        Self {
            passed,
            memory: None,
            binding: None,
            is_flag: false,
        }
    }

    /// The address of elements of type `T`.
    #[inline(always)]
    fn address<T: 'static>(memory: (Region<'a>, Touch<'a>)) -> Self {
        Self {
            memory: Some(memory),
            ..Self::without_memory(Passed::Address(RustType::of_buffer::<T>()))
        }
    }

    #[inline(always)]
    fn memory<T: 'static>(region: Region<'a>, access: Access) -> Self {
        Self::address::<T>((region, Touch::All(access)))
    }

    /// A texture's or a surface's handle, or a tensor map. `S` is what errors call it.
    fn bound<S>(value: &'a impl Sized, binding: &'a Binding, access: Access) -> Self {
        let size = size_of_val(value);
        let passed = Passed::Value {
            start: ptr::from_ref(value).cast(),
            rust_type: RustType {
                class: Class::Value((size == size_of::<u64>()).then_some(Scalar::Int64)),
                size,
                name: type_name::<S>,
            },
        };
        Self {
            passed,
            memory: Some((binding.region(), Touch::All(access))),
            binding: Some(binding),
            is_flag: false,
        }
    }

    fn no_map() -> Self {
        const BYTES: usize = size_of::<cuspan_sys::driver::CUtensorMap>();
        Self::value(&[0u8; BYTES], RustType::of_opaque::<[u8; BYTES]>())
    }

    #[inline(always)]
    fn value<T>(value: &'a T, rust_type: RustType) -> Self {
        Self::without_memory(Passed::Value {
            start: ptr::from_ref(value).cast(),
            rust_type,
        })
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
        Arg::without_memory(Passed::Address(RustType::NULL))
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
/// | [`Len`] | the length of the buffer before it, as a `size_t` | |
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

/// Passes a struct or an array by value. Its layout must be the kernel's, which `#[repr(C)]` gives. A launch checks only its size.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T: Copy + 'static>(pub T);

/// Passes the length of the nearest buffer before it, as a `size_t`. Rust refuses `(&mut y, y.len())`, since `y` is
/// borrowed by then, and `(&mut y, Len)` means the same.
#[derive(Clone, Copy, Debug)]
pub struct Len;

/// Names memory as read or written without passing it: for kernels that get there through a table of addresses.
#[derive(Clone, Copy, Debug)]
pub struct Unpassed<A: MemoryArg>(pub A);

macro_rules! args {
    ($([$($generics:tt)*] $type:ty $(: $also:ident)? => |$this:ident| $arg:expr $(, or $absent:expr)?;)*) => {$(
        impl<$($generics)*> KernelArg for $type {}
        args!(@also [$($generics)*] $type $(: $also)?);

        impl<$($generics)*> ToArg for $type {
            #[inline(always)]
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
    (@numbers $($type:ty)*) => { args! { $([] $type => |number| Arg::value(number, RustType::of_number::<$type>());)* } };
}

args! {
    [V: AsView] &V: MemoryArg => |memory| Arg::memory::<V::Element>(memory.as_view().region(), Access::Read);
    [V: AsViewMut] &mut V: MemoryArg => |memory| Arg::memory::<V::Element>(memory.as_view().region(), Access::Write);
    [T: Element, K: MemoryKind] View<'_, T, K>: MemoryArg => |view| Arg::memory::<T>(view.region(), Access::Read);
    [T: Element, K: MemoryKind] ViewMut<'_, T, K>: MemoryArg => |view| Arg::memory::<T>(view.region(), Access::Write);
    [T: Element] Unordered<'_, T>: MemoryArg => |memory| Arg::address::<T>(memory.parts());
    [] &Flag: MemoryArg => |flag| Arg { is_flag: true, ..Arg::address::<u32>(flag.parts()) };
    [] &Texture: MemoryArg => |it| Arg::bound::<Texture>(&it.raw, &it.binding, Access::Read);
    [] &mut Surface: MemoryArg => |it| Arg::bound::<Surface>(&it.raw, &it.binding, Access::Write);
    [] &TensorMap: MemoryArg => |it| Arg::bound::<TensorMap>(&it.raw, &it.binding, Access::Read), or Arg::no_map();
    [] &mut TensorMap: MemoryArg => |it| Arg::bound::<TensorMap>(&it.raw, &it.binding, Access::Write), or Arg::no_map();
    [A: MemoryArg] Option<A>: MemoryArg =>
        |memory| memory.as_ref().map_or(A::absent(Private), |memory| memory.to_arg(Private)), or A::absent(Private);
    [A: MemoryArg] Unpassed<A> => |named| Arg { passed: Passed::Nothing, ..named.0.to_arg(Private) };
    [T: Copy + 'static] ByValue<T> => |wrapped| Arg::value(&wrapped.0, RustType::of_opaque::<T>());
    [] Len => |_len| Arg::without_memory(Passed::Length(None));
}

args!(@numbers bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
args!(@numbers f32 f64 half::f16 half::bf16);
#[cfg(feature = "fp8")]
args!(@numbers crate::fp8::F8E4M3 crate::fp8::F8E5M2);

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
                let mut lengths = Lengths::default();
                $(visit(lengths.complete($name.to_arg(Private)));)*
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
    args: SmallVec<[Arg<'a>; INLINE]>,
    /// The values, one after another, each starting on a new word.
    values: SmallVec<[Word; 16]>,
    lengths: Lengths,
}

impl<'a> ArgList<'a> {
    /// An empty list.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument at the end.
    #[inline(always)]
    pub fn push(&mut self, arg: impl KernelArg + 'a) -> &mut Self {
        // SAFETY: no argument owns memory. Its region and ranges are borrowed for `'a`, not from `arg`. The reference ends
        // with this call. A value is copied here, and `for_each` replaces the pointer to it.
        let lasting: &'a _ = unsafe { &*ptr::from_ref(&arg) };
        let erased = self.lengths.complete(lasting.to_arg(Private));
        if let Passed::Value { start, rust_type } = erased.passed {
            let size = rust_type.size;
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
        push_in_place(&mut self.args, erased);
        self
    }
}

impl KernelArgs for &ArgList<'_> {}

impl ToArgs for &ArgList<'_> {
    #[inline(always)]
    fn for_each<'a>(&'a self, _: Private, mut visit: impl FnMut(Arg<'a>)) {
        let mut values: &[Word] = &self.values;
        for mut arg in self.args.iter().copied() {
            if let Passed::Value { start, rust_type } = &mut arg.passed {
                *start = values.as_ptr().cast();
                values = &values[rust_type.size.div_ceil(size_of::<Word>())..];
            }
            visit(arg);
        }
    }

    #[inline(always)]
    fn with_room<R>(
        &self,
        _: Private,
        launch: impl FnOnce(&mut [u64], &mut [*mut c_void]) -> R,
    ) -> R {
        let mut pointers: SmallVec<[*mut c_void; INLINE]> =
            SmallVec::from_elem(ptr::null_mut(), self.args.len());
        launch(
            &mut SmallVec::<[u64; INLINE]>::from_elem(0, self.args.len()),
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
