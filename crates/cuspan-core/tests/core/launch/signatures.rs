//! Checking a launch's arguments against the types that the compiler has told.

use cuspan_core::bytemuck::{Pod, Zeroable};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{
    Arch, ArgList, CppStandard, Device, Element, ErrorKind, KernelArgs, LaunchConfig, Len, Module,
    ObjectCode, ObjectKind, Program, Result,
};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, host, sim};

tests! {
    a_buffer_fits_only_pointers_to_its_own_elements_and_the_usual_habits: anywhere(),
    a_pointer_and_a_number_are_refused_in_each_others_place: anywhere(),
    the_error_names_both_types_and_a_cast_overrides_it: anywhere(),
    types_survive_the_cache_saving_and_a_change_to_a_graph: anywhere(),
    an_old_driver_checks_the_number_of_arguments_too: sim("nvlink:1,driver=12.0"),
    a_length_may_follow_its_buffer: anywhere(),
    a_wrong_guess_at_a_name_changes_nothing: anywhere(),
    the_real_compiler_tells_the_types_beside_awkward_kernels: host().nvrtc(),
    the_real_compiler_tells_every_type_and_leaves_no_trace_in_the_code: host().nvrtc(),
}

/// Each has a word that looks like a kernel's name, or a macro that could upset the probe.
const MISLEADING: [&str; 4] = [
    "#if 0\n__global__ void absent(int*) {}\n#endif",
    "struct Point {}; // A __global__ function may take a Point (by value).",
    "// __global__ functions return (nothing).",
    "#define T 1\n#define size 2\n#define NAME other\n__global__ void NAME(int*) {}",
];

/// Each has a kernel that is hard to ask about.
const AWKWARD: [&str; 4] = [
    "__device__ float relu(float x) { return x; }\nextern \"C\" __global__ void relu(float*) {}",
    "namespace n { extern \"C\" __global__ void used(float*) {} }\nusing namespace n;",
    "namespace n { extern \"C\" __global__ void hidden(float*) {} }\n#define K(name) extern \"C\" __global__ void name(Marker*) {}\nstruct Marker {};\nK(made)",
    "namespace { struct Local { int n; }; }\nextern \"C\" __global__ void local(Local*) {}",
];

const ONE: LaunchConfig = LaunchConfig::for_len(1);

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "cuspan_core::bytemuck")]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
}

fn program() -> Program {
    Program::new(include_str!("signatures.cu")).name_expression("inner::generic<short>")
}

fn launch(module: &Module, name: &str, args: impl KernelArgs) -> Result<()> {
    let stream = module.device().create_stream()?;
    // SAFETY: these kernels touch nothing.
    unsafe { stream.launch(&module.kernel(name)?, ONE, args) }
}

/// Which of the kernels take a buffer of `T`, apart from those that take any.
fn takers<T: Element>(module: &Module) -> Result<String> {
    let buffer = module.device().create_stream()?.zeros::<T>(4)?;
    for name in ["takes_anything", "takes_opaque", "takes_bytes"] {
        launch(module, name, (&buffer,))?;
    }
    let mut takers = Vec::new();
    for name in "floats ints halves bfloat_pairs float4s rows points pairs bools table".split(' ') {
        match launch(module, &format!("takes_{name}"), (&buffer,)) {
            Ok(()) => takers.push(name),
            Err(error) => assert!(error.to_string().contains("`cast`"), "{error}"),
        }
    }
    Ok(takers.join(" "))
}

fn a_buffer_fits_only_pointers_to_its_own_elements_and_the_usual_habits() -> Outcome {
    let module = program().build(Device::new(0)?)?;
    assert_eq!(takers::<f32>(&module)?, "floats float4s rows");
    assert_eq!(takers::<i32>(&module)?, "ints");
    assert_eq!(takers::<u32>(&module)?, "ints");
    assert_eq!(takers::<f16>(&module)?, "halves");
    assert_eq!(takers::<bf16>(&module)?, "bfloat_pairs");
    assert_eq!(takers::<u16>(&module)?, "");
    assert_eq!(takers::<f64>(&module)?, "pairs");
    assert_eq!(takers::<u64>(&module)?, "pairs table");
    assert_eq!(takers::<Point>(&module)?, "points");
    assert_eq!(takers::<[f32; 3]>(&module)?, "floats rows points");
    assert_eq!(takers::<[f32; 4]>(&module)?, "floats float4s rows");
    assert_eq!(takers::<[i32; 4]>(&module)?, "ints");
    assert_eq!(takers::<u8>(&module)?.split(' ').count(), 10);
    Ok(())
}

fn a_pointer_and_a_number_are_refused_in_each_others_place() -> Outcome {
    let module = program().build(Device::new(0)?)?;
    let buffer = module.device().create_stream()?.zeros::<f32>(1)?;
    launch(&module, "takes_floats", (buffer.address(),))?;
    launch(
        &module,
        "takes_floats",
        (None::<&cuspan_core::Buffer<f32>>,),
    )?;
    launch(&module, "takes_size", (1i64,))?;
    launch(&module, "takes_mode", (1u32,))?;
    launch(&module, "takes_half", (f16::ONE,))?;
    launch(&module, "takes_half", (f16::ONE.to_bits(),))?;
    let refusals = [
        (
            launch(&module, "takes_floats", (1usize,)),
            "`const float*` for argument 1, but got a usize",
        ),
        (launch(&module, "takes_floats", (1f64,)), "but got an f64"),
        (
            launch(&module, "takes_size", (&buffer,)),
            "`unsigned long` for argument 1, but got a buffer of f32",
        ),
        (
            launch(&module, "takes_mode", (1f32,)),
            "`Mode` for argument 1",
        ),
        (
            launch(&module, "takes_half", (bf16::ONE,)),
            "`__half` for argument 1, but got a bf16",
        ),
    ];
    for (outcome, words) in refusals {
        refused(outcome, ErrorKind::InvalidInput, words);
    }
    Ok(())
}

fn the_error_names_both_types_and_a_cast_overrides_it() -> Outcome {
    let module = program().build(Device::new(0)?)?;
    let doubles = module.device().create_stream()?.zeros::<f64>(3)?;
    assert_eq!(
        launch(&module, "takes_floats", (&doubles,))
            .unwrap_err()
            .to_string(),
        "kernel \"takes_floats\" takes `const float*` for argument 1, but got a buffer of f64. If that is meant, `cast` or `cast_mut` the buffer"
    );
    launch(&module, "takes_floats", (doubles.cast::<f32>()?,))?;

    let points = doubles.cast::<Point>()?;
    let refusals = [
        (
            "takes_pairs",
            "`Pair<int, float>*` to elements of 8 bytes for argument 1, but got a buffer of Point, which has 12 bytes",
        ),
        ("inner::generic<short>", "`short*`"),
        ("_ZN5inner7mangledEPd", "`double*`"),
    ];
    for (name, words) in refusals {
        refused(
            launch(&module, name, (points,)),
            ErrorKind::InvalidInput,
            words,
        );
    }
    Ok(())
}

fn types_survive_the_cache_saving_and_a_change_to_a_graph() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let integers = stream.zeros::<i32>(1)?;
    let floats = stream.zeros::<f32>(1)?;
    let saved = program().arch(gpu.arch()).compile()?.to_bytes_with_names();
    for module in [
        program().build(gpu)?,
        Module::load(&ObjectCode::from_bytes(saved)?, gpu)?,
    ] {
        let kernel = module.kernel("takes_ints")?;
        // SAFETY: the kernel touches nothing.
        let launch = || unsafe { stream.launch(&kernel, ONE, (&integers,)) };
        let (mut graph, node) = stream
            .create_graph_builder()
            .capture(|| stream.node_of(launch))?;
        // SAFETY: the same.
        let changed = unsafe { graph.set_arguments(node, 0, (&floats,)) };
        refused(changed, ErrorKind::InvalidInput, "`int*`");
    }
    Ok(())
}

fn an_old_driver_checks_the_number_of_arguments_too() -> Outcome {
    let module = program().build(Device::new(0)?)?;
    refused(
        launch(&module, "takes_size", (1usize, 2)),
        ErrorKind::InvalidInput,
        "takes 1 arguments",
    );
    refused(
        launch(&module, "takes_size", (1u32,)),
        ErrorKind::InvalidInput,
        "takes 8 bytes",
    );
    Ok(())
}

fn a_length_may_follow_its_buffer() -> Outcome {
    let module = program().build(Device::new(0)?)?;
    let stream = module.device().create_stream()?;
    let kernel = module.kernel("store_length")?;
    let config = LaunchConfig::new(1, 1);
    let mut out = stream.zeros::<usize>(6)?;
    // SAFETY: the kernel writes one element.
    unsafe {
        stream.launch(&kernel, config, (&mut out, Len))?;
        stream.graphed(|| stream.launch(&kernel, config, (out.slice_mut(1..)?, Len)))?;
        stream.launch(
            &kernel,
            config,
            &*ArgList::new().push(out.slice_mut(2..4)?).push(Len),
        )?;
    }
    assert_eq!(stream.download(&out)?, [6, 5, 2, 0, 0, 0]);
    refused(
        launch(&module, "takes_size", (Len,)),
        ErrorKind::InvalidInput,
        "no buffer before it",
    );
    Ok(())
}

fn a_wrong_guess_at_a_name_changes_nothing() -> Outcome {
    let gpu = Device::new(0)?;
    let floats = gpu.create_stream()?.zeros::<f32>(1)?;
    for text in MISLEADING.into_iter().chain(AWKWARD) {
        let source = format!("{text}\nextern \"C\" __global__ void real(int* x) {{}} // \\");
        let module = Program::new(source + "\n").flag("-w").build(gpu)?;
        refused(
            launch(&module, "real", (&floats,)),
            ErrorKind::InvalidInput,
            "`int*`",
        );
    }
    check_the_log_of_an_unfinished_program();
    Ok(())
}

fn the_real_compiler_tells_every_type_and_leaves_no_trace_in_the_code() -> Outcome {
    for standard in [CppStandard::Cpp11, CppStandard::Cpp20] {
        let program = program().arch(Arch::new(8, 0)).standard(standard);
        let code = program.output(ObjectKind::Ptx).compile()?;
        assert_eq!(code.log(), "");
        assert_eq!(code.lowered_names().count(), 1);
        assert!(!String::from_utf8_lossy(code.as_bytes()).contains("cuspan"));
        // Without a GPU, the types show only in the saved form, after the code.
        let saved = code.to_bytes_with_names();
        let notes = String::from_utf8_lossy(&saved[code.as_bytes().len()..]).into_owned();
        let bases = [
            "Pair<int, float>",
            "Opaque",
            "__nv_bfloat162",
            "float const*",
            "double",
            "unsigned long",
        ];
        for base in bases {
            assert!(notes.contains(base), "{base} is not in {notes:?}");
        }
    }
    Ok(())
}

fn the_real_compiler_tells_the_types_beside_awkward_kernels() -> Outcome {
    let by_macro = "#define NAME renamed\nextern \"C\" __global__ void NAME(float*) {}";
    for text in AWKWARD.into_iter().chain(MISLEADING).chain([by_macro]) {
        let source = format!(
            "{text}\nstruct Wanted {{}};\nextern \"C\" __global__ void real(Wanted*) {{}} // \\\n"
        );
        let mut program = Program::new(source).arch(Arch::new(8, 0));
        if text == by_macro {
            program = program.name_expression("NAME").name_expression("real");
        }
        let code = program.compile()?;
        let saved = code.to_bytes_with_names();
        let notes = String::from_utf8_lossy(&saved[code.as_bytes().len()..]).into_owned();
        assert!(notes.contains("Wanted"), "{text}");
        assert_eq!(notes.contains("Marker"), text.contains("Marker"), "{text}");
        assert_eq!(
            notes.contains("float"),
            text.contains("float") && !text.contains("hidden"),
            "{text}"
        );
    }
    check_the_log_of_an_unfinished_program();
    Ok(())
}

fn check_the_log_of_an_unfinished_program() {
    let unfinished = Program::new("extern \"C\" __global__ void real(int* x) {");
    let error = unfinished.arch(Arch::new(8, 0)).compile().unwrap_err();
    let log = error.log().unwrap_or_default();
    assert!(
        log.contains("program.cu") && !log.contains("cuspan_"),
        "{log}"
    );
}
