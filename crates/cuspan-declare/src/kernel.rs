//! One declared kernel.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{
    Attribute, ForeignItemFn, GenericParam, Generics, Ident, LitStr, Result, ReturnType,
    TypeParamBound,
};

use crate::data_type::{Number, Scope, Struct};
use crate::parameter::Parameter;
use crate::size::{Requirement, Size};
use crate::{combinations, error, take_attribute};

/// Each instance is compiled, so a mistake here would take very long.
const MOST_INSTANCES: usize = 4096;
/// The attributes that go on to the kernel's method.
const KEPT_ATTRIBUTES: [&str; 5] = ["doc", "allow", "expect", "deprecated", "must_use"];

/// A kernel, or a family of them with one for each choice of types.
#[derive(Debug)]
pub struct Kernel {
    /// Its method's name.
    pub name: Ident,
    /// Docs and the like, for its method.
    pub attributes: Vec<Attribute>,
    /// Whether its callers must uphold more than is declared.
    pub is_unsafe: bool,
    /// Its type parameters.
    pub generics: Vec<Generic>,
    /// In the order of the CUDA source.
    pub parameters: Vec<Parameter>,
    /// How it is launched.
    pub shape: Shape,
    /// The bytes of dynamic shared memory.
    pub shared_memory: Option<Size>,
    /// The blocks of a cluster.
    pub cluster: Option<Vec<Size>>,
    /// As for `LaunchConfig::cooperative`.
    pub is_cooperative: bool,
    /// As for `LaunchConfig::dependent`.
    pub is_dependent: bool,
    /// What must hold for each call.
    pub requirements: Vec<Requirement>,
    /// Its name in C++, with `{T}` for a type.
    pattern: String,
}

/// A type parameter, with the numbers that it may be.
#[derive(Debug)]
pub struct Generic {
    /// Such as `T`.
    pub name: Ident,
    /// In the order that they were written.
    pub numbers: Vec<&'static Number>,
}

/// The threads of a launch. Each list has one to three sizes.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Shape {
    /// The caller passes a `LaunchConfig`.
    Passed,
    /// At least so many threads.
    Threads {
        threads: Vec<Size>,
        block: Option<Vec<Size>>,
    },
    Grid {
        grid: Vec<Size>,
        block: Vec<Size>,
    },
}

/// One choice of types for a kernel.
pub(crate) struct Instance {
    /// The name expression for NVRTC.
    pub(crate) expression: String,
    pub(crate) choices: Vec<(Ident, &'static Number)>,
}

impl Kernel {
    pub(crate) fn parse(item: ForeignItemFn, structs: &[Rc<Struct>]) -> Result<Self> {
        let signature = item.sig;
        let name = signature.ident;
        if let ReturnType::Type(_, written) = &signature.output {
            return Err(error(
                written,
                "a kernel returns nothing: declare an output as `Out<T>`",
            ));
        }
        if ["load", "load_in", "module"]
            .iter()
            .any(|taken| name == taken)
        {
            let message = format!(
                "`Kernels` has a method `{name}`: choose another, and add `#[name(\"{name}\")]`"
            );
            return Err(error(name, message));
        }
        let generics = parse_generics(&signature.generics)?;
        let generic_names: Vec<Ident> = generics.iter().map(|it| it.name.clone()).collect();
        let scope = Scope {
            structs,
            generics: &generic_names,
        };
        let is_unsafe = signature.unsafety.is_some();
        let mut parameters: Vec<Parameter> = Vec::new();
        for argument in &signature.inputs {
            let parameter = Parameter::parse(argument, &scope)?;
            if !is_unsafe && parameter.buffer().is_some_and(|it| it.length.is_none()) {
                let message = format!(
                    "`{}` needs `#[len(…)]` or `#[min_len(…)]`. If no length fits, declare an `unsafe fn`",
                    parameter.name
                );
                return Err(error(parameter.name, message));
            }
            parameters.push(parameter);
        }

        let mut attributes = item.attrs;
        let mut requirements: Vec<Requirement> = Vec::new();
        for attribute in attributes.extract_if(.., |it| it.path().is_ident("requires")) {
            requirements.push(attribute.parse_args()?);
        }
        let shared_memory = take_attribute(&mut attributes, "shared_memory")?;
        let kernel = Self {
            pattern: take_pattern(&mut attributes, &name, &generic_names)?,
            shape: Shape::take(&mut attributes, &name)?,
            shared_memory: shared_memory.map(|it| it.parse_args()).transpose()?,
            cluster: take_axes(&mut attributes, "cluster")?,
            is_cooperative: take_switch(&mut attributes, "cooperative")?,
            is_dependent: take_switch(&mut attributes, "dependent")?,
            name,
            attributes,
            is_unsafe,
            generics,
            parameters,
            requirements,
        };
        let is_kept = |it: &&Attribute| KEPT_ATTRIBUTES.iter().any(|name| it.path().is_ident(name));
        if let Some(unknown) = kernel.attributes.iter().find(|it| !is_kept(it)) {
            let message = "a kernel's attributes are `threads`, `grid`, `block`, `shared_memory`, `cluster`, \
                           `cooperative`, `dependent`, `requires` and `name`";
            return Err(error(unknown, message));
        }
        Ok(kernel)
    }

    /// How many kernels of the CUDA source it stands for.
    pub fn instance_count(&self) -> usize {
        self.generics.iter().map(|it| it.numbers.len()).product()
    }

    /// The last type parameter changes fastest.
    pub(crate) fn instances(&self) -> Vec<Instance> {
        let lists: Vec<&[&'static Number]> =
            self.generics.iter().map(|it| &it.numbers[..]).collect();
        // A template's arguments are C++ types, and a name that a macro makes has Rust's, as in `add_f32`.
        let (stem, arguments) = self
            .pattern
            .split_at(self.pattern.find('<').unwrap_or(self.pattern.len()));
        let mut instances: Vec<Instance> = Vec::new();
        for numbers in combinations(&lists) {
            let mut stem = stem.to_owned();
            let mut arguments = arguments.to_owned();
            let mut choices: Vec<(Ident, &'static Number)> = Vec::new();
            for (generic, number) in self.generics.iter().zip(numbers) {
                let hole = format!("{{{}}}", generic.name);
                stem = stem.replace(&hole, &number.rust.to_lowercase());
                arguments = arguments.replace(&hole, number.cuda);
                choices.push((generic.name.clone(), number));
            }
            instances.push(Instance {
                expression: stem + &arguments,
                choices,
            });
        }
        instances
    }

    /// Every size that it declares.
    pub fn sizes(&self) -> Vec<&Size> {
        let mut sizes: Vec<&Size> = Vec::new();
        for buffer in self.parameters.iter().filter_map(Parameter::buffer) {
            sizes.extend(buffer.length.as_ref().map(|length| &length.size));
        }
        match &self.shape {
            Shape::Passed => {}
            Shape::Threads { threads, block } => {
                sizes.extend(threads.iter().chain(block.iter().flatten()))
            }
            Shape::Grid { grid, block } => sizes.extend(grid.iter().chain(block)),
        }
        sizes.extend(&self.shared_memory);
        sizes.extend(self.cluster.iter().flatten());
        sizes.extend(self.requirements.iter().flat_map(|it| &it.sides));
        sizes
    }
}

impl Shape {
    fn take(attributes: &mut Vec<Attribute>, kernel: &Ident) -> Result<Self> {
        let threads = take_axes(attributes, "threads")?;
        let grid = take_axes(attributes, "grid")?;
        let block = take_axes(attributes, "block")?;
        match (threads, grid, block) {
            (None, None, None) => Ok(Self::Passed),
            (Some(threads), None, block) => Ok(Self::Threads { threads, block }),
            (None, Some(grid), Some(block)) => Ok(Self::Grid { grid, block }),
            _ => {
                let message = "a kernel has `#[threads]`, or `#[block]` with either `#[threads]` or `#[grid]`";
                Err(error(kernel, message))
            }
        }
    }
}

fn take_axes(attributes: &mut Vec<Attribute>, name: &str) -> Result<Option<Vec<Size>>> {
    take_attribute(attributes, name)?
        .as_ref()
        .map(Size::axes)
        .transpose()
}

fn take_switch(attributes: &mut Vec<Attribute>, name: &str) -> Result<bool> {
    match take_attribute(attributes, name)? {
        Some(attribute) => attribute.meta.require_path_only().map(|_| true),
        None => Ok(false),
    }
}

fn take_pattern(
    attributes: &mut Vec<Attribute>,
    name: &Ident,
    generics: &[Ident],
) -> Result<String> {
    let holes: Vec<String> = generics
        .iter()
        .map(|generic| format!("{{{generic}}}"))
        .collect();
    let Some(attribute) = take_attribute(attributes, "name")? else {
        return Ok(match holes.is_empty() {
            true => name.unraw().to_string(),
            false => format!("{}<{}>", name.unraw(), holes.join(", ")),
        });
    };
    let literal: LitStr = attribute.parse_args()?;
    let pattern = literal.value();
    let mut rest = pattern.clone();
    for hole in &holes {
        if !pattern.contains(hole) {
            return Err(error(literal, format!("the name lacks `{hole}`")));
        }
        rest = rest.replace(hole, "");
    }
    // The name is pasted into C++, as code and inside strings.
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_:<>, *-".contains(c);
    if pattern.is_empty() || !rest.chars().all(is_allowed) {
        return Err(error(
            literal,
            "expected a kernel's name, such as `ops::fill<{T}, 4>` or `fill_{T}`",
        ));
    }
    Ok(pattern)
}

fn parse_generics(written: &Generics) -> Result<Vec<Generic>> {
    const EXPECTED: &str =
        "expected a type parameter with its list of numbers, such as `T: f32 + bf16`";
    if let Some(clause) = &written.where_clause {
        return Err(error(clause, EXPECTED));
    }
    let mut generics: Vec<Generic> = Vec::new();
    let mut instances: usize = 1;
    for parameter in &written.params {
        let GenericParam::Type(parameter) = parameter else {
            return Err(error(parameter, EXPECTED));
        };
        let mut numbers: Vec<&'static Number> = Vec::new();
        for bound in &parameter.bounds {
            let number = match bound {
                TypeParamBound::Trait(bound) => bound
                    .path
                    .segments
                    .last()
                    .and_then(|it| Number::named(&it.ident)),
                _ => None,
            };
            let number = number.filter(|it| it.rust != "bool" && !numbers.contains(it));
            numbers.push(number.ok_or_else(|| error(bound, EXPECTED))?);
        }
        if numbers.is_empty() {
            return Err(error(parameter, EXPECTED));
        }
        instances *= numbers.len();
        if instances > MOST_INSTANCES {
            return Err(error(
                written,
                format!("these types make more than {MOST_INSTANCES} kernels"),
            ));
        }
        generics.push(Generic {
            name: parameter.ident.clone(),
            numbers,
        });
    }
    Ok(generics)
}
