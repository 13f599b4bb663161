//! Which Rust arguments fit which of a kernel's parameters.
//!
//! An argument falls into one of a few dozen [classes](Class), which is known when Rust compiles the
//! launch. [`Expected`] has a bit for each class that a parameter accepts, worked out once for each
//! kernel. So a launch tests one bit for each argument.

use std::any::{TypeId, type_name};
use std::fmt;

/// The numbers that both languages have. Integers of either signedness are the same here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Byte,
    Bool,
    Int16,
    Int32,
    Int64,
    Int128,
    F8E4M3,
    F8E5M2,
    F16,
    Bf16,
    F32,
    F64,
}

/// What a Rust type is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Makeup {
    Scalar(Scalar),
    Array(Scalar),
    /// Only its size is known.
    Struct,
}

/// What an argument is, apart from its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// `None` for anything but a number.
    Value(Option<Scalar>),
    /// A `u64`, which may be an address.
    Address,
    Buffer(Makeup),
    /// An optional argument that is `None`.
    Null,
}

/// The type of a value, or of a buffer's elements.
#[derive(Clone, Copy)]
pub(crate) struct RustType {
    pub(crate) class: Class,
    pub(crate) size: usize,
    pub(crate) name: fn() -> &'static str,
}

/// A parameter's type, as the CUDA compiler has told it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CudaType {
    /// The type itself or, for a pointer, what it points to. It has no `const`.
    pub(crate) base: String,
    /// The size of `base`. It is 0 for `void`, and for a struct that is only declared.
    pub(crate) base_size: u32,
    pub(crate) is_enum: bool,
    pub(crate) is_pointer: bool,
    pub(crate) is_const: bool,
}

/// What is known about a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    Typed(CudaType),
    /// PTX tells no more than these.
    IntegerOrPointer,
    Float,
    Unknown,
}

/// A parameter, ready to be compared with arguments.
pub(crate) struct Expected {
    pub(crate) parameter: Parameter,
    /// The [bits](Class::bit) of the classes that fit.
    always: u64,
    /// The same for the buffers that fit only if their elements have `base_size` bytes.
    if_same_size: u64,
    base_size: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Yes,
    IfSameSize,
    No,
}

/// What a C++ type is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Base {
    Scalar(Scalar),
    /// Such as `float4`.
    Vector(Scalar),
    Struct,
    Incomplete,
}

impl Scalar {
    const ALL: [Self; 12] = [
        Self::Byte,
        Self::Bool,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Int128,
        Self::F8E4M3,
        Self::F8E5M2,
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
    ];

    fn integer(bytes: u32) -> Option<Self> {
        match bytes {
            1 => Some(Self::Byte),
            2 => Some(Self::Int16),
            4 => Some(Self::Int32),
            8 => Some(Self::Int64),
            16 => Some(Self::Int128),
            _ => None,
        }
    }

    fn is_integer(self) -> bool {
        use Scalar::{Bool, Byte, Int16, Int32, Int64, Int128};
        matches!(self, Byte | Bool | Int16 | Int32 | Int64 | Int128)
    }

    /// Whether kernels often take a value of it as an integer of its size.
    fn is_narrow_float(self) -> bool {
        matches!(self, Self::F8E4M3 | Self::F8E5M2 | Self::F16 | Self::Bf16)
    }
}

impl Makeup {
    /// An optimised build works this out as it compiles.
    #[inline(always)]
    fn of<T: 'static>() -> Self {
        macro_rules! find {
            ($($scalar:ident: $($number:ty),+;)*) => {
                $($(if TypeId::of::<T>() == TypeId::of::<$number>() {
                    return Self::Scalar(Scalar::$scalar);
                })+)*
                // An array's elements show only in its name. If that changed, it would count as a struct.
                $($(if is_array_of(type_name::<T>(), type_name::<$number>()) {
                    return Self::Array(Scalar::$scalar);
                })+)*
            };
        }
        find! {
            F32: f32;
            Int32: u32, i32;
            Int64: usize, u64, i64, isize;
            F64: f64;
            F16: half::f16;
            Bf16: half::bf16;
            Byte: u8, i8;
            Int16: u16, i16;
            Int128: u128, i128;
            Bool: bool;
        }
        #[cfg(feature = "fp8")]
        find! {
            F8E4M3: crate::fp8::F8E4M3;
            F8E5M2: crate::fp8::F8E5M2;
        }
        Self::Struct
    }
}

#[inline(always)]
fn is_array_of(name: &str, element: &str) -> bool {
    let is_after = |brackets: &str| {
        let rest = name
            .strip_prefix(brackets)
            .and_then(|it| it.strip_prefix(element));
        rest.is_some_and(|it| it.starts_with(";"))
    };
    is_after("[") || is_after("[[") || is_after("[[[")
}

impl Class {
    fn all() -> Vec<Self> {
        let mut all = vec![
            Self::Value(None),
            Self::Address,
            Self::Buffer(Makeup::Struct),
            Self::Null,
        ];
        for scalar in Scalar::ALL {
            all.push(Self::Value(Some(scalar)));
            all.push(Self::Buffer(Makeup::Scalar(scalar)));
            all.push(Self::Buffer(Makeup::Array(scalar)));
        }
        all
    }

    #[inline(always)]
    fn bit(self) -> u64 {
        1 << match self {
            Self::Value(Some(scalar)) => scalar as u32,
            Self::Buffer(Makeup::Scalar(scalar)) => 16 + scalar as u32,
            Self::Buffer(Makeup::Array(scalar)) => 32 + scalar as u32,
            Self::Value(None) => 48,
            Self::Address => 49,
            Self::Buffer(Makeup::Struct) => 50,
            Self::Null => 51,
        }
    }
}

impl RustType {
    pub(crate) const NULL: Self = Self {
        class: Class::Null,
        size: 1,
        name: || "None",
    };

    #[inline(always)]
    pub(crate) fn of_number<T: 'static>() -> Self {
        let class = match Makeup::of::<T>() {
            _ if TypeId::of::<T>() == TypeId::of::<u64>() => Class::Address,
            Makeup::Scalar(scalar) => Class::Value(Some(scalar)),
            Makeup::Array(_) | Makeup::Struct => Class::Value(None),
        };
        Self {
            class,
            ..Self::of_opaque::<T>()
        }
    }

    /// For a value that fits any parameter of its size.
    #[inline(always)]
    pub(crate) fn of_opaque<T>() -> Self {
        Self {
            class: Class::Value(None),
            size: size_of::<T>(),
            name: type_name::<T>,
        }
    }

    #[inline(always)]
    pub(crate) fn of_buffer<T: 'static>() -> Self {
        Self {
            class: Class::Buffer(Makeup::of::<T>()),
            size: size_of::<T>(),
            name: type_name::<T>,
        }
    }
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = (self.name)();
        let is_compound = path.contains(['<', '[', '(']);
        let name = match path.rsplit_once("::") {
            Some((_, name)) if !is_compound => name,
            _ => path,
        };
        match self.class {
            Class::Null => f.write_str(name),
            Class::Buffer(Makeup::Scalar(_)) => write!(f, "a buffer of {name}"),
            Class::Buffer(_) => write!(f, "a buffer of {name}, which has {} bytes", self.size),
            _ if name.starts_with(['f', 'i']) => write!(f, "an {name}"),
            _ => write!(f, "a {name}"),
        }
    }
}

impl CudaType {
    pub(crate) fn size(&self) -> usize {
        match self.is_pointer {
            true => size_of::<u64>(),
            false => self.base_size as usize,
        }
    }

    fn base(&self) -> Base {
        const INTEGER_WORDS: [&str; 7] = [
            "signed", "unsigned", "char", "short", "int", "long", "__int128",
        ];
        if self.base_size == 0 {
            return Base::Incomplete;
        }
        let is_integer = self.is_enum
            || self.base.ends_with('*')
            || self.base.split(' ').all(|it| INTEGER_WORDS.contains(&it));
        let scalar = match self.base.as_str() {
            _ if is_integer => Scalar::integer(self.base_size),
            "bool" => Some(Scalar::Bool),
            "float" => Some(Scalar::F32),
            "double" => Some(Scalar::F64),
            "__half" => Some(Scalar::F16),
            "__nv_bfloat16" => Some(Scalar::Bf16),
            "__nv_fp8_e4m3" => Some(Scalar::F8E4M3),
            "__nv_fp8_e5m2" => Some(Scalar::F8E5M2),
            _ => None,
        };
        match scalar {
            Some(scalar) => Base::Scalar(scalar),
            None => self.vector_scalar().map_or(Base::Struct, Base::Vector),
        }
    }

    fn vector_scalar(&self) -> Option<Scalar> {
        const INTEGER_STEMS: [&str; 5] = ["char", "short", "int", "long", "longlong"];
        match self.base.as_str() {
            "__half2" => return Some(Scalar::F16),
            "__nv_bfloat162" => return Some(Scalar::Bf16),
            "__nv_fp8x2_e4m3" | "__nv_fp8x4_e4m3" => return Some(Scalar::F8E4M3),
            "__nv_fp8x2_e5m2" | "__nv_fp8x4_e5m2" => return Some(Scalar::F8E5M2),
            _ => {}
        }
        // CUDA 13 has `double4_16a` and the like, which name their alignment.
        let name = self.base.trim_end_matches("_16a").trim_end_matches("_32a");
        let stem = name.strip_suffix(['1', '2', '3', '4'])?;
        let count: u32 = name[stem.len()..].parse().ok()?;
        match stem.strip_prefix('u').unwrap_or(stem) {
            "float" => Some(Scalar::F32),
            "double" => Some(Scalar::F64),
            stem if INTEGER_STEMS.contains(&stem) => Scalar::integer(self.base_size / count),
            _ => None,
        }
    }
}

/// For a parameter that points to `base`.
fn fit_to_pointer(class: Class, base: Base) -> Fit {
    let elements = match class {
        Class::Buffer(elements) => elements,
        // A struct of eight bytes may wrap a pointer.
        Class::Address | Class::Null | Class::Value(None) => return Fit::Yes,
        Class::Value(Some(_)) => return Fit::No,
    };
    match (elements, base) {
        (_, Base::Incomplete | Base::Scalar(Scalar::Byte)) => Fit::Yes,
        (Makeup::Scalar(Scalar::Byte), _) => Fit::Yes,
        (Makeup::Struct, _) | (_, Base::Struct) => Fit::IfSameSize,
        (Makeup::Scalar(ours), Base::Scalar(theirs) | Base::Vector(theirs)) if ours == theirs => {
            Fit::Yes
        }
        (Makeup::Array(ours), Base::Scalar(theirs)) if ours == theirs => Fit::Yes,
        (Makeup::Array(ours), Base::Vector(theirs)) if ours == theirs => Fit::IfSameSize,
        _ => Fit::No,
    }
}

/// For a parameter that is passed by value. Its size is compared elsewhere.
fn fits_value(class: Class, base: Base) -> bool {
    match (class, base) {
        // Nothing is known of a struct's fields.
        (_, Base::Struct | Base::Incomplete) | (Class::Value(None), _) => true,
        (Class::Buffer(_), _) => false,
        // A texture is an integer, and may be `None`.
        (Class::Address | Class::Null, Base::Scalar(theirs) | Base::Vector(theirs)) => {
            theirs.is_integer()
        }
        (Class::Value(Some(ours)), Base::Scalar(theirs) | Base::Vector(theirs)) => {
            let may_be_integer = |scalar: Scalar| scalar.is_integer() || scalar.is_narrow_float();
            ours == theirs
                || (ours.is_integer() && may_be_integer(theirs))
                || (theirs.is_integer() && may_be_integer(ours))
        }
    }
}

impl Expected {
    pub(crate) fn new(parameter: Parameter) -> Self {
        let (base, base_size) = match &parameter {
            Parameter::Typed(typed) => (typed.base(), typed.base_size as usize),
            _ => (Base::Incomplete, 0),
        };
        let mut always: u64 = 0;
        let mut if_same_size: u64 = 0;
        for class in Class::all() {
            let yes_if = |fits: bool| if fits { Fit::Yes } else { Fit::No };
            let fit = match &parameter {
                Parameter::Typed(typed) if typed.is_pointer => fit_to_pointer(class, base),
                Parameter::Typed(_) => yes_if(fits_value(class, base)),
                Parameter::IntegerOrPointer => yes_if(!matches!(
                    class,
                    Class::Value(Some(Scalar::F32 | Scalar::F64))
                )),
                Parameter::Float => yes_if(matches!(
                    class,
                    Class::Value(None | Some(Scalar::F32 | Scalar::F64))
                )),
                Parameter::Unknown => Fit::Yes,
            };
            match fit {
                Fit::Yes => always |= class.bit(),
                Fit::IfSameSize => if_same_size |= class.bit(),
                Fit::No => {}
            }
        }
        Self {
            parameter,
            always,
            if_same_size,
            base_size,
        }
    }

    #[inline(always)]
    pub(crate) fn accepts(&self, argument: RustType) -> bool {
        let bit = argument.class.bit();
        self.always & bit != 0 || (self.if_same_size & bit != 0 && self.base_size == argument.size)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let typed = match self {
            Self::Typed(typed) => typed,
            Self::IntegerOrPointer => return f.write_str("an integer or a pointer"),
            Self::Float => return f.write_str("a floating-point number"),
            Self::Unknown => return f.write_str("a value"),
        };
        let qualifier = if typed.is_const { "const " } else { "" };
        let star = if typed.is_pointer { "*" } else { "" };
        write!(f, "`{qualifier}{}{star}`", typed.base)?;
        if typed.is_pointer && matches!(typed.base(), Base::Struct | Base::Vector(_)) {
            write!(f, " to elements of {} bytes", typed.base_size)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base(name: &str, size: u32) -> Base {
        let typed = CudaType {
            base: name.into(),
            base_size: size,
            is_enum: false,
            is_pointer: true,
            is_const: false,
        };
        typed.base()
    }

    #[test]
    fn every_class_has_a_bit_of_its_own() {
        let classes = Class::all();
        let bits = classes.iter().fold(0, |bits, class| bits | class.bit());
        assert_eq!(bits.count_ones() as usize, classes.len());
    }

    #[test]
    fn cudas_vectors_are_told_from_structs_with_similar_names() {
        assert_eq!(base("uchar4", 4), Base::Vector(Scalar::Byte));
        assert_eq!(base("ulonglong2", 16), Base::Vector(Scalar::Int64));
        assert_eq!(base("double4_32a", 32), Base::Vector(Scalar::F64));
        assert_eq!(base("unsigned long long", 8), Base::Scalar(Scalar::Int64));
        assert_eq!(base("float const*", 8), Base::Scalar(Scalar::Int64));
        for name in ["point3", "float8", "ns::float4", "long double"] {
            assert_eq!(base(name, 16), Base::Struct, "{name}");
        }
    }

    #[test]
    fn an_array_is_known_by_its_elements() {
        assert_eq!(Makeup::of::<[f32; 3]>(), Makeup::Array(Scalar::F32));
        assert_eq!(Makeup::of::<[half::bf16; 2]>(), Makeup::Array(Scalar::Bf16));
        assert_eq!(Makeup::of::<[[f32; 2]; 2]>(), Makeup::Array(Scalar::F32));
        assert_eq!(Makeup::of::<[(f32, f32); 2]>(), Makeup::Struct);
    }
}
