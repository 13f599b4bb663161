//! The C++ that goes after the user's source, and has the compiler compare it with the declaration.
//!
//! Each kernel gets a template of `static_assert`s, which is instantiated with the kernel's type. An
//! assertion's text names the Rust side, and the compiler adds the CUDA side as the template's argument.
//! No code comes of it.

use syn::ext::IdentExt;

use crate::data_type::{DataType, Struct};
use crate::declaration::Declaration;
use crate::kernel::{Instance, Kernel};
use crate::parameter::{Access, Buffer, Handle, ParameterKind};

const HEADER: &str = include_str!("checks.h");
const TENSOR_MAP_BYTES: usize = 128;

pub(crate) fn of(declaration: &Declaration) -> String {
    // The blank line ends a `\` at the end of the source.
    let mut text = format!("\n\n#line 1 \"the declaration in Rust\"\n{HEADER}");
    text += "namespace __cuspan_declared {\n";
    for layout in &declaration.structs {
        text += &of_struct(layout);
    }
    for define in declaration
        .defines
        .iter()
        .filter(|it| !it.number.rust.starts_with('f'))
    {
        let name = &define.name;
        let message =
            format!("'{name}' is a constant in Rust, and the source defines it with another value");
        let is_same = assertion(&format!("({name}) == (__CUSPAN_GIVEN_{name})"), &message);
        text += &format!("#ifdef {name}\n{is_same}#endif\n");
    }
    let mut count: usize = 0;
    let mut instantiations = String::new();
    for kernel in &declaration.kernels {
        for instance in kernel.instances() {
            let name = format!("__kernel_{count}");
            text += &of_kernel(&name, kernel, &instance);
            instantiations += &format!(
                "template struct __cuspan_declared::{name}<decltype({})>;\n",
                instance.expression
            );
            count += 1;
        }
    }
    text + "}\n" + &instantiations
}

/// The C++ type that stands for a Rust one in `checks.h`.
fn stand_in(data_type: &DataType) -> String {
    match data_type {
        DataType::Number(number) => number.cuda.into(),
        DataType::Array(element, _) => {
            format!("__array<{}, {}>", stand_in(element), data_type.size())
        }
        DataType::Struct(layout) => format!("__struct_{}", layout.name.unraw()),
        DataType::Generic(_) => unreachable!("an instance has chosen every type"),
    }
}

/// `message` has only names and types, so it needs no escapes. NVRTC would print a backtick as `?`.
fn assertion(condition: &str, message: &str) -> String {
    format!("static_assert({condition},\n    \"{message}\");\n")
}

/// A case of `__fits` that is true for any class, and whose assertions then compare the fields.
fn of_struct(layout: &Struct) -> String {
    let name = layout.name.unraw();
    let size = layout.size;
    // A struct takes no more initialisers than it has fields.
    let one_too_many = vec!["{}"; layout.fields.len() + 1].join(", ");
    let mut text = format!(
        "template <class __T, class = void> struct __more_than_{name} : __bool<false> {{}};\n\
         template <class __T> struct __more_than_{name}<__T, decltype(void(__T{{{one_too_many}}}))> : __bool<true> {{}};\n\
         struct __struct_{name};\n\
         template <class __in_cuda, bool> struct __layout_{name} : __bool<false> {{}};\n\
         template <class __in_cuda> struct __layout_{name}<__in_cuda, true> : __bool<true> {{\n"
    );
    text += &assertion(
        &format!("sizeof(__in_cuda) == {size}"),
        &format!("struct '{name}' has {size} bytes in Rust, and another size in CUDA"),
    );
    let bytes_in_fields: usize = layout.fields.iter().map(|it| it.data_type.size()).sum();
    if bytes_in_fields < size {
        text += &assertion(
            &format!("!__more_than_{name}<__in_cuda>::__value"),
            &format!("struct '{name}' has padding in Rust where it has a field in CUDA"),
        );
    }
    for field in &layout.fields {
        let field_name = field.name.unraw().to_string();
        // Rust needs fields for padding where C++ has none.
        if field_name.starts_with('_') {
            continue;
        }
        let in_cuda = format!("typename __plain<decltype(((__in_cuda*)0)->{field_name})>::__type");
        text += &assertion(
            &format!("__fits<{in_cuda}, {}>::__value", stand_in(&field.data_type)),
            &format!(
                "field '{name}::{field_name}' is '{}' in Rust, and another type in CUDA",
                field.data_type
            ),
        );
        text += &assertion(
            &format!(
                "__CUSPAN_OFFSET(__in_cuda, {field_name}) == {}",
                field.offset
            ),
            &format!(
                "field '{name}::{field_name}' is at byte {} in Rust, and elsewhere in CUDA",
                field.offset
            ),
        );
    }
    text + &format!(
        "}};\ntemplate <class __T> struct __fits<__T, __struct_{name}>\n    \
         : __layout_{name}<__T, __is_class(__T) && !__same<__T, __missing>::__value> {{}};\n\
         template <class __T> struct __points_to<__T, __struct_{name}> : __fits<__T, __struct_{name}> {{}};\n"
    )
}

fn of_kernel(template: &str, kernel: &Kernel, instance: &Instance) -> String {
    let name = &instance.expression;
    let count = kernel.parameters.len();
    let mut text = format!("template <class __in_cuda> struct {template} {{\n");
    text += &assertion(
        &format!("__parameters<__in_cuda>::__count == {count}"),
        &format!("kernel '{name}' has {count} parameters in Rust, and another number in CUDA"),
    );
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let in_cuda = format!("__parameter_{index}");
        text += &format!(
            "typedef typename __parameters<__in_cuda>::template __at<{index}> {in_cuda};\n"
        );
        let subject = format!(
            "parameter {} of kernel '{name}' is '{parameter}' in Rust",
            index + 1
        );
        let fits = match &parameter.kind {
            ParameterKind::Value(data_type) => {
                let fits = format!(
                    "__fits<{in_cuda}, {}>::__value",
                    stand_in(&data_type.with(&instance.choices))
                );
                let is_pointer = format!(
                    "(__pointer<{in_cuda}>::__is_const || __pointer<{in_cuda}>::__is_mutable)"
                );
                // No length can be checked for an address.
                match kernel.is_unsafe {
                    true => fits,
                    false => format!("{fits} && !{is_pointer}"),
                }
            }
            ParameterKind::Buffer(buffer) => {
                let element = buffer.element.with(&instance.choices);
                text += &of_pointer(&in_cuda, buffer, &element, &subject);
                takes(&in_cuda, &stand_in(&element))
            }
            ParameterKind::Handle(Handle::Texture | Handle::Surface) => {
                format!("__fits<{in_cuda}, unsigned long long>::__value")
            }
            ParameterKind::Handle(Handle::TensorMap { .. }) => {
                format!("sizeof({in_cuda}) == {TENSOR_MAP_BYTES}")
            }
            ParameterKind::Handle(Handle::Flag) => takes(&in_cuda, "unsigned int"),
        };
        text += &assertion(&fits, &format!("{subject}, and another type in CUDA"));
    }
    text + "};\n"
}

fn takes(pointer: &str, element: &str) -> String {
    format!("__pointer<{pointer}>::template __takes<{element}>::__value")
}

/// The assertions about a pointer, apart from that about its elements' type.
fn of_pointer(in_cuda: &str, buffer: &Buffer, element: &DataType, subject: &str) -> String {
    let pointer = format!("__pointer<{in_cuda}>");
    let mut text = String::new();
    if buffer.access != Access::Read {
        text += &assertion(
            &format!("!{pointer}::__is_const"),
            &format!("{subject}, and 'const' in CUDA"),
        );
    } else if !buffer.lacks_const {
        text += &assertion(
            &format!("!{pointer}::__is_mutable"),
            &format!(
                "{subject}, and not 'const' in CUDA. If the kernel only reads it, add #[lacks_const]"
            ),
        );
    }
    let alignment = element.alignment().max(buffer.alignment.unwrap_or(1));
    // A pointer to other elements has its own assertion, and this one would only mislead.
    text + &assertion(
        &format!(
            "{pointer}::__alignment <= {alignment} || !{}",
            takes(in_cuda, &stand_in(element))
        ),
        &format!(
            "{subject}, which is aligned to {alignment} bytes, and needs more in CUDA: add #[aligned(...)]"
        ),
    )
}
